#include "apps/policy/serve/status/statuses.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/controller/conditions.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/status/autogen_status.h"

namespace keelson::policy::serve {
namespace {

// Kyverno's CRDs refuse a condition whose message is longer than 32 KiB.
constexpr std::size_t kMaxConditionMessage = 4096;
// With more than this in its status, a large policy might no longer fit into etcd.
constexpr std::size_t kMaxAutogenBytes = 256U << 10U;
// During a migration Kyverno writes the same status, and the two must not race to undo each other.
constexpr std::int64_t kRestoreStatusAfterSeconds = 30;

Value kyverno_condition(std::string_view type, bool holds, std::string_view message) {
  if (message.size() > kMaxConditionMessage) {
    message = message.substr(0, message.rfind(' ', kMaxConditionMessage));
  }
  return Value::map({{"type", type},
                     {"status", holds ? "True" : "False"},
                     {"reason", holds ? "Succeeded" : "Failed"},
                     {"message", message.substr(0, kMaxConditionMessage)}});
}

Value with_ready(const Object& object, const std::string& problem, Timestamp time) {
  const Value ready =
      kyverno_condition("Ready", problem.empty(), problem.empty() ? "Ready" : problem)
          .with("observedGeneration", object.metadata()["generation"]);
  return object["status"].with("conditions",
                               with_condition(object.at({"status", "conditions"}), ready, time));
}

Value with_default(const Value& map, std::string_view key, Value value) {
  return map.contains(key) ? map : map.with(key, std::move(value));
}

Value rule_counts(const Value& spec) {
  const auto count = [&](std::string_view type) {
    return std::ranges::count_if(spec["rules"].items(), [&](const Value& rule) {
      // Old releases of Kyverno stored every rule with `generate: {clone: {}}`.
      const Value& body = rule[type];
      return !rule["name"].as_string().starts_with("autogen-") &&
             (body.is_map() ? body.without("clone").without("cloneList") : body).size() > 0;
    });
  };
  return Value::map({{"validate", count("validate")},
                     {"mutate", count("mutate")},
                     {"generate", count("generate")},
                     {"verifyimages", count("verifyImages")}});
}

// Tools match on this wording, in which each right is followed by the authorizer's empty reason.
Value rights_condition(const Object& policy, const PolicyHealth& health) {
  std::vector<std::string> missing;
  for (const Need& need : health.lacking) {
    missing.push_back(fmt::format("{} {}/{}, Resource={}: ", need.right.verb, need.right.group,
                                  need.version, need.right.resource));
  }
  std::string message = "Policy is ready for reporting.";
  if (!missing.empty()) {
    message = fmt::format("Policy is not ready for reporting, missing permissions: {}.",
                          join(missing, "; "));
  } else if (!policy.at({"spec", "evaluation", "background", "enabled"}).as_bool(true)) {
    message = "Background scanning disabled; reporting permissions not required.";
  }
  return kyverno_condition("RBACPermissionsGranted", missing.empty(), message);
}

// The CEL kinds have this in place of a Ready condition.
Value condition_status(const Object& policy, const PolicyHealth& health, Timestamp time) {
  const Value& before = policy.at({"status", "conditionStatus"});
  const std::string unreached = health.admission_problem();
  const bool has_webhook =
      policy.kind().ends_with("GeneratingPolicy") ||
      (!policy.kind().ends_with("DeletingPolicy") &&
       policy.at({"spec", "evaluation", "admission", "enabled"}).as_bool(true));
  std::vector<Value> kept;
  for (const Value& condition : before["conditions"].items()) {
    const bool is_wanted = has_webhook || !unreached.empty();
    if (is_wanted || condition["type"] != Value("WebhookConfigured")) kept.push_back(condition);
  }
  Value conditions = Value::take_array(kept);
  if (has_webhook || !unreached.empty()) {
    const std::string message = unreached.empty()
                                    ? "Webhook configured."
                                    : "Policy is not configured in the webhook: " + unreached;
    conditions = with_condition(
        conditions, kyverno_condition("WebhookConfigured", unreached.empty(), message), time);
  }
  conditions = with_condition(conditions, rights_condition(policy, health), time);
  const Value status = with_default(before, "message", "")
                           .with("conditions", conditions)
                           .with("ready", !health.has_broken_rules() && health.lacking.empty());
  // While the policy works, the message is about the generation of Kubernetes' own policies.
  const std::string problem = health.problem();
  const bool has_recovered = status["ready"].as_bool() && !before["ready"].as_bool(true);
  return !problem.empty() || has_recovered ? status.with("message", problem) : status;
}

Value policy_status(const Object& policy, const PolicyHealth& health, Timestamp time) {
  Value status = with_ready(policy, health.problem(), time);
  const std::string_view kind = policy.kind();
  const bool is_classic = kind == "ClusterPolicy" || kind == "Policy";
  if (is_classic) {
    status = with_default(status.without("ready"), "validatingadmissionpolicy",
                          Value::map({{"generated", false}, {"message", ""}}))
                 .with("rulecount", rule_counts(policy["spec"]));
  } else if (policy.api_version().starts_with("policies.kyverno.io/")) {
    status = status.with("conditionStatus", condition_status(policy, health, time));
  }
  const bool may_generate = (kind.ends_with("ValidatingPolicy") && !kind.contains("Image")) ||
                            kind.ends_with("MutatingPolicy");
  if (may_generate) status = with_default(status, "generated", false);
  if (!is_classic && !may_generate && !kind.contains("Image")) return status;
  const Value autogen = health.entry.policy ? autogen_status(*health.entry.policy) : Value::map();
  return status.with("autogen", autogen.weight() <= kMaxAutogenBytes ? autogen : Value::map());
}

// Without what two writers of the same status may differ in: times, and fields that are empty.
Value gist_of(const Value& part) {
  if (part.is_array()) {
    std::vector<Value> items;
    for (const Value& item : part.items()) items.push_back(gist_of(item));
    return Value::take_array(items);
  }
  if (!part.is_map()) return part;
  std::vector<Member> members;
  for (const Member& member : part.members()) {
    if (member.name() == "lastTransitionTime" || member.name() == "observedGeneration") continue;
    Value gist = gist_of(member.value);
    if (!gist.is_null()) members.push_back({member.key, std::move(gist)});
  }
  return members.empty() ? Value() : Value::take_map(members);
}

bool says_the_same(const Object& policy, const Value& status) {
  const Value& stored = policy["status"];
  for (const Value& condition : stored["conditions"].items()) {
    const Value& observed = condition["observedGeneration"];
    if (condition["type"] == Value("Ready") && !observed.is_null() &&
        observed != policy.metadata()["generation"]) {
      return false;
    }
  }
  // Kyverno's CRDs of the CEL kinds drop status.conditions.
  const bool drops_conditions =
      stored.contains("conditionStatus") && !stored.contains("conditions");
  return gist_of(stored) == gist_of(drops_conditions ? status.without("conditions") : status);
}

}  // namespace

Result<Plan> plan_policy_status(const Object& policy, View& view, const Published<Health>& health) {
  const std::shared_ptr<const Health> latest = view.read(health, policy.uid());
  const PolicyHealth* own = latest->of(policy);
  if (own == nullptr) return Plan();
  Plan plan;
  if (const std::string problem = own->problem(); !problem.empty()) {
    const bool is_in_force = own->admission_problem().empty();
    plan.warn(policy, "PolicyError",
              fmt::format("the policy is not {}: {}", is_in_force ? "ready" : "in force", problem));
  }
  const Value status = policy_status(policy, *own, view.time());
  if (says_the_same(policy, status)) return plan;
  const std::int64_t second =
      std::chrono::floor<std::chrono::seconds>(view.time()).time_since_epoch().count();
  const Value written = view.remembered();
  const std::int64_t wait = written["second"].as_integer() + kRestoreStatusAfterSeconds - second;
  if (written["revision"] == Value(own->revision) && wait > 0) return plan.requeue_after(wait * 1s);
  return plan.update_status(policy, status)
      .remember(Value::map({{"revision", own->revision}, {"second", second}}));
}

Result<Plan> plan_entry_status(const Object& entry, View& view,
                               const Published<GlobalEntryStates>& states) {
  const std::shared_ptr<const GlobalEntryStates> latest = view.read(states);
  const auto found = latest->find(entry.name());
  if (found == latest->end() || !has_same_content(found->second.entry, entry)) return Plan();
  const GlobalEntryState& state = found->second;
  Plan plan;
  if (!state.problem.empty()) {
    plan.warn(entry, "PolicyError", "the entry's data are missing or stale: " + state.problem);
  }
  Value status = with_ready(entry, state.problem, view.time());
  if (state.problem.empty() && entry["spec"]["apiCall"].is_map()) {
    // Another writer's later time stays, so that the two do not undo each other.
    const std::string refreshed = format_timestamp(state.time);
    if (status["lastRefreshTime"].as_string() < refreshed) {
      status = status.with("lastRefreshTime", refreshed);
    }
  }
  return plan.update_status(entry, status);
}

Result<Plan> plan_exception_status(const Object& exception, View& /*view*/) {
  const auto compiled = compile_exception(exception.value());
  if (compiled) return Plan();
  return Plan().warn(exception, "PolicyError",
                     "the exception is not in force: " + compiled.error().message());
}

}  // namespace keelson::policy::serve
