#include "apps/policy/serve/admission/policy_check.h"

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"

#include "apps/policy/engine/cel/field_check.h"
#include "apps/policy/engine/classic/cleanup_policy.h"
#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/kyverno_refusal.h"
#include "apps/policy/serve/admission/background_check.h"
#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/status/outside_lookups.h"
#include "apps/policy/serve/validation/kyverno_validation.h"

namespace keelson::policy::serve {
namespace {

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

// A schema that cannot be read gives no warnings.
void warn_of_unknown_fields(const Policy& policy, LookupCluster& cluster,
                            std::vector<std::string>& warnings) {
  // The schemas of one group may have megabytes.
  constexpr std::size_t kMaxCheckedKinds = 10;
  std::size_t checked = 0;
  for (const Field& written : Field(policy.source)["spec"]["rules"].items()) {
    const Field cel = written["validate"]["cel"];
    const auto rule = std::ranges::find(policy.rules, written["name"].text(), &Rule::name);
    if (!cel || rule == policy.rules.end()) continue;
    for (const Interest& interest : (*rule)->traits().interests) {
      const std::vector<Resource> served = watchable(cluster.api(), interest);
      if (served.size() != 1 || !interest.subresource.empty()) continue;
      const Result<std::string> path = group_version_path(served[0].group, served[0].version);
      if (!path || ++checked > kMaxCheckedKinds) continue;
      const Value openapi = cluster.call({.url = "/openapi/v3" + *path}).value_or(Value());
      std::ranges::move(check_fields(cel, served[0], openapi), std::back_inserter(warnings));
    }
  }
}

Result<> check_outside_lookups(const Value& document, const Settings& settings,
                               std::vector<std::string>& warnings) {
  const OutsideLookups lookups = OutsideLookups::of(document);
  if (!lookups.problem.empty()) {
    if (settings.kyverno_compat && !lookups.origins.empty() &&
        document["kind"].as_string().starts_with("Namespaced")) {
      return fail("spec: Forbidden: http.* is not allowed in namespaced policies");
    }
    warnings.push_back(lookups.problem + ", so this one will not be ready");
    return {};
  }
  for (const std::string& origin : lookups.origins) {
    const Result<http::Url> url = http::Url::parse(origin);
    if (url ? may_call(settings, *url) : !settings.service_hosts.empty()) continue;
    warnings.push_back(fmt::format("a call to {} will fail: it is not among --allow-service-hosts",
                                   url ? quote(url->host) : "a service"));
  }
  return {};
}

// Kyverno refuses a cleanup policy for a kind that it cannot list and delete.
Result<> check_cleanup(const Policy& policy, LookupCluster& cluster) {
  Result<> outcome;
  for (const CleanupTarget& target : cleanup_targets(policy)) {
    const std::vector<Resource> served = watchable(cluster.api(), target.kind);
    if (served.empty()) return fail("the cluster has no kind {}", quote(target.kind.kind));
    if (!policy.ns.empty() && !served.front().namespaced) {
      return fail("Cluster type resource '{}' is not allowed in namespaced policy",
                  target.kind.kind);
    }
    // All are asked, so that they are looked up together.
    for (const std::string_view verb : {"delete", "list"}) {
      const Value attributes = Value::map({{"group", served.front().group},
                                           {"resource", served.front().plural},
                                           {"namespace", policy.ns},
                                           {"name", target.name},
                                           {"verb", verb}});
      const Result<> right = check_right(cluster, attributes, served.front());
      if (right || !outcome) continue;
      outcome = right.error().within(fmt::format(
          "cleanup controller has no permission to {} kind {}", verb, target.kind.kind));
    }
  }
  return outcome;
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
  KEELSON_CHECK(check_outside_lookups(document, settings, warnings));
  if (!is_policy(document)) return check_global_entry(document);
  KEELSON_TRY(const auto policy, compile_policy(document, settings.kyverno_compat));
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
  if (is_cleanup_kind(policy->kind)) {
    Result<> checked = check_cleanup(*policy, cluster);
    if (checked || settings.kyverno_compat) return checked;
    warnings.push_back("Kyverno would refuse this: " + checked.error().message());
    return {};
  }
  if (settings.kyverno_compat) warn_of_unknown_fields(*policy, cluster, warnings);
  const auto before = compile_policy(request.old_object()).value_or(nullptr);
  for (const auto& rule : policy->rules) {
    if (!is_secondary_pass(*policy, *rule)) warn_of_unknown_kinds(*rule, cluster.api(), warnings);
  }
  return check_background_rules(*policy, before.get(), settings, cluster, warnings);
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
