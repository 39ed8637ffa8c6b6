#include "apps/policy/offline/trial.h"

#include "apps/policy/engine/cel/cel_policy.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

// Values for the operation and the objects change the request itself, and leave `variables`.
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
  // `match` follows an object that values have moved, but `request.namespace` does not.
  if (const std::string_view ns = namespace_of(request.subject()); ns != request.ns) {
    if (!given.contains("namespace"))
      variables = variables.with({"request", "namespace"}, request.ns);
    request.ns = ns;
  }
}

// keelson reads no registries, but values may stand in for an `imageRegistry` entry of context.
Value without_registry_entries(const Value& part, const ValuesFile& values,
                               std::string_view policy) {
  std::vector<Value> items;
  for (const Value& item : part.items()) {
    if (item.contains("imageRegistry") && values.defines(policy, item["name"].as_string()))
      continue;
    items.push_back(without_registry_entries(item, values, policy));
  }
  Value kept = part.is_array() ? Value::take_array(items) : part;
  for (const std::string_view key :
       {"spec", "rules", "validate", "mutate", "generate", "foreach", "context"}) {
    if (part.contains(key))
      kept = kept.with(key, without_registry_entries(part[key], values, policy));
  }
  return kept;
}

bool resembles_policy(const Value& document) {
  return document.at({"spec", "rules"})[std::size_t{0}].contains("match");
}

Result<std::shared_ptr<const Policy>> compile_for(const Trial& trial, const Value& document,
                                                  std::span<const Value> bindings) {
  if (document["kind"].as_string().ends_with("AdmissionPolicy")) {
    return compile_admission_policy(document, bindings);
  }
  if (trial.has_image_data &&
      document["apiVersion"].as_string().starts_with("policies.kyverno.io/")) {
    return compile_cel_policy(document);
  }
  return compile_policy(without_registry_entries(document, trial.values, name_of(document)));
}

PolicyResult try_policy(const Trial& trial, const Policy& policy, RuleType type,
                        const Request& request, const Surroundings& surroundings) {
  Environment environment{
      .cluster = type == RuleType::generate ? surroundings.sources : surroundings.cluster,
      .exceptions = trial.exceptions,
      .explain = trial.explain,
      .variables = trial.values.variables(policy.name, name_of(request.object)),
      .rule_variables = trial.values.rule_variables(policy.name),
  };
  // As in Kyverno, the CEL kinds take nothing from a values file but namespaces.
  if (policy.is_cel_kind()) environment.variables = {};
  if (!surroundings.operation && !environment.variables.contains("request")) {
    return evaluate(policy, type, request, environment);
  }
  Request shaped = request;
  shape_request(shaped, environment.variables, surroundings.operation);
  return evaluate(policy, type, shaped, environment);
}

Judgement judge_request(const Trial& trial, Request request, bool is_payload,
                        const Surroundings& surroundings) {
  using enum RuleType;
  Judgement judgement{.resource = request.object};
  judgement.results.reserve(trial.policies.size());
  request.requester = trial.requester;
  for (const RuleType type : {mutate, mutate_existing, validate, generate, remove}) {
    for (const auto& policy : trial.policies) {
      if (policy->takes_payloads != is_payload || !policy->has(type)) continue;
      PolicyResult result = try_policy(trial, *policy, type, request, surroundings);
      if (result.object.is_null()) result.object = request.object;
      if (type == mutate) request.object = result.object;
      judgement.incomplete = judgement.incomplete || result.incomplete;
      if (trial.explain || !result.rules.empty()) judgement.results.push_back(std::move(result));
    }
  }
  // Kyverno shows, for each MutatingPolicy, what all of them made together.
  for (PolicyResult& result : judgement.results) {
    if (result.policy->kind.ends_with("MutatingPolicy")) result.object = request.object;
  }
  judgement.mutated = std::move(request.object);
  return judgement;
}

}  // namespace

Result<> Trial::load_policies(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  return add_policies(documents);
}

Result<> Trial::add_policies(std::span<const Document> documents) {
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
    if (auto policy = compile_for(*this, document.value, bindings)) {
      for (const Error& warning : (*policy)->warnings) {
        warnings.push_back(document.locate(warning).message());
      }
      policies.push_back(*std::move(policy));
    } else {
      refused.push_back({std::string(name_of(document.value)), document.locate(policy.error())});
    }
  }
  if (policies.empty() && refused.empty())
    return Error(warnings.size() == earlier ? "the files hold no policy" : warnings[earlier]);
  return {};
}

Result<> Trial::load_exceptions(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  for (const Document& document : documents) {
    if (is_exception(document.value)) continue;
    warnings.push_back(document.locate(fail("passed over: it is not a PolicyException")).message());
  }
  return add_exceptions(documents);
}

Result<> Trial::add_exceptions(std::span<const Document> documents) {
  for (const Document& document : documents) {
    if (!is_exception(document.value)) continue;
    auto exception = compile_exception(document.value);
    if (!exception) return document.locate(exception.error());
    exceptions.push_back(*std::move(exception));
  }
  return {};
}

Judgement judge(const Trial& trial, const Value& resource, const Surroundings& surroundings) {
  return judge_request(trial, trial.values.request_for(resource), false, surroundings);
}

Judgement judge_payload(const Trial& trial, const Value& payload, std::string_view name,
                        Cluster& cluster) {
  Judgement judgement = judge_request(trial, {.object = payload}, true, {cluster, cluster});
  judgement.resource = Value::map({{"kind", "JSON"}}).with({"metadata", "name"}, name);
  for (PolicyResult& result : judgement.results) {
    if (!result.policy->has(RuleType::mutate)) result.object = judgement.resource;
  }
  return judgement;
}

std::string explanation_of(const Judgement& judgement) {
  std::string text = identity_of(judgement.resource) + "\n";
  for (const PolicyResult& result : judgement.results) {
    text += fmt::format("  policy {}\n", result.policy->key());
    for (const std::string& line : result.explanation) text += fmt::format("    {}\n", line);
  }
  return text;
}

}  // namespace keelson::policy
