#include "apps/policy/serve/background/reports.h"

#include <algorithm>

#include "keelson/base/backoff.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/generated.h"
#include "apps/policy/engine/report.h"
#include "apps/policy/serve/background/result_events.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kFromReview = "admission review";
constexpr std::string_view kFromScan = "background scan";

// What a cache keeps of a report's results.
struct Contents {
  std::size_t digest = 0;
  // No scan can work these out again.
  std::vector<Value> reviewed;

  friend bool operator==(const Contents&, const Contents&) = default;
};

// Neither order nor time counts.
std::size_t digest_of(std::span<const Value> entries) {
  std::size_t digest = 0;
  for (const Value& entry : entries) {
    digest += std::hash<std::string>{}(to_json(entry.without("timestamp")));
  }
  return digest;
}

Object digested(const Object& report) {
  Contents contents{.digest = digest_of(report["results"].items())};
  for (const Value& entry : report["results"].items()) {
    if (entry.at({"properties", "process"}).as_string() == kFromReview) {
      contents.reviewed.push_back(entry);
    }
  }
  const Value scope = Value::map(
      {{"apiVersion", report["scope"]["apiVersion"]}, {"kind", report["scope"]["kind"]}});
  return identity_of(report).with({"scope"}, scope).with_attachment(std::move(contents));
}

std::vector<Value> still_reviewed(const Object& cached, const PolicySet& policy_set) {
  std::vector<Value> entries = cached.attachment<Contents>()->reviewed;
  std::erase_if(entries, [&](const Value& entry) {
    return std::ranges::none_of(policy_set.entries, [&](const PolicySet::Entry& listed) {
      return listed.policy && listed.object.key().text() == entry["policy"].as_string() &&
             std::ranges::any_of(listed.policy->rules, [&](const auto& rule) {
               return rule->name() == entry["rule"].as_string() &&
                      !is_scanned(*listed.policy, *rule);
             });
    });
  });
  return entries;
}

// By a URL, or by a resource's name in CEL.
bool looks_up_secrets(const Value& source) {
  return mentions(source, {"/secrets", "'secrets'", "\"secrets\""});
}

bool has_computed_message(const Value& source) {
  return std::ranges::any_of(source.items(), has_computed_message) ||
         std::ranges::any_of(source.members(), [](const Member& member) {
           return member.name() == "messageExpression" ||
                  (member.name() == "message" && member.value.as_string().contains("{{")) ||
                  has_computed_message(member.value);
         });
}

Value entry_for(const Object& subject, const Policy& policy, RuleResult result, Timestamp time,
                std::string_view process) {
  // Whoever may read reports need not be allowed to read Secrets.
  if (subject.kind() == "Secret") {
    const Value exceptions = result.properties["exceptions"];
    result.properties = exceptions.is_null() ? Value() : Value::map({{"exceptions", exceptions}});
  }
  if (result.status == Status::error || result.status == Status::skip ||
      (subject.kind() == "Secret" && has_computed_message(result.rule->traits().source))) {
    result.message = public_message(subject.kind(), result);
  }
  return report_entry(policy, result, time).with({"properties", "process"}, process);
}

Object with_results(const Object& report, std::vector<Value> entries) {
  Summary summary;
  for (const Value& entry : entries) {
    summary.add(parse_status(entry["result"].as_string()).value_or(Status::skip));
  }
  return report.with({"summary"}, summary.value())
      .with({"results"}, Value::array(std::move(entries)));
}

Object empty_report(const Object& subject) {
  const Value reference = object_reference(subject.value());
  return Object::make(report_resource(!subject.ns().empty()), subject.ns(), subject.uid())
      .with_label(kManagedByLabel, "kyverno")
      .with({"metadata", "ownerReferences"}, Value::array({reference.without("namespace")}))
      .with({"scope"}, reference);
}

Plan rewrite_report(const Object& cached, std::vector<Value> entries) {
  if (entries.empty()) return Plan().remove(cached);
  if (digest_of(entries) == cached.attachment<Contents>()->digest) return {};
  // The cache has only a digest of the old results, which this replaces on purpose.
  const Object next = with_results(cached, std::move(entries));
  return Plan().patch(cached,
                      Value::map({{"results", next["results"]}, {"summary", next["summary"]}}), {});
}

Result<std::vector<PolicyResult>> scan(const Object& subject, ReconcileContext& context) {
  const PolicySet& policy_set = *context.background().policy_set;
  const Request request = request_about(subject, context.view().resource(), Operation::create);
  const Environment environment{
      .cluster = context,
      .exceptions = policy_set.scan_exceptions,
      .configuration = policy_set.configuration.get(),
      .filtered = context.settings().scans_skip_filters
                      ? Filtered::no_rules
                      : policy_set.configuration->filtered(request.resource, "", subject.ns(),
                                                           subject.name()),
      .kyverno_compat = context.settings().kyverno_compat};
  std::vector<PolicyResult> results;
  bool is_incomplete = false;
  for (const PolicySet::Entry& entry : policy_set.entries) {
    if (!entry.policy || !entry.policy->background) continue;
    PolicyResult outcome = evaluate(*entry.policy, RuleType::validate, request, environment);
    is_incomplete |= outcome.incomplete;
    std::erase_if(outcome.rules, [&](const RuleResult& result) {
      return !is_scanned(*entry.policy, *result.rule);
    });
    if (!outcome.rules.empty()) results.push_back(std::move(outcome));
  }
  if (is_incomplete) return not_loaded();
  return results;
}

}  // namespace

CacheOptions report_cache(const Resource& resource) {
  return {
      .query = {.resource = resource,
                .labels = LabelSelector::from_labels(Value::map({{kManagedByLabel, "kyverno"}}))},
      .projection = &digested,
      .gates_readiness = false};
}

Key report_key(const Object& subject) { return {subject.ns(), subject.uid()}; }

bool is_reportable(const Value& object, const ApiResources& api) {
  const Resource report = report_resource(true);
  return !object.at({"metadata", "uid"}).as_string().empty() &&
         !object["apiVersion"].as_string().starts_with(report.group) &&
         api.find(report.api_version(), report.kind) != nullptr;
}

Result<Plan> plan_scan(const Key& key, ReconcileContext& context) {
  const Resource& resource = context.view().resource();
  if (!context.background().scanned.contains(resource)) return Plan();
  const std::optional<Object> cached = context.view().get(resource, key);
  if (!cached || cached->is_deleting()) return Plan();
  const std::optional<Object> report =
      context.view().get(report_resource(resource.namespaced), report_key(*cached));
  if (!report && !context.background().scans(resource, key.ns())) return Plan();
  KEELSON_TRY(const Object subject, context.whole(*cached));
  if (is_own_event(subject)) return Plan();
  KEELSON_TRY(const std::vector<PolicyResult> results, scan(subject, context));

  std::vector<Value> entries;
  if (report) entries = still_reviewed(*report, *context.background().policy_set);
  for (const PolicyResult& outcome : results) {
    for (const RuleResult& result : outcome.rules) {
      entries.push_back(
          entry_for(subject, *outcome.policy, result, context.view().time(), kFromScan));
    }
  }
  Plan plan;
  if (report) {
    const bool removes = entries.empty();
    plan = rewrite_report(*report, std::move(entries));
    if (removes) plan.require_unchanged(*cached);
  } else if (!entries.empty()) {
    plan.create(with_results(empty_report(subject), std::move(entries)));
  }
  if (!plan.writes().empty()) {
    const ResultEvents events{subject, context.background().policy_set.get(), &context.settings()};
    for (const PolicyResult& outcome : results) {
      for (Event& event : events.of_scan(outcome)) plan.record(std::move(event));
      for (const RuleResult& result : outcome.rules) {
        result_counter(*outcome.policy, result, "scan").add();
      }
    }
  }
  const Duration period = context.settings().scan_period;
  return plan.requeue_after(
      jittered(context.has_failed() ? std::min<Duration>(period, 5min) : period, 0.1));
}

Result<Plan> plan_pruning(const Key& key, ReconcileContext& context) {
  const std::optional<Object> report = context.view().get(context.view().resource(), key);
  if (!report) return Plan();
  const std::string_view kind = (*report)["scope"]["kind"].as_string();
  const std::string_view api_version = (*report)["scope"]["apiVersion"].as_string();
  const std::string_view group =
      api_version.contains('/') ? api_version.substr(0, api_version.find('/')) : "";
  const bool is_scanned_kind = std::ranges::any_of(
      context.background().scanned,
      [&](const auto& each) { return each.kind == kind && each.group == group; });
  if (kind.empty() || is_scanned_kind) return Plan();
  return rewrite_report(*report, still_reviewed(*report, *context.background().policy_set));
}

Plan report_review(const Object& subject, const std::vector<PolicyResult>& results,
                   const std::optional<Object>& report, Timestamp time) {
  const Object present = report.value_or(empty_report(subject));
  const std::span<const Value> before = present["results"].items();
  std::vector<Value> entries(before.begin(), before.end());
  for (const PolicyResult& outcome : results) {
    for (const RuleResult& result : outcome.rules) {
      const Value entry = entry_for(subject, *outcome.policy, result, time, kFromReview);
      std::erase_if(entries, [&](const Value& old) {
        return old["policy"] == entry["policy"] && old["rule"] == entry["rule"];
      });
      entries.push_back(entry);
    }
  }
  Plan plan;
  if (digest_of(entries) == digest_of(before)) return plan;
  const Object next = with_results(present, std::move(entries));
  return report ? plan.update(present, next) : plan.create(next);
}

std::string public_message(std::string_view kind, const RuleResult& result) {
  const bool may_quote = kind == "Secret" || (result.status == Status::error &&
                                              (result.target["kind"].as_string() == "Secret" ||
                                               looks_up_secrets(result.rule->traits().source)));
  return may_quote ? "the message is withheld, as it may quote a Secret" : result.message;
}

metrics::Counter result_counter(const Policy& policy, const RuleResult& result,
                                std::string_view cause) {
  return {"keelson_policy_results_total",
          "Results of rules in reviews, and in scans that changed a report.",
          {{"policy", policy.key()},
           {"rule", result.rule->name()},
           {"result", status_name(result.status)},
           {"cause", cause}}};
}

}  // namespace keelson::policy::serve
