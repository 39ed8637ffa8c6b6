#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/client/api_resources.h"

#include "apps/policy/engine/configuration.h"
#include "apps/policy/engine/policy.h"
#include "apps/policy/serve/state/kinds.h"

namespace keelson::policy::serve {

// A policy with this label, whatever its value, is left out of reports.
inline constexpr std::string_view kReportsDisabledLabel = "reports.kyverno.io/disabled";

// The cluster's policies at one moment. It is shared as a constant: any thread.
struct PolicySet {
  struct Entry {
    // As it was when its content last changed, so its resourceVersion tells when that was.
    Object object;
    // Null when it does not compile.
    std::shared_ptr<const Policy> policy;
    std::string problem;
  };
  struct Kind {
    const CustomKind* custom = nullptr;
    Resource resource;
    // The uid of its CRD; empty when that is gone or being deleted.
    std::string definition;
  };

  const Entry* find(std::string_view uid) const;
  const Kind* kind_of(const Object& policy) const;
  // Whether the resource filters keep the rule from a request about this object, or from the stored
  // object itself. A scan asks only without Settings::scans_skip_filters.
  bool filters_out(const Policy& policy, const Rule& rule, const Resource& resource, const Key& key,
                   std::string_view subresource = {}) const;

  // False until every policy has been read.
  bool is_loaded = false;
  std::shared_ptr<const ApiResources> api = std::make_shared<const ApiResources>();
  // The custom kinds that the cluster serves.
  std::vector<Kind> kinds;
  std::vector<Entry> entries;
  // The API server's own policies that ask for reports. Each `object` is only an identity, whose
  // resourceVersion changes with the policy's bindings too.
  std::vector<Entry> kubernetes_policies;
  // Some of those may be missing, since they have not been read yet.
  bool awaits_kubernetes_policies = false;
  // The latest versions to have been replaced or deleted, oldest first.
  std::vector<Object> former;
  Snapshot global_entries;
  Exceptions exceptions;
  // Without those that say `background: false`.
  Exceptions scan_exceptions;
  // Changes whenever the exceptions do.
  std::string exceptions_revision;
  // Never null. It is the same pointer for as long as the ConfigMap's data are the same.
  std::shared_ptr<const Configuration> configuration =
      std::make_shared<const Configuration>(Configuration::defaults());
};

// Whether some string in a policy contains one of the texts, or some map has one of the keys.
bool mentions(const Value& source, std::initializer_list<std::string_view> texts,
              std::initializer_list<std::string_view> keys = {});

PolicySet::Entry compile_entry(const Object& policy, bool kyverno_compat = false);
// Whether the two would compile to the same.
bool has_same_content(const Object& left, const Object& right);

inline bool names_every_kind(const Interest& interest) {
  return interest.kind == "*" && interest.plural == "*";
}
// One version of each resource that the interest names and a watch can follow. None for "*".
std::vector<Resource> watchable(const ApiResources& api, const Interest& interest);
// Whether the interest names this operation itself.
bool lists(const Interest& interest, Operation operation);
// A generate or mutate-existing rule.
bool acts_later(const Rule& rule);
// Whether a watch tells the rule all that the review of a creation or an update would.
bool is_seen_by_watch(const Rule& rule, const Interest& interest);
// Whether background scans report on it. Other rules are reported when they run.
bool is_scanned(const Policy& policy, const Rule& rule);

}  // namespace keelson::policy::serve
