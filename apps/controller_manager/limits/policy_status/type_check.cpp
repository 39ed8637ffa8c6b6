#include "apps/controller_manager/limits/policy_status/type_check.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/expr/cel_admission.h"
#include "keelson/types/admissionregistration_v1.h"

namespace keelson::controller_manager::limits {
namespace {

using types::admissionregistration_v1::ValidatingAdmissionPolicy;

// As in Kubernetes, a rule that names this many kinds is the last to be looked at.
constexpr std::size_t kMostKindsInARule = 10;

bool has_wildcard(types::List<std::string_view> names) {
  return std::ranges::any_of(names, [](std::string_view name) { return name.contains('*'); });
}

std::set<Resource> served_for(types::admissionregistration_v1::NamedRuleWithOperations rule,
                              const ApiResources& served) {
  std::set<Resource> found;
  for (const ApiResource& entry : served.entries) {
    const Resource& resource = entry.resource;
    if (std::ranges::count(rule.api_groups(), resource.group) > 0 &&
        std::ranges::count(rule.api_versions(), resource.version) > 0 &&
        std::ranges::count(rule.resources(), resource.plural) > 0) {
      found.insert(resource);
    }
  }
  return found;
}

std::optional<cel::Type> declare_served(const Resource& resource, const OpenApiDocuments& documents,
                                        cel::Declarations& declared) {
  const auto document = documents.find(resource.api_version());
  if (document == documents.end()) return std::nullopt;
  return cel::declare_kind(resource, document->second, declared);
}

}  // namespace

PolicyKinds PolicyKinds::of(const Object& policy, const ApiResources& served) {
  const auto spec = ValidatingAdmissionPolicy(policy).spec();
  PolicyKinds kinds;
  if (const auto params = spec.param_kind(); params.exists()) {
    if (const Resource* found = served.find(params.api_version(), params.kind())) {
      kinds.params = *found;
    } else {
      kinds.unserved.emplace_back(params.kind());
    }
  }
  std::set<Resource> objects;
  for (const auto rule : spec.match_constraints().resource_rules()) {
    if (has_wildcard(rule.api_groups()) || has_wildcard(rule.api_versions())) continue;
    const std::set<Resource> found = served_for(rule, served);
    for (const std::string_view plural : rule.resources()) {
      const bool is_named = !plural.contains('*') && !plural.contains('/');
      if (is_named && std::ranges::count(found, plural, &Resource::plural) == 0)
        kinds.unserved.emplace_back(plural);
    }
    objects.insert(found.begin(), std::next(found.begin(), static_cast<std::ptrdiff_t>(std::min(
                                                               found.size(), kMostKindsInARule))));
    if (found.size() >= kMostKindsInARule) break;
  }
  kinds.objects.assign(objects.begin(), objects.end());
  std::ranges::sort(kinds.objects, {}, [](const Resource& resource) {
    return std::tie(resource.group, resource.version, resource.kind);
  });
  return kinds;
}

TypeCheck TypeCheck::of(const Object& policy, const PolicyKinds& kinds,
                        const OpenApiDocuments& documents) {
  const auto spec = ValidatingAdmissionPolicy(policy).spec();
  TypeCheck result;
  cel::Declarations declared = cel::admission_declarations();
  if (!kinds.params) {
    declared.variables.erase("params");
  } else if (const auto type = declare_served(*kinds.params, documents, declared)) {
    declared.variables["params"] = *type;
  } else {
    result.without_schema.push_back(kinds.params->qualified_name());
  }

  // By the index of the validation, and the name of its field.
  std::map<std::pair<std::size_t, std::string_view>, std::vector<std::string>> faults;
  for (const Resource& resource : kinds.objects) {
    const std::optional<cel::Type> object = declare_served(resource, documents, declared);
    if (!object) {
      result.without_schema.push_back(resource.qualified_name());
      continue;
    }
    declared.variables["object"] = declared.variables["oldObject"] = *object;
    declared.objects["variables"].clear();
    for (const auto variable : spec.variables()) {
      const cel::Type type =
          cel::check_types(variable.expression(), declared).value_or(cel::Type());
      declared.objects["variables"].emplace(variable.name(), cel::variable_type(type));
    }
    for (std::size_t index = 0; index < spec.validations().size(); ++index) {
      const auto validation = spec.validations()[index];
      for (const auto& [field, text] :
           {std::pair("expression", validation.expression()),
            std::pair("messageExpression", validation.message_expression())}) {
        if (text.empty()) continue;
        const Result<cel::Type> type = cel::check_types(text, declared);
        if (type || type.error().reason() == cel::kLimitExceeded) continue;
        faults[{index, field}].push_back(cel::type_warning(resource, text, type.error()) + "\n");
      }
    }
  }
  for (const auto& [place, texts] : faults) {
    result.warnings.push_back(
        Value::map({{"fieldRef", fmt::format("spec.validations[{}].{}", place.first, place.second)},
                    {"warning", join(texts, "\n")}}));
  }
  return result;
}

}  // namespace keelson::controller_manager::limits
