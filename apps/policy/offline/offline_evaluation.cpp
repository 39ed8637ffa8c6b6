#include "apps/policy/offline/offline_evaluation.h"

#include "apps/policy/engine/cel/cel_policy.h"
#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

// A values file's operation and objects are moved out of `variables` and into the request itself.
void shape_request(Request& request, Value& variables, std::optional<Operation> operation) {
  const Value given = variables["request"];
  const auto take = [&](std::string_view key, Value& object) {
    if (!given.contains(key)) return;
    object = overlay(object, given[key]);
    variables = variables.without({"request", key});
  };
  if (!operation) operation = parse_operation(given["operation"].as_string());
  if (operation) {
    request.operation = *operation;
    variables = variables.without({"request", "operation"});
  }
  if (operation == Operation::update) request.old_object = request.object;
  if (operation == Operation::remove) {
    request.old_object = std::exchange(request.object, Value());
  } else {
    take("object", request.object);
  }
  take("oldObject", request.old_object);
  // When a values file changes the object's namespace, `match` sees the new one, but
  // `request.namespace` keeps the old.
  if (const std::string_view ns = namespace_of(request.subject()); ns != request.ns) {
    if (!given.contains("namespace"))
      variables = variables.with({"request", "namespace"}, request.ns);
    request.ns = ns;
  }
}

bool resembles_policy(const Value& document) {
  return document.at({"spec", "rules"})[std::size_t{0}].contains("match");
}

Result<std::shared_ptr<const Policy>> compile_for(const Value& document,
                                                  std::span<const Value> bindings,
                                                  bool kyverno_compat) {
  if (document["kind"].as_string().ends_with("AdmissionPolicy")) {
    return compile_admission_policy(document, bindings);
  }
  // Only offline can a DeletingPolicy do without matchConstraints. It then judges JSON payloads.
  const bool deletes_payloads =
      document["kind"].as_string().ends_with("DeletingPolicy") &&
      document.at({"spec", "matchConstraints", "resourceRules"}).size() == 0;
  if (deletes_payloads && document["apiVersion"].as_string().starts_with("policies.kyverno.io/")) {
    return compile_cel_policy(document, kyverno_compat);
  }
  return compile_policy(document, kyverno_compat);
}

PolicyResult try_policy(const OfflineEvaluation& offline, const Policy& policy, RuleType type,
                        const Request& request, const OfflineContext& context) {
  Environment environment{
      .cluster = type == RuleType::generate ? context.sources : context.cluster,
      .exceptions = offline.exceptions,
      .explain = offline.explain,
      .variables = offline.values.variables(policy.name, name_of(request.object)),
      .rule_variables = offline.values.rule_variables(policy.name),
      .kyverno_compat = offline.kyverno_compat,
  };
  // As in Kyverno, the CEL kinds take nothing from a values file but namespaces.
  if (policy.is_cel_kind()) environment.variables = {};
  if (!context.operation && !environment.variables.contains("request")) {
    return evaluate(policy, type, request, environment);
  }
  Request shaped = request;
  shape_request(shaped, environment.variables, context.operation);
  return evaluate(policy, type, shaped, environment);
}

ResourceResult evaluate_request(const OfflineEvaluation& offline, Request request, bool is_payload,
                                const OfflineContext& context) {
  using enum RuleType;
  ResourceResult evaluated{.resource = request.object};
  evaluated.results.reserve(offline.policies.size());
  request.requester = offline.requester;
  for (const RuleType type : {mutate, verify_images, mutate_existing, validate, generate, remove}) {
    for (const auto& policy : offline.policies) {
      // As in Kyverno, every DeletingPolicy judges payloads.
      const bool fits = policy->takes_payloads == is_payload ||
                        (is_payload && policy->kind.ends_with("DeletingPolicy"));
      if (!fits || !policy->has(type)) continue;
      // As in Kyverno's CLI, an ImageValidatingPolicy judges the images as they are written.
      if (type == verify_images && policy->is_cel_kind()) continue;
      PolicyResult result = try_policy(offline, *policy, type, request, context);
      if (result.object.is_null()) result.object = request.object;
      if (type == verify_images)
        result.object = with_image_annotations(result.object, {&result, 1});
      if (type == mutate || type == verify_images) request.object = result.object;
      evaluated.incomplete = evaluated.incomplete || result.incomplete;
      if (offline.explain || !result.rules.empty()) evaluated.results.push_back(std::move(result));
    }
  }
  enforce_required_images(evaluated.results);
  // Kyverno shows, for each MutatingPolicy, what all of them made together.
  for (PolicyResult& result : evaluated.results) {
    if (result.policy->kind.ends_with("MutatingPolicy")) result.object = request.object;
  }
  evaluated.mutated = std::move(request.object);
  return evaluated;
}

}  // namespace

Result<> OfflineEvaluation::load_policies(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  return add_policies(documents);
}

Result<> OfflineEvaluation::add_policies(std::span<const Document> documents) {
  const std::size_t earlier = warnings.size();
  std::vector<Value> bindings;
  for (const Document& document : documents) {
    if (!is_binding(document.value)) continue;
    if (const auto fits = check_binding(document.value); !fits)
      return document.locate(fits.error());
    bindings.push_back(document.value);
  }
  for (const Document& document : documents) {
    if (!is_policy(document.value)) {
      if (resembles_policy(document.value)) {
        warnings.push_back(
            document.locate(fail("passed over: its apiVersion or kind is not a policy's"))
                .message());
      }
      continue;
    }
    if (auto policy = compile_for(document.value, bindings, kyverno_compat)) {
      for (const Error& warning : (*policy)->warnings) {
        warnings.push_back(document.locate(warning).message());
      }
      policies.push_back(*std::move(policy));
    } else {
      refused.push_back({std::string(name_of(document.value)), document.locate(policy.error()),
                         document.file, document.line});
    }
  }
  if (policies.empty() && refused.empty())
    return Error(warnings.size() == earlier ? "the files hold no policy" : warnings[earlier]);
  return {};
}

Result<> OfflineEvaluation::load_exceptions(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  for (const Document& document : documents) {
    if (is_exception(document.value)) continue;
    warnings.push_back(document.locate(fail("passed over: it is not a PolicyException")).message());
  }
  return add_exceptions(documents);
}

Result<> OfflineEvaluation::add_exceptions(std::span<const Document> documents) {
  for (const Document& document : documents) {
    if (!is_exception(document.value)) continue;
    auto exception = compile_exception(document.value);
    if (!exception) return document.locate(exception.error());
    exceptions.push_back(*std::move(exception));
  }
  return {};
}

Result<> OfflineEvaluation::load_crds(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  for (const Document& document : documents) {
    const Field spec = Field(document.value)["spec"];
    if (document.value["kind"].as_string() != "CustomResourceDefinition" ||
        !spec["names"]["plural"]) {
      return document.locate(fail("not a CustomResourceDefinition with spec.names.plural"));
    }
    add_kind({.group = spec["group"].text(),
              .plural = spec["names"]["plural"].text(),
              .kind = spec["names"]["kind"].text(),
              .namespaced = spec["scope"].text() != "Cluster"});
  }
  return {};
}

void OfflineEvaluation::add_kind(const Resource& resource) {
  known_kinds.try_emplace({resource.group, resource.kind}, resource);
}

ResourceResult evaluate_resource(const OfflineEvaluation& offline, const Value& resource,
                                 const OfflineContext& context) {
  Request request = offline.values.request_for(resource);
  const auto known = offline.known_kinds.find({request.resource.group, request.resource.kind});
  if (known != offline.known_kinds.end()) {
    request.resource.plural = known->second.plural;
    request.resource.namespaced = known->second.namespaced;
    if (!known->second.namespaced) {
      request.ns.clear();
      request.object = request.object.without({"metadata", "namespace"});
    }
  }
  return evaluate_request(offline, std::move(request), false, context);
}

ResourceResult evaluate_payload(const OfflineEvaluation& offline, const Value& payload,
                                std::string_view name, Cluster& cluster) {
  ResourceResult evaluated =
      evaluate_request(offline, {.object = payload}, true, {cluster, cluster});
  evaluated.resource = Value::map({{"kind", "JSON"}}).with({"metadata", "name"}, name);
  for (PolicyResult& result : evaluated.results) {
    if (!result.policy->has(RuleType::mutate)) result.object = evaluated.resource;
  }
  return evaluated;
}

std::string explanation_of(const ResourceResult& evaluated) {
  std::string text = identity_of(evaluated.resource) + "\n";
  for (const PolicyResult& result : evaluated.results) {
    text += fmt::format("  policy {}\n", result.policy->key());
    for (const std::string& line : result.explanation) text += fmt::format("    {}\n", line);
  }
  return text;
}

}  // namespace keelson::policy
