#include "apps/policy/serve/background/report_updates.h"

#include <algorithm>
#include <map>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/generated.h"
#include "apps/policy/serve/background/report_contents.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

// The rules that one write triggers finish within this time, and then share a write to its report.
constexpr Duration kReportBatchPeriod = 300ms;
constexpr std::size_t kReportWriters = 16;
// No scan works the results of a batch out again, so they wait out an outage of some minutes.
constexpr int kAttemptsInOutage = 16;
// So that a rule with thousands of targets does not make a report too large to store.
constexpr std::size_t kMaxListedTargets = 100;

// Tools match on this form, which is Go's for a group, version and kind.
std::string target_in_words(const Object& target) {
  return fmt::format("{}{}, Kind={} Name={}{}{}", target.api_version().contains('/') ? "" : "/",
                     target.api_version(), target.kind(), target.name(),
                     target.ns().empty() ? "" : " Namespace=", target.ns());
}

RuleResult naming_targets(RuleResult result, const Policy& policy, const ApiResources& api) {
  std::vector<std::string> targets;
  for (const Generated& generated : result.generated) {
    const Result<Target> target = Target::of(generated, api);
    if (!target) return {result.rule, Status::error, target.error().message()};
    if (targets.size() < kMaxListedTargets) targets.push_back(target_in_words(target->object));
  }
  if (!targets.empty()) {
    result.properties = result.properties.with("generated-resources", join(targets, "; "));
  }
  if (!result.target.is_null() && !policy.is_cel_kind()) {
    result.properties =
        result.properties.with("patched-target", target_in_words(Object(result.target)));
  }
  return result;
}

// Puts the entry in place of its rule's earlier one, if `replaces`. Gives whether that is a change.
bool put_entry(std::vector<Value>& entries, const Value& entry, bool replaces) {
  const ResultDigest digest = ResultDigest::of(entry);
  const auto old = std::ranges::find(entries, digest.id,
                                     [](const Value& each) { return ResultDigest::of(each).id; });
  if (old == entries.end()) {
    entries.push_back(entry);
    return true;
  }
  if (!replaces || ResultDigest::of(*old) == digest) return false;
  *old = entry;
  return true;
}

bool has_update(std::span<const ResultDigest> digests, const ReportUpdate& update) {
  const auto is_there = [&](const Value& entry) {
    return std::ranges::count(digests, ResultDigest::of(entry)) > 0;
  };
  const auto has_its_rule = [&](const Value& entry) {
    return std::ranges::count(digests, ResultDigest::of(entry).id, &ResultDigest::id) > 0;
  };
  return std::ranges::all_of(update.entries, is_there) &&
         std::ranges::all_of(update.fallbacks, has_its_rule);
}

Plan plan_report_update(const ReportUpdate& update, const std::optional<Object>& report,
                        const Settings& settings) {
  std::vector<Value> entries;
  if (report) std::ranges::copy((*report)["results"].items(), std::back_inserter(entries));
  bool is_changed = false;
  for (const Value& entry : update.entries) is_changed |= put_entry(entries, entry, true);
  for (const Value& entry : update.fallbacks) is_changed |= put_entry(entries, entry, false);
  return is_changed ? write_report(update.subject, report, std::move(entries), settings) : Plan();
}

void give_up_on(const ReportUpdate& update, std::string_view cause) {
  count_dropped_report_update();
  log::warning("cannot write a report",
               {{"object", update.subject.key().text()}, {"cause", cause}});
}

// Gives whether the report changed. With `is_absent` it is created without being read first.
Task<Result<bool>> try_update(Client client, Runtime* runtime, const Settings* settings,
                              const ReportUpdate* update, bool is_absent) {
  std::optional<Object> report;
  if (!is_absent) {
    const Result<Object> stored = co_await client.get(
        report_resource_for(update->subject, *settings), report_key(update->subject));
    if (!stored && stored.error().code() != 404) co_return stored.error();
    if (stored) report = *stored;
  }
  if (report && report->label(kManagedByLabel) != "kyverno") {
    give_up_on(*update, fmt::format("the report {} is another program's", report->key().text()));
    co_return false;
  }
  Plan plan = plan_report_update(*update, report, *settings);
  if (plan.writes().empty()) co_return false;
  const Result<Executed> executed = co_await runtime->execute(
      std::move(plan), {.name = "report", .needs_lease = false, .quiet = true});
  if (executed) co_return true;
  // A report that was deleted after it was read has to be created.
  if (report && executed.error().code() == 404) {
    co_return Error(executed.error().message(), "Conflict", 409);
  }
  co_return executed.error();
}

Task<> write_updates(Client client, Runtime* runtime, const Settings* settings,
                     std::vector<ReportUpdate>* updates) {
  while (!updates->empty()) {
    const ReportUpdate update = std::move(updates->back());
    updates->pop_back();
    const Result<bool> written =
        co_await update_report(client, runtime, settings, update, kAttemptsInOutage);
    // Where the namespace is going or gone, so is the object.
    if (!written && written.error().code() != 404 &&
        written.error().reason() != "NamespaceTerminating") {
      give_up_on(update, written.error().message());
    }
  }
}

}  // namespace

ReportUpdate ReportUpdate::from_value(const Value& value) {
  const auto list = [&](std::string_view key) {
    return std::vector<Value>(value[key].items().begin(), value[key].items().end());
  };
  return {Object(value["subject"]), list("entries"), list("fallbacks")};
}

Value ReportUpdate::to_value() const {
  return Value::map({{"subject", subject.value()},
                     {"entries", Value::array(entries)},
                     {"fallbacks", Value::array(fallbacks)}});
}

std::vector<ReportUpdate> report_updates(const Object& subject, const Policy& policy,
                                         std::span<const RuleResult> results,
                                         const ApiResources& api, const Settings& settings,
                                         Timestamp time) {
  std::vector<ReportUpdate> updates;
  if (!has_reports(settings, api)) return updates;
  // A MutatingPolicy that is scanned has its one result from the scan.
  const auto is_scanned_too = [&](const auto& rule) { return is_scanned(policy, *rule); };
  if (policy.is_cel_kind() && std::ranges::any_of(policy.rules, is_scanned_too)) return updates;
  for (const RuleResult& result : results) {
    const RuleType type = result.rule->type();
    const bool did_nothing = type != RuleType::validate && result.status == Status::skip &&
                             !result.properties.contains("exceptions");
    if (did_nothing && (type == RuleType::generate || policy.is_cel_kind())) continue;
    // A MutatingPolicy reports on each target, and a classic rule on its trigger.
    const Object about =
        policy.is_cel_kind() && !result.target.is_null() ? Object(result.target) : subject;
    const Resource* resource = api.find(about.api_version(), about.kind());
    if (!is_reported(settings, policy, *result.rule) || about.uid().empty() ||
        resource == nullptr || !is_reportable(*resource)) {
      continue;
    }
    const auto entry =
        entry_for(subject, policy, naming_targets(result, policy, api), settings, time);
    if (!entry) continue;
    ReportUpdate& update = updates.emplace_back(identity_of(about));
    (did_nothing ? update.fallbacks : update.entries).push_back(*entry);
  }
  // Of one rule's results for many targets, an error is the one to be kept.
  std::ranges::stable_sort(updates, {}, [](const ReportUpdate& update) {
    return !update.entries.empty() && update.entries.front()["result"] == Value("error");
  });
  return merged_by_subject(std::move(updates));
}

std::vector<ReportUpdate> merged_by_subject(std::vector<ReportUpdate> updates) {
  std::vector<ReportUpdate> merged;
  std::map<std::string, std::size_t, std::less<>> positions;
  for (const ReportUpdate& update : updates) {
    const auto [at, is_new] = positions.emplace(update.subject.uid(), merged.size());
    if (is_new) merged.emplace_back(update.subject);
    for (const Value& entry : update.entries) put_entry(merged[at->second].entries, entry, true);
    for (const Value& entry : update.fallbacks) {
      put_entry(merged[at->second].fallbacks, entry, false);
    }
  }
  return merged;
}

Task<Result<bool>> update_report(Client client, Runtime* runtime, const Settings* settings,
                                 ReportUpdate update, int attempts) {
  const Resource resource = report_resource_for(update.subject, *settings);
  // The leader's cache saves reading a report that is absent, or that has the results already.
  bool is_absent = false;
  if (const Cache* cache = runtime->cache(resource); cache != nullptr && cache->is_current()) {
    const Snapshot snapshot = cache->snapshot();
    const Object* cached = snapshot.get(report_key(update.subject));
    if (cached != nullptr && has_update(digests_of(*cached), update)) co_return false;
    is_absent = cached == nullptr;
  }
  Backoff backoff({.first = 20ms});
  for (int attempt = 1;; ++attempt) {
    Result<bool> written =
        co_await try_update(client, runtime, settings, &update, is_absent && attempt == 1);
    if (written || Plan::is_refusal(written.error()) || attempt >= attempts) co_return written;
    co_await sleep_for(backoff.next());
  }
}

Task<> keep_updating_reports(Client client, Runtime* runtime, const Settings* settings,
                             Mailbox<ReportUpdate>* updates) {
  while (true) {
    std::vector<ReportUpdate> batch;
    batch.push_back(co_await updates->receive());
    co_await sleep_for(kReportBatchPeriod);
    while (updates->has_item()) batch.push_back(co_await updates->receive());
    batch = merged_by_subject(std::move(batch));
    Scope writers;
    for (std::size_t i = 0; i < kReportWriters; ++i) {
      writers.spawn(write_updates(client, runtime, settings, &batch));
    }
    co_await writers.join();
  }
}

void count_dropped_report_update() {
  metrics::Counter("keelson_policy_report_updates_dropped_total",
                   "Results of generate and mutate-existing rules that did not reach a report.")
      .add();
}

}  // namespace keelson::policy::serve
