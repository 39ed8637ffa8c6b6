#include "apps/policy/serve/validation/kyverno_validation.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/validation/checks.h"

namespace keelson::policy::serve {
namespace {

// A namespace must not be both enforced and audited.
Result<> check_overrides(const Value& overrides, std::string_view path) {
  // The namespaces and patterns so far: audited, then enforced.
  std::array<std::vector<std::string_view>, 2> named;
  for (std::size_t i = 0; i < overrides.items().size(); ++i) {
    if (!overrides[i].contains("action")) return fail("invalid action");
    const bool enforces = equal_ignoring_case(overrides[i]["action"].as_string(), "Enforce");
    const std::string at = fmt::format("{}[{}].namespaces", path, i);
    for (const Value& entry : overrides[i]["namespaces"].items()) {
      const std::string_view name = entry.as_string();
      named.at(enforces ? 1 : 0).push_back(name);
      for (const std::string_view other : named.at(enforces ? 0 : 1)) {
        const bool is_wider = wildcard_match(name, other);
        if (!is_wider && !wildcard_match(other, name)) continue;
        const std::string_view wide = is_wider ? name : other;
        const std::string_view narrow = is_wider ? other : name;
        if (!has_wildcard(wide))
          return fail("conflicting namespaces found in path: {}: {}", at, name);
        return fail("path: {}: wildcard pattern '{}' {} '{}'", at, wide,
                    has_wildcard(narrow) ? "conflicts with the pattern" : "matches with namespace",
                    narrow);
      }
    }
  }
  return {};
}

Result<> check_every_kind(const Value& rule, const Value& kinds, bool in_background) {
  if (in_background) {
    return fail(
        "wildcard policy not allowed in background mode. Set spec.background=false to disable "
        "background mode for this policy rule ");
  }
  if (kinds.size() > 1) return fail("wildcard policy can not deal with more than one kind");
  if (rule["generate"].size() > 0 || rule["verifyImages"].size() > 0 ||
      rule["validate"].contains("foreach")) {
    return fail("wildcard policy does not support rule type");
  }
  const auto reads_spec = [](const Value& condition) {
    const std::string_view key = condition["key"].as_string();
    return !key.contains("request.object.metadata.") &&
           (key.contains("request.object.spec") ||
            !(key.contains("request.") || key.contains("serviceAccountName")));
  };
  if (touches_only_metadata(rule) &&
      std::ranges::none_of(rule["validate"]["deny"]["conditions"].items(), reads_spec)) {
    return {};
  }
  return fail(
      "policy can only deal with the metadata field of the resource if the rule does not match any "
      "kind");
}

// Gives the first kind that the cluster lacks, or nothing.
Result<std::string> check_kinds(const Value& rule, const Value& kinds, bool in_background,
                                const ApiResources& api) {
  if (std::ranges::count(kinds.items(), Value("*")) > 0) {
    KEELSON_CHECK(check_every_kind(rule, kinds, in_background));
    return std::string();
  }
  for (const Value& kind : kinds.items()) {
    const Interest interest = parse_kind(kind.as_string());
    const bool is_served = std::ranges::any_of(api.entries, [&](const ApiResource& entry) {
      const auto covers = [&](std::string_view name) {
        return interest.covers(entry.resource, name);
      };
      return interest.subresource.empty() ? covers("")
                                          : std::ranges::any_of(entry.subresources, covers);
    });
    if (!is_served) return std::string(kind.as_string());
    if (in_background && rule["validate"].size() > 0 && !interest.subresource.empty()) {
      return fail("background scan enabled with subresource {}", kind.as_string());
    }
  }
  return std::string();
}

Result<std::string> check_all_kinds(const Value& spec, const ApiResources& api) {
  for (std::size_t i = 0; i < spec["rules"].items().size(); ++i) {
    const Value& rule = spec["rules"][i];
    for (const std::string_view block : {"match", "exclude"}) {
      for (const MatchFilter& filter : filters_of(rule[block])) {
        Result<std::string> unknown = check_kinds(rule, filter.value["resources"]["kinds"],
                                                  spec["background"].as_bool(true), api);
        if (!unknown) {
          return unknown.error().within(fmt::format("path: spec.rules[{}].{}.{}{}kinds", i, block,
                                                    filter.place, filter.place.empty() ? "" : "."));
        }
        if (!unknown->empty()) return unknown;
      }
    }
  }
  return std::string();
}

void warn_of_actions(const Value& action, const Value& overrides,
                     std::vector<std::string>& warnings) {
  const auto is_old = [](const Value& name) {
    return name.as_string() == "audit" || name.as_string() == "enforce";
  };
  if (is_old(action) || std::ranges::any_of(overrides.items(), [&](const Value& entry) {
        return is_old(entry["action"]);
      })) {
    warnings.emplace_back(
        "Validation failure actions enforce/audit are deprecated, use Enforce/Audit instead.");
  }
}

void warn_of_operators(const Value& validate, std::vector<std::string>& warnings) {
  std::vector<Value> lists = {validate["deny"]["conditions"]};
  for (const Value& loop : validate["foreach"].items()) {
    lists.insert(lists.end(), {loop["preconditions"], loop["deny"]["conditions"]});
  }
  for (const Value& list : lists) {
    for (const auto& [place, condition] : conditions_of(list)) {
      const std::string_view name = condition["operator"].as_string();
      if (name != "In" && name != "NotIn") continue;
      warnings.push_back(fmt::format(
          R"(Operator {0} has been deprecated and will be removed soon. Use these instead: ["All{0}" "Any{0}"])",
          name));
    }
  }
}

void warn_of_predicate_types(const Value& rule, std::vector<std::string>& warnings) {
  for (const Value& item : rule["verifyImages"].items()) {
    for (const Value& attestation : item["attestations"].items()) {
      if (attestation["predicateType"].as_string().empty()) continue;
      warnings.push_back(fmt::format(
          "predicateType has been deprecated use 'type: {0}' instead of 'predicateType: {0}'",
          attestation["predicateType"].as_string()));
    }
  }
}

void warn_of_subresources(const Value& rule, std::vector<std::string>& warnings) {
  std::string kinds = to_json(rule["mutate"]["targets"]);
  for (const std::string_view block : {"match", "exclude"}) {
    for (const MatchFilter& filter : filters_of(rule[block])) {
      kinds += to_json(filter.value["resources"]["kinds"]);
    }
  }
  kinds = to_lower(kinds);
  const std::string body = to_json(rule["validate"].without("deny")) + to_json(rule["mutate"]);
  const auto warn = [&](std::string_view field, std::string_view subresource) {
    if (kinds.contains(subresource)) return;
    warnings.push_back(
        fmt::format("You are matching on {} but not including the {} subresource in the policy.",
                    field, subresource));
  };
  if (body.contains("replicas")) warn("replicas", "scale");
  if (body.contains(".status") || body.contains("\"status\":")) warn("status", "status");
}

Result<> check_classic_policy(const Value& policy, const ApiResources& api,
                              std::vector<std::string>& warnings) {
  const Value& spec = policy["spec"];
  const std::span<const Value> rules = spec["rules"].items();
  const bool in_background = spec["background"].as_bool(true);
  warn_of_actions(spec["validationFailureAction"], spec["validationFailureActionOverrides"],
                  warnings);
  KEELSON_CHECK(validate_variables(spec, in_background));
  KEELSON_CHECK(validate_policy_fields(policy, api));
  for (std::size_t i = 0; i < rules.size() && policy["kind"].as_string() != "Policy"; ++i) {
    KEELSON_CHECK(check_overrides(
        rules[i]["validate"]["failureActionOverrides"],
        fmt::format("spec.rules[{}].validate.validationFailureActionOverrides", i)));
  }
  KEELSON_CHECK(check_overrides(spec["validationFailureActionOverrides"],
                                "spec.validationFailureActionOverrides"));
  if (!spec["admission"].as_bool(true)) {
    if (!in_background) {
      return fail("disabling both admission and background processing is not allowed");
    }
    if (!std::ranges::all_of(rules,
                             [](const Value& rule) { return rule["validate"].size() > 0; })) {
      return fail("disabling admission processing is only allowed with validation policies");
    }
  }
  KEELSON_TRY(const std::string unknown, check_all_kinds(spec, api));
  if (!unknown.empty()) {
    // Kyverno accepts the policy here, and checks nothing more.
    warnings.push_back(
        "the kind defined in the all match resource is invalid: unable to convert GVK to GVR for "
        "kinds " +
        unknown);
    return {};
  }
  for (std::size_t i = 0; i < rules.size(); ++i) {
    KEELSON_CHECK(validate_rule_body(rules[i], i));
    const Value& validate = rules[i]["validate"];
    warn_of_actions(validate["failureAction"], validate["failureActionOverrides"], warnings);
    warn_of_subresources(rules[i], warnings);
    warn_of_operators(validate, warnings);
    warn_of_predicate_types(rules[i], warnings);
    const Value& mutate = rules[i]["mutate"];
    // A rule that runs when its policy changes has no request, and so no user.
    if (mutate.size() > 0 && !in_background && to_json(spec).contains("{{") &&
        mutate["mutateExistingOnPolicyUpdate"].as_bool(
            spec["mutateExistingOnPolicyUpdate"].as_bool())) {
      const Result<> usable = validate_variables(spec, true);
      if (!usable) return usable.error().within("update event");
    }
  }
  return {};
}

}  // namespace

KyvernoVerdict validate_as_kyverno(const Value& document, const ApiResources& api) {
  KyvernoVerdict verdict;
  if (!document["apiVersion"].as_string().starts_with("kyverno.io/")) return verdict;
  const std::string_view kind = document["kind"].as_string();
  Result<> checked;
  if (kind == "PolicyException") checked = validate_exception_fields(document);
  if (kind == "GlobalContextEntry") checked = validate_global_entry_fields(document);
  if (kind == "ClusterPolicy" || kind == "Policy") {
    checked = check_classic_policy(document, api, verdict.warnings);
  }
  if (!checked) verdict.refusal = checked.error().message();
  return verdict;
}

}  // namespace keelson::policy::serve
