#include "apps/policy/serve/admission/policy_check.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/kyverno_refusal.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/validation/kyverno_validation.h"

namespace keelson::policy::serve {
namespace {

Result<> check_right(LookupCluster& cluster, const Resource& resource, std::string_view ns,
                     std::string_view verb) {
  const Value attributes = Value::map({{"group", resource.group},
                                       {"resource", resource.plural},
                                       {"namespace", ns},
                                       {"verb", verb}});
  const Result<Value> answer =
      cluster.call({.method = "POST",
                    .url = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                    .body = Value::map({{"apiVersion", "authorization.k8s.io/v1"},
                                        {"kind", "SelfSubjectAccessReview"}})
                                .with({"spec", "resourceAttributes"}, attributes)});
  if (!answer) return answer.error().within("cannot check keelson's rights");
  if (answer->at({"status", "allowed"}).as_bool()) return {};
  return fail("keelson may not {} {}: grant that to its account", verb, resource.qualified_name());
}

Result<> check_spec(const Policy& policy, const Rule& rule, const TargetSpec& spec,
                    const Resource& resource, LookupCluster& cluster) {
  if (resource.namespaced == spec.ns.empty()) {
    return fail("a {} {} a namespace", resource.kind,
                resource.namespaced ? "needs" : "cannot have");
  }
  for (const std::string& ns : {spec.ns, spec.source_ns.value_or(policy.ns)}) {
    if (!policy.ns.empty() && ns != policy.ns && !ns.contains("{{")) {
      return fail("a policy of namespace {} generates and clones only there", policy.ns);
    }
  }
  std::vector<std::string_view> verbs = {"list", "watch", "get", "create"};
  if (rule.traits().synchronizes) verbs.insert(verbs.end(), {"patch", "delete"});
  const std::string_view ns = spec.ns.contains("{{") ? policy.ns : spec.ns;
  Result<> outcome;
  // All are asked, so that they are looked up together.
  for (const std::string_view verb : verbs) {
    Result<> right =
        check_right(cluster, resource, verb == "list" || verb == "watch" ? "" : ns, verb);
    if (outcome) outcome = std::move(right);
  }
  return outcome;
}

Value without_all(Value map, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) map = map.without(key);
  return map;
}

// What decides which triggers have targets cannot change, or an edit would delete them.
Result<> check_edit(const Policy& policy, const Rule& rule, const Rule& before,
                    std::vector<std::string>& warnings) {
  const Value& is = rule.traits().source;
  const Value& was = before.traits().source;
  if (!is.contains("generate") || !was.contains("generate")) return {};
  const bool synchronizes = std::ranges::any_of(
      policy.rules, [](const auto& each) { return each->traits().synchronizes; });
  for (const std::string_view field :
       {"match", "matchConditions", "exclude", "preconditions", "context"}) {
    if (is[field] != was[field] && (!field.starts_with("match") || synchronizes)) {
      return fail("changes of immutable fields of a rule spec in a generate rule is disallowed: {}",
                  field);
    }
  }
  const auto target = [](const Value& source) {
    return without_all(source["generate"], {"data", "foreach", "synchronize", "generateExisting",
                                            "orphanDownstreamOnPolicyDelete"});
  };
  if (target(is) != target(was)) {
    warnings.push_back(fmt::format(
        "rule {} has another target now: what it generated before stays, and is not synchronized",
        rule.name()));
  }
  return {};
}

void warn_of_unknown_kinds(const Rule& rule, const ApiResources& api,
                           std::vector<std::string>& warnings) {
  if (rule.name() != rule.traits().origin) return;
  for (Interest interest : rule.traits().interests) {
    interest.subresource.clear();
    const auto is_covered = [&](const auto& entry) { return interest.covers(entry.resource, ""); };
    if (std::ranges::any_of(api.entries, is_covered)) continue;
    warnings.push_back(fmt::format("the cluster has no {} yet, so nothing matches it",
                                   quote(interest.kind == "*" ? interest.plural : interest.kind)));
  }
}

Result<> check_rule(const Policy& policy, const Rule& rule, const Policy* before,
                    LookupCluster& cluster, std::vector<std::string>& warnings) {
  warn_of_unknown_kinds(rule, cluster.api(), warnings);
  for (const TargetSpec& spec : target_specs_of(rule)) {
    if (spec.kind.contains("{{") || spec.api_version.contains("{{")) continue;
    const Result<Resource> resource = cluster.api().require(spec.api_version, spec.kind);
    if (resource) {
      KEELSON_CHECK(check_spec(policy, rule, spec, *resource, cluster));
    } else {
      warnings.push_back(resource.error().message());
    }
  }
  if (before == nullptr) return {};
  const auto old = std::ranges::find(before->rules, rule.name(), &Rule::name);
  return old != before->rules.end() ? check_edit(policy, rule, **old, warnings) : Result<>();
}

Result<> check_document(const AdmissionRequest& request, const Settings& settings,
                        LookupCluster& cluster, std::vector<std::string>& warnings) {
  const Value& document = request.object();
  if (is_exception(document)) {
    if (!settings.takes_exceptions_from(request.ns())) {
      warnings.push_back(fmt::format(
          "this exception does not count: namespace {} is not in keelson's --exception-namespaces",
          request.ns()));
    }
    KEELSON_CHECK(compile_exception(document));
    return {};
  }
  if (!is_policy(document)) return check_global_entry(document);
  KEELSON_TRY(const auto policy, compile_policy(document));
  for (const Error& warning : policy->warnings) {
    if (warning.reason() != kKyvernoRefuses) {
      warnings.push_back(warning.message());
    } else if (settings.kyverno_compat) {
      return warning;
    } else {
      warnings.push_back("Kyverno would refuse this: " + warning.message());
    }
  }
  if (!policy->ns.empty() && settings.is_exempt(policy->ns)) {
    warnings.push_back(
        fmt::format("namespace {} is exempt, so this policy sees no request", policy->ns));
  }
  const auto before = compile_policy(request.old_object()).value_or(nullptr);
  for (const auto& rule : policy->rules) {
    const Result<> checked = check_rule(*policy, *rule, before.get(), cluster, warnings);
    if (!checked) return checked.error().within("rule " + quote(rule->name()));
  }
  return {};
}

}  // namespace

AdmissionVerdict check_policy(const AdmissionRequest& request, const Settings& settings,
                              LookupCluster& cluster) {
  AdmissionVerdict verdict;
  // A broken policy must still be able to lose its finalizer.
  const Object is(request.object());
  const Object was(request.old_object());
  if (!request.old_object().is_null() && is["spec"] == was["spec"] &&
      is.annotations() == was.annotations()) {
    return verdict;
  }
  KyvernoVerdict kyvernos = validate_as_kyverno(request.object(), cluster.api());
  if (settings.kyverno_compat) {
    if (!kyvernos.refusal.empty()) return AdmissionVerdict::deny(kyvernos.refusal);
    verdict.warnings = std::move(kyvernos.warnings);
  } else if (!kyvernos.refusal.empty()) {
    verdict.warnings.push_back("Kyverno would refuse this: " + kyvernos.refusal);
  }
  const Result<> checked = check_document(request, settings, cluster, verdict.warnings);
  if (checked) return verdict;
  AdmissionVerdict denial = AdmissionVerdict::deny(checked.error().message());
  // Kyverno repeats its reason for refusing a CEL policy as a warning.
  if (settings.kyverno_compat && is_policy(request.object()) &&
      is["apiVersion"].as_string().starts_with("policies.kyverno.io/")) {
    denial.warnings.push_back(denial.message);
  }
  return denial;
}

}  // namespace keelson::policy::serve
