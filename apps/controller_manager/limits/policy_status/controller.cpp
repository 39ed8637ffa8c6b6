#include "apps/controller_manager/limits/policy_status/controller.h"

#include "keelson/api/paths.h"
#include "keelson/base/text.h"
#include "keelson/types/admissionregistration_v1.h"

#include "apps/controller_manager/limits/policy_status/type_check.h"

namespace keelson::controller_manager::limits {
namespace {

using types::admissionregistration_v1::ValidatingAdmissionPolicy;

// A generation is checked only once, and a CRD that is installed along with the policy takes a
// moment to be served with its schema. So the check waits this long, and then twice that.
constexpr Duration kSchemaWait = 1s;
constexpr std::int64_t kSchemaAttempts = 3;

bool is_unchecked(const Object& object) {
  const ValidatingAdmissionPolicy policy(object);
  return policy.metadata().generation() > policy.status().observed_generation();
}

// The documents are large and policies change seldom, so none is kept.
Task<OpenApiDocuments> fetch_documents(Client client, PolicyKinds kinds) {
  if (kinds.params) kinds.objects.push_back(*kinds.params);
  OpenApiDocuments documents;
  for (const Resource& resource : kinds.objects) {
    const Result<std::string> path = group_version_path(resource.group, resource.version);
    if (!path || documents.contains(resource.api_version())) continue;
    const Result<Value> document = co_await client.call({.target = "/openapi/v3" + *path});
    documents[resource.api_version()] =
        document ? Value::map({{"components", (*document)["components"]}}) : Value();
  }
  co_return documents;
}

Object checked_status(const Object& policy, const std::vector<Value>& warnings) {
  Value checking = Value::map();
  if (!warnings.empty()) checking = checking.with("expressionWarnings", Value::array(warnings));
  return Object::make(ValidatingAdmissionPolicy::resource(), "", policy.name())
      .with({"metadata", "resourceVersion"}, policy.resource_version())
      .with({"status", "observedGeneration"}, policy.metadata()["generation"])
      .with({"status", "typeChecking"}, checking);
}

Task<Result<Plan>> reconcile_policy(Key key, View view, Client client) {
  const std::optional<Object> policy = view.get(ValidatingAdmissionPolicy::resource(), key);
  if (!policy || !is_unchecked(*policy)) co_return Plan();
  KEELSON_CO_TRY(const ApiResources served, co_await discover_resources(client));
  const PolicyKinds kinds = PolicyKinds::of(*policy, served);
  const TypeCheck check = TypeCheck::of(*policy, kinds, co_await fetch_documents(client, kinds));

  std::vector<std::string> missing = kinds.unserved;
  missing.insert(missing.end(), check.without_schema.begin(), check.without_schema.end());
  const Value memory = view.remembered();
  const std::int64_t attempts =
      memory["version"] == policy->resource_version() ? memory["attempts"].as_integer() + 1 : 1;
  Plan plan;
  if (!missing.empty() && attempts < kSchemaAttempts) {
    plan.remember(Value::map({{"version", policy->resource_version()}, {"attempts", attempts}}));
    co_return std::move(plan.waiting_for("the schemas of " + join(missing, ", "))
                            .requeue_after(attempts * kSchemaWait));
  }
  if (!missing.empty()) {
    plan.warn(*policy, "SchemaNotFound",
              fmt::format("the types were checked without {}, of which the API server gave no "
                          "schema",
                          join(missing, ", ")));
  }
  co_return std::move(plan.apply_status(checked_status(*policy, check.warnings)));
}

}  // namespace

Controller policy_status_controller() {
  const Resource& policies = ValidatingAdmissionPolicy::resource();
  return {.name = "validatingadmissionpolicy-status",
          .resource = policies,
          .reconcile = AsyncReconciler(reconcile_policy),
          .wanted = is_unchecked,
          .caches = {{.query = {.resource = policies}}}};
}

}  // namespace keelson::controller_manager::limits
