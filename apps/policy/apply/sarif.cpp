#include "apps/policy/apply/sarif.h"

#include <algorithm>
#include <filesystem>

#include "keelson/http/url.h"

#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

Value sarif_message(std::string_view text) { return Value::map({{"text", text}}); }

Value sarif_rule(const std::string& id, const Policy& policy) {
  const Value& annotations = policy.source.at({"metadata", "annotations"});
  const auto annotation = [&](std::string_view name, std::string_view otherwise) {
    const std::string_view text =
        annotations[fmt::format("policies.kyverno.io/{}", name)].as_string();
    return sarif_message(text.empty() ? otherwise : text);
  };
  return Value::map({{"id", id},
                     {"shortDescription", annotation("title", id)},
                     {"fullDescription", annotation("description", id)}});
}

Value physical_location(const InputFile& file, std::size_t line) {
  const std::string path = std::filesystem::path(file.name).lexically_normal();
  const std::string uri =
      (path.starts_with('/') ? "file://" : "") + replace_all(http::escape(path), "%2F", "/");
  return Value::map({{"artifactLocation", Value::map({{"uri", uri}})},
                     {"region", Value::map({{"startLine", line}})}});
}

Value sarif_result(std::string_view id, std::string_view level, std::string_view message,
                   const Value& location) {
  return Value::map({{"ruleId", id},
                     {"level", level},
                     {"message", sarif_message(message)},
                     {"locations", Value::array({location})}});
}

}  // namespace

void SarifLog::add(const ResourceResult& evaluated, const Policy& policy, const RuleResult& result,
                   Status status) {
  if (status == Status::pass || status == Status::skip) return;
  // The rules that autogen derives count as the one that was written.
  const std::string& origin = result.rule->traits().origin;
  const std::string id = origin.empty() ? policy.key() : policy.key() + "/" + origin;
  if (!rules_.contains(id)) rules_.emplace(id, sarif_rule(id, policy));
  const std::string identity = identity_of(evaluated.resource);
  const Value object = Value::map({{"fullyQualifiedName", identity}, {"kind", "resource"}});
  Value location = Value::map({{"logicalLocations", Value::array({object})}});
  if (evaluated.file && evaluated.file->name != "<stdin>") {
    location =
        location.with("physicalLocation", physical_location(*evaluated.file, evaluated.line));
  }
  const std::string message =
      fmt::format("{}: {}{}", identity, status == Status::error ? "could not be evaluated: " : "",
                  result.message);
  results_.push_back(
      sarif_result(id, status == Status::warn ? "warning" : "error", message, location));
}

void SarifLog::add(const RefusedPolicy& policy) {
  rules_.try_emplace(policy.name, Value::map({{"id", policy.name}}));
  const Value location =
      Value::map({{"physicalLocation", physical_location(*policy.file, policy.line)}});
  results_.push_back(sarif_result(policy.name, "error", policy.error.message(), location));
}

void SarifLog::append(SarifLog later) {
  rules_.merge(later.rules_);
  std::ranges::move(later.results_, std::back_inserter(results_));
}

Value SarifLog::document() const {
  std::vector<Value> rules;
  rules.reserve(rules_.size());
  for (const auto& [id, rule] : rules_) rules.push_back(rule);
  const Value driver = Value::map({{"name", "keelson"}, {"rules", Value::take_array(rules)}});
  const Value run =
      Value::map({{"tool", Value::map({{"driver", driver}})}, {"results", Value::array(results_)}});
  return Value::map({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                     {"version", "2.1.0"},
                     {"runs", Value::array({run})}});
}

}  // namespace keelson::policy
