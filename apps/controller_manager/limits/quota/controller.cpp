#include "apps/controller_manager/limits/quota/controller.h"

#include <algorithm>
#include <map>
#include <set>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/limits/quantities.h"
#include "apps/controller_manager/limits/quota/scopes.h"
#include "apps/controller_manager/limits/quota/settlement.h"
#include "apps/controller_manager/limits/quota/tally.h"
#include "apps/controller_manager/limits/quota/usage.h"

namespace keelson::controller_manager::limits {
namespace {

using types::core_v1::ResourceQuota;

// How long a cache may load before a quota goes on without it, and says so.
constexpr Duration kQuotaLoadingGrace = 10s;

struct QuotaInputs {
  Published<ServedKinds> kinds;
  Published<PodFields> pod_fields;
};

// Something in an object's metadata that changes whenever an edit makes it use more.
using VersionOf = std::string (*)(const Object&);

VersionOf version_for(const Resource& resource, bool has_pod_details) {
  if (resource == resources::pods() && has_pod_details) {
    return [](const Object& pod) {
      return fmt::format("{} {}", pod.uid(), pod.metadata()["generation"].as_integer());
    };
  }
  if (resource == resources::services() ||
      resource == types::core_v1::PersistentVolumeClaim::resource()) {
    return [](const Object& object) { return std::string(object.resource_version()); };
  }
  return [](const Object& object) { return std::string(object.uid()); };
}

struct CachedVersions {
  VersionOf version_of;
  std::set<std::string> versions;
};

bool is_uncached(const Object& live, const CachedVersions& cached) {
  return !cached.versions.contains(cached.version_of(live));
}

// The failing group version that a name such as "count/sites.example.com" may belong to.
std::optional<std::string> undiscovered_group(std::string_view name, const ServedKinds& kinds) {
  if (!name.starts_with("count/")) return std::nullopt;
  const std::string group = fmt::format("{}/", name.substr(name.find('.') + 1));
  for (const std::string& failed : kinds.discovered->failed_group_versions) {
    if (failed.starts_with(group)) return failed;
  }
  return std::nullopt;
}

// One run for one quota.
class Recount {
 public:
  Recount(const Object& quota, const View& view, const QuotaInputs& inputs)
      : quota_(quota), view_(view), inputs_(inputs) {
    // What was counted under other scopes says nothing about what has been released.
    if (view.remembered()["subject"] == subject_) before_ = view.remembered();
  }

  Plan plan() && {
    const std::shared_ptr<const ServedKinds> kinds = view_.read(inputs_.kinds);
    std::map<Resource, std::vector<std::string_view>> names_by_resource;
    for (const Member& limit : spec_.hard().members()) {
      const std::string_view name = limit.name();
      // What cannot be counted keeps its usage.
      if (const Value* used = stored_.used().find(name)) used_ = used_.with(name, *used);
      if (const Resource* resource = counted_resource(name, *kinds)) {
        names_by_resource[*resource].push_back(name);
      } else if (const auto group = undiscovered_group(name, *kinds)) {
        unreadable_.insert(*group);
      } else {
        plan_.waiting_for(fmt::format("a kind that counts towards {}", quote(name)));
      }
    }
    for (const auto& [resource, names] : names_by_resource) count(resource, names);
    if (!unreadable_.empty() && waits_for_caches()) {
      plan_.remember(before_.with("subject", subject_).with("since", after_["since"]));
      return std::move(plan_);
    }
    Value status = stored_.value().without("hard").without("used");
    if (spec_.hard().size() > 0) status = status.with("hard", spec_.hard());
    if (used_.size() > 0) status = status.with("used", used_);
    // The write names the version that was read, so it cannot undo what admission has added.
    if (status.size() > 0 || stored_.value().size() > 0) plan_.replace_status(quota_, status);
    return std::move(plan_.remember(after_));
  }

 private:
  void count(const Resource& resource, const std::vector<std::string_view>& names) {
    const bool is_pods = resource == resources::pods();
    const bool has_details = is_pods && needs_pod_details(quota_);
    if (view_.state(resource) != Cache::State::synced ||
        (has_details && !view_.read(inputs_.pod_fields)->for_quotas)) {
      unreadable_.insert(resource.qualified_name());
      for (const std::string_view name : names) lacks_usage_ |= !used_.contains(name);
      return;
    }
    const std::vector<Object> cached = view_.list(resource, quota_.ns());
    std::vector<Object> in_scope;
    for (const Object& object : cached) {
      if (!is_in_scope(object, spec_)) continue;
      in_scope.push_back(object);
      if (is_pods && object.is_deleting()) wake_at(counts_until(object));
    }
    const std::string counted = resource.qualified_name();
    Tally tally(std::move(in_scope), now_, before_["tallies"][counted]);
    bool needs_confirmation = false;
    for (const std::string_view name : names) needs_confirmation |= settle(name, tally.count(name));
    after_ = after_.with({"tallies", counted}, tally.memory());
    if (!needs_confirmation) return;
    CachedVersions known{.version_of = version_for(resource, has_details)};
    for (const Object& object : cached) known.versions.insert(known.version_of(object));
    plan_.require_none(resource, Key(quota_.ns(), ""), "is missing from the cache",
                       {is_uncached, std::move(known)});
  }

  // Gives whether the new usage needs the API server's confirmation.
  bool settle(std::string_view name, const Tally::Count& count) {
    // Conflicts with admission are common, and must not keep a surplus from growing old.
    const std::optional<Failure> failure = view_.last_failure();
    const std::optional<Quantity> stored = quantity_in(stored_.used()[name]);
    const Settlement settled = Settlement::of({.stored = stored,
                                               .counted = count.total,
                                               .released = count.released,
                                               .memory = before_["names"][name],
                                               .now = now_,
                                               .may_confirm = !failure || failure->verb});
    if (stored != settled.used) used_ = used_.with(name, stored_form(settled.used));
    after_ = after_.with({"names", name}, settled.memory);
    if (settled.due) plan_.waiting_for(fmt::format("the objects charged to {} to show", name));
    wake_at(settled.due);
    return settled.needs_confirmation;
  }

  // The API server refuses what a status limits without saying how much is used. So a new limit
  // first waits a little for its cache.
  bool waits_for_caches() {
    const std::string culprits = join(std::vector(unreadable_.begin(), unreadable_.end()), ", ");
    const Timestamp since(Duration(before_["since"].as_integer(now_.time_since_epoch().count())));
    after_ = after_.with("since", since.time_since_epoch().count());
    plan_.waiting_for("the watch of " + culprits);
    if (now_ < since + kQuotaLoadingGrace) {
      wake_at(since + kQuotaLoadingGrace);
      return lacks_usage_;
    }
    plan_.warn(quota_, "UsageUnknown",
               fmt::format("cannot watch {}, so that usage is not updated", culprits));
    return false;
  }

  void wake_at(std::optional<Timestamp> time) {
    if (time && *time > now_) plan_.requeue_after(*time - now_);
  }

  const Object& quota_;
  const View& view_;
  const QuotaInputs& inputs_;
  const types::core_v1::ResourceQuotaSpec spec_ = ResourceQuota(quota_).spec();
  const types::core_v1::ResourceQuotaStatus stored_ = ResourceQuota(quota_).status();
  const Timestamp now_ = view_.time();
  const Value subject_ = Value::array({quota_.uid(), spec_.scope_selector().value()});

  // The memory of the last run, and of this one.
  Value before_;
  Value after_ = Value::map({{"subject", subject_}});
  Value used_;
  std::set<std::string> unreadable_;
  bool lacks_usage_ = false;
  Plan plan_;
};

Result<Plan> reconcile_quota(const Object& quota, View& view, const QuotaInputs& inputs) {
  return Recount(quota, view, inputs).plan();
}

}  // namespace

Controller quota_controller(const Published<ServedKinds>& kinds, const LimitSettings& settings) {
  std::vector<CacheOptions> caches =
      usage_caches(*kinds.latest(), settings.pod_fields.latest()->for_quotas);
  caches.push_back({.query = {.resource = ResourceQuota::resource()}});
  return {.name = "resourcequota",
          .resource = ResourceQuota::resource(),
          .reconcile = ObjectReconciler(reconcile_quota, QuotaInputs{kinds, settings.pod_fields}),
          // Each run is a pass over the namespace's objects.
          .batch_period = 100ms,
          .caches = std::move(caches)};
}

}  // namespace keelson::controller_manager::limits
