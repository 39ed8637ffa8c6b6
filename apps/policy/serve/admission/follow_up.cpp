#include "apps/policy/serve/admission/follow_up.h"

#include <algorithm>

#include "keelson/base/metrics.h"

#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/serve/background/mutations.h"
#include "apps/policy/serve/background/report_contents.h"
#include "apps/policy/serve/background/report_updates.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/state/kyverno_metrics.h"

namespace keelson::policy::serve {
namespace {

// Other webhooks may take this long to let the request through.
constexpr Duration kEffectTimeout = 40s;
constexpr Duration kFollowUpTimeout = 10min;

bool is_unchanged(const Review& review) { return review.route == WebhookRoute::of_unchanged(); }

bool awaits_review(const Policy& policy, const Rule& rule, const Review& review) {
  if (!is_unchanged(review) && !review.route.serves(policy, rule.type(), *review.settings)) {
    return false;
  }
  const Request& request = review.request;
  return std::ranges::any_of(rule.traits().interests, [&](const Interest& interest) {
    if (!interest.covers(request.resource, request.subresource)) return false;
    return is_unchanged(review)
               ? watches_updates(rule, interest)
               : std::ranges::count(reviewed_operations(rule, interest), request.operation) > 0;
  });
}

// That a mutation leaves an update as it is tells nothing new, and is not worth a request.
std::vector<PolicyResult> unscanned(const Review& review,
                                    const std::vector<PolicyResult>& results) {
  const bool skips_count = !review.route.mutating || review.request.operation == Operation::create;
  std::vector<PolicyResult> kept;
  for (const PolicyResult& outcome : results) {
    PolicyResult rest{.policy = outcome.policy};
    for (const RuleResult& result : outcome.rules) {
      if (!is_scanned(*outcome.policy, *result.rule) &&
          is_reported(*review.settings, *outcome.policy, *result.rule) &&
          (skips_count || result.status != Status::skip)) {
        rest.rules.push_back(result);
      }
    }
    keep_gravest_image_results(rest.rules);
    if (!rest.rules.empty()) kept.push_back(std::move(rest));
  }
  return kept;
}

// An object has no uid yet when it is mutated, and one that was there before may have its name.
bool is_newly_created(const Object& stored, Timestamp time) {
  const auto created = parse_timestamp(stored.metadata()["creationTimestamp"].as_string());
  return created && time - *created < kEffectTimeout * 3;
}

Value evaluated_part(const Object& object) {
  return object.value().without("status").with("metadata", object.labels());
}

// Another webhook may have refused an update, and a later one been stored. So a rule runs on what
// is stored, and results are reported only if they are about that.
Task<Result<bool>> has_taken_effect(Client client, FollowUpWork* work, Timestamp time) {
  Request* request = &work->review.request;
  if (!request->subresource.empty()) co_return true;
  const Object subject(request->subject());
  const Result<Object> stored =
      co_await client.get(request->resource, Key(request->ns, subject.name()));
  if (!stored && stored.error().code() != 404) co_return stored.error();
  const bool is_mutation = work->review.route.mutating;
  if (is_mutation && stored && request->operation == Operation::create) {
    request->object = stored->value();
    co_return is_newly_created(*stored, time);
  }
  const bool exists = stored && stored->uid() == subject.uid();
  if (request->operation == Operation::remove) co_return !exists || stored->is_deleting();
  if (!exists || request->operation != Operation::update) co_return exists;
  // If the object has changed since an update that changed nothing, a watch has shown that.
  const bool is_same = stored->resource_version() == Object(request->old_object).resource_version();
  if (is_unchanged(work->review)) co_return is_same && !stored->is_deleting();
  if (is_same) co_return false;
  if (work->rule == nullptr && !is_mutation)
    co_return evaluated_part(*stored) == evaluated_part(subject);
  request->object = stored->value();
  co_return true;
}

Result<std::optional<Object>> stored_object(LookupCluster& cluster, const Resource& resource,
                                            const Key& key) {
  const Result<Value> found =
      cluster.get(resource.api_version(), resource.kind, key.ns(), key.name());
  if (found) return std::optional(Object(*found));
  if (found.error().code() == 404) return std::optional<Object>();
  return found.error();
}

Result<> add_targets(Plan& plan, const FollowUpWork& work, const RuleResult& result,
                     LookupCluster& cluster) {
  for (const Generated& generated : result.generated) {
    KEELSON_TRY(const Target target, Target::of(generated, cluster.api()));
    KEELSON_TRY(const auto present, stored_object(cluster, target.resource, target.object.key()));
    // The rule's own controller looks after the targets that exist.
    if (present && is_unchanged(work.review)) continue;
    const Settings& settings = *work.review.settings;
    if (!present || may_overwrite(*work.policy, *work.rule, settings, target.object, *present)) {
      write_target(plan, *work.policy, settings, target.object, present);
    }
  }
  return {};
}

// `results` keeps the rule's results from one round of lookups to the next. Were it run again, a
// random name would be another each time, and its target would never have been looked up.
Result<Plan> plan_follow_up(const FollowUpWork& work, LookupCluster& cluster,
                            std::optional<std::vector<RuleResult>>& results) {
  const Review& review = work.review;
  if (!results) {
    KEELSON_TRY(results, run_rule(*work.policy, *work.rule, review.request, *review.policy_set,
                                  *review.settings, cluster));
    for (const RuleResult& result : *results) {
      if (result.status == Status::error && cluster.has_failed()) {
        return Error(public_message(review.request.resource.kind, result));
      }
    }
  }
  Plan plan;
  for (const RuleResult& result : *results) {
    KEELSON_CHECK(add_targets(plan, work, result, cluster));
    KEELSON_CHECK(write_mutation(plan, result, *review.policy_set, *review.settings));
    if (result.status != Status::error) continue;
    const std::string message = public_message(review.request.resource.kind, result);
    plan.warn(Object(work.policy->source), "PolicyError", message);
  }
  return plan;
}

// Gives whether a report changed.
Task<Result<bool>> report_results(Client client, Runtime* runtime, const Review* review,
                                  std::vector<PolicyResult> results) {
  std::vector<ReportUpdate> updates;
  for (const PolicyResult& outcome : results) {
    std::ranges::move(report_updates(Object(review->request.object), *outcome.policy, outcome.rules,
                                     *review->policy_set->api, *review->settings, runtime->time()),
                      std::back_inserter(updates));
  }
  updates = merged_by_subject(std::move(updates));
  bool has_changed = false;
  for (const ReportUpdate& update : updates) {
    KEELSON_CO_TRY(const bool changed,
                   co_await update_report(client, runtime, review->settings.get(), update));
    has_changed |= changed;
  }
  co_return has_changed;
}

Task<Result<>> report_review(Client client, Runtime* runtime, const FollowUpWork* work) {
  const Review& review = work->review;
  KEELSON_CO_TRY(const bool has_changed,
                 co_await report_results(client, runtime, &review, work->results));
  // With --kyverno-compat, the review itself has told of them.
  if (!has_changed || review.settings->kyverno_compat) co_return {};
  const ResultEvents events{Object(review.request.object), review.policy_set.get(),
                            review.settings.get()};
  for (const PolicyResult& outcome : work->results) {
    for (const Event& event : events.of_scan(outcome)) {
      if (event.is_warning) runtime->record(event);
    }
  }
  co_return {};
}

Task<Result<>> attempt(Client client, Runtime* runtime, const FollowUpWork* work) {
  if (work->rule == nullptr) co_return co_await report_review(client, runtime, work);
  const Review& review = work->review;
  LookupResults lookups{.globals = review.lookups.globals};
  std::optional<std::vector<RuleResult>> results;
  KEELSON_CO_TRY(Plan plan, co_await evaluate_with_lookups(
                                {client, review.settings.get(), now() + 30s, &lookups},
                                review.policy_set->api, [&](LookupCluster& cluster) {
                                  return plan_follow_up(*work, cluster, results);
                                }));
  // A patch that appends must not be made twice because another target will never take it.
  const bool mutates = work->rule->type() == RuleType::mutate_existing;
  plan.on_refusal(mutates ? Plan::OnRefusal::go_on_once : Plan::OnRefusal::go_on);
  KEELSON_CO_TRY(
      const Executed executed,
      co_await runtime->execute(std::move(plan), {.name = "follow-up", .needs_lease = false}));
  for (const Error& refusal : executed.refusals) {
    runtime->record({.about = Object(work->policy->source),
                     .reason = "PolicyError",
                     .message = refusal.message()});
  }
  const std::vector<PolicyResult> ran = {
      {.policy = work->policy, .rules = results.value_or(std::vector<RuleResult>())}};
  count_results(ran.front(), review.request);
  // The rule must not run again because its report failed.
  if (review.request.subresource.empty() &&
      !co_await report_results(client, runtime, &review, ran)) {
    count_dropped_report_update();
  }
  co_return {};
}

Task<> carry_out(Client client, Runtime* runtime, Semaphore* turns, FollowUpWork work) {
  const Instant began = now();
  bool is_due = false;
  Result<> outcome;
  for (Duration pause = 50ms; now() - began < kFollowUpTimeout;
       pause = std::min<Duration>(pause * 2, 30s)) {
    co_await sleep_for(pause);
    const Semaphore::Permit turn = co_await turns->acquire();
    if (!is_due) {
      const Result<bool> effect = co_await has_taken_effect(client, &work, runtime->time());
      if (!effect) outcome = effect.error();
      // A policy of "*" meets kinds that keelson may not read, and waiting will not change that.
      if (!effect && effect.error().code() == 403 && work.rule == nullptr) {
        // Mutating a kind asks for no right to it, so that its report is missing is no fault.
        if (work.review.route.mutating) co_return;
        break;
      }
      is_due = effect.value_or(false);
      if (effect && !is_due && (is_unchanged(work.review) || now() - began > kEffectTimeout))
        co_return;
      if (!is_due) continue;
    }
    outcome = co_await attempt(client, runtime, &work);
    if (outcome || outcome.error().reason() == "NamespaceTerminating") co_return;
  }
  count_dropped_follow_up();
  if (outcome) co_return;
  const Policy* policy = work.policy != nullptr ? work.policy : work.results.front().policy;
  runtime->record({.about = Object(policy->source),
                   .reason = "PolicyError",
                   .message = "gave up: " + outcome.error().message()});
}

}  // namespace

std::vector<FollowUpWork> follow_ups_of(const Review& review,
                                        const std::vector<PolicyResult>& results) {
  const Request& request = review.request;
  std::vector<FollowUpWork> follow_ups;
  // A patch of keelson's that the API server drops would otherwise be made again without end.
  if (is_unchanged(review) && (review.is_own || request.object != request.old_object))
    return follow_ups;
  const auto add = [&](FollowUpWork work) {
    work.review = review;
    work.review.lookups = {.globals = review.lookups.globals};
    follow_ups.push_back(std::move(work));
  };
  for (const PolicySet::Entry& entry : review.policy_set->entries) {
    const Policy* policy = entry.policy.get();
    if (policy == nullptr || !policy->admission) continue;
    if (!policy->ns.empty() && policy->ns != request.ns) continue;
    for (const auto& rule : policy->rules) {
      if (acts_later(*rule) && !(review.is_own && rule->traits().skips_background_requests) &&
          !is_among(review.filtered, *policy, *rule, request.resource, request.subresource) &&
          awaits_review(*policy, *rule, review) && review.concerns(*rule)) {
        add({.policy = policy, .rule = rule.get()});
      }
    }
  }
  std::vector<PolicyResult> reported = unscanned(review, results);
  if (!reported.empty() && request.subresource.empty() && is_reportable(request.resource) &&
      !Object(request.object).name().empty() &&
      has_reports(*review.settings, *review.policy_set->api)) {
    add({.results = std::move(reported)});
  }
  return follow_ups;
}

void count_dropped_follow_up() {
  // The second is an earlier name of the first.
  for (const char* name :
       {"keelson_policy_follow_ups_dropped_total", "keelson_policy_sequels_dropped_total"}) {
    metrics::Counter(name, "Work that followed from a review and was given up.").add();
  }
}

bool FollowUpQueue::add(FollowUpWork work) {
  // Reports may fill only half, so that they never crowd out a rule.
  const std::size_t share = work.rule != nullptr ? 1 : 2;
  if (following_.size() >= kMaxFollowUps / share || bytes_ >= kMaxFollowUpBytes / share)
    return false;
  // Counted here, since a whole burst is added before its first task starts.
  const std::size_t weight = work.weight();
  bytes_ += weight;
  following_.spawn(follow(std::move(work), weight));
  return true;
}

Task<> FollowUpQueue::follow(FollowUpWork work, std::size_t weight) {
  co_await carry_out(client_, runtime_, &turns_, std::move(work));
  bytes_ -= weight;
}

}  // namespace keelson::policy::serve
