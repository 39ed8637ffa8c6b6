#include "apps/policy/engine/report.h"

#include <cstring>

namespace keelson::policy {
namespace {

Value without_empty_texts(std::vector<Member> members) {
  std::erase_if(members, [](const Member& member) {
    return member.value.is_null() || member.value == Value("");
  });
  return Value::map(std::move(members));
}

// The rule's reportProperties may replace the message, for every status or for one.
Value reported_message(const RuleResult& result) {
  for (const std::string& key :
       {std::string("message"), fmt::format("{}Message", status_name(result.status))}) {
    if (!result.properties[key].as_string().empty()) return result.properties[key];
  }
  return result.message;
}

std::string source_of(const Policy& policy) {
  if (!policy.is_cel_kind() || policy.has(RuleType::remove)) return "kyverno";
  if (policy.kind.ends_with("AdmissionPolicy")) return policy.kind;
  return "Kyverno" + policy.kind.substr(policy.ns.empty() ? 0 : std::strlen("Namespaced"));
}

}  // namespace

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
  const char* process = policy.background ? "background scan" : "admission review";
  return without_empty_texts({
      {"source", source_of(policy)},
      {"policy", policy.key()},
      {"rule", result.rule->name()},
      {"result", status_name(reported_status(policy, result, audit_warns))},
      {"message", reported_message(result)},
      {"scored", policy.scored ? Value(true) : Value()},
      {"category", annotations["policies.kyverno.io/category"]},
      {"severity", annotations["policies.kyverno.io/severity"]},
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
