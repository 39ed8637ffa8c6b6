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
      files(result["generatedResources"].texts()),
      expects_generated(!files.empty() || !result["generatedResource"].text().empty()),
      requires_objects(result.value()["failOnMissingResources"].as_bool()) {
  std::vector<std::string> given = result["resources"].texts();
  if (result["resource"]) given.push_back(result["resource"].text());
  for (const std::string& name : given) {
    const bool qualify = result["namespace"] && !name.contains('/');
    resources.insert(qualify ? result["namespace"].text() + "/" + name : name);
  }
  for (const std::string_view key : {"patchedResources", "patchedResource", "generatedResource"}) {
    if (!result[key].text().empty()) files.push_back(result[key].text());
  }
}

bool Expectation::names(const Value& resource) const {
  const std::string_view name = name_of(resource);
  // Kyverno 1.17 puts even cluster-scoped objects in `default`.
  const std::string_view ns = namespace_of(resource).empty() ? "default" : namespace_of(resource);
  const std::string_view api_version = resource["apiVersion"].as_string();
  const std::size_t slash = api_version.find('/');
  const auto is_specified = [&](const Value& spec) {
    const auto fits = [&](std::string_view key, std::string_view own) {
      return spec[key].as_string().empty() || spec[key].as_string() == own;
    };
    return spec["name"].as_string() == name && fits("namespace", ns) &&
           fits("kind", resource["kind"].as_string()) &&
           fits("group", api_version.substr(0, slash == std::string_view::npos ? 0 : slash)) &&
           fits("version", api_version.substr(slash + 1));
  };
  return resources.contains(name) || resources.contains(fmt::format("{}/{}", ns, name)) ||
         std::ranges::any_of(field.value()["resourceSpecs"].items(), is_specified);
}

std::set<std::string> Expectation::bare_names() const {
  std::set<std::string> found;
  for (const std::string& given : resources) {
    // The name of a payload's file may itself hold a slash.
    found.insert(given);
    found.insert(given.substr(given.find('/') + 1));
  }
  for (const Value& spec : field.value()["resourceSpecs"].items())
    found.emplace(spec["name"].as_string());
  return found;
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
