#include "apps/policy/serve/background/rule_run.h"

#include <algorithm>

#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kUntilRecorded = 1min;
// An object gets its creationTimestamp before admission, so it may be stored up to this long after
// one with a later timestamp.
constexpr std::int64_t kRecentSeconds = 60;
constexpr std::size_t kMaxRecent = 200;

// Memory of another object of that name, or under another policy of that name, is void.
Value memory_for(const RuleBinding& binding, const Object& trigger, const Value& memory) {
  const bool is_valid =
      memory["uid"].as_string() == trigger.uid() && memory["since"] == Value(binding.since.version);
  return is_valid ? memory : Value();
}

std::optional<Operation> owed_write(const RuleBinding& binding, const Object& trigger,
                                    const Value& memory) {
  const std::optional<Operation> write = binding.unhandled_write(trigger);
  if (!write || !memory.contains("done")) return write;
  if (memory["done"].as_integer() >= version_of(trigger)) return std::nullopt;
  return Operation::update;
}

// Adds what the review of the write would have said. There, a Namespace is in itself.
Value as_in_review(const Value& admission, const Resource& resource, const Object& object) {
  const Value named = Value::map(
      {{"group", resource.group}, {"version", resource.version}, {"resource", resource.plural}});
  return admission
      .with("namespace", resource == resources::namespaces() ? object.name() : object.ns())
      .with("requestKind", admission["kind"])
      .with("resource", named)
      .with("requestResource", named)
      .with("dryRun", false);
}

}  // namespace

Result<std::optional<RuleRun>> RuleRun::of(const Key& key, ReconcileContext& context) {
  const auto [binding, trigger_key] = context.background().binding_of(key);
  if (binding == nullptr) return std::optional<RuleRun>();
  // While the policies' watch is broken, this rule may be one that a restore has undone.
  if (context.view().state(binding->stored_as.resource) == Cache::State::loading) {
    KEELSON_CHECK(context.require(binding->stored_as.resource));
  }
  KEELSON_CHECK(context.require(binding->trigger));
  const std::optional<Object> trigger = context.view().get(binding->trigger, trigger_key);
  if (!trigger || !binding->concerns(*trigger, context.settings())) return std::optional<RuleRun>();
  RuleRun run{.binding = binding,
              .trigger = *trigger,
              .memory = memory_for(*binding, *trigger, context.view().remembered()),
              .second = seconds_of(context.view().time()),
              .period = context.settings().scan_period};
  run.write = owed_write(*binding, *trigger, run.memory);
  run.is_pass = binding->rule->traits().covers_existing &&
                (run.memory["revision"].as_string() != binding->revision ||
                 (run.second - run.memory["passed"].as_integer()) * 1s >= run.period);
  return std::optional(std::move(run));
}

Plan RuleRun::rest() const {
  Plan plan;
  if (binding->unhandled_write(trigger) || binding->is_new(trigger)) finish(plan);
  if (binding->rule->traits().covers_existing) {
    plan.requeue_after(period + 1s - (second - memory["passed"].as_integer()) * 1s);
  }
  return plan;
}

// Its labels may match after the next write, which must then not be taken for its creation.
Plan RuleRun::pass_over() const {
  Plan plan;
  if (binding->may_ever_match(trigger) &&
      (binding->unhandled_write(trigger) || binding->is_new(trigger))) {
    finish(plan).requeue_after(kUntilRecorded);
  }
  return plan;
}

Plan& RuleRun::finish(Plan& plan) const {
  Value next = plan.memory()
                   .value_or(memory)
                   .with("uid", trigger.uid())
                   .with("since", binding->since.version)
                   .with("done", version_of(trigger));
  if (is_pass) next = next.with("revision", binding->revision).with("passed", second);
  return plan.remember(next).requeue_after(binding->rule->traits().synchronizes ? period
                                                                                : kUntilRecorded);
}

Result<std::vector<RuleResult>> RuleRun::run(ReconcileContext& context, Operation operation) const {
  KEELSON_TRY(const Object whole, context.whole(trigger));
  Request request = request_about(whole, binding->trigger, operation);
  request.admission = as_in_review(request.admission, binding->trigger, whole);
  const Instant began = now();
  KEELSON_TRY(std::vector<RuleResult> results,
              run_rule(*binding->policy, *binding->rule, request, *context.background().policy_set,
                       context.settings(), context));
  context.note_run(
      {request, {.policy = binding->policy, .rules = results, .elapsed = now() - began}, is_due()});
  return results;
}

bool RuleRun::warn_of_errors(Plan& plan, const std::vector<RuleResult>& results) const {
  bool has_error = false;
  for (const RuleResult& result : results) {
    if (result.status != Status::error && result.status != Status::fail) continue;
    has_error = true;
    plan.warn(trigger, "PolicyError",
              rule_error(*binding->policy, *binding->rule, public_message(trigger.kind(), result)));
  }
  return has_error;
}

Progress progress_of(const RuleBinding& binding,
                     const std::vector<std::pair<Object, Value>>& triggers,
                     const Progress& newest) {
  Progress next{.version = std::max(binding.progress.version, newest.version),
                .second = std::max(binding.progress.second, newest.second - kRecentSeconds)};
  std::vector<std::pair<std::int64_t, std::string_view>> creations;
  for (const auto& [trigger, memory] : triggers) {
    next.version = std::max(next.version, version_of(trigger));
    if (const std::int64_t created = creation_second(trigger); created >= next.second) {
      creations.emplace_back(created, short_uid(trigger));
    }
    if (const auto write = owed_write(binding, trigger, memory_for(binding, trigger, memory))) {
      next.pending.emplace(trigger.key().text(), write == Operation::create);
    }
  }
  std::ranges::sort(creations, std::greater());
  if (!creations.empty())
    next.second = std::max(next.second, creations.front().first - kRecentSeconds);
  if (creations.size() > kMaxRecent)
    next.second = std::max(next.second, creations[kMaxRecent].first);
  for (const auto& [created, uid] : creations) {
    if (created >= next.second) next.recent.emplace(uid);
  }
  return next;
}

}  // namespace keelson::policy::serve
