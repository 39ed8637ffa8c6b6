#include "apps/policy/serve/background/turn.h"

#include <algorithm>

#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kMaxPending = 200;
constexpr Duration kUntilRecorded = 1min;
// An object is stamped before admission, so it may be stored after one that is stamped later.
constexpr std::int64_t kYouthSeconds = 60;
constexpr std::size_t kMaxYoung = 200;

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
  Plan plan;
  if (errand->unhandled_write(trigger) || errand->is_new(trigger)) finish(plan);
  if (errand->rule->traits().covers_existing) {
    plan.requeue_after(period + 1s - (second - memory["passed"].as_integer()) * 1s);
  }
  return plan;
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

Progress progress_of(const Errand& errand, const std::vector<std::pair<Object, Value>>& triggers) {
  Progress next{.version = errand.progress.version, .second = errand.progress.second};
  std::vector<std::pair<std::int64_t, std::string_view>> births;
  for (const auto& [trigger, memory] : triggers) {
    next.version = std::max(next.version, version_of(trigger));
    if (const std::int64_t birth = birth_of(trigger); birth >= next.second) {
      births.emplace_back(birth, short_uid(trigger));
    }
    if (const auto write = owed_write(errand, trigger, memory_for(errand, trigger, memory))) {
      next.pending.emplace(trigger.key().text(), write == Operation::create);
    }
  }
  if (next.pending.size() > kMaxPending) return errand.progress;
  std::ranges::sort(births, std::greater());
  if (!births.empty()) next.second = std::max(next.second, births.front().first - kYouthSeconds);
  if (births.size() > kMaxYoung) next.second = std::max(next.second, births[kMaxYoung].first);
  for (const auto& [birth, uid] : births) {
    if (birth >= next.second) next.young.emplace(uid);
  }
  return next;
}

}  // namespace keelson::policy::serve
