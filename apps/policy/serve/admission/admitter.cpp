#include "apps/policy/serve/admission/admitter.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/admission/policy_check.h"
#include "apps/policy/serve/background/reports.h"

namespace keelson::policy::serve {
namespace {

// Other threads cost more than a usual review does, so only heavy ones leave the loop.
constexpr std::size_t kHeavyObjectBytes = 64U << 10U;
constexpr Duration kSlowReview = 20ms;

bool mentions_roles(const Value& value) {
  return value.as_string().contains("request.roles") ||
         value.as_string().contains("request.clusterRoles") ||
         std::ranges::any_of(value.items(), mentions_roles) ||
         std::ranges::any_of(value.members(), [](const Member& member) {
           return member.name() == "roles" || member.name() == "clusterRoles" ||
                  mentions_roles(member.value);
         });
}

bool reads_roles(const Rulebook& book) {
  return std::ranges::any_of(
             book.entries,
             [](const auto& entry) { return mentions_roles(entry.object["spec"]); }) ||
         std::ranges::any_of(book.exceptions, [](const auto& exception) {
           return mentions_roles(exception->source()["spec"]);
         });
}

// Early enough for a late answer to become a rule's error, and not the whole review's.
Instant lookup_deadline(const AdmissionRequest& admission) {
  return now() + std::min<Duration>(admission.deadline - now(), 30s) / 10 * 8;
}

}  // namespace

Admitter::Admitter(Client client, Links links)
    : client_(std::move(client)), links_(std::move(links)), config_maps_(client_) {
  maintaining_.spawn(maintain());
}

Task<> Admitter::maintain() {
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

void Admitter::prepare() {
  const std::shared_ptr<const Rulebook> book = *links_.feed.rulebook.latest();
  if (prepared_.book == book) return;
  prepared_ = {.book = book, .reads_roles = reads_roles(*book)};
  for (const Rulebook::Entry& entry : prepared_.book->entries) {
    if (!entry.object.ns().empty()) prepared_.tenants.emplace(entry.object.ns());
  }
  if (!prepared_.reads_roles) bindings_.reset();
  if (prepared_.reads_roles && !bindings_) bindings_ = std::make_shared<Bindings>(client_);
}

Task<Result<AdmissionVerdict>> Admitter::answer(AdmissionRequest admission) {
  if (admission.path.ends_with(kPolicyCheckPath)) co_return co_await answer_for_policy(admission);
  const std::optional<Lane> lane = Lane::at(admission.path);
  if (!lane) co_return fail("no webhook is at {}", quote(admission.path));
  prepare();
  const Instant deadline = lookup_deadline(admission);
  Review review{.book = prepared_.book,
                .settings = links_.settings,
                .lane = *lane,
                .request = request_of(admission, *prepared_.book->catalog),
                .facts = {.namespaces = *links_.feed.namespaces.latest(),
                          .watched = config_maps_.answers(),
                          .globals = links_.globals.latest()}};
  if (const std::shared_ptr<Bindings> bindings = bindings_) {
    review.request.requester = co_await bindings->with_roles(review.request.requester);
  }
  Decision decision = co_await decide_somewhere(&review, admission.deadline);
  while (!decision.wanted.empty() && !decision.is_cut_short) {
    for (const ApiCall& call : decision.wanted) config_maps_.follow(call);
    co_await look_up(client_, links_.settings.get(), std::move(decision.wanted), deadline,
                     &review.facts);
    decision = co_await decide_somewhere(&review, admission.deadline);
  }
  if (decision.is_cut_short && decision.verdict.allowed)
    co_return fail("the review ran out of time");
  record(review, decision);
  if (decision.verdict.allowed && !lane->mutating && !admission.dry_run()) {
    follow_up(review, decision);
  }
  co_return std::move(decision.verdict);
}

Task<Result<AdmissionVerdict>> Admitter::answer_for_policy(AdmissionRequest admission) {
  const std::shared_ptr<const Catalog> catalog = (*links_.feed.rulebook.latest())->catalog;
  const Instant deadline = lookup_deadline(admission);
  Facts facts;
  while (true) {
    KnownCluster cluster(*catalog, facts);
    AdmissionVerdict verdict = check_policy(admission, *links_.settings, cluster);
    if (cluster.wanted().empty()) co_return verdict;
    co_await look_up(client_, links_.settings.get(), cluster.wanted(), deadline, &facts);
  }
}

Task<Decision> Admitter::decide_somewhere(Review* review, Instant deadline) {
  const Instant began = now();
  const bool is_tenants = prepared_.tenants.contains(review->request.ns);
  const bool is_heavy = review->request.subject().weight() > kHeavyObjectBytes;
  const auto note_pace = [&] {
    if (!is_tenants && !is_heavy && now() - began > kSlowReview) use_pool_until_ = now() + 10s;
  };
  if (!is_tenants && !is_heavy && began >= use_pool_until_) {
    review->deadline = began + kSlowReview;
    Decision decision = decide(*review);
    note_pace();
    if (!decision.is_cut_short) co_return decision;
  }
  review->deadline = deadline;
  Pool& pool = is_tenants ? tenant_pool_ : pool_;
  Decision decision = co_await pool.run([](const Review& sent) { return decide(sent); }, *review);
  note_pace();
  co_return decision;
}

void Admitter::record(const Review& review, const Decision& decision) {
  // The handles are kept by address, which only the prepared rulebook vouches for.
  const bool is_prepared = review.book == prepared_.book;
  const bool is_real = !review.request.admission["dryRun"].as_bool();
  for (const PolicyResult& outcome : decision.results) {
    for (const RuleResult& result : outcome.rules) {
      std::optional<metrics::Counter> passing;
      auto& counter =
          is_prepared ? prepared_.counters[result.rule].at(static_cast<std::size_t>(result.status))
                      : passing;
      if (!counter) counter = result_counter(*outcome.policy, result, "admission");
      counter->add();
      const bool is_told =
          refuses(review, *outcome.policy, result) || result.status == Status::error;
      if (is_told && is_real && is_prepared) tell(review, *outcome.policy, result);
    }
  }
}

// A refused object does not exist, so the Event is the policy's. A flood is told once a second.
void Admitter::tell(const Review& review, const Policy& policy, const RuleResult& result) {
  const auto [told, is_first] = prepared_.told.try_emplace(&policy, now());
  if (!is_first && now() - told->second < 1s) return;
  told->second = now();
  const Request& request = review.request;
  const Key key(request.ns, request.admission["name"].as_string());
  links_.aftermath.send(
      Notice{.about = Object(policy.source),
             .reason = result.status == Status::error ? "PolicyError" : "PolicyViolation",
             .message = fmt::format("{} {}: [{}] {}{}; {}", request.resource.kind, key.text(),
                                    result.rule->name(), status_name(result.status),
                                    refuses(review, policy, result) ? " (blocked)" : "",
                                    public_message(request.resource.kind, result))});
}

void Admitter::follow_up(const Review& review, const Decision& decision) {
  const Request& request = review.request;
  const bool is_own = request.requester.user_info["username"].as_string() == username_ &&
                      request.admission.at({"options", "fieldManager"}).as_string() == kProgramName;
  for (Sequel& sequel : sequels_of(review, decision.results, is_own)) {
    const std::size_t weight = sequel.weight();
    if (!links_.aftermath.send(std::move(sequel), weight)) count_dropped_sequel();
  }
}

}  // namespace keelson::policy::serve
