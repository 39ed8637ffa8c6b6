#include "src/controller/discovery.h"

#include <algorithm>

#include "keelson/base/log.h"

namespace keelson::controller {
namespace {

constexpr Duration kSoonestDiscovery = 250ms;
// Aggregated APIs come and go without a CRD, and are noticed within this time.
constexpr Duration kLatestDiscovery = 1min;
constexpr Duration kLatestFirstDiscovery = 5s;

}  // namespace

// Discovery shows a CRD a little after a watch does, so it is asked again, less and less often.
Task<> DiscoveryFollower::follow(Client client) {
  Duration pause = kSoonestDiscovery;
  while (true) {
    Result<ApiResources> found = co_await discover_resources(client);
    if (!found) {
      log::warning(found.error().message());
    } else if (*found != *resources_.latest()) {
      resources_.publish(*std::move(found));
    }
    co_await sleep_for(kSoonestDiscovery);
    if (!has_changed_) co_await changed_.wait_until(now() + pause);
    const Duration longest =
        resources_.latest()->entries.empty() ? kLatestFirstDiscovery : kLatestDiscovery;
    pause = std::exchange(has_changed_, false) ? kSoonestDiscovery : std::min(pause * 3, longest);
  }
}

}  // namespace keelson::controller
