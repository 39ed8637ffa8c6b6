#include "apps/policy/serve/admission/sequel.h"

#include <algorithm>

#include "keelson/base/metrics.h"

#include "apps/policy/serve/background/mutations.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

// Other webhooks may take this long to let the request through.
constexpr Duration kEffectPatience = 40s;
constexpr Duration kSequelPatience = 10min;

bool awaits_review(const Rule& rule, const Request& request) {
  return std::ranges::any_of(rule.traits().interests, [&](const Interest& interest) {
    return interest.covers(request.resource, request.subresource) &&
           std::ranges::count(reviewed_operations(rule, interest), request.operation) > 0;
  });
}

std::vector<PolicyResult> unscanned(const std::vector<PolicyResult>& results) {
  std::vector<PolicyResult> kept;
  for (const PolicyResult& outcome : results) {
    PolicyResult rest{.policy = outcome.policy};
    for (const RuleResult& result : outcome.rules) {
      if (!is_scanned(*outcome.policy, *result.rule)) rest.rules.push_back(result);
    }
    if (!rest.rules.empty()) kept.push_back(std::move(rest));
  }
  return kept;
}

Value judged_part(const Object& object) {
  return object.value().without("status").with("metadata", object.labels());
}

// Another webhook may have refused an update, and a later one been stored. So a rule runs on what
// is stored, and results are reported only if they are about that.
Task<Result<bool>> has_taken_effect(Client client, Sequel* sequel) {
  Request* request = &sequel->review.request;
  if (!request->subresource.empty()) co_return true;
  const Object subject(request->subject());
  const Result<Object> stored =
      co_await client.get(request->resource, Key(request->ns, subject.name()));
  if (!stored && stored.error().code() != 404) co_return stored.error();
  const bool exists = stored && stored->uid() == subject.uid();
  if (request->operation == Operation::remove) co_return !exists || stored->is_deleting();
  if (!exists || request->operation != Operation::update) co_return exists;
  if (stored->resource_version() == Object(request->old_object).resource_version()) co_return false;
  if (sequel->rule == nullptr) co_return judged_part(*stored) == judged_part(subject);
  request->object = stored->value();
  co_return true;
}

Result<std::optional<Object>> stored_object(KnownCluster& cluster, const Resource& resource,
                                            const Key& key) {
  const Result<Value> found =
      cluster.get(resource.api_version(), resource.kind, key.ns(), key.name());
  if (found) return std::optional(Object(*found));
  if (found.error().code() == 404) return std::optional<Object>();
  return found.error();
}

Result<> add_targets(Plan& plan, const Sequel& sequel, const RuleResult& result,
                     KnownCluster& cluster) {
  for (const Generated& generated : result.generated) {
    KEELSON_TRY(const Target target, Target::of(generated, cluster.catalog()));
    KEELSON_TRY(const auto present, stored_object(cluster, target.resource, target.object.key()));
    if (!present || sequel.rule->traits().synchronizes) {
      write_target(plan, *sequel.policy, target.object, present);
    }
  }
  return {};
}

Result<Plan> plan_sequel(const Sequel& sequel, KnownCluster& cluster, Timestamp time) {
  const Review& review = sequel.review;
  if (sequel.rule == nullptr) {
    const Object subject(review.request.object);
    KEELSON_TRY(const auto report, stored_object(cluster, report_resource(!subject.ns().empty()),
                                                 report_key(subject)));
    return report_review(subject, sequel.results, report, time);
  }
  KEELSON_TRY(const auto results,
              run_rule(*sequel.policy, *sequel.rule, review.request, *review.book, cluster));
  Plan plan;
  for (const RuleResult& result : results) {
    KEELSON_CHECK(add_targets(plan, sequel, result, cluster));
    KEELSON_CHECK(write_mutation(plan, result, *review.book));
    if (result.status != Status::error) continue;
    const std::string message = public_message(review.request.resource.kind, result);
    if (cluster.has_failed()) return Error(message);
    plan.warn(Object(sequel.policy->source), "PolicyError", message);
  }
  return plan;
}

Task<Result<Object>> send_write(Client client, Resource resource, Write write) {
  if (write.verb == Write::Verb::create) co_return co_await client.create(resource, write.object);
  if (write.verb == Write::Verb::apply) co_return co_await client.apply(resource, write.object);
  co_return co_await client.patch(
      resource, write.object.key(), PatchType::merge,
      write.patch.with({"metadata", "resourceVersion"}, write.object.resource_version()),
      {.subresource = write.subresource});
}

Task<Result<>> attempt(Client client, Runtime* runtime, const Sequel* sequel) {
  const Catalog& catalog = *sequel->review.book->catalog;
  Facts facts{.globals = sequel->review.facts.globals};
  Result<Plan> plan;
  while (true) {
    KnownCluster cluster(catalog, facts);
    plan = plan_sequel(*sequel, cluster, runtime->time());
    if (cluster.wanted().empty()) break;
    co_await look_up(client, sequel->review.settings.get(), cluster.wanted(), now() + 30s, &facts);
  }
  if (!plan) co_return plan.error();
  std::vector<Error> failures;
  for (const Write& write : plan->writes()) {
    KEELSON_CO_TRY(const Resource resource,
                   catalog.require(write.object.api_version(), write.object.kind()));
    const Result<Object> written = co_await send_write(client, resource, write);
    if (!written) failures.push_back(written.error());
  }
  // A patch that appends is not made twice for the sake of a target that will never take it.
  const bool is_final =
      sequel->rule != nullptr && sequel->rule->type() == RuleType::mutate_existing &&
      failures.size() < plan->writes().size() && std::ranges::all_of(failures, &Plan::is_refusal);
  for (const Error& failure : failures) {
    if (!is_final) co_return failure;
    plan->warn(Object(sequel->policy->source), "PolicyError", failure.message());
  }
  for (const Notice& notice : plan->notices()) runtime->tell(notice);
  co_return {};
}

Task<> carry_out(Client client, Runtime* runtime, Semaphore* turns, Sequel sequel) {
  const Instant began = now();
  bool is_due = false;
  Result<> outcome;
  for (Duration pause = 50ms; now() - began < kSequelPatience;
       pause = std::min<Duration>(pause * 2, 30s)) {
    co_await sleep_for(pause);
    const Semaphore::Permit turn = co_await turns->acquire();
    if (!is_due) {
      const Result<bool> effect = co_await has_taken_effect(client, &sequel);
      if (!effect) outcome = effect.error();
      // A policy of "*" meets kinds that keelson may not read, and waiting will not change that.
      if (!effect && effect.error().code() == 403 && sequel.rule == nullptr) break;
      is_due = effect.value_or(false);
      if (effect && !is_due && now() - began > kEffectPatience) co_return;
      if (!is_due) continue;
    }
    outcome = co_await attempt(client, runtime, &sequel);
    if (outcome || outcome.error().reason() == "NamespaceTerminating") co_return;
  }
  count_dropped_sequel();
  if (outcome) co_return;
  const Policy* policy = sequel.policy != nullptr ? sequel.policy : sequel.results.front().policy;
  runtime->tell({.about = Object(policy->source),
                 .reason = "PolicyError",
                 .message = "gave up: " + outcome.error().message()});
}

}  // namespace

std::vector<Sequel> sequels_of(const Review& review, const std::vector<PolicyResult>& results,
                               bool is_own) {
  const Request& request = review.request;
  std::vector<Sequel> sequels;
  const auto add = [&](Sequel sequel) {
    sequel.review = review;
    sequel.review.facts = {.globals = review.facts.globals};
    sequels.push_back(std::move(sequel));
  };
  for (const Rulebook::Entry& entry : review.book->entries) {
    const Policy* policy = entry.policy.get();
    if (policy == nullptr || !policy->admission) continue;
    if (!policy->ns.empty() && policy->ns != request.ns) continue;
    for (const auto& rule : policy->rules) {
      if (acts_later(*rule) && !(is_own && rule->traits().skips_background_requests) &&
          Lane::of(*policy, rule->type(), *review.settings) == review.lane &&
          awaits_review(*rule, request)) {
        add({.policy = policy, .rule = rule.get()});
      }
    }
  }
  std::vector<PolicyResult> reported = unscanned(results);
  if (!reported.empty() && review.settings->reports && request.subresource.empty() &&
      is_reportable(request.object, *review.book->catalog)) {
    add({.results = std::move(reported)});
  }
  return sequels;
}

void count_dropped_sequel() {
  metrics::Counter("keelson_policy_sequels_dropped_total",
                   "Work that followed from a review and was given up.")
      .add();
}

bool Sequels::add(Sequel sequel) {
  // Reports may fill only half, so that they never crowd out a rule.
  const std::size_t share = sequel.rule != nullptr ? 1 : 2;
  if (following_.size() >= kMaxSequels / share || bytes_ >= kMaxSequelBytes / share) return false;
  // Counted here, since a whole burst is added before its first task starts.
  const std::size_t weight = sequel.weight();
  bytes_ += weight;
  following_.spawn(follow(std::move(sequel), weight));
  return true;
}

Task<> Sequels::follow(Sequel sequel, std::size_t weight) {
  co_await carry_out(client_, runtime_, &turns_, std::move(sequel));
  bytes_ -= weight;
}

}  // namespace keelson::policy::serve
