#include "apps/policy/serve/background/turn.h"

#include <algorithm>

#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kMaxPending = 200;
constexpr Duration kUntilRecorded = 1min;
constexpr std::int64_t kClockSkewSeconds = 3;

// Memory of another object of that name, or under another policy of that name, is void.
Value memory_for(const Errand& errand, const Object& trigger, const Value& memory) {
  const bool is_valid =
      memory["uid"].as_string() == trigger.uid() && memory["since"] == Value(errand.since.version);
  return is_valid ? memory : Value();
}

std::optional<Operation> owed_write(const Errand& errand, const Object& trigger,
                                    const Value& memory) {
  const std::optional<Operation> write = errand.unhandled_write(trigger);
  if (!write || !memory.contains("done")) return write;
  if (memory["done"].as_integer() >= version_of(trigger)) return std::nullopt;
  return Operation::update;
}

}  // namespace

Result<std::optional<Turn>> Turn::of(const Key& key, Sight& sight) {
  const auto [errand, trigger_key] = sight.agenda().errand_of(key);
  if (errand == nullptr) return std::optional<Turn>();
  KEELSON_CHECK(sight.require(errand->trigger));
  const std::optional<Object> trigger = sight.view().get(errand->trigger, trigger_key);
  if (!trigger || !errand->concerns(*trigger, sight.duty().settings)) return std::optional<Turn>();
  Turn turn{.errand = errand,
            .trigger = *trigger,
            .memory = memory_for(*errand, *trigger, sight.view().remembered()),
            .second = seconds_of(sight.view().time()),
            .period = sight.duty().settings.scan_period};
  turn.write = owed_write(*errand, *trigger, turn.memory);
  turn.is_pass = errand->rule->traits().covers_existing &&
                 (turn.memory["revision"].as_string() != errand->revision ||
                  (turn.second - turn.memory["passed"].as_integer()) * 1s >= turn.period);
  return std::optional(std::move(turn));
}

Plan Turn::rest() const {
  if (errand->rule->traits().covers_existing) {
    return Plan().requeue_after(period + 1s - (second - memory["passed"].as_integer()) * 1s);
  }
  return errand->unhandled_write(trigger) ? Plan().requeue_after(kUntilRecorded) : Plan();
}

Plan& Turn::finish(Plan& plan) const {
  Value next = plan.memory()
                   .value_or(memory)
                   .with("uid", trigger.uid())
                   .with("since", errand->since.version)
                   .with("done", version_of(trigger));
  if (is_pass) next = next.with("revision", errand->revision).with("passed", second);
  return plan.remember(next).requeue_after(errand->rule->traits().synchronizes ? period
                                                                               : kUntilRecorded);
}

Result<std::vector<RuleResult>> Turn::run(Sight& sight, Operation operation) const {
  KEELSON_TRY(const Object whole, sight.whole(trigger));
  return run_rule(*errand->policy, *errand->rule, request_about(whole, errand->trigger, operation),
                  *sight.agenda().book, sight);
}

bool Turn::warn_of_errors(Plan& plan, const std::vector<RuleResult>& results) const {
  bool has_error = false;
  for (const RuleResult& result : results) {
    if (result.status != Status::error && result.status != Status::fail) continue;
    has_error = true;
    plan.warn(trigger, "PolicyError",
              fmt::format("policy {}/{} error: {}", errand->policy->key(), errand->rule->name(),
                          public_message(trigger.kind(), result)));
  }
  return has_error;
}

std::vector<Key> errand_keys(const Change& change, View& view, const Duty& duty, RuleType type) {
  std::vector<Key> keys;
  if (!change.after) return keys;
  const Object& object = *change.after;
  const std::shared_ptr<const Agenda> agenda = duty.agenda.latest();
  for (const auto& [id, errand] : agenda->errands) {
    if (errand.rule->type() == type && errand.trigger == duty.resource &&
        errand.concerns(object, duty.settings)) {
      keys.push_back(errand.key_for(object.key()));
    }
  }
  // A target that turns up tells that its trigger, however old, has to be kept in step.
  const Errand* errand = type == RuleType::generate ? agenda->errand_behind(object) : nullptr;
  if (errand == nullptr || !errand->is_watched || !agenda->is_synced(errand->trigger)) return keys;
  for (const Object& trigger :
       view.find(errand->trigger, kUidIndex, origin_label(object, "trigger-uid"))) {
    keys.push_back(errand->key_for(trigger.key()));
  }
  if (const std::string_view name = origin_label(object, "trigger-name"); !name.empty()) {
    keys.push_back(errand->key_for(
        Key(errand->trigger.namespaced ? origin_label(object, "trigger-namespace") : "", name)));
  }
  return keys;
}

Progress progress_of(const Errand& errand, const std::vector<std::pair<Object, Value>>& triggers,
                     Timestamp time) {
  Progress next{.version = errand.progress.version, .second = errand.progress.second};
  for (const auto& [trigger, memory] : triggers) {
    next.version = std::max(next.version, version_of(trigger));
    // More may yet be created within the same second.
    const std::int64_t birth = birth_of(trigger);
    next.second =
        std::max(next.second, seconds_of(time) > birth + kClockSkewSeconds ? birth + 1 : birth);
    if (const auto write = owed_write(errand, trigger, memory_for(errand, trigger, memory))) {
      next.pending.emplace(trigger.key().text(), write == Operation::create);
    }
  }
  return next.pending.size() <= kMaxPending ? next : errand.progress;
}

}  // namespace keelson::policy::serve
