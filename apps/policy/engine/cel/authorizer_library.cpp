#include <array>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/cel/expression.h"
#include "apps/policy/engine/cel/libraries.h"

namespace keelson::policy {
namespace {

using cel::Datum;

constexpr std::string_view kAuthorizerType = "Authorizer";
constexpr std::string_view kResourceCheckType = "ResourceCheck";

// One step of a chain such as authorizer.group('').resource('pods').check('get'). It holds the
// spec of a SubjectAccessReview so far, or at the end its status.
class AccessCheck : public cel::Opaque {
 public:
  AccessCheck(std::string_view type, Value content) : type_(type), content_(std::move(content)) {}

  static Datum make(std::string_view type, Value content) {
    return Datum(std::make_shared<const AccessCheck>(type, std::move(content)));
  }
  static const Value& of(const cel::Call& call) {
    return call[0].as_opaque<AccessCheck>()->content_;
  }
  std::string_view type_name() const override { return type_; }
  std::size_t weight() const override { return content_.weight(); }

 private:
  std::string_view type_;
  Value content_;
};

Value subject_of(const Request& request) {
  const Value& user = request.requester.user_info;
  return user.without("username").with("user", user["username"].as_string());
}

Result<Datum> as_service_account(const cel::Call& call) {
  const std::string_view ns = call.text(1);
  if (!is_dns_label(ns)) return fail("Invalid service account namespace");
  if (!is_dns_subdomain(call.text(2))) return fail("Invalid service account name");
  KEELSON_CHECK(CelScope::of(call).evaluation().cluster().check_reach("v1", "ServiceAccount", ns));
  const Value groups =
      Value::array({"system:serviceaccounts", fmt::format("system:serviceaccounts:{}", ns)});
  return AccessCheck::make(
      kAuthorizerType,
      Value::map({{"user", fmt::format("system:serviceaccount:{}:{}", ns, call.text(2))},
                  {"groups", groups}}));
}

Result<Datum> check_of_path(const cel::Call& call) {
  if (trim(call.text(1)).empty()) return fail("path must not be empty");
  return AccessCheck::make(
      "PathCheck", AccessCheck::of(call).with({"nonResourceAttributes", "path"}, call.text(1)));
}

// Each of these functions is named after the attribute that it sets.
Result<Datum> with_resource_attribute(const cel::Call& call) {
  const std::string_view name = call.name.substr(1);
  Value given = call.text(1);
  if (name == "resource" && trim(call.text(1)).empty()) return fail("resource must not be empty");
  if (name.ends_with("Selector")) {
    given = call.text(1).empty() ? Value() : Value::map({{"rawSelector", given}});
  }
  return AccessCheck::make(name == "group" ? "GroupCheck" : kResourceCheckType,
                           AccessCheck::of(call).with({"resourceAttributes", name}, given));
}

// A namespaced policy sends a LocalSubjectAccessReview, which tells only of its own namespace.
Result<Value> review_access(Evaluation& evaluation, const Value& spec) {
  if (spec["user"].as_string().empty() && spec["groups"].size() == 0) {
    return fail("the user who makes the request is not known");
  }
  const std::string& ns = evaluation.policy().ns;
  if (!ns.empty() && spec.at({"resourceAttributes", "namespace"}).as_string() != ns) {
    return fail("a policy of namespace {} can check access only to resources there", ns);
  }
  const Value review =
      Value::map({{"apiVersion", "authorization.k8s.io/v1"},
                  {"kind", ns.empty() ? "SubjectAccessReview" : "LocalSubjectAccessReview"},
                  {"spec", spec}});
  return evaluation.cluster().call(
      {.method = "POST",
       .url = fmt::format("/apis/authorization.k8s.io/v1/{}subjectaccessreviews",
                          ns.empty() ? "" : fmt::format("namespaces/{}/local", ns)),
       .body = review});
}

Result<Datum> decide_access(const cel::Call& call) {
  Value spec = AccessCheck::of(call);
  if (call[0].type_name() == kResourceCheckType) {
    spec = spec.with({"resourceAttributes", "verb"}, call.text(1))
               .with({"resourceAttributes", "version"}, "*");
  } else {
    spec = spec.with({"nonResourceAttributes", "verb"}, call.text(1));
  }
  const Result<Value> review = review_access(CelScope::of(call).evaluation(), spec);
  if (!review && review.error().reason() == kNotLoaded) return review.error();
  return AccessCheck::make(
      "Decision",
      review ? (*review)["status"] : Value::map({{"evaluationError", review.error().message()}}));
}

// A review that could not be made is an error and not `false`, so that a policy which asks for
// `!allowed()` does not pass.
Result<Datum> decision_allows(const cel::Call& call) {
  const Value& status = AccessCheck::of(call);
  if (status.contains("allowed")) return Value(status["allowed"].as_bool());
  return fail("failed to check access: {}", status["evaluationError"].as_string());
}

Result<Datum> decision_errored(const cel::Call& call) {
  return Value(!AccessCheck::of(call)["evaluationError"].as_string().empty());
}

Result<Datum> decision_text(const cel::Call& call) {
  return Value(
      AccessCheck::of(call)[call.name == ".error" ? "evaluationError" : "reason"].as_string());
}

constexpr auto kAuthorizerFunctions = std::to_array<cel::Function>({
    {".serviceAccount", "Authorizer, string, string", as_service_account, false},
    {".path", "Authorizer, string", check_of_path},
    {".group", "Authorizer, string", with_resource_attribute},
    {".resource", "GroupCheck, string", with_resource_attribute},
    {".subresource", "ResourceCheck, string", with_resource_attribute},
    {".namespace", "ResourceCheck, string", with_resource_attribute},
    {".name", "ResourceCheck, string", with_resource_attribute},
    {".fieldSelector", "ResourceCheck, string", with_resource_attribute},
    {".labelSelector", "ResourceCheck, string", with_resource_attribute},
    {".check", "ResourceCheck, string", decide_access, false},
    {".check", "PathCheck, string", decide_access, false},
    {".allowed", "Decision", decision_allows},
    {".errored", "Decision", decision_errored},
    {".error", "Decision", decision_text},
    {".reason", "Decision", decision_text},
});

}  // namespace

void add_authorizer_library(std::vector<cel::Function>& functions) {
  functions.insert(functions.end(), kAuthorizerFunctions.begin(), kAuthorizerFunctions.end());
}

Datum authorizer_for(const Request& request) {
  return AccessCheck::make(kAuthorizerType, subject_of(request));
}

Datum request_resource_check(const Request& request) {
  std::string_view name = request.admission["name"].as_string();
  if (name.empty()) name = request.subject().at({"metadata", "name"}).as_string();
  const Value attributes = Value::map({{"group", request.resource.group},
                                       {"resource", request.resource.plural},
                                       {"subresource", request.subresource},
                                       {"namespace", request.ns},
                                       {"name", name}});
  return AccessCheck::make(kResourceCheckType,
                           subject_of(request).with("resourceAttributes", attributes));
}

}  // namespace keelson::policy
