#include "apps/policy/serve/background/rule_outcomes.h"

#include <algorithm>

#include "apps/policy/serve/background/report_updates.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/state/events.h"
#include "apps/policy/serve/state/kyverno_metrics.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kWaitingUpdates = "report";
constexpr std::string_view kHadError = "error";
// A write to a target wakes the key again only if that resource is watched.
constexpr Duration kReportWritesAfter = 200ms;
// The server's own words are left out, since they may quote the target.
constexpr const char* kRefused = "the API server refused a write";

bool was_refused(const ReconcileContext& context) {
  const std::optional<Failure> failure = context.view().last_failure();
  return failure && Plan::is_refusal(failure->error);
}

// The plan's warnings are on the trigger, but a policy's author looks at the policy.
void add_rule_events(Plan& plan, const RuleBinding& binding, const Object& trigger,
                     const ReconcileContext& context) {
  const bool generates = binding.rule->type() == RuleType::generate;
  const Configuration& configuration = *context.background().policy_set->configuration;
  const Object policy = policy_object(*binding.policy, context.settings());
  std::vector<Event> events;
  const auto add_error = [&](std::string message) {
    events.push_back({policy, "PolicyError", std::move(message), true, "None", trigger});
  };
  for (const Event& warning : plan.events()) {
    if (warning.reason == "PolicyError") add_error(warning.message);
  }
  if (!plan.writes().empty() && was_refused(context)) {
    add_error(rule_error(*binding.policy, *binding.rule, kRefused));
  }
  for (const Write& write : plan.writes()) {
    if (!configuration.success_events) break;
    const Object& target = write.object;
    if (!generates) {
      events.push_back(
          {policy, "PolicyApplied", "resource mutated", false, "Resource Mutated", target});
    } else if (write.verb == Write::Verb::create || write.verb == Write::Verb::apply) {
      events.push_back(
          {policy, "PolicyApplied", "resource generated", false, "Resource Generated", target});
      events.push_back(
          {target, "PolicyApplied",
           fmt::format("Created {} {} as a result of applying policy {}/{}", target.kind(),
                       target.name(), binding.policy->key(), binding.rule->name()),
           false, "None"});
    }
  }
  for (Event& event : events) {
    event.source = generates ? "kyverno-generate" : "kyverno-mutate";
    if (auto wanted = as_configured(std::move(event), context.settings(), configuration)) {
      plan.record(*std::move(wanted));
    }
  }
}

Need need_to(std::string_view verb, const Resource& resource, std::string_view ns = {},
             std::string_view subresource = {}) {
  return {.right = {.group = resource.group,
                    .resource = subresource.empty()
                                    ? resource.plural
                                    : fmt::format("{}/{}", resource.plural, subresource),
                    .ns = std::string(ns),
                    .verb = std::string(verb)},
          .version = resource.version};
}

// They are only suspected: an access review then tells whether they are really missing.
std::vector<Need> suspected_needs(const ReconcileContext& context, const Result<Plan>& plan) {
  std::vector<Need> needs;
  for (const Resource& resource : context.awaited()) {
    for (const std::string_view verb : {"list", "watch"}) needs.push_back(need_to(verb, resource));
  }
  const std::optional<Failure> failure = context.view().last_failure();
  if (!plan || !failure || failure->error.code() != 403) return needs;
  for (const Write& write : plan->writes()) {
    const Resource* resource = context.api().find(write.object.api_version(), write.object.kind());
    if (resource == nullptr) continue;
    std::string_view verb = "patch";
    if (write.verb == Write::Verb::create) verb = "create";
    if (write.verb == Write::Verb::replace) verb = "update";
    if (write.verb == Write::Verb::remove) verb = "delete";
    needs.push_back(need_to(verb, *resource, write.object.ns(), write.subresource));
  }
  return needs;
}

void send_update(const ControllerConfig& config, const Value& update) {
  if (!config.report_updates.send(ReportUpdate::from_value(update), update.weight())) {
    count_dropped_report_update();
  }
}

}  // namespace

void pass_on_outcome(const Key& key, const ReconcileContext& context,
                     const ControllerConfig& config, Result<Plan>& plan) {
  if (config.is_dry_run || !context.view().resource().kind.empty()) return;
  const RuleBinding* binding = context.background().binding_of(key).first;
  if (binding == nullptr) return;
  if (std::vector<Need> needs = suspected_needs(context, plan); !needs.empty()) {
    config.observations.send({Object(binding->policy->source), std::move(needs)});
  }
  if (!plan) return;
  const Value memory = context.view().remembered();
  for (const Value& update : memory[kWaitingUpdates].items()) send_update(config, update);
  Value next = plan->memory().value_or(memory);
  if (next.contains(kWaitingUpdates)) plan->remember(next = next.without(kWaitingUpdates));
  const std::optional<ReconcileContext::Run>& run = context.noted_run();
  if (!run) return;
  add_rule_events(*plan, *binding, Object(run->request.object), context);
  if (run->is_due) count_results(run->outcome, run->request);
  // The upkeep of targets is reported when it writes, when it fails and when it works again.
  const bool has_error =
      std::ranges::count(run->outcome.rules, Status::error, &RuleResult::status) > 0;
  next = has_error ? next.with(kHadError, true) : next.without(kHadError);
  const bool is_news = has_error || memory.contains(kHadError);
  if (is_news) plan->remember(next);
  // A name that is random is that of a real target only in the run that makes it.
  if (plan->writes().empty() && !has_error &&
      (!(run->is_due || is_news) || mentions(binding->rule->traits().source, {"random"}))) {
    return;
  }
  const auto updates_for = [&](std::span<const RuleResult> results) {
    std::vector<Value> updates;
    for (const ReportUpdate& update :
         report_updates(Object(run->request.object), *binding->policy, results, context.api(),
                        context.settings(), context.view().time())) {
      updates.push_back(update.to_value());
    }
    return Value::take_array(updates);
  };
  Value at_once = updates_for(run->outcome.rules);
  if (!plan->writes().empty()) {
    if (at_once.size() > 0)
      plan->remember(next.with(kWaitingUpdates, at_once)).requeue_after(kReportWritesAfter);
    const RuleResult refusal{binding->rule, Status::error, kRefused};
    at_once = was_refused(context) ? updates_for({&refusal, 1}) : Value();
  }
  for (const Value& update : at_once.items()) send_update(config, update);
}

}  // namespace keelson::policy::serve
