#include "apps/policy/serve/deleting/deleter.h"

#include <algorithm>

#include "keelson/async/signal.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/cel/schedule.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/sight.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kDeletionLookupPatience = 30s;
// Timers do not follow the wall clock, so a long wait is checked now and then.
constexpr Duration kLongestScheduleWait = 10min;
constexpr std::size_t kMaxDeletionWarnings = 10;

// A run that was missed, as while keelson was down, is made up for once.
std::optional<Timestamp> next_run_of(const Object& policy) {
  const Result<Schedule> schedule = Schedule::parse(policy.at({"spec", "schedule"}).as_string());
  Result<Timestamp> last = parse_timestamp(policy.at({"status", "lastExecutionTime"}).as_string());
  if (!last) last = parse_timestamp(policy.metadata()["creationTimestamp"].as_string());
  return schedule && last ? schedule->next_after(*last) : std::nullopt;
}

// One run of one policy. It deletes by itself, and not through its plan, so that an object which
// cannot be deleted does not shield the rest.
class DeletionRun {
 public:
  DeletionRun(Client client, const DeletingDuty* duty, std::shared_ptr<const Rulebook> book,
              Rulebook::Entry entry)
      : client_(std::move(client)), duty_(duty), book_(std::move(book)), entry_(std::move(entry)) {}

  Task<Result<Plan>> run() {
    KEELSON_CO_CHECK(co_await load_exceptions());
    std::set<std::string> listed;
    for (const Interest& interest : entry_.policy->rules.front()->traits().interests) {
      const std::vector<Resource> resources = book_->catalog->watchable(interest);
      if (resources.empty()) warn(fmt::format("nothing is deleted for {}", quote(interest.plural)));
      for (const Resource& resource : resources) {
        const bool is_in_reach = resource.namespaced || entry_.policy->ns.empty();
        if (!is_in_reach || !listed.insert(resource.qualified_name()).second) continue;
        KEELSON_CO_CHECK(co_await sweep(resource));
      }
    }
    co_return std::move(plan_);
  }

 private:
  // From the API server, since a cache may lack the one that was made to save an object.
  Task<Result<>> load_exceptions() {
    const Resource* resource =
        book_->catalog->find("policies.kyverno.io/v1beta1", "PolicyException");
    if (resource == nullptr) co_return {};
    KEELSON_CO_TRY(const std::vector<Object> all, co_await client_.list({.resource = *resource}));
    for (const Object& one : all) {
      const auto names_policy = [&](const Value& reference) {
        return reference["name"].as_string() == entry_.policy->name;
      };
      if (std::ranges::none_of(one.at({"spec", "policyRefs"}).items(), names_policy)) continue;
      if (!duty_->settings.takes_exceptions_from(one.ns())) continue;
      const auto compiled = compile_exception(one.value());
      if (!compiled)
        co_return compiled.error().within(fmt::format("exception {}", one.key().text()));
      exceptions_.push_back(*compiled);
    }
    co_return {};
  }

  Task<Result<>> sweep(Resource resource) {
    const auto objects = co_await client_.list({.resource = resource, .ns = entry_.policy->ns});
    if (!objects) {
      warn(fmt::format("cannot list {}: {}", resource.qualified_name(), objects.error().message()));
      co_return {};
    }
    const bool are_namespaces = resource == resources::namespaces();
    for (const Object& object : *objects) {
      const std::string_view ns = are_namespaces ? object.name() : object.ns();
      if (object.is_deleting() || (!ns.empty() && duty_->settings.is_exempt(ns))) continue;
      co_await yield();
      const Result<bool> is_chosen =
          co_await judge(request_about(object, resource, Operation::create));
      if (!is_chosen) warn_about(object, is_chosen.error());
      if (!is_chosen.value_or(false)) continue;
      if (has_changed()) co_return fail("the policy or the exceptions changed during the run");
      co_await remove(resource, object);
    }
    co_return {};
  }

  Task<Result<bool>> judge(Request request) {
    if (facts_.looked_up.size() > kMaxLookups / 2 ||
        facts_.looked_up_bytes > kMaxLookedUpBytes / 2) {
      facts_.looked_up.clear();
      facts_.looked_up_bytes = 0;
    }
    facts_.globals = duty_->globals.latest();
    const Instant deadline = now() + kDeletionLookupPatience;
    while (true) {
      KnownCluster cluster(*book_->catalog, facts_);
      const PolicyResult outcome =
          evaluate(*entry_.policy, RuleType::remove, request, {cluster, exceptions_});
      if (!cluster.wanted().empty()) {
        co_await look_up(client_, &duty_->settings, cluster.wanted(), deadline, &facts_);
        continue;
      }
      if (outcome.rules.empty()) co_return false;
      const RuleResult& result = outcome.rules.front();
      if (result.status == Status::error) {
        co_return Error(public_message(request.resource.kind, result));
      }
      if (result.status != Status::pass) co_return false;
      if (cluster.has_failed()) co_return fail("something that the policy reads could not be read");
      co_return true;
    }
  }

  bool has_changed() const {
    const std::shared_ptr<const Rulebook> latest = *duty_->book.latest();
    const Rulebook::Entry* entry = latest->find(entry_.object.uid());
    return entry == nullptr || entry->policy != entry_.policy ||
           latest->exceptions_revision != book_->exceptions_revision;
  }

  // Only the very version that was judged. One that has changed waits for the next run.
  Task<> remove(Resource resource, Object object) {
    if (duty_->is_dry_run) {
      plan_.remove(object);
      co_return;
    }
    const Result<> removed = co_await client_.remove(
        resource, object.key(),
        {.uid = std::string(object.uid()),
         .resource_version = std::string(object.resource_version()),
         .propagation =
             std::string(entry_.object.at({"spec", "deletionPropagationPolicy"}).as_string())});
    if (!removed) {
      const int code = removed.error().code();
      if (code != 404 && code != 409) warn_about(object, removed.error());
      co_return;
    }
    const std::string policy = entry_.policy->key();
    log::info("deleted",
              {{"kind", resource.kind}, {"object", object.key().text()}, {"policy", policy}});
    metrics::Counter("keelson_policy_deletions_total", "Objects that a DeletingPolicy deleted.",
                     {{"policy", policy}})
        .add();
  }

  void warn_about(const Object& object, const Error& error) {
    warn(fmt::format("{} {} is kept: {}", object.kind(), object.key().text(), error.message()));
  }

  void warn(std::string message) {
    if (plan_.notices().size() >= kMaxDeletionWarnings) return;
    plan_.warn(entry_.object, "PolicyError", std::move(message));
  }

  Client client_;
  const DeletingDuty* duty_;
  std::shared_ptr<const Rulebook> book_;
  Rulebook::Entry entry_;
  Exceptions exceptions_;
  Facts facts_;
  Plan plan_;
};

Task<Result<Plan>> run_on_schedule(Key key, View view, Client client, DeletingDuty duty) {
  const Resource& resource = duty.resource;
  const std::shared_ptr<const Rulebook> book = *duty.book.latest();
  const bool is_served = std::ranges::count(book->kinds, resource, &Rulebook::Kind::resource) > 0;
  const std::optional<Object> cached = is_served ? view.get(resource, key) : std::nullopt;
  const std::optional<Timestamp> due = cached ? next_run_of(*cached) : std::nullopt;
  if (!due) co_return Plan();
  const Timestamp time = view.time();
  if (time < *due && !duty.is_dry_run) {
    co_return Plan().requeue_after(std::min(*due - time, kLongestScheduleWait));
  }
  const Result<Object> stored = co_await client.get(resource, key);
  if (!stored) co_return stored.error().code() == 404 ? Result<Plan>(Plan()) : stored.error();
  // Whatever is behind here wakes the key once it has caught up.
  const Rulebook::Entry* entry = book->find(stored->uid());
  if (entry == nullptr || !entry->policy || !has_same_content(entry->object, *stored) ||
      stored->is_deleting() || next_run_of(*stored) != due) {
    co_return Plan();
  }
  DeletionRun run(client, &duty, book, *entry);
  KEELSON_CO_TRY(Plan plan, co_await run.run());
  if (duty.is_dry_run) co_return plan;
  co_return plan.update_status(
      *stored, (*stored)["status"].with("lastExecutionTime", format_timestamp(time)));
}

}  // namespace

Task<> Deleter::start() {
  adopt(keeper_->rulebook());
  return follow();
}

Task<> Deleter::follow() {
  while (true) adopt(co_await keeper_->next(*duty_.book.latest()));
}

void Deleter::adopt(const std::shared_ptr<const Rulebook>& book) {
  duty_.book.publish(book);
  for (const Rulebook::Kind& kind : book->kinds) {
    const Cache* cache = runtime_->cache(kind.resource);
    if (!kind.resource.kind.ends_with("DeletingPolicy") || cache == nullptr) continue;
    const std::string name =
        fmt::format("delete {}/{}", kind.resource.qualified_name(), kind.resource.version);
    if (controlled_.insert(kind.resource).second) {
      DeletingDuty duty = duty_;
      duty.resource = kind.resource;
      runtime_->add({.name = name,
                     .resource = kind.resource,
                     .reconcile = AsyncReconciler(&run_on_schedule, std::move(duty)),
                     .concurrency = 4,
                     .failure_reason = "PolicyError",
                     .quiet = true});
    }
    for (const Object& policy : cache->snapshot().list()) runtime_->enqueue(name, policy.key());
  }
}

}  // namespace keelson::policy::serve
