#include "apps/policy/serve/background/mutations.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/serve/background/rule_run.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

// A watch does not say who wrote. So where keelson's patch could trigger a rule, it carries a
// digest of the outcome, and an object that still has that digest was last written by keelson.
constexpr std::string_view kMutatedAnnotation = "policy.keelson.io/mutated";

std::string mutation_digest(const Object& object) {
  return content_digest(object.with_annotation(kMutatedAnnotation, ""));
}

// The others take an object of another kind, such as a Scale.
bool takes_the_object(std::string_view subresource) {
  return subresource == "status" || subresource == "resize" ||
         subresource == "ephemeralcontainers" || subresource == "approval";
}

bool may_trigger_mutation(const Object& object, const PolicySet& policy_set) {
  const Resource* resource = policy_set.api->find(object.api_version(), object.kind());
  const auto is_triggered = [&](const auto& rule) {
    return rule->type() == RuleType::mutate_existing && rule->traits().skips_background_requests &&
           std::ranges::any_of(rule->traits().interests, [&](const Interest& interest) {
             return interest.covers(*resource, "");
           });
  };
  return resource != nullptr && std::ranges::any_of(policy_set.entries, [&](const auto& entry) {
           return entry.policy && std::ranges::any_of(entry.policy->rules, is_triggered);
         });
}

bool is_own_write(const RuleBinding& binding, const Object& trigger, Operation operation) {
  if (operation == Operation::create && binding.is_generated(trigger)) return true;
  const std::optional<std::string_view> digest = trigger.annotation(kMutatedAnnotation);
  return operation == Operation::update && digest && *digest == mutation_digest(trigger);
}

}  // namespace

Result<Plan> plan_mutation(const Key& key, ReconcileContext& context) {
  KEELSON_TRY(const std::optional<RuleRun> run, RuleRun::of(key, context));
  if (!run) return Plan();
  if (!run->binding->may_match_now(run->trigger)) return run->pass_over();
  if (!run->is_due()) return run->rest();
  KEELSON_TRY(const Object trigger, context.whole(run->trigger));
  const bool skips_own = run->binding->rule->traits().skips_background_requests;
  std::vector<RuleResult> results;
  if (run->write && !(skips_own && is_own_write(*run->binding, trigger, *run->write))) {
    KEELSON_TRY(results, run->run(context, *run->write));
  }
  if (run->is_pass && is_mismatch(results)) {
    KEELSON_TRY(results, run->run(context, Operation::create));
  }
  // A MutatingPolicy covers existing objects whichever operations it names.
  if (run->is_pass && results.empty() && run->binding->policy->is_cel_kind()) {
    KEELSON_TRY(results, run->run(context, Operation::update));
  }
  Plan plan;
  const bool has_error = run->warn_of_errors(plan, results);
  for (const RuleResult& result : results) {
    KEELSON_CHECK(
        write_mutation(plan, result, *context.background().policy_set, context.settings()));
  }
  // A patch that appends must not be made twice, so only a run that made none is repeated.
  plan.on_refusal(Plan::OnRefusal::go_on_once);
  if (has_error && context.has_failed() && plan.writes().empty()) return plan.requeue_after(30s);
  return run->finish(plan);
}

Result<> write_mutation(Plan& plan, const RuleResult& result, const PolicySet& policy_set,
                        const Settings& settings) {
  if (result.status != Status::pass || result.patched_target.is_null()) return {};
  const Object target(result.target);
  Object patched(result.patched_target);
  const std::string& subresource = result.target_subresource;
  if (subresource == "status" && edit_verb(settings) == "patch") {
    plan.update_status(target, patched["status"]);
    return {};
  }
  if (takes_the_object(subresource)) {
    plan.replace(target, patched, subresource);
    return {};
  }
  if (!subresource.empty())
    return fail("the subresource {} cannot be a target", quote(subresource));
  if (may_trigger_mutation(target, policy_set)) {
    patched = patched.with_annotation(kMutatedAnnotation, mutation_digest(patched));
  }
  edit_object(plan, settings, target, patched);
  return {};
}

}  // namespace keelson::policy::serve
