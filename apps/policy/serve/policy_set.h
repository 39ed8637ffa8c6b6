#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/snapshot.h"

#include "apps/policy/engine/policy.h"
#include "apps/policy/serve/catalog.h"
#include "apps/policy/serve/kinds.h"

namespace keelson::policy::serve {

// The cluster's policies at one moment. It is shared as a constant: any thread.
struct PolicySet {
  struct Entry {
    // As it was when its content last changed, so its resourceVersion dates that.
    Object object;
    // Null when it does not compile.
    std::shared_ptr<const Policy> policy;
    std::string problem;
  };
  struct Kind {
    const CustomKind* custom = nullptr;
    Resource resource;
    // The uid of its CRD; empty when that is gone or going.
    std::string definition;
  };

  const Entry* find(std::string_view uid) const;

  std::shared_ptr<const Catalog> catalog = std::make_shared<const Catalog>();
  // The custom kinds that the cluster serves.
  std::vector<Kind> kinds;
  std::vector<Entry> entries;
  // The latest versions to have been replaced or deleted, oldest first.
  std::vector<Object> former;
  Snapshot global_entries;
  Exceptions exceptions;
  // Without those that say `background: false`.
  Exceptions scan_exceptions;
  // Changes whenever the exceptions do.
  std::string exceptions_revision;
};

PolicySet::Entry compile_entry(const Object& policy);
// Nothing that compiling reads differs.
bool has_same_content(const Object& left, const Object& right);

// How the server treats a rule follows from its traits.
bool lists(const Interest& interest, Operation operation);
// A generate or mutate-existing rule.
bool acts_later(const Rule& rule);
// A watch of stored objects tells the rule all that a creation or update of these would.
bool is_seen_by_watch(const Rule& rule, const Interest& interest);
// Background scans report on it. Other validation is reported from admission.
bool is_scanned(const Policy& policy, const Rule& rule);

}  // namespace keelson::policy::serve
