#include "apps/policy/serve/registrar.h"

#include <algorithm>

#include "keelson/async/threads.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// Time for the API servers and the other replicas to see a change, before a policy is called ready.
constexpr Duration kSpreadDelay = 500ms;
constexpr Duration kRetryRegistrationAfter = 2s;

struct InForce {
  std::shared_ptr<const PolicySet> policy_set = std::make_shared<const PolicySet>();
  // Why the webhooks could not be registered.
  std::string problem;
};

Result<Plan> plan_readiness(const Object& policy, View& view, const Published<InForce>& published) {
  const std::shared_ptr<const InForce> in_force = view.read(published);
  const PolicySet::Entry* entry = in_force->policy_set->find(policy.uid());
  if (entry == nullptr || !has_same_content(entry->object, policy)) return Plan();
  const std::string& problem = entry->policy ? in_force->problem : entry->problem;
  Plan plan;
  // Kyverno's CEL kinds report readiness in this field instead of a condition.
  if (policy.api_version().starts_with("policies.kyverno.io/")) {
    plan.update_status(policy, policy["status"].with(
                                   "conditionStatus",
                                   Value::map({{"ready", problem.empty()}, {"message", problem}})));
  }
  if (!entry->policy) plan.warn(policy, "PolicyError", "the policy is not in force: " + problem);
  if (!problem.empty()) return plan.not_ready("Failed", problem);
  return plan.set_condition("Ready", true, "Succeeded", "Ready");
}

Value outline_of(const std::vector<Webhook>& webhooks) {
  Value outline;
  for (const Webhook& webhook : webhooks) {
    outline = outline.with(webhook.name, webhook.fields.with("timeout", webhook.timeout / 1s));
  }
  return outline;
}

void count_policies(const PolicySet& policy_set) {
  const auto broken = std::ranges::count(policy_set.entries, nullptr, &PolicySet::Entry::policy);
  const auto set = [](std::string_view state, std::ptrdiff_t count) {
    metrics::Gauge("keelson_policies", "Policies in the cluster.", {{"state", state}})
        .set(static_cast<double>(count));
  };
  set("compiled", std::ssize(policy_set.entries) - broken);
  set("broken", broken);
}

}  // namespace

Task<> keep_registered(ReviewThread* server, Runtime* runtime, Published<PolicySet> policies,
                       const Settings* settings) {
  const Published<InForce> in_force;
  std::shared_ptr<const PolicySet> policy_set;
  Value registered;
  std::string problem;
  while (true) {
    policy_set = co_await policies.next(
        policy_set, problem.empty() ? Instant::max() : now() + kRetryRegistrationAfter);
    std::vector<Webhook> webhooks = webhooks_for(*policy_set, *settings);
    if (const Value outline = outline_of(webhooks); outline != registered) {
      const Result<> written = co_await server->register_webhooks(std::move(webhooks));
      const std::string cause =
          written ? "" : "cannot register the webhooks: " + written.error().message();
      if (!written && cause != problem) log::warning(cause);
      problem = cause;
      registered = written ? outline : Value();
    }
    if (problem.empty()) co_await sleep_for(kSpreadDelay);
    count_policies(*policy_set);
    in_force.publish({policy_set, problem});
    control_policies(*runtime, *policy_set, "",
                     {.name = "ready", .reconcile = ObjectReconciler(&plan_readiness, in_force)});
  }
}

}  // namespace keelson::policy::serve
