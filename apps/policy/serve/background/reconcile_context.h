#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/controller/controller.h"

#include "apps/policy/serve/background/background_rules.h"
#include "apps/policy/serve/background/report_updates.h"
#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/lookups.h"
#include "apps/policy/serve/state/needs.h"

namespace keelson::policy::serve {

class ReconcileContext;

// The settings of one background controller. Immutable: any thread.
struct ControllerConfig {
  Published<BackgroundRules> background;
  Globals globals;
  // Takes the resources that a rule needs watched.
  Mailbox<Resource>::Sender demands;
  // Weighed in bytes.
  Mailbox<ReportUpdate>::Sender report_updates;
  Mailbox<ObservedNeeds>::Sender observations;
  bool is_dry_run = false;

  Result<Plan> (*decide)(const Key&, ReconcileContext&) = nullptr;
  // The part of the background rules on which a key depends.
  std::string (*part_of)(const Key&, const Resource&) = nullptr;
  // What rules read from caches, so that a change to it runs them again. The rest is looked up.
  enum class Follows : std::uint8_t { namespaces, config_maps_too, everything };
  Follows follows = Follows::namespaces;
};

// What one decision sees: the background rules, the caches, and what has been looked up. One loop.
class ReconcileContext final : public LookupCluster {
 public:
  // One run of a generate or mutate-existing rule.
  struct Run {
    Request request;
    PolicyResult outcome;
    // A write of the trigger or a pass asked for it, and not only the upkeep of its targets.
    bool is_due = false;
  };

  ReconcileContext(View& view, const ControllerConfig& config, const BackgroundRules& background,
                   const LookupResults& lookups)
      : LookupCluster(*background.policy_set->api, lookups),
        view_(view),
        config_(config),
        background_(background) {}

  View& view() const { return view_; }
  const Settings& settings() const { return background_.settings; }
  const BackgroundRules& background() const { return background_; }

  // Fails unless the resource's cache is complete. Return the error: the key runs again when it is.
  Result<> require(const Resource& resource);
  // The same, and that the resource is swept for targets. One that only holds triggers is not.
  Result<> require_target(const Resource& resource);
  bool is_synced(const Resource& resource) const {
    return view_.state(resource) == Cache::State::synced;
  }
  Result<Object> whole(const Object& cached);
  // Call it before a delete. The plan then first asks the API server whether the policy, and the
  // cached objects that rules have read, are as they seemed. It gives false, and the key runs again
  // soon, if the policy is already known to differ.
  bool prove_reads(Plan& plan, const PolicyRef& policy) const;

  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> select(std::string_view api_version, std::string_view kind,
                                    std::string_view ns, const LabelSelector& labels) override;

  // A rule asked for an object of this kind and namespace that does not exist.
  bool has_missed(std::string_view kind, std::string_view ns) const {
    return std::ranges::any_of(read_, [&](const auto& read) {
      return !read.second && read.first.first.kind == kind && read.first.second.ns() == ns;
    });
  }
  bool is_waiting() const { return is_waiting_; }
  const std::set<Resource>& demanded() const { return demanded_; }
  // The resources whose caches were needed, and are loading.
  const std::set<Resource>& awaited() const { return awaited_; }
  // Whether a rule has read from a cache.
  bool has_read_caches() const { return has_read_caches_; }

  // Of several runs in one decision, the first that matches is kept.
  void note_run(Run run);
  const std::optional<Run>& noted_run() const { return run_; }

 private:
  const Resource* followed(std::string_view api_version, std::string_view kind) const;

  View& view_;
  const ControllerConfig& config_;
  const BackgroundRules& background_;
  std::map<std::pair<Resource, Key>, std::optional<Object>> read_;
  std::set<Resource> demanded_;
  std::set<Resource> awaited_;
  std::optional<Run> run_;
  bool has_read_caches_ = false;
  bool is_waiting_ = false;
};

// Runs the config's `decide`, looking up what it asks for in between.
AsyncReconciler reconciler_for(ControllerConfig config);

// A request about a stored object.
Request request_about(const Object& object, const Resource& resource, Operation operation);

}  // namespace keelson::policy::serve
