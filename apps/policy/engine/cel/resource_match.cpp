#include "apps/policy/engine/cel/resource_match.h"

#include <algorithm>

namespace keelson::policy {
namespace {

std::vector<Operation> operations_of(const Field& list) {
  std::vector<Operation> operations;
  for (const std::string& name : list.texts()) {
    const std::optional<Operation> one = parse_operation(name);
    if (!one) return {Operation::create, Operation::update, Operation::remove, Operation::connect};
    operations.push_back(*one);
  }
  return operations;
}

bool has_one_of_names(const Request& request, const std::vector<std::string>& names) {
  const Value& metadata = request.subject()["metadata"];
  std::string_view name = metadata["name"].as_string();
  if (name.empty()) name = request.admission["name"].as_string();
  return std::ranges::any_of(names, [&](const std::string& wanted) {
    return name.empty() ? metadata["generateName"].as_string().starts_with(wanted) : name == wanted;
  });
}

bool is_for_namespace(const Request& request) {
  return request.resource.kind == "Namespace" && request.resource.group.empty();
}

// Whether the API server converted the request from the version in which it was made.
bool was_converted(const Request& request) {
  const Value* original = request.admission.find("requestResource");
  return original != nullptr && *original != request.admission["resource"];
}

// Includes kubernetes.io/metadata.name, which the API server sets on every Namespace.
Result<Value> labels_of_namespace(Evaluation& evaluation, const Request& request,
                                  const Value& object) {
  Result<Value> found = object;
  std::string_view name = object.at({"metadata", "name"}).as_string();
  if (!is_for_namespace(request)) {
    name = request.ns;
    found = name == evaluation.request().ns ? evaluation.namespace_object()
                                            : evaluation.cluster().get_namespace(name);
    if (!found && found.error().reason() == "NotFound") found = Value();
  }
  if (!found) return found.error().within("failed to read the labels of the namespace");
  return found->at({"metadata", "labels"}).with("kubernetes.io/metadata.name", name);
}

}  // namespace

ResourceMatch::ResourceRule ResourceMatch::ResourceRule::read(const Field& rule,
                                                              Operations operations) {
  ResourceRule compiled{.names = rule["resourceNames"].texts(), .scope = rule["scope"].text()};
  Interest interest;
  if (operations == Operations::count) {
    interest.operations = operations_of(rule["operations"]);
    if (interest.operations.empty()) return compiled;
  }
  for (const std::string& group : rule["apiGroups"].texts()) {
    for (const std::string& version : rule["apiVersions"].texts()) {
      for (const std::string& resource : rule["resources"].texts()) {
        const std::size_t slash = resource.find('/');
        interest.group = group;
        interest.version = version;
        interest.plural = resource.substr(0, slash);
        interest.subresource = slash == std::string::npos ? "" : resource.substr(slash + 1);
        compiled.interests.push_back(interest);
      }
    }
  }
  return compiled;
}

bool ResourceMatch::ResourceRule::covers(const Request& request) const {
  const auto fits = [](std::string_view wanted, std::string_view own) {
    return wanted == own || wanted == "*";
  };
  const auto is_interested = [&](const Interest& one) {
    return fits(one.plural, request.resource.plural) && fits(one.group, request.resource.group) &&
           fits(one.version, request.resource.version) &&
           fits(one.subresource, request.subresource) &&
           (one.operations.empty() || std::ranges::count(one.operations, request.operation) > 0);
  };
  if (std::ranges::none_of(interests, is_interested)) return false;
  const bool namespaced = !request.ns.empty() && !is_for_namespace(request);
  return scope != (namespaced ? "Cluster" : "Namespaced") &&
         (names.empty() || has_one_of_names(request, names));
}

Result<ResourceMatch> ResourceMatch::compile(const Field& match, Operations operations) {
  constexpr std::size_t kMaxCombinations = 10'000;
  ResourceMatch compiled;
  std::size_t combinations = 0;
  for (const auto& [key, rules] : {std::pair("resourceRules", &compiled.rules_),
                                   std::pair("excludeResourceRules", &compiled.excluded_)}) {
    for (const Field& rule : match[key].items()) {
      const Value& lists = rule.value();
      combinations +=
          lists["apiGroups"].size() * lists["apiVersions"].size() * lists["resources"].size();
      if (combinations > kMaxCombinations) {
        return rule.fault(fmt::format("the rules name more than {} resources", kMaxCombinations));
      }
      rules->push_back(ResourceRule::read(rule, operations));
    }
  }
  compiled.is_exact_ = match["matchPolicy"].text() == "Exact";
  const auto selector = [&](std::string_view key) {
    return match[key].blame(LabelSelector::from_value(match.value()[key]));
  };
  KEELSON_TRY(compiled.namespaces_, selector("namespaceSelector"));
  KEELSON_TRY(compiled.objects_, selector("objectSelector"));
  return compiled;
}

std::vector<Interest> ResourceMatch::interests() const {
  std::vector<Interest> all;
  for (const ResourceRule& rule : rules_)
    std::ranges::copy(rule.interests, std::back_inserter(all));
  return all;
}

Result<std::string_view> ResourceMatch::mismatch(Evaluation& evaluation, const Request& request,
                                                 const Value& object) const {
  const auto covers = [&](const ResourceRule& rule) { return rule.covers(request); };
  if (!rules_.empty() && std::ranges::none_of(rules_, covers)) return "resourceRules";
  if (is_exact_ && was_converted(request)) return "matchPolicy";
  if (std::ranges::any_of(excluded_, covers)) return "excludeResourceRules";
  const auto is_selected = [&](const Value& one) {
    return !one.is_null() && objects_.matches(one.at({"metadata", "labels"}));
  };
  if (!objects_.requirements().empty() && !is_selected(object) &&
      !is_selected(request.old_object)) {
    return "objectSelector";
  }
  if (namespaces_.requirements().empty() || (request.ns.empty() && !is_for_namespace(request))) {
    return "";
  }
  KEELSON_TRY(
      const Value labels,
      labels_of_namespace(evaluation, request, object.is_null() ? request.old_object : object));
  return namespaces_.matches(labels) ? "" : "namespaceSelector";
}

bool ResourceMatch::matches(Evaluation& evaluation) const {
  const auto field = mismatch(evaluation, evaluation.request(), evaluation.object());
  if (!field) {
    evaluation.abandon(field.error());
    return false;
  }
  evaluation.explain("  {}{}", field->empty() ? "matches" : "no match: ", *field);
  return field->empty();
}

bool ResourceMatch::may_match(const Candidate& candidate) const {
  const auto takes_name = [&](const ResourceRule& rule) {
    return rule.names.empty() || std::ranges::count(rule.names, candidate.name) > 0;
  };
  return (rules_.empty() || std::ranges::any_of(rules_, takes_name)) &&
         (candidate.labels == nullptr || objects_.matches(*candidate.labels));
}

Result<bool> ResourceMatch::selects(Evaluation& evaluation, const Resource& resource,
                                    const Value& object, std::string_view subresource) const {
  Request request = creation_of(object);
  request.subresource = subresource;
  request.resource = resource;
  KEELSON_TRY(const std::string_view field, mismatch(evaluation, request, object));
  return field.empty();
}

}  // namespace keelson::policy
