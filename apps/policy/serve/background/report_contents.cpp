#include "apps/policy/serve/background/report_contents.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "apps/policy/engine/generated.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/report.h"
#include "apps/policy/serve/background/reports.h"

namespace keelson::policy::serve {
namespace {

using ResultDigests = std::vector<ResultDigest>;

std::size_t hash_on(std::size_t seed, std::string_view text) {
  return seed * 1'099'511'628'211U + std::hash<std::string_view>{}(text);
}

// A result is made of maps, strings and one boolean.
std::size_t hash_of_result(const Value& part) {
  std::size_t hash = hash_on(part.as_bool() ? 1 : 0, part.as_string());
  for (const Member& member : part.members()) {
    if (member.name() == "timestamp" && member.value.is_map()) continue;
    hash = hash_on(hash, member.name()) * 31 + hash_of_result(member.value);
  }
  return hash;
}

std::size_t id_of(std::string_view source, std::string_view policy, std::string_view rule) {
  return hash_on(hash_on(hash_on(0, source), policy), source == "kyverno" ? rule : "");
}

Object with_digests(const Object& report) {
  ResultDigests digests;
  digests.reserve(report["results"].size());
  for (const Value& entry : report["results"].items()) digests.push_back(ResultDigest::of(entry));
  const Value scope = Value::map(
      {{"apiVersion", report["scope"]["apiVersion"]}, {"kind", report["scope"]["kind"]}});
  return identity_of(report).with({"scope"}, scope).with_attachment(std::move(digests));
}

bool has_computed_message(const Value& source) {
  return std::ranges::any_of(source.items(), has_computed_message) ||
         std::ranges::any_of(source.members(), [](const Member& member) {
           return member.name() == "messageExpression" ||
                  (member.name() == "message" && member.value.as_string().contains("{{")) ||
                  has_computed_message(member.value);
         });
}

// Whoever may read reports need not be allowed to read Secrets.
RuleResult without_secrets(std::string_view kind, RuleResult result) {
  const bool is_about_secret = kind == "Secret" || result.target["kind"] == Value("Secret");
  if (is_about_secret) {
    Value kept;
    for (const std::string_view key : {"exceptions", "patched-target", "generated-resources"}) {
      if (result.properties.contains(key)) kept = kept.with(key, result.properties[key]);
    }
    result.properties = kept;
  }
  if (result.status == Status::error || result.status == Status::skip ||
      (kind == "Secret" && has_computed_message(result.rule->traits().source))) {
    result.message = public_message(kind, result);
  }
  return result;
}

Value results_and_summary(std::vector<Value> entries) {
  std::ranges::sort(entries, {}, [](const Value& entry) {
    return std::tuple(entry["policy"].as_string(), entry["rule"].as_string(),
                      entry["source"].as_string());
  });
  Summary summary;
  for (const Value& entry : entries) {
    summary.add(parse_status(entry["result"].as_string()).value_or(Status::skip));
  }
  return Value::map({{"results", Value::take_array(entries)}, {"summary", summary.value()}});
}

}  // namespace

bool has_reports(const Settings& settings, const ApiResources& api) {
  const Resource report = report_resource(true, settings.openreports);
  return settings.reports && api.find(report.api_version(), report.kind) != nullptr;
}

bool is_reported(const Settings& settings, const Policy& policy, const Rule& rule) {
  const RuleType type = is_about_images(rule) ? RuleType::verify_images : rule.type();
  return type != RuleType::remove && !is_secondary_pass(policy, rule) &&
         std::ranges::count(settings.reported_rules,
                            kReportedRuleTypes.at(static_cast<std::size_t>(type))) > 0 &&
         !policy.source.at({"metadata", "labels"}).contains(kReportsDisabledLabel);
}

// An Event cannot own anything.
bool is_reportable(const Resource& resource) {
  return !is_report(resource) && resource.plural != "events";
}

Resource report_resource_for(const Object& subject, const Settings& settings) {
  return report_resource(!subject.ns().empty(), settings.openreports);
}

Key report_key(const Object& subject) { return {subject.ns(), subject.uid()}; }

std::size_t result_id(const Policy& policy, const Rule& rule) {
  return id_of(report_source(policy), policy.key(), rule.name());
}

ResultDigest ResultDigest::of(const Value& entry) {
  const std::string_view source = entry["source"].as_string();
  return {.id = id_of(source, entry["policy"].as_string(), entry["rule"].as_string()),
          .content = hash_of_result(entry),
          .is_of_kubernetes = source.ends_with("AdmissionPolicy")};
}

CacheOptions report_cache(const Resource& resource) {
  return {
      .query = {.resource = resource,
                .labels = LabelSelector::from_labels(Value::map({{kManagedByLabel, "kyverno"}}))},
      .projection = &with_digests,
      .gates_readiness = false};
}

std::span<const ResultDigest> digests_of(const Object& cached) {
  return *cached.attachment<ResultDigests>();
}

std::optional<Value> entry_for(const Object& subject, const Policy& policy,
                               const RuleResult& result, const Settings& settings, Timestamp time) {
  if (std::ranges::count(settings.reported_results, status_name(result.status)) == 0) {
    return std::nullopt;
  }
  const bool is_validation =
      result.rule->type() == RuleType::validate || is_about_images(*result.rule);
  // Kyverno takes a ValidatingPolicy whose match conditions do not hold for one that did not match.
  if (settings.kyverno_compat && is_validation && result.status == Status::skip &&
      policy.kind.ends_with("ValidatingPolicy") && !result.properties.contains("exceptions")) {
    return std::nullopt;
  }
  Value entry = report_entry(policy, without_secrets(subject.kind(), result), time);
  // Kyverno goes by the policy's `background` alone.
  if (settings.kyverno_compat || !is_validation || is_scanned(policy, *result.rule)) return entry;
  return entry.with({"properties", "process"}, "admission review");
}

Plan write_report(const Object& subject, const std::optional<Object>& report,
                  std::vector<Value> entries, const Settings& settings) {
  if (entries.empty()) return report ? Plan().remove(*report) : Plan();
  const Value contents = results_and_summary(std::move(entries));
  // A cache has only digests of the old results, which this replaces on purpose.
  if (report) return Plan().patch(*report, contents, {});
  const Value reference = object_reference(subject.value());
  return Plan().create(
      Object::make(report_resource_for(subject, settings), subject.ns(), subject.uid())
          .with_label(kManagedByLabel, "kyverno")
          .with({"metadata", "ownerReferences"}, Value::array({reference.without("namespace")}))
          .with({"scope"}, reference)
          .with({"results"}, contents["results"])
          .with({"summary"}, contents["summary"]));
}

}  // namespace keelson::policy::serve
