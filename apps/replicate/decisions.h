#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/controller/plan.h"

#include "apps/replicate/settings.h"

namespace keelson::replicate {

struct Problem {
  Key about;
  std::string reason;
  std::string message;
  // It keeps the object from following its source. A warning of a rival that lost does not.
  bool blocks_copy = false;
};

// What the controller decided for one key. It holds none of an object's content.
struct Decision {
  // Such as "created". Empty when nothing is to be written.
  std::string_view change;
  std::vector<Problem> problems;
  // See Plan::waiting_for().
  std::string waits_for;
};

// What one kind's controller saw and decided in a run that wrote nothing. A plain value.
struct Decisions {
  void see(std::span<const Change> changes);
  void hear(const Key& key, const Result<Plan>& plan);

  Settings settings;
  // As the cache has them.
  std::map<Key, Object> objects;
  std::map<Key, Decision> by_key;
  // The messages of the Events CopyRefused, by the copy's key.
  std::map<Key, std::string> refusals;
};

}  // namespace keelson::replicate
