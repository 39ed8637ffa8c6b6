#include "apps/policy/suite/expectation.h"

#include <algorithm>

#include "apps/policy/offline/files.h"

namespace keelson::policy {

Expectation::Expectation(const Field& result)
    : field(result),
      policy(result["policy"].text()),
      rule(result["rule"].text()),
      kind(result["kind"].text()),
      status(parse_status(result[result["result"] ? "result" : "status"].text())
                 .value_or(Status::pass)),
      operation(parse_operation(result["operation"].text())),
      resources(result["resources"].texts()),
      files(result["generatedResources"].texts()),
      requires_objects(result.value()["failOnMissingResources"].as_bool()) {
  if (result["resource"]) resources.push_back(result["resource"].text());
  for (std::string& name : resources) {
    if (result["namespace"] && !name.contains('/'))
      name.insert(0, result["namespace"].text() + "/");
  }
  for (const std::string_view key : {"patchedResources", "patchedResource", "generatedResource"}) {
    if (!result[key].text().empty()) files.push_back(result[key].text());
  }
}

bool Expectation::names(const Value& resource) const {
  const std::string_view name = name_of(resource);
  // Kyverno 1.17 puts even cluster-scoped objects in `default`.
  const std::string_view ns = namespace_of(resource).empty() ? "default" : namespace_of(resource);
  const auto is_named = [&](std::string_view given) {
    return given == name || (given.ends_with(name) && given == fmt::format("{}/{}", ns, name));
  };
  const auto is_specified = [&](const Value& spec) {
    const auto fits = [&](std::string_view key, std::string_view own) {
      return spec[key].as_string().empty() || spec[key].as_string() == own;
    };
    return spec["name"].as_string() == name && fits("namespace", ns) &&
           fits("kind", resource["kind"].as_string());
  };
  return std::ranges::any_of(resources, is_named) ||
         std::ranges::any_of(field.value()["resourceSpecs"].items(), is_specified);
}

std::string_view Expectation::policy_name() const {
  return std::string_view(policy).substr(policy.rfind('/') + 1);
}

bool Expectation::covers(const Policy& candidate) const { return candidate.name == policy_name(); }

bool Expectation::covers(const Rule& candidate) const {
  return rule.empty() || candidate.name().empty() || candidate.name() == rule ||
         candidate.traits().origin == rule;
}

}  // namespace keelson::policy
