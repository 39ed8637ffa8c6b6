#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/store.h"

namespace keelson::simulation {

inline constexpr std::string_view kLongAgo = "2020-01-01T00:00:00Z";

// What six policies promise:
//   defaults  keeps the ConfigMap "defaults" in each red namespace
//   clone     keeps a copy of the Secret vault/token in each blue namespace
//   welcome   makes the ConfigMap "welcome" once in each new namespace
//   stamp     labels the Secret "app" with the level in the ConfigMap "settings" beside it
//   audit     reports whether each "settings" has the level "high"
//   sweep     deletes each ConfigMap "scratch" whose level is "low", when it is due
class PoliciesModel {
 public:
  explicit PoliciesModel(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit);
  void note_restart();
  Result<> check_rest() const;

 private:
  // When someone else than the program last wrote an object.
  struct Touch {
    std::int64_t version = 0;
    Instant time;
  };

  Result<> check_write(const Commit& commit) const;
  Result<> check_generated(const Commit& commit, std::string_view policy) const;
  Result<> check_namespace(const Object& ns) const;
  Result<> check_stamp(const Object& settings) const;
  Result<> check_reports() const;
  const Object* policy(std::string_view name) const;
  Touch touch_of(const Resource& resource, const Key& key) const;
  bool is_well_after(const Touch& touch, std::string_view policy) const;

  Store* store_;
  // The program crashed before its ledger knew of the policy "defaults".
  bool may_have_orphans_ = false;
  std::map<std::pair<std::string, Key>, Touch> touches_;
  // Each namespace with every team that it has been in.
  std::set<std::pair<std::string, std::string>> teams_;
  // By namespace, when the present one was made.
  std::map<std::string, Touch, std::less<>> births_;
};

}  // namespace keelson::simulation
