#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// The annotations, spelt out again: the model shares no code with what it checks.
namespace mark {
inline constexpr std::string_view kTo = "replicator.v1.mittwald.de/replicate-to";
inline constexpr std::string_view kToMatching = "replicator.v1.mittwald.de/replicate-to-matching";
inline constexpr std::string_view kFrom = "replicator.v1.mittwald.de/replicate-from";
inline constexpr std::string_view kAllowed = "replicator.v1.mittwald.de/replication-allowed";
inline constexpr std::string_view kAllowedNamespaces =
    "replicator.v1.mittwald.de/replication-allowed-namespaces";
inline constexpr std::string_view kMisspelt = "replicator.v1.mittwald.de/replicate-too";
inline constexpr std::string_view kAs = "keelson.dev/replicate-as";
inline constexpr std::string_view kNotTo = "keelson.dev/replicate-not-to";
inline constexpr std::string_view kKeys = "keelson.dev/replicate-keys";
inline constexpr std::string_view kCleanup = "keelson.dev/replicate-cleanup";
inline constexpr std::string_view kSource = "keelson.dev/replicated-from";
inline constexpr std::string_view kRecord = "keelson.dev/replica";
inline constexpr std::string_view kVersion = "replicator.v1.mittwald.de/replicated-from-version";
inline constexpr std::string_view kCopiedKeys = "replicator.v1.mittwald.de/replicated-keys";
}  // namespace mark

// What docs/replicate.md promises for one kind with keys. It takes namespace lists of plain names
// or "*", and selectors of the form "team=NAME". Every value that a user writes must be new.
class ReplicationModel {
 public:
  ReplicationModel(Store* store, Resource resource, bool overwrites)
      : store_(store), resource_(std::move(resource)), overwrites_(overwrites) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  using Names = std::set<std::string, std::less<>>;
  // What has happened to one object, whatever its annotations say.
  struct Past {
    // Or by kubernetes-replicator before it.
    bool was_made_by_program = false;
    bool has_pulled = false;
    // A user changed it, or its source let it go.
    bool may_be_kept = false;
    // Keys that the program put there.
    Names added;
    // Those, and keys whose value it wrote or may have found equal to a source's.
    Names followed;
  };

  Result<> check_ownership(const Commit& commit, const Past& past) const;
  Result<> check_lost_key(const Commit& commit, const Past& past, const Member& key) const;
  bool may_be_remade(const Object& replica, std::string_view key) const;
  bool was_ever_allowed(const Object& target, const Member& key) const;
  void remember(const Commit& commit, Past& past);

  const Object* find(std::string_view key) const;
  std::string_view team_of(std::string_view ns) const;
  std::vector<Object> pushers_of(const Key& target) const;
  bool may_descend(const Object& source, const Key& target) const;
  Result<> check_target(const Key& key) const;
  Result<> check_pull(const Object& target, std::string_view from) const;
  Result<> check_push(const Object& target, const std::vector<Object>& pushers) const;
  Result<> check_unpushed(const Object& target) const;

  Store* store_;
  Resource resource_;
  bool overwrites_;
  std::map<std::string, Past, std::less<>> pasts_;
  // Every version of every object that had annotations.
  std::vector<Object> versions_;
  // By namespace, every team that it has been in.
  std::map<std::string, Names, std::less<>> teams_;
  // Values that have been in more than one object.
  Names shared_values_;
  // Sources that have asked at some time for their replicas to be left.
  Names lenient_sources_;
};

}  // namespace keelson::simulation
