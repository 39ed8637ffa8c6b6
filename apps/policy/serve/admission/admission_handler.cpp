#include "apps/policy/serve/admission/admission_handler.h"

#include <algorithm>
#include <ctime>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/admission/api_versions.h"
#include "apps/policy/serve/admission/policy_check.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/result_events.h"

namespace keelson::policy::serve {
namespace {

// Other threads cost more than a usual review does, so only heavy ones leave the loop.
constexpr std::size_t kHeavyObjectBytes = 64U << 10U;
constexpr Duration kSlowReview = 20ms;
constexpr int kEventsPerSecond = 50;

bool mentions_roles(const Value& spec) {
  return mentions(spec, {"request.roles", "request.clusterRoles"}, {"roles", "clusterRoles"});
}

bool reads_roles(const PolicySet& policy_set) {
  const auto names_roles = [](const Configuration::Requesters& requesters) {
    return !requesters.roles.empty() || !requesters.cluster_roles.empty();
  };
  return names_roles(policy_set.configuration->excluded) ||
         names_roles(policy_set.configuration->included) ||
         std::ranges::any_of(
             policy_set.entries,
             [](const auto& entry) { return mentions_roles(entry.object["spec"]); }) ||
         std::ranges::any_of(policy_set.exceptions, [](const auto& exception) {
           return mentions_roles(exception->source()["spec"]);
         });
}

// Early enough for a late answer to become a rule's error, and not the whole review's.
Instant lookup_deadline(const AdmissionRequest& admission) {
  return now() + std::min<Duration>(admission.deadline - now(), 30s) / 10 * 8;
}

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Also gives the CPU time that it took. On a busy node the clock would call any review slow, and
// the pool would then make those after it slower still.
std::pair<Decision, Duration> timed_decision(const Review& review) {
  const Duration before = thread_cpu_time();
  Decision decision = decide(review);
  return {std::move(decision), thread_cpu_time() - before};
}

}  // namespace

AdmissionHandler::AdmissionHandler(Client client, Links links)
    : client_(std::move(client)), links_(std::move(links)), config_maps_(client_) {
  maintaining_.spawn(maintain());
}

Task<> AdmissionHandler::maintain() {
  while (true) {
    if (username_.empty()) {
      const Result<Value> self = co_await client_.call(
          {.method = "POST",
           .target = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
           .body = R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})"});
      if (self) username_ = self->at({"status", "userInfo", "username"}).as_string();
    }
    co_await sleep_for(10s);
    config_maps_.expire();
  }
}

void AdmissionHandler::prepare() {
  const std::shared_ptr<const PolicySet> policy_set = links_.latest.policy_set.latest();
  if (prepared_.policy_set == policy_set) return;
  prepared_ = {.policy_set = policy_set, .reads_roles = reads_roles(*policy_set)};
  for (const PolicySet::Entry& entry : prepared_.policy_set->entries) {
    if (!entry.object.ns().empty()) prepared_.tenants.emplace(entry.object.ns());
  }
  if (!prepared_.reads_roles) bindings_.reset();
  if (prepared_.reads_roles && !bindings_) bindings_ = std::make_shared<Bindings>(client_);
}

Task<Result<AdmissionVerdict>> AdmissionHandler::answer(AdmissionRequest admission) {
  if (admission.path.ends_with(kPolicyCheckPath)) co_return co_await answer_for_policy(admission);
  const std::optional<WebhookRoute> route = WebhookRoute::at(admission.path);
  if (!route) co_return fail("no webhook is at {}", quote(admission.path));
  const Instant began = now();
  prepare();
  const Instant deadline = lookup_deadline(admission);
  Review review{.policy_set = prepared_.policy_set,
                .settings = links_.settings,
                .route = *route,
                .request = request_of(admission, *prepared_.policy_set->api),
                .lookups = {.namespaces = *links_.latest.namespaces.latest(),
                            .watched = config_maps_.answers(),
                            .globals = links_.globals.latest()},
                .is_for_conversions = admission.path.ends_with(kConvertedPath)};
  review.is_own = admission.value.at({"userInfo", "username"}).as_string() == username_ &&
                  admission.value.at({"options", "fieldManager"}).as_string() == kProgramName;
  if (const std::shared_ptr<Bindings> bindings = bindings_) {
    review.request.requester = co_await bindings->with_roles(review.request.requester);
  }
  review.filtered = filter_request(review.request, *route, *review.policy_set->configuration);
  if (review.filtered == Filtered::all_rules) co_return AdmissionVerdict::allow();
  SharedLookups* shared =
      prepared_.tenants.contains(review.request.ns) ? &tenant_lookups_ : &lookups_;
  Decision decision;
  co_await evaluate_with_lookups(
      {client_, links_.settings.get(), deadline, &review.lookups, shared},
      [&] { return decide_once(&review, admission.deadline, &decision); });
  if (decision.is_cut_short && decision.verdict.allowed)
    co_return fail("the review ran out of time");
  record(review, decision);
  count_review(review.request, decision.verdict.allowed, now() - began);
  if (decision.verdict.allowed && !admission.dry_run()) {
    follow_up(review, decision);
  }
  co_return std::move(decision.verdict);
}

Task<Result<AdmissionVerdict>> AdmissionHandler::answer_for_policy(AdmissionRequest admission) {
  LookupResults lookups;
  const LookupOptions options{client_, links_.settings.get(), lookup_deadline(admission), &lookups};
  const auto check = [&](LookupCluster& cluster) {
    return check_policy(admission, *links_.settings, cluster);
  };
  AdmissionVerdict verdict =
      co_await evaluate_with_lookups(options, links_.latest.policy_set.latest()->api, check);
  if (verdict.allowed || !verdict.message.contains("the cluster has no kind")) co_return verdict;
  // The kind's CRD may have been created just before the policy.
  Result<ApiResources> served = co_await discover_resources(client_);
  if (!served) co_return verdict;
  co_return co_await evaluate_with_lookups(
      options, std::make_shared<const ApiResources>(*std::move(served)), check);
}

Task<std::vector<ApiCall>> AdmissionHandler::decide_once(Review* review, Instant deadline,
                                                         Decision* decision) {
  *decision = co_await decide_on_loop_or_pool(review, deadline);
  if (decision->is_cut_short) co_return {};
  for (const ApiCall& call : decision->wanted) config_maps_.follow(call);
  co_return decision->wanted;
}

Task<Decision> AdmissionHandler::decide_on_loop_or_pool(Review* review, Instant deadline) {
  const Instant began = now();
  const bool is_tenants = prepared_.tenants.contains(review->request.ns);
  const bool is_heavy = review->request.subject().weight() > kHeavyObjectBytes;
  const auto note_pace = [&](std::pair<Decision, Duration> timed) {
    if (!is_tenants && !is_heavy && timed.second > kSlowReview / 2) use_pool_until_ = now() + 10s;
    return std::move(timed.first);
  };
  if (!is_tenants && !is_heavy && began >= use_pool_until_) {
    review->deadline = began + kSlowReview;
    Decision decision = note_pace(timed_decision(*review));
    if (!decision.is_cut_short) co_return decision;
  }
  review->deadline = deadline;
  Pool& pool = is_tenants ? tenant_pool_ : pool_;
  co_return note_pace(
      co_await pool.run([](const Review& sent) { return timed_decision(sent); }, *review));
}

void AdmissionHandler::record(const Review& review, const Decision& decision) {
  // Tallies are kept by the rule's address, which is valid only for the prepared policy set.
  const bool is_prepared = review.policy_set == prepared_.policy_set;
  const Request& request = review.request;
  const bool is_real = !request.admission["dryRun"].as_bool();
  Tallies passing;
  for (const PolicyResult& outcome : decision.results) {
    for (const RuleResult& result : outcome.rules) {
      std::vector<Tally>& known = (is_prepared ? prepared_.tallies : passing)[result.rule];
      auto tally = std::ranges::find_if(known, [&](const Tally& each) {
        return each.status == result.status && each.operation == request.operation &&
               each.kind == request.resource.kind;
      });
      if (tally == known.end()) {
        tally = known.insert(tally, {result.status, request.operation, request.resource.kind,
                                     result_counter(*outcome.policy, result, "admission"),
                                     ResultSeries(*outcome.policy, result, request)});
      }
      tally->own.add();
      tally->kyvernos.count(outcome);
    }
    if (is_real && is_prepared) tell(review, outcome, decision.verdict.allowed);
  }
}

// A refused object does not exist, so its Events are about the policy.
void AdmissionHandler::tell(const Review& review, const PolicyResult& outcome, bool is_allowed) {
  const auto passed = [](const RuleResult& result) { return result.status == Status::pass; };
  if (!review.policy_set->configuration->success_events &&
      std::ranges::all_of(outcome.rules, passed)) {
    return;
  }
  const Request& request = review.request;
  Object subject = Object::make(request.resource, request.ns, reviewed_name(request));
  if (const Value& uid = request.subject().at({"metadata", "uid"}); uid.is_string()) {
    subject = subject.with({"metadata", "uid"}, uid);
  }
  const ResultEvents events{subject, review.policy_set.get(), review.settings.get()};
  const auto send = [&](std::vector<Event> made) {
    for (Event& event : made) {
      EventCount& told = prepared_.told[outcome.policy].at(event.is_warning ? 0 : 1);
      if (now() >= told.since + 1s) told = {.since = now()};
      const bool is_summary = event.is_warning && !review.settings->kyverno_compat;
      if (++told.count <= (is_summary ? 1 : kEventsPerSecond)) links_.output.send(std::move(event));
    }
  };
  if (is_allowed) send(events.of_allowed(outcome));
  for (const RuleResult& result : outcome.rules) {
    if (refuses(review, *outcome.policy, result)) send(events.of_refusal(*outcome.policy, result));
  }
}

void AdmissionHandler::follow_up(const Review& review, const Decision& decision) {
  for (FollowUpWork& work : follow_ups_of(review, decision.results)) {
    const std::size_t weight = work.weight();
    if (!links_.output.send(std::move(work), weight)) count_dropped_follow_up();
  }
}

}  // namespace keelson::policy::serve
