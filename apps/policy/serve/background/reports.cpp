#include "apps/policy/serve/background/reports.h"

#include <algorithm>

#include "keelson/base/backoff.h"

#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/serve/background/report_contents.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/state/kyverno_metrics.h"

namespace keelson::policy::serve {
namespace {

// When a scanned policy goes, the scans rewrite the reports anyway. Pruning lets them go first.
constexpr Duration kLeaveToScansFor = 5s;

// By a URL, or by a resource's name in CEL.
bool looks_up_secrets(const Value& source) {
  return mentions(source, {"/secrets", "'secrets'", "\"secrets\""});
}

// Nothing when the result's rule is gone.
std::optional<bool> is_kept_by_scans(const ResultDigest& result,
                                     const BackgroundRules& background) {
  const auto found = background.reported.find(result.id);
  if (found != background.reported.end()) return !found->second;
  if (result.is_of_kubernetes && background.policy_set->awaits_kubernetes_policies) return true;
  return std::nullopt;
}

// Reads the whole report, but only if it has a result that is wanted.
Result<std::vector<Value>> results_where(const Object& cached, ReconcileContext& context,
                                         const auto& is_wanted) {
  std::vector<Value> entries;
  if (std::ranges::none_of(digests_of(cached), is_wanted)) return entries;
  KEELSON_TRY(const Object report, context.whole(cached));
  for (const Value& entry : report["results"].items()) {
    if (is_wanted(ResultDigest::of(entry))) entries.push_back(entry);
  }
  return entries;
}

// A mutation passes a scan when it would change nothing. The messages and names are Kyverno's.
void judge_mutation(PolicyResult& outcome, const Object& subject) {
  const bool is_of_kubernetes = outcome.policy->kind == "MutatingAdmissionPolicy";
  for (RuleResult& result : outcome.rules) {
    if (const Value binding = result.properties["binding"];
        is_of_kubernetes && binding.is_string()) {
      result.properties = result.properties.without("binding").with("mapBinding", binding);
    }
    if (result.status != Status::pass || result.properties.contains("exceptions")) continue;
    if (is_of_kubernetes) result.message = "mutation is successfully applied";
    if (outcome.object == subject.value()) continue;
    result.status = Status::fail;
    result.message = "mutation is not applied";
  }
}

// Visits the policies that apply in the namespace, with Kubernetes' own.
void for_each_policy(const PolicySet& policy_set, std::string_view ns, const auto& visit) {
  for (const auto* entries : {&policy_set.entries, &policy_set.kubernetes_policies}) {
    for (const PolicySet::Entry& entry : *entries) {
      if (entry.policy && (entry.policy->ns.empty() || entry.policy->ns == ns))
        visit(*entry.policy);
    }
  }
}

Result<std::vector<PolicyResult>> scan(const Object& subject, const Request& request,
                                       ReconcileContext& context) {
  const PolicySet& policy_set = *context.background().policy_set;
  Environment environment{.cluster = context,
                          .exceptions = policy_set.scan_exceptions,
                          .configuration = policy_set.configuration.get(),
                          .filtered = context.settings().scans_skip_filters
                                          ? Filtered::no_rules
                                          : policy_set.configuration->filtered(
                                                request.resource, "", subject.ns(), subject.name()),
                          .kyverno_compat = context.settings().kyverno_compat};
  std::vector<PolicyResult> results;
  bool is_incomplete = false;
  for_each_policy(policy_set, subject.ns(), [&](const Policy& policy) {
    const auto counts = [&](const Rule* rule) {
      return is_scanned(policy, *rule) && is_reported(context.settings(), policy, *rule);
    };
    environment.selects_rule = [&](const Rule& rule) { return !is_secondary_pass(policy, rule); };
    for (const RuleType type : {RuleType::mutate, RuleType::verify_images, RuleType::validate}) {
      const auto is_due = [&](const auto& rule) {
        return rule->type() == type && counts(rule.get());
      };
      if (std::ranges::none_of(policy.rules, is_due)) continue;
      PolicyResult outcome = evaluate(policy, type, request, environment);
      is_incomplete |= outcome.incomplete;
      std::erase_if(outcome.rules, [&](const RuleResult& result) { return !counts(result.rule); });
      if (type == RuleType::mutate) judge_mutation(outcome, subject);
      if (type == RuleType::verify_images) keep_gravest_image_results(outcome.rules);
      if (!outcome.rules.empty()) results.push_back(std::move(outcome));
    }
  });
  if (is_incomplete) return not_loaded();
  enforce_required_images(results);
  return results;
}

// One scan of one object.
class ObjectScan {
 public:
  ObjectScan(Object cached, ReconcileContext& context)
      : cached_(std::move(cached)),
        context_(context),
        report_(context.view().get(report_resource_for(cached_, context.settings()),
                                   report_key(cached_))),
        second_(seconds_of(context.view().time())) {
    if (!report_) return;
    for (const ResultDigest& result : digests_of(*report_)) {
      if (!is_kept(result)) reported_ += result.content;
    }
  }

  Result<Plan> plan() {
    const Resource& resource = context_.view().resource();
    if (!report_ && !context_.background().scans(resource, cached_.ns())) return Plan();
    // Writing the report wakes the key again, and that must not cost a second scan.
    const Value memory = context_.view().remembered();
    if (const std::int64_t left = memory[1].as_integer() - second_;
        left > 0 && memory[std::size_t{0}] == fingerprint(reported_)) {
      return Plan().requeue_after(left * 1s);
    }
    KEELSON_TRY(const Object subject, context_.whole(cached_));
    if (is_own_event(subject)) return Plan();
    const Request request = request_about(subject, resource, Operation::create);
    KEELSON_TRY(const std::vector<PolicyResult> results, scan(subject, request, context_));
    std::vector<Value> entries;
    std::size_t found = 0;
    const Timestamp time = context_.view().time();
    for (const PolicyResult& outcome : results) {
      for (const RuleResult& result : outcome.rules) {
        auto entry = entry_for(subject, *outcome.policy, result, context_.settings(), time);
        if (!entry) continue;
        found += ResultDigest::of(*entry).content;
        entries.push_back(*std::move(entry));
      }
    }
    Plan plan;
    if (found != reported_) {
      KEELSON_TRY(plan, rewrite(subject, std::move(entries)));
      tell_of(plan, subject, results);
    }
    for (const PolicyResult& outcome : results) count_results(outcome, request);
    const Duration period = context_.settings().scan_period;
    const Duration pause =
        jittered(context_.has_failed() ? std::min<Duration>(period, 5min) : period, 0.1);
    // A run that skipped the rules would no longer be woken by the objects that they read.
    const Value next = context_.has_read_caches()
                           ? Value()
                           : Value::array({fingerprint(found), second_ + pause / 1s});
    return plan.remember(next).requeue_after(pause);
  }

 private:
  bool is_kept(const ResultDigest& result) const {
    return is_kept_by_scans(result, context_.background()).value_or(false);
  }

  std::size_t revision_of_exceptions() const {
    const PolicySet& policy_set = *context_.background().policy_set;
    if (policy_set.scan_exceptions.empty()) return 0;
    const Request request = request_about(cached_, context_.view().resource(), Operation::create);
    std::size_t sum = 0;
    for_each_policy(policy_set, cached_.ns(), [&](const Policy& policy) {
      for (const Exception* exception : policy_set.scan_exceptions.reaching(policy, request)) {
        sum += exception_revision(*exception);
      }
    });
    return sum;
  }

  // Of the object, the policies that scan it, the exceptions that may apply to it, and the sum of
  // the results' digests.
  Value fingerprint(std::size_t results) const {
    const std::string part = in_namespace(scan_part(context_.view().resource()), cached_.ns());
    return std::hash<std::string>{}(fmt::format(
        "{} {} {} {} {}", cached_.uid(), cached_.resource_version(),
        context_.background().policy_revision_of(part), revision_of_exceptions(), results));
  }

  Result<Plan> rewrite(const Object& subject, std::vector<Value> entries) const {
    if (report_) {
      const auto stays = [this](const ResultDigest& result) { return is_kept(result); };
      KEELSON_TRY(const std::vector<Value> kept, results_where(*report_, context_, stays));
      std::ranges::copy(kept, std::back_inserter(entries));
    }
    const bool removes = entries.empty();
    Plan plan = write_report(subject, report_, std::move(entries), context_.settings());
    if (removes) plan.require_unchanged(cached_);
    return plan;
  }

  void tell_of(Plan& plan, const Object& subject, const std::vector<PolicyResult>& results) const {
    const ResultEvents events{subject, context_.background().policy_set.get(),
                              &context_.settings()};
    for (const PolicyResult& outcome : results) {
      for (Event& event : events.of_scan(outcome)) plan.record(std::move(event));
      for (const RuleResult& result : outcome.rules) {
        result_counter(*outcome.policy, result, "scan").add();
      }
    }
  }

  Object cached_;
  ReconcileContext& context_;
  std::optional<Object> report_;
  std::int64_t second_;
  // The sum of the digests of those of the report's results that a scan replaces.
  std::size_t reported_ = 0;
};

bool is_of_scanned_kind(const Object& report, const BackgroundRules& background) {
  const std::string_view api_version = report["scope"]["apiVersion"].as_string();
  const std::string_view group =
      api_version.contains('/') ? api_version.substr(0, api_version.find('/')) : "";
  return std::ranges::any_of(background.scanned, [&](const Resource& each) {
    return each.kind == report["scope"]["kind"].as_string() && each.group == group;
  });
}

// Whether a result of such a report still has its rule.
auto outlasts_pruning(const BackgroundRules& background, bool is_scanned_kind) {
  return [&background, is_scanned_kind](const ResultDigest& result) {
    const std::optional<bool> is_kept = is_kept_by_scans(result, background);
    return is_kept && (*is_kept || is_scanned_kind);
  };
}

}  // namespace

Result<Plan> plan_scan(const Key& key, ReconcileContext& context) {
  const Resource& resource = context.view().resource();
  if (!context.background().scanned.contains(resource)) return Plan();
  std::optional<Object> cached = context.view().get(resource, key);
  if (!cached || cached->is_deleting()) return Plan();
  return ObjectScan(*std::move(cached), context).plan();
}

bool needs_pruning(const Object& report, const BackgroundRules& background) {
  return !report["scope"]["kind"].as_string().empty() &&
         !std::ranges::all_of(digests_of(report),
                              outlasts_pruning(background, is_of_scanned_kind(report, background)));
}

Result<Plan> plan_pruning(const Key& key, ReconcileContext& context) {
  const std::optional<Object> report = context.view().get(context.view().resource(), key);
  if (!report || !needs_pruning(*report, context.background())) return Plan().remember({});
  const bool is_scanned_kind = is_of_scanned_kind(*report, context.background());
  if (is_scanned_kind && context.view().remembered().is_null()) {
    return Plan().remember(true).requeue_after(kLeaveToScansFor);
  }
  const auto stays = outlasts_pruning(context.background(), is_scanned_kind);
  KEELSON_TRY(std::vector<Value> entries, results_where(*report, context, stays));
  return write_report(*report, report, std::move(entries), context.settings());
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
