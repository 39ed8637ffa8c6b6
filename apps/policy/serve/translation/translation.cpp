#include "apps/policy/serve/translation/translation.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/serve/translation/cluster_policy.h"

namespace keelson::policy::serve {
namespace {

Value fields_among(const Value& spec, std::initializer_list<std::string_view> keys) {
  Value kept = Value::map();
  for (const std::string_view key : keys) {
    if (!spec[key].is_null()) kept = kept.with(key, spec[key]);
  }
  return kept;
}

// An exception's `images` and `allowedValues` become variables, for the validations to read.
Value with_exception_variables(Value spec, const Value& exception) {
  for (const auto& [field, name] :
       {std::pair("images", "allowedImages"), std::pair("allowedValues", "allowedValues")}) {
    std::vector<std::string> literals;
    for (const Value& item : exception[field].items()) {
      literals.push_back(fmt::format(
          "'{}'", replace_all(replace_all(item.as_string(), "\\", "\\\\"), "'", "\\'")));
    }
    if (literals.empty()) continue;
    const Value variable =
        Value::map({{"name", name}, {"expression", fmt::format("[{}]", join(literals, ", "))}});
    spec = spec.with("variables", spec["variables"].appended(variable));
  }
  return spec;
}

// Adds the negation of each exception's conditions. Gives whether that means the same.
bool add_exceptions(Translation& translation, const Exceptions& exceptions, bool go_first) {
  bool is_same = true;
  const std::span<const Value> own = translation.spec["matchConditions"].items();
  std::vector<Value> conditions(own.begin(), own.end());
  std::vector<Value> negations;
  for (const auto& exception : exceptions) {
    const Value& spec = exception->source()["spec"];
    is_same &= spec["matchConditions"].size() == 1 &&
               spec["images"].size() + spec["allowedValues"].size() == 0;
    for (const Value& condition : spec["matchConditions"].items()) {
      negations.push_back(
          condition.with("expression", fmt::format("!({})", condition["expression"].as_string())));
    }
    translation.spec = with_exception_variables(translation.spec, spec);
    if (const Result<Timestamp> end = parse_timestamp(spec["expiresAt"].as_string())) {
      translation.expiry = std::min(*end, translation.expiry.value_or(*end));
    }
  }
  conditions.insert(go_first ? conditions.begin() : conditions.end(), negations.begin(),
                    negations.end());
  if (!conditions.empty()) {
    translation.spec = translation.spec.with("matchConditions", Value::take_array(conditions));
  }
  return is_same;
}

constexpr std::string_view kUnlikeException =
    "only a PolicyException with one match condition, and no images or allowedValues, is "
    "applicable.";

Translation translate_validating(const Policy& policy, const TranslationInput& input) {
  const Value& spec = policy.source["spec"];
  const Value& actions = spec["validationActions"];
  Translation made{
      .spec = fields_among(spec, {"matchConstraints", "matchConditions", "variables", "validations",
                                  "auditAnnotations"}),
      .binding_spec = Value::map(
          {{"validationActions", actions.size() > 0 ? actions : Value::array({"Deny"})}})};
  made.is_complete = add_exceptions(made, input.exceptions, false);
  if (!made.is_complete && !input.as_kyverno) return declined(policy, kUnlikeException);
  made.spec =
      made.spec.with("validations", rewrite_texts(spec["validations"], [](std::string_view text) {
                       return replace_all(text, "exceptions.allowed", "variables.allowed");
                     }));
  return made;
}

// A mutation that both the API server and the webhook made might be made twice, so there is only a
// complete translation or none. Unlike Kyverno's, it keeps the selectors and the exclusions.
Translation translate_mutating(const Policy& policy, const TranslationInput& input) {
  if (policy.uses_server_side_apply) {
    return declined(policy,
                    "useServerSideApply is enabled, which mutates atomic fields that a native "
                    "MutatingAdmissionPolicy rejects.");
  }
  if (!policy.has(RuleType::mutate)) return declined(policy, "it mutates only other objects.");
  const Value& spec = policy.source["spec"];
  Translation made{.spec = fields_among(spec, {"matchConstraints", "matchConditions", "variables",
                                               "mutations", "failurePolicy", "reinvocationPolicy"}),
                   .binding_spec = Value::map()};
  if (!spec.contains("reinvocationPolicy"))
    made.spec = made.spec.with("reinvocationPolicy", "Never");
  return add_exceptions(made, input.exceptions, true) ? made : declined(policy, kUnlikeException);
}

Translation translate_by_kind(const Policy& policy, const TranslationInput& input) {
  if (policy.kind == "ClusterPolicy") return translate_cluster_policy(policy, input);
  if (!asks_for_admission_policy(policy.source)) return declined(policy, "not enabled.");
  const auto is_reviewed = [](const auto& rule) {
    return rule->type() != RuleType::mutate_existing;
  };
  if (std::ranges::count_if(policy.rules, is_reviewed) > 1) {
    return declined(policy, "pod controllers autogen is enabled.");
  }
  return policy.kind == "MutatingPolicy" ? translate_mutating(policy, input)
                                         : translate_validating(policy, input);
}

}  // namespace

bool asks_for_admission_policy(const Value& policy) {
  const Value& spec = policy["spec"];
  const std::string_view kind = policy["kind"].as_string();
  if (kind == "ClusterPolicy") {
    return std::ranges::any_of(spec["rules"].items(), [](const Value& rule) {
      return rule.at({"validate", "cel", "generate"}).as_bool();
    });
  }
  const std::string_view key =
      kind == "MutatingPolicy" ? "mutatingAdmissionPolicy" : "validatingAdmissionPolicy";
  return !admission_kind_of(kind).empty() && spec.at({"autogen", key, "enabled"}).as_bool();
}

bool has_admission_policy(const Value& policy) {
  const Value& status = policy["status"];
  return status["generated"].as_bool() ||
         status.at({"validatingadmissionpolicy", "generated"}).as_bool();
}

std::string_view admission_kind_of(std::string_view policy_kind) {
  if (policy_kind == "MutatingPolicy") return "MutatingAdmissionPolicy";
  const bool validates = policy_kind == "ClusterPolicy" || policy_kind == "ValidatingPolicy";
  return validates ? "ValidatingAdmissionPolicy" : "";
}

std::string admission_name_of(const Value& policy) {
  return fmt::format("{}pol-{}", to_lower(policy["kind"].as_string().substr(0, 1)),
                     policy.at({"metadata", "name"}).as_string());
}

Translation translate(const Policy& policy, const TranslationInput& input) {
  Exceptions own;
  if (!policy.rules.empty() && asks_for_admission_policy(policy.source)) {
    for (const auto& exception : input.exceptions) {
      if (exception->names(policy, *policy.rules.front())) own.push_back(exception);
    }
  }
  Translation made = translate_by_kind(policy, {input.api, own, input.as_kyverno});
  if (!made.refusal.empty()) return made;
  if (!policy.admission) return declined(policy, "admission is disabled.");
  if (policy.ignores_errors && !input.as_kyverno) {
    made.spec = made.spec.with("failurePolicy", "Ignore");
  }
  made.binding_spec = made.binding_spec.with("policyName", admission_name_of(policy.source));
  return made;
}

bool can_hand_over(const Policy& policy, const TranslationInput& input) {
  if (!asks_for_admission_policy(policy.source)) return false;
  // A policy that only audits blocks nothing while keelson is down, and its reviews feed reports.
  if (!input.as_kyverno && !policy.has(RuleType::mutate) &&
      !policy.rules.front()->traits().may_enforce) {
    return false;
  }
  const Translation made = translate(policy, input);
  return made.refusal.empty() && made.is_complete;
}

}  // namespace keelson::policy::serve
