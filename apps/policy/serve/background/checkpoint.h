#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "apps/policy/serve/state/policy_set.h"

namespace keelson::policy::serve {

// How far one rule has got with the writes of one resource. A plain value.
struct Progress {
  // Writes up to this resourceVersion are handled, but for those of `pending`.
  std::int64_t version = 0;
  // Objects created before this second were there by then, and so were those of `recent`.
  std::int64_t second = 0;
  // By short_uid().
  std::set<std::string, std::less<>> recent;
  // By the object's key. True where the write that is still to be handled is its creation.
  std::map<std::string, bool, std::less<>> pending;

  friend bool operator==(const Progress&, const Progress&) = default;
};

// What the cluster's objects cannot tell after a restart: which of them came after a rule, which
// writes have been handled, and what a deleted rule asked for. Losing it deletes nothing. A plain
// value.
struct Checkpoint {
  struct Record {
    std::string policy_uid;
    std::string policy_path;
    // The name and uid of the policy's CRD.
    std::string definition;
    std::string definition_uid;
    bool deletes_targets = false;
    // When the rule came to be.
    Progress since;
    // By qualified resource name.
    std::map<std::string, Progress> progress;

    friend bool operator==(const Record&, const Record&) = default;
  };

  // What is unreadable is left out.
  static Checkpoint from_value(const Value& stored);
  Value value() const;

  // Records the rules that the policy set has. Of those that it lacks, only the ones stay whose
  // targets may have to go, or whose policy does not compile.
  void follow(const PolicySet& policy_set, Timestamp time);

  friend bool operator==(const Checkpoint&, const Checkpoint&) = default;

  // By rule_id().
  std::map<std::string, Record> rules;
  // Where targets may be.
  std::set<Resource> targets;
};

inline std::string_view short_uid(const Object& object) { return object.uid().substr(0, 8); }
std::int64_t version_of(const Object& object);
// Its creationTimestamp, in seconds since 1970.
std::int64_t creation_second(const Object& object);
std::int64_t seconds_of(Timestamp time);

}  // namespace keelson::policy::serve
