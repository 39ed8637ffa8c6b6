#include "apps/policy/serve/background/rule_outcomes.h"

#include <algorithm>

#include "apps/policy/serve/background/report_updates.h"
#include "apps/policy/serve/state/kyverno_metrics.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kWaitingUpdates = "report";
// A write to a target wakes the key again only if that resource is watched.
constexpr Duration kReportWritesAfter = 200ms;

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
  if (run->is_due) count_results(run->outcome, run->request);
  // A name that is random is that of a real target only in the run that makes it.
  if (plan->writes().empty() &&
      (!run->is_due || mentions(binding->rule->traits().source, {"random"}))) {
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
    // The server's own words are left out, since they may quote the target.
    const RuleResult refusal{binding->rule, Status::error, "the API server refused a write"};
    const std::optional<Failure> failure = context.view().last_failure();
    at_once = failure && Plan::is_refusal(failure->error) ? updates_for({&refusal, 1}) : Value();
  }
  for (const Value& update : at_once.items()) send_update(config, update);
}

}  // namespace keelson::policy::serve
