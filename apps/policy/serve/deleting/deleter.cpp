#include "apps/policy/serve/deleting/deleter.h"

#include <algorithm>

#include "keelson/async/signal.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/schedule.h"
#include "keelson/base/text.h"
#include "keelson/client/streams.h"

#include "apps/policy/engine/classic/cleanup_policy.h"
#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/background/reconcile_context.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/deleting/takeover.h"
#include "apps/policy/serve/state/events.h"
#include "apps/policy/serve/status/access_reviews.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kDeletionLookupTimeout = 30s;
// Timers do not follow the wall clock, so a long wait is checked now and then.
constexpr Duration kLongestScheduleWait = 10min;
constexpr std::size_t kMaxDeletionWarnings = 10;
// One object is given no more Events than this at once.
constexpr std::size_t kMaxDeletionEvents = 25;
constexpr std::size_t kFirstDeletionPage = 16;
constexpr std::size_t kLargestDeletionPage = 128;
constexpr std::size_t kDeletionPageBytes = 4U << 20U;

// Labels that every object has which the policy may delete, so the API server can do the choosing.
LabelSelector deletion_selector(const Policy& policy) {
  if (is_cleanup_kind(policy.kind)) return cleanup_selector(policy);
  return LabelSelector::from_value(policy.source.at({"spec", "matchConstraints", "objectSelector"}))
      .value_or(LabelSelector());
}

// A run that was missed, as while keelson was down, is made up for once.
std::optional<Timestamp> next_run_of(const Object& policy) {
  const Result<Schedule> schedule = Schedule::parse(policy.at({"spec", "schedule"}).as_string());
  Result<Timestamp> last = parse_timestamp(policy.at({"status", "lastExecutionTime"}).as_string());
  if (!last) last = parse_timestamp(policy.metadata()["creationTimestamp"].as_string());
  return schedule && last ? schedule->next_after(*last) : std::nullopt;
}

// One run of one policy. Each delete is a plan of its own, so that an object which cannot be
// deleted does not shield the rest, and so that an edit of the policy stops the run.
class DeletionRun {
 public:
  DeletionRun(View view, Client client, const DeletingConfig* config,
              std::shared_ptr<const PolicySet> policy_set, PolicySet::Entry entry)
      : view_(std::move(view)),
        client_(std::move(client)),
        config_(config),
        policy_set_(std::move(policy_set)),
        entry_(std::move(entry)) {}

  Task<Result<Plan>> run() {
    if (!is_cleanup()) KEELSON_CO_CHECK(co_await load_exceptions());
    if (config_->settings.kyverno_compat) {
      KEELSON_CO_TRY(const std::optional<UserInfo> account,
                     co_await find_cleanup_account(client_, config_->settings.ns));
      if (account) kyvernos_rights_.emplace(client_, account);
    }
    std::set<std::string> listed;
    for (const Interest& interest : entry_.policy->rules.front()->traits().interests) {
      std::vector<Resource> resources = watchable(*policy_set_->api, interest);
      if (resources.empty()) {
        warn("nothing is deleted for " + quote(is_cleanup() ? interest.kind : interest.plural));
      }
      // "Service" means Kubernetes' own, and not also another group's kind of that name.
      if (is_cleanup() && resources.size() > 1) resources.resize(1);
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
        policy_set_->api->find("policies.kyverno.io/v1beta1", "PolicyException");
    if (resource == nullptr) co_return {};
    KEELSON_CO_TRY(const std::vector<Object> all, co_await client_.list({.resource = *resource}));
    for (const Object& one : all) {
      const auto names_policy = [&](const Value& reference) {
        return reference["name"].as_string() == entry_.policy->name;
      };
      if (std::ranges::none_of(one.at({"spec", "policyRefs"}).items(), names_policy)) continue;
      if (!config_->settings.takes_exceptions_from(one.ns())) continue;
      const auto compiled = compile_exception(one.value());
      if (!compiled)
        co_return compiled.error().within(fmt::format("exception {}", one.key().text()));
      exceptions_.push_back(*compiled);
    }
    co_return {};
  }

  Task<Result<>> sweep(Resource resource) {
    page_size_ = kFirstDeletionPage;
    const Result<std::string> listed = co_await list_in_pages(
        client_, {.query = {.resource = resource,
                            .ns = entry_.policy->ns,
                            .labels = deletion_selector(*entry_.policy)},
                  .decoding = {.managed_fields = true},
                  .page_size = page_size_,
                  .begin = [this] { page_.clear(); },
                  .item = [this](Object object) { page_.push_back(std::move(object)); },
                  .after_page = [this, resource] { return sweep_page(resource); }});
    if (interruption_) co_return *interruption_;
    if (listed) co_return {};
    count("errors", resource);
    warn(fmt::format("cannot list {}: {}", resource.qualified_name(), listed.error().message()));
    co_return {};
  }

  // Gives the size of the next page, which follows the size of this one's objects.
  Task<Result<std::size_t>> sweep_page(Resource resource) {
    const std::vector<Object> objects = std::exchange(page_, {});
    std::size_t bytes = 1;
    for (const Object& object : objects) {
      bytes += object.value().weight();
      if (const Result<> done = co_await consider(object, resource); !done) {
        interruption_ = done.error();
        co_return done.error();
      }
    }
    if (!objects.empty()) {
      page_size_ = std::clamp<std::size_t>(objects.size() * kDeletionPageBytes / bytes, 1,
                                           std::min(page_size_ * 2, kLargestDeletionPage));
    }
    co_return page_size_;
  }

  Task<Result<>> consider(Object object, Resource resource) {
    const std::string_view ns = resource == resources::namespaces() ? object.name() : object.ns();
    if (object.is_deleting() || (!ns.empty() && config_->settings.is_exempt(ns))) co_return {};
    co_await yield();
    const Result<bool> is_chosen =
        co_await is_to_be_deleted(request_about(object, resource, Operation::create));
    if (!is_chosen) warn_about(object, is_chosen.error());
    if (!is_chosen.value_or(false)) co_return {};
    if (const Result<> allowed = co_await check_kyvernos_right(object, resource); !allowed) {
      warn_about(object, allowed.error());
      co_return {};
    }
    if (has_changed())
      co_return fail("the policy or the exceptions may have changed during the run");
    if (is_filtered(object, resource)) {
      warn_about(object, Error("the resourceFilters of the ConfigMap cover it"));
      co_return {};
    }
    co_return co_await remove(object, resource);
  }

  // A policy that has never been able to delete must not begin to, only because keelson took over.
  Task<Result<>> check_kyvernos_right(Object object, Resource resource) {
    if (!kyvernos_rights_) co_return {};
    const std::vector<Need> needs = {{.right = {.group = resource.group,
                                                .resource = resource.plural,
                                                .ns = std::string(object.ns()),
                                                .name = std::string(object.name()),
                                                .verb = "delete"}}};
    KEELSON_CO_CHECK(co_await kyvernos_rights_->ask(needs));
    if (kyvernos_rights_->lacking(needs).empty()) co_return {};
    co_return fail("the account of Kyverno's cleanup controller may not delete it");
  }

  // Kyverno asks its filters with the kind in place of a subresource, so "Pod/*" keeps a Pod too.
  bool is_filtered(const Object& object, const Resource& resource) const {
    const auto configuration = config_->policies.latest()->configuration;
    const auto covers = [&](std::string_view subresource) {
      return configuration->filtered(resource, subresource, object.ns(), object.name()) ==
             Filtered::all_rules;
    };
    return covers("") || covers(resource.kind);
  }

  Task<Result<bool>> is_to_be_deleted(Request request) {
    if (lookups_.looked_up.size() > kMaxLookups / 2 ||
        lookups_.looked_up_bytes > kMaxLookedUpBytes / 2) {
      lookups_.looked_up.clear();
      lookups_.looked_up_bytes = 0;
    }
    lookups_.globals = config_->globals.latest();
    co_return co_await evaluate_with_lookups(
        {client_, &config_->settings, now() + kDeletionLookupTimeout, &lookups_}, policy_set_->api,
        [&](LookupCluster& cluster) -> Result<bool> {
          const PolicyResult outcome =
              evaluate(*entry_.policy, RuleType::remove, request, {cluster, exceptions_});
          if (outcome.rules.empty()) return false;
          const RuleResult& result = outcome.rules.front();
          if (result.status == Status::error)
            return Error(public_message(request.resource.kind, result));
          if (result.status != Status::pass) return false;
          if (cluster.has_failed())
            return fail("something that the policy reads could not be read");
          return true;
        });
  }

  // While a watch is broken, a policy or an exception may have changed unseen.
  bool has_changed() const {
    const auto is_unwatched = [&](const PolicySet::Kind& kind) {
      return view_.state(kind.resource) == Cache::State::loading;
    };
    if (std::ranges::any_of(policy_set_->kinds, is_unwatched)) return true;
    const std::shared_ptr<const PolicySet> latest = config_->policies.latest();
    const PolicySet::Entry* entry = latest->find(entry_.object.uid());
    return entry == nullptr || entry->policy != entry_.policy ||
           latest->exceptions_revision != policy_set_->exceptions_revision;
  }

  // It deletes only the version that was evaluated. One that has changed waits for the next run.
  Task<Result<>> remove(Object object, Resource resource) {
    const Result<> removed =
        co_await view_.execute(Plan().remove(object, {.propagation = std::string(propagation())}));
    // Without the Lease or a connection, no other delete would succeed either.
    if (!removed && removed.error().reason() == "Unsent") co_return removed;
    if (!removed && removed.error().code() != 409) {
      count("errors", resource);
      if (config_->settings.kyverno_compat) {
        tell(object, removed);
      } else {
        warn_about(object, removed.error());
      }
    }
    if (!removed || config_->is_dry_run) co_return {};
    const std::string policy = entry_.policy->key();
    log::info("deleted",
              {{"kind", object.kind()}, {"object", object.key().text()}, {"policy", policy}});
    metrics::Counter("keelson_policy_deletions_total",
                     "Objects that a policy deleted on its schedule.", {{"policy", policy}})
        .add();
    count("deletedobjects", resource);
    tell(object, removed);
    co_return {};
  }

  bool is_cleanup() const { return is_cleanup_kind(entry_.policy->kind); }
  std::string_view propagation() const {
    return entry_.object.at({"spec", "deletionPropagationPolicy"}).as_string();
  }

  // Kyverno's metrics of the two kinds of policy differ in their names and in one label.
  void count(std::string_view what, const Resource& resource) const {
    const Policy& policy = *entry_.policy;
    metrics::Counter(
        fmt::format("kyverno_{}_controller_{}_total", is_cleanup() ? "cleanup" : "deleting", what),
        what == "errors" ? "Lists and deletes that failed." : "Objects that were deleted.",
        {{"policy_type", policy.kind},
         {"policy_namespace", policy.ns},
         {"policy_name", policy.name},
         is_cleanup() ? metrics::Label{"resource_kind", resource.kind}
                      : metrics::Label{"resource", resource.plural},
         {"deletion_propagation", propagation()}})
        .add();
  }

  // Kyverno's Event about one delete.
  void tell(const Object& object, const Result<>& outcome) {
    if (plan_.events().size() >= kMaxDeletionEvents) return;
    const std::string target =
        fmt::format("the target resource {}/{}/{}", object.kind(), object.ns(), object.name());
    Event event{.about = entry_.object,
                .reason = outcome ? "PolicyApplied" : "PolicyError",
                .action = outcome ? "Resource Cleaned Up" : "None",
                .related = identity_of(object),
                .source = "kyverno-cleanup"};
    event.message =
        outcome ? fmt::format("successfully {} {}", is_cleanup() ? "cleaned up" : "deleted", target)
                : fmt::format("failed to {} {}: {}", is_cleanup() ? "clean up" : "delete", target,
                              outcome.error().message());
    if (auto wanted =
            as_configured(std::move(event), config_->settings, *policy_set_->configuration)) {
      plan_.record(*std::move(wanted));
    }
  }

  void warn_about(const Object& object, const Error& error) {
    warn(fmt::format("{} {} is kept: {}", object.kind(), object.key().text(), error.message()));
  }

  void warn(std::string message) {
    if (++warnings_ > kMaxDeletionWarnings) return;
    plan_.warn(entry_.object, "PolicyError", std::move(message));
  }

  View view_;
  Client client_;
  const DeletingConfig* config_;
  std::shared_ptr<const PolicySet> policy_set_;
  PolicySet::Entry entry_;
  Exceptions exceptions_;
  std::optional<AccessReviews> kyvernos_rights_;
  LookupResults lookups_;
  Plan plan_;
  std::size_t warnings_ = 0;
  std::vector<Object> page_;
  std::size_t page_size_ = 0;
  // Why the run must stop, as against a list that failed.
  std::optional<Error> interruption_;
};

Task<Result<Plan>> run_on_schedule(Key key, View view, Client client, DeletingConfig config) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is read after a suspension.
  const Resource resource = view.resource();
  const std::shared_ptr<const PolicySet> policy_set = view.read(config.policies);
  const std::optional<Object> cached = view.get(resource, key);
  const std::optional<Timestamp> due = cached ? next_run_of(*cached) : std::nullopt;
  if (!due) co_return Plan();
  const Timestamp time = view.time();
  if (time < *due && !config.is_dry_run) {
    co_return Plan().requeue_after(std::min(*due - time, kLongestScheduleWait));
  }
  const Result<Object> stored = co_await client.get(resource, key);
  if (!stored) co_return stored.error().code() == 404 ? Result<Plan>(Plan()) : stored.error();
  // If the cache or the policy set is behind, it wakes the key once it has caught up.
  const PolicySet::Entry* entry = policy_set->find(stored->uid());
  if (entry == nullptr || !entry->policy || !has_same_content(entry->object, *stored) ||
      stored->is_deleting() || next_run_of(*stored) != due) {
    co_return Plan();
  }
  if (is_cleanup_kind(resource.kind)) {
    const Result<> own = co_await check_takeover(client, &config.settings, kCleanupWebhooks);
    if (!own) {
      co_return Plan()
          .warn(*stored, "PolicyError", "the policy is not run: " + own.error().message())
          .requeue_after(1min);
    }
  }
  DeletionRun run(view, client, &config, policy_set, *entry);
  KEELSON_CO_TRY(Plan plan, co_await run.run());
  if (config.is_dry_run) co_return plan;
  co_return plan.update_status(
      *stored, (*stored)["status"].with("lastExecutionTime", format_timestamp(time)));
}

}  // namespace

Task<> keep_deleting(Runtime* runtime, DeletingConfig config) {
  for (std::shared_ptr<const PolicySet> policy_set;;) {
    policy_set = co_await config.policies.next(policy_set);
    Controller controller{.name = "delete",
                          .reconcile = AsyncReconciler(&run_on_schedule, config),
                          .concurrency = 4,
                          .failure_reason = "PolicyError",
                          .quiet = true};
    control_policies(*runtime, *policy_set, "DeletingPolicy", controller);
    controller.name = "cleanup";
    control_policies(*runtime, *policy_set, "CleanupPolicy", controller);
  }
}

}  // namespace keelson::policy::serve
