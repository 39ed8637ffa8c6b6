#include "apps/policy/engine/compile/compile.h"

#include "apps/policy/engine/cel/cel_exception.h"
#include "apps/policy/engine/cel/cel_policy.h"
#include "apps/policy/engine/classic/classic_exception.h"
#include "apps/policy/engine/classic/classic_policy.h"
#include "apps/policy/engine/classic/cleanup_policy.h"

namespace keelson::policy {
namespace {

std::string_view group_of(const Value& document) {
  const std::string_view api_version = document["apiVersion"].as_string();
  return api_version.substr(0, api_version.find('/'));
}

Error unsupported_kind(const Value& document) {
  return Error(fmt::format("kind: {} of {} is not supported", document["kind"].as_string(),
                           group_of(document)),
               kUnsupported);
}

}  // namespace

bool is_policy(const Value& document) {
  const std::string_view group = group_of(document);
  return document["kind"].as_string().ends_with("Policy") &&
         (group == "kyverno.io" || group == "policies.kyverno.io" ||
          group == "admissionregistration.k8s.io");
}

bool is_exception(const Value& document) {
  return document["kind"].as_string() == "PolicyException" &&
         group_of(document).ends_with("kyverno.io");
}

Result<std::shared_ptr<const Policy>> compile_policy(const Value& document, bool kyverno_compat) {
  const std::string_view kind = document["kind"].as_string();
  if (group_of(document) == "kyverno.io" && (kind == "ClusterPolicy" || kind == "Policy")) {
    return compile_classic_policy(document);
  }
  if (group_of(document) == "kyverno.io" && is_cleanup_kind(kind)) {
    return compile_cleanup_policy(document);
  }
  if (group_of(document) == "policies.kyverno.io") {
    KEELSON_TRY(auto policy, compile_cel_policy(document, kyverno_compat));
    if (policy->takes_payloads && policy->has(RuleType::remove)) {
      return Field(document)["spec"]["matchConstraints"].fault(kNeedsResourceRule);
    }
    return policy;
  }
  if (kind.ends_with("AdmissionPolicy")) return compile_admission_policy(document);
  return unsupported_kind(document);
}

Result<std::shared_ptr<const Exception>> compile_exception(const Value& document) {
  if (group_of(document) == "kyverno.io") return ClassicException::compile(document);
  return CelException::compile(document);
}

}  // namespace keelson::policy
