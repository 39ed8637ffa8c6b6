#include "apps/proxy/flow_control/follow.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/cache/cache.h"

namespace keelson::proxy::flow_control {
namespace {

constexpr Duration kAskAgainAfter = 1min;
// More seats than this are no limit, and could overflow the shares' arithmetic.
constexpr std::int64_t kMostSeats = 1'000'000;

Resource flow_control_resource(std::string plural, std::string kind) {
  return {"flowcontrol.apiserver.k8s.io", "v1", std::move(plural), std::move(kind), false};
}

// A watch that is forbidden would log and count a failure at each attempt, and so raise an alert
// for an account that has all it needs otherwise. So the right is tried first.
Task<> wait_for_right(Client client, std::vector<Resource> resources,
                      Published<Configuration> published) {
  for (const Resource& resource : resources) {
    while (true) {
      const Result<std::vector<Object>> listed = co_await client.list({.resource = resource});
      if (listed) break;
      const int code = listed.error().code();
      const bool is_refused = code == 403 || code == 404;
      if (!published.latest()->is_known) {
        log::warning(
            "API Priority and Fairness is off until the proxy can list and watch flowschemas and "
            "prioritylevelconfigurations; the limits in flight apply meanwhile",
            {{"cause", listed.error().message()}});
        published.publish({.is_known = true});
      }
      if (!is_refused && co_await client.wait_for_server()) continue;
      co_await sleep_for(is_refused ? kAskAgainAfter : 5s);
    }
  }
}

}  // namespace

Task<> follow_configuration(Client client, ChainOptions chain, Published<Configuration> published) {
  if (chain.max_reads_in_flight <= 0 || chain.max_writes_in_flight <= 0) {
    log::warning("API Priority and Fairness is off, since a limit in flight is 0");
    published.publish({.is_known = true});
    co_return;
  }
  const std::int64_t seats = std::min(chain.max_reads_in_flight, kMostSeats) +
                             std::min(chain.max_writes_in_flight, kMostSeats);
  const std::vector<Resource> resources = {
      flow_control_resource("flowschemas", "FlowSchema"),
      flow_control_resource("prioritylevelconfigurations", "PriorityLevelConfiguration")};
  co_await wait_for_right(client, resources, published);

  Signal changed;
  const auto notify = [&changed](std::span<const Change> /*changes*/) { changed.notify(); };
  const Cache schemas(client, {.query = {.resource = resources[0]}, .fields = {"spec"}}, notify);
  const Cache levels(client, {.query = {.resource = resources[1]}, .fields = {"spec"}}, notify);
  while (true) {
    co_await changed.wait();
    if (schemas.state() == Cache::State::loading || levels.state() == Cache::State::loading) {
      continue;
    }
    const std::shared_ptr<const Configuration> before = published.latest();
    Result<Configuration> next =
        Configuration::make(schemas.snapshot().list(), levels.snapshot().list(), seats, *before);
    if (!next) {
      log::warning("ignoring the cluster's FlowSchemas", {{"cause", next.error().message()}});
      if (!before->is_known) published.publish({.is_known = true});
      continue;
    }
    if (!before->is_on()) {
      log::info("API Priority and Fairness is on", {{"seats", std::to_string(seats)}});
    }
    published.publish(*std::move(next));
  }
}

}  // namespace keelson::proxy::flow_control
