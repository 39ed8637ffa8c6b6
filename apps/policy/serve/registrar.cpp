#include "apps/policy/serve/registrar.h"

#include <algorithm>

#include "keelson/async/threads.h"
#include "keelson/base/log.h"

#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// Time for the API servers and the other replicas to see a change, before a policy is called ready.
// A busy API server gets longer, in proportion to how long it took over the write.
constexpr Duration kSpreadDelay = 300ms;
constexpr Duration kLongestSpreadDelay = 3s;
constexpr Duration kRetryRegistrationAfter = 2s;
// Someone may delete the webhooks, or take the right to write them. This is a little sooner than
// the webhook server would write them again by itself, so it costs hardly any further requests.
constexpr Duration kConfirmRegistrationAfter = 45s;

Value outline_of(const std::vector<Webhook>& webhooks) {
  Value outline;
  for (const Webhook& webhook : webhooks) {
    outline =
        outline.with(webhook.name, Value::array({webhook.path, webhook.fields, webhook.timeout / 1s,
                                                 webhook.configuration_metadata}));
  }
  return outline;
}

}  // namespace

Task<> keep_registered(ReviewThread* server, Published<PolicySet> policies,
                       const Settings* settings, Published<Registration> registration) {
  std::shared_ptr<const PolicySet> policy_set;
  Value registered;
  std::string problem;
  Instant write_at = Instant::max();
  while (true) {
    policy_set = co_await policies.next(policy_set, write_at);
    std::vector<Webhook> webhooks = webhooks_for(*policy_set, *settings);
    const Value outline = outline_of(webhooks);
    const Instant began = now();
    if (outline != registered || began >= write_at) {
      const Result<> written = co_await server->register_webhooks(std::move(webhooks));
      // Webhooks that were in place are not given up for one failure, as when a server restarts.
      const std::string cause = written || outline == registered
                                    ? ""
                                    : "cannot register the webhooks: " + written.error().message();
      if (!cause.empty() && cause != problem) log::warning(cause);
      problem = cause;
      registered = written ? outline : Value();
      write_at = now() + (written ? kConfirmRegistrationAfter : kRetryRegistrationAfter);
    }
    const std::shared_ptr<const Registration> before = registration.latest();
    if (before->policy_set == policy_set && before->problem == problem) continue;
    if (problem.empty()) {
      co_await sleep_for(std::min(kSpreadDelay + (now() - began) * 3, kLongestSpreadDelay));
    }
    registration.publish({policy_set, problem});
  }
}

}  // namespace keelson::policy::serve
