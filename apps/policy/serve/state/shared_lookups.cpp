#include "apps/policy/serve/state/shared_lookups.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy::serve {
namespace {

// How long a list waits for an equal one that is under way, while more reviews join it.
constexpr Duration kLongestGathering = 1s;

// After /api/VERSION or /apis/GROUP/VERSION, a collection's path has one step or three.
bool is_list_call(const ApiCall& call) {
  if (call.method != "GET" || !call.service.is_null()) return false;
  std::vector<std::string_view> steps =
      split(std::string_view(call.url).substr(0, call.url.find('?')), '/');
  std::erase(steps, "");
  const std::size_t prefix = !steps.empty() && steps.front() == "api" ? 2 : 3;
  return steps.size() == prefix + 1 ||
         (steps.size() == prefix + 3 && steps[prefix] == "namespaces");
}

}  // namespace

Semaphore& SharedLookups::turns_for(const ApiCall& call) {
  if (!call.service.is_null()) return service_turns_;
  return is_list_call(call) ? list_turns_ : api_turns_;
}

Task<Result<Value>> SharedLookups::answer(LookupOptions options, std::string name, ApiCall call) {
  if (call.method != "GET") {
    const Semaphore::Permit turn = co_await turns_for(call).acquire();
    co_return co_await perform(options.client, options.settings, std::move(call));
  }
  const auto [place, is_new] = unsent_.try_emplace(name, std::make_shared<Call>());
  const std::shared_ptr<Call> joined = place->second;
  joined->deadline = std::max(joined->deadline, options.deadline);
  if (is_new) {
    sending_.spawn(send(options.client, options.settings, std::move(name), std::move(call)));
  }
  while (!joined->answer) co_await joined->answered.wait();
  co_return *joined->answer;
}

Task<> SharedLookups::send(Client client, const Settings* settings, std::string name,
                           ApiCall call) {
  const Instant gathered = now() + kLongestGathering;
  while (sent_.contains(name) && is_list_call(call) && now() < gathered) {
    co_await finished_.wait_until(gathered);
  }
  const Semaphore::Permit turn = co_await turns_for(call).acquire();
  const std::shared_ptr<Call> shared = unsent_.extract(name).mapped();
  std::optional<Result<Value>> answer;
  if (now() < shared->deadline) {
    const auto place = sent_.insert(name);
    answer = co_await with_deadline(shared->deadline, perform(client, settings, std::move(call)));
    sent_.erase(place);
    finished_.notify();
  }
  shared->answer = answer.value_or(too_late());
  shared->answered.notify();
}

}  // namespace keelson::policy::serve
