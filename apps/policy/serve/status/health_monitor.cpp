#include "apps/policy/serve/status/health_monitor.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/state/kyverno_metrics.h"
#include "apps/policy/serve/state/policy_cache.h"
#include "apps/policy/serve/status/outside_lookups.h"
#include "apps/policy/serve/status/statuses.h"

namespace keelson::policy::serve {
namespace {

// Time for the authorizers to see a changed role. It also lets one round serve many changes.
constexpr Duration kRolesSettleAfter = 1s;
// Authorizers other than RBAC give no sign of a change.
constexpr Duration kAnswerLifetime = 1h;
// A rule may be refused in any number of namespaces, and a few are enough to tell.
constexpr std::size_t kMaxObservedNeeds = 32;

bool needs_webhooks(const PolicySet::Entry& entry) {
  return entry.policy && entry.policy->admission;
}

void count_policies(const Health& health) {
  std::map<std::string_view, double> by_cause = {{"invalid", 0}, {"webhooks", 0}, {"rights", 0}};
  double not_in_force = 0;
  for (const auto& [uid, policy] : health.policies) {
    if (const std::string_view cause = policy->cause(); !cause.empty()) ++by_cause[cause];
    if (policy->has_broken_rules()) ++not_in_force;
  }
  const auto set_state = [](std::string_view state, double count) {
    metrics::Gauge("keelson_policies", "Policies in the cluster.", {{"state", state}}).set(count);
  };
  set_state("compiled", static_cast<double>(health.policies.size()) - by_cause["invalid"]);
  set_state("broken", by_cause["invalid"]);
  for (const auto& [cause, count] : by_cause) {
    metrics::Gauge("keelson_policies_not_ready", "Policies whose Ready condition is false.",
                   {{"cause", cause}})
        .set(count);
  }
  metrics::Gauge("keelson_policies_not_in_force",
                 "Policies with rules that do not run as they are written.")
      .set(not_in_force);
}

const PolicyHealth* health_by_uid(const Health& health, std::string_view uid) {
  const auto found = health.policies.find(uid);
  return found != health.policies.end() ? found->second.get() : nullptr;
}

// The policies that are there at the start are no change.
void count_policy_changes(const Health& before, const Health& after, bool is_start) {
  // The old series go first, since a policy that is made again has the same labels.
  for (const auto& [uid, old] : before.policies) {
    const PolicyHealth* next = health_by_uid(after, uid);
    if (next == old.get() || !old->entry.policy) continue;
    set_rule_info(*old->entry.policy, old->cause().empty(), false);
    if (next == nullptr) count_policy_change(*old->entry.policy, "deleted");
  }
  for (const auto& [uid, next] : after.policies) {
    const PolicyHealth* old = health_by_uid(before, uid);
    if (old == next.get() || !next->entry.policy) continue;
    set_rule_info(*next->entry.policy, next->cause().empty(), true);
    if (!is_start && (old == nullptr || old->entry.policy != next->entry.policy)) {
      count_policy_change(*next->entry.policy, old == nullptr ? "created" : "updated");
    }
  }
}

}  // namespace

HealthMonitor::HealthMonitor(const Client& client, Runtime* runtime, const Settings* settings,
                             Published<GlobalEntryStates> entries)
    : client_(client),
      runtime_(runtime),
      settings_(settings),
      entries_(std::move(entries)),
      reviews_(client) {}

void HealthMonitor::start(Published<Registration> registration) {
  registration_ = judged_ = registration.latest();
  scope_.spawn(follow(std::move(registration)));
  scope_.spawn(take_observations());
  scope_.spawn(run());
}

Task<> HealthMonitor::follow(Published<Registration> registration) {
  while (true) {
    registration_ = co_await registration.next(registration_);
    changed_.notify();
  }
}

Task<> HealthMonitor::take_observations() {
  while (true) {
    const ObservedNeeds seen = co_await observations_.receive();
    const std::shared_ptr<const Health> health = health_.latest();
    const PolicyHealth* known = health->of(seen.policy);
    // A rule may run before its policy has been judged.
    const std::span<const Need> noted =
        known != nullptr ? known->observed : std::span<const Need>();
    for (const Need& need : seen.needs) {
      if (std::ranges::count(noted, need) > 0) continue;
      std::vector<Need>& further = observed_[std::string(seen.policy.uid())];
      if (noted.size() + further.size() >= kMaxObservedNeeds ||
          std::ranges::count(further, need) > 0) {
        continue;
      }
      further.push_back(need);
      roles_settle_at_ = std::min(roles_settle_at_, now() + kRolesSettleAfter);
    }
    changed_.notify();
  }
}

Task<> HealthMonitor::run() {
  while (!registration_->policy_set->is_loaded) co_await changed_.wait();
  watch_roles("clusterroles", false);
  watch_roles("clusterrolebindings", false);
  for (bool is_start = true;; is_start = false) {
    const std::shared_ptr<const Health> before = health_.latest();
    co_await judge(registration_, expire_answers());
    count_policy_changes(*before, *health_.latest(), is_start);
    count_policies(*health_.latest());
    start_controllers(*judged_->policy_set);
    if (reviews_.has_asked_in_namespaces()) {
      watch_roles("roles", true);
      watch_roles("rolebindings", true);
    }
    const auto due = [this] { return std::min({roles_settle_at_, retry_at_, expire_at_}); };
    while (registration_ == judged_ && now() < due()) co_await changed_.wait_until(due());
  }
}

HealthMonitor::Again HealthMonitor::expire_answers() {
  if (now() >= expire_at_ || now() >= roles_settle_at_) {
    if (now() >= expire_at_) changed_roles_ = {""};
    if (changed_roles_.contains("")) expire_at_ = now() + kAnswerLifetime;
    for (const std::string& ns : std::exchange(changed_roles_, {})) reviews_.expire(ns);
    roles_settle_at_ = Instant::max();
    return Again::all;
  }
  if (now() < retry_at_) return Again::none;
  reviews_.expire_refusals();
  return Again::those_lacking_rights;
}

Task<> HealthMonitor::judge(std::shared_ptr<const Registration> registration, Again again) {
  const PolicySet& policy_set = *registration->policy_set;
  if (!judged_ || judged_->policy_set->api != policy_set.api ||
      judged_->problem != registration->problem) {
    again = Again::all;
  }
  const std::shared_ptr<const Health> before = health_.latest();
  Health next;
  Result<> asked;
  for (const PolicySet::Entry& entry : policy_set.entries) {
    std::shared_ptr<const PolicyHealth>& slot = next.policies[std::string(entry.object.uid())];
    if (before->of(entry.object) != nullptr)
      slot = before->policies.find(entry.object.uid())->second;
    if (slot && again != Again::all && (again == Again::none || slot->lacking.empty())) continue;
    PolicyHealth health{.entry = entry};
    if (needs_webhooks(entry)) health.webhook_problem = registration->problem;
    if (slot) health.observed = slot->observed;
    if (const auto seen = observed_.extract(std::string(entry.object.uid()))) {
      std::ranges::copy(seen.mapped(), std::back_inserter(health.observed));
    }
    if (entry.policy) {
      health.lookup_problem = OutsideLookups::of(entry.policy->source).problem;
      std::vector<Need> needs = needs_of(*entry.policy, *policy_set.api, *settings_);
      for (const Need& need : health.observed) {
        if (std::ranges::count(needs, need) == 0) needs.push_back(need);
      }
      if (asked) asked = co_await reviews_.ask(needs);
      health.lacking = reviews_.lacking(needs);
    }
    if (!asked && !health.lacking.empty()) health.review_problem = asked.error().message();
    if (slot && slot->lacking == health.lacking && slot->observed == health.observed &&
        slot->problem() == health.problem())
      continue;
    health.revision = ++revision_;
    slot = std::make_shared<const PolicyHealth>(std::move(health));
  }
  std::erase_if(observed_, [&](const auto& seen) { return !next.policies.contains(seen.first); });
  if (again == Again::all && asked) reviews_.forget_expired();
  const bool has_lack = std::ranges::any_of(
      next.policies, [](const auto& policy) { return !policy.second->lacking.empty(); });
  if (!asked) roles_settle_at_ = now() + retries_.next();
  if (!has_lack) {
    retry_at_ = Instant::max();
    if (asked) retries_.reset();
  } else if (retry_at_ == Instant::max() || retry_at_ <= now()) {
    retry_at_ = now() + retries_.next();
  }
  health_.publish(std::move(next));
  judged_ = std::move(registration);
}

void HealthMonitor::watch_roles(std::string_view plural, bool namespaced) {
  std::unique_ptr<Cache>& watch = role_watches_[plural];
  if (watch) return;
  const Resource resource{.group = "rbac.authorization.k8s.io",
                          .version = "v1",
                          .plural = std::string(plural),
                          .namespaced = namespaced};
  watch = std::make_unique<Cache>(
      client_,
      CacheOptions{.query = {.resource = resource, .metadata_only = true},
                   .projection = &identity_of},
      [this](std::span<const Change> changes) {
        for (const Change& change : changes) {
          changed_roles_.emplace(change.latest().ns());
          roles_settle_at_ = std::min(roles_settle_at_, now() + kRolesSettleAfter);
        }
        changed_.notify();
      });
}

void HealthMonitor::start_controllers(const PolicySet& policy_set) {
  control_policies(*runtime_, policy_set, "",
                   {.name = "ready", .reconcile = ObjectReconciler(&plan_policy_status, health_)});
  std::vector<Controller> others;
  for (const PolicySet::Kind& kind : policy_set.kinds) {
    const bool is_entry = kind.custom->role == CustomKind::Role::global_entry;
    if (!is_entry && kind.custom->role != CustomKind::Role::exception) continue;
    others.push_back({.name = controller_name("ready", kind.resource),
                      .resource = kind.resource,
                      .reconcile = is_entry ? ObjectReconciler(&plan_entry_status, entries_)
                                            : ObjectReconciler(&plan_exception_status),
                      .quiet = true});
  }
  set_controllers(*runtime_, "ready-others", std::move(others));
}

Task<Result<>> HealthMonitor::check(std::shared_ptr<const PolicySet> policy_set) {
  co_await judge(std::make_shared<const Registration>(policy_set), Again::all);
  std::vector<std::string> broken;
  const auto tell = [&](const Object& object, const std::string& problem, bool is_broken) {
    const std::string name = fmt::format("{} {}", object.kind(), object.key().text());
    log::warning("it would not be ready", {{"object", name}, {"cause", problem}});
    if (is_broken) broken.push_back(name);
  };
  const std::shared_ptr<const Health> health = health_.latest();
  for (const auto& [uid, policy] : health->policies) {
    if (policy->cause().empty()) continue;
    tell(policy->entry.object, policy->problem(), policy->has_broken_rules());
  }
  const std::shared_ptr<const GlobalEntryStates> entries = entries_.latest();
  for (const auto& [name, state] : *entries) {
    if (!state.problem.empty()) tell(state.entry, state.problem, true);
  }
  if (broken.empty()) co_return {};
  std::ranges::sort(broken);
  co_return fail("these would not be in force; the log says why: {}", join(broken, ", "));
}

}  // namespace keelson::policy::serve
