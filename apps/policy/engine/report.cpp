#include "apps/policy/engine/report.h"

#include <algorithm>
#include <cstring>

namespace keelson::policy {
namespace {

Value without_empty_texts(std::vector<Member> members) {
  std::erase_if(members, [](const Member& member) {
    return member.value.is_null() || (member.value.is_string() && member.value.as_string().empty());
  });
  return Value::map(std::move(members));
}

// The rule's reportProperties may replace the message, for every status or for one.
Value reported_message(const RuleResult& result) {
  if (result.properties.size() == 0) return result.message;
  for (const std::string& key :
       {std::string("message"), fmt::format("{}Message", status_name(result.status))}) {
    if (!result.properties[key].as_string().empty()) return result.properties[key];
  }
  return result.message;
}

// The CEL kinds have no named rules, and Kyverno gives some of their results these names.
std::string_view reported_rule(const Policy& policy, const RuleResult& result) {
  if (!policy.is_cel_kind() || policy.has(RuleType::remove)) return result.rule->name();
  if (result.properties.contains("exceptions")) return "exception";
  const RuleType type = result.rule->type();
  if (result.rule->traits().validates_images) {
    return result.status == Status::error ? "evaluation" : std::string_view(policy.name);
  }
  if (type == RuleType::generate || policy.kind.ends_with("AdmissionPolicy")) return policy.name;
  return type != RuleType::validate && result.status == Status::error ? "evaluation" : "";
}

// The CRDs of reports refuse any other.
Value reported_severity(const Value& severity) {
  constexpr std::array<std::string_view, 5> kKnown = {"critical", "high", "medium", "low", "info"};
  return std::ranges::count(kKnown, severity.as_string()) > 0 ? severity : Value();
}

}  // namespace

std::string report_source(const Policy& policy) {
  if (!policy.is_cel_kind() || policy.has(RuleType::remove)) return "kyverno";
  if (policy.kind.ends_with("AdmissionPolicy")) return policy.kind;
  return "Kyverno" + policy.kind.substr(policy.ns.empty() ? 0 : std::strlen("Namespaced"));
}

Status reported_status(const Policy& policy, const RuleResult& result, bool audit_warns) {
  const bool mild = !policy.scored || (audit_warns && !result.enforced);
  return result.status == Status::fail && mild ? Status::warn : result.status;
}

Value object_reference(const Value& object) {
  const Value& metadata = object["metadata"];
  return without_empty_texts({{"apiVersion", object["apiVersion"]},
                              {"kind", object["kind"]},
                              {"namespace", metadata["namespace"]},
                              {"name", metadata["name"]},
                              {"uid", metadata["uid"]}});
}

Value report_entry(const Policy& policy, const RuleResult& result, Timestamp time,
                   bool audit_warns) {
  const Value& annotations = policy.source.at({"metadata", "annotations"});
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(time.time_since_epoch());
  const bool is_in_background = policy.background && !policy.kind.ends_with("GeneratingPolicy");
  const char* process = is_in_background ? "background scan" : "admission review";
  return without_empty_texts({
      {"source", report_source(policy)},
      {"policy", policy.key()},
      {"rule", reported_rule(policy, result)},
      {"result", status_name(reported_status(policy, result, audit_warns))},
      {"message", reported_message(result)},
      {"scored", policy.scored ? Value(true) : Value()},
      {"category", annotations["policies.kyverno.io/category"]},
      {"severity", reported_severity(annotations["policies.kyverno.io/severity"])},
      {"properties", result.properties.with("process", process)},
      {"timestamp", Value::map({{"seconds", seconds.count()}, {"nanos", 0}})},
  });
}

void Summary::add(const Summary& other) {
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_.at(i) += other.counts_.at(i);
}

Value Summary::value() const {
  Value summary;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    summary = summary.with(status_name(static_cast<Status>(i)), counts_.at(i));
  }
  return summary;
}

}  // namespace keelson::policy
