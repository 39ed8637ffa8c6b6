#pragma once

#include <map>
#include <set>
#include <string>

#include "apps/replicate/controller.h"

namespace keelson::replicate {

// One kind's objects and the namespaces, with the controller run on them as the runtime would.
class Model {
 public:
  explicit Model(Settings settings) : settings_(std::move(settings)) {}

  // A merge patch, which makes the object if it is missing. Null deletes it. A key without a
  // namespace is a Namespace.
  void edit(const Key& key, const Value& patch);
  // Null when it is missing.
  Value get(const Key& key) const;

  // Forgets all that the controller remembered.
  void restart(Settings settings);
  // Runs until nothing is written, and gives the number of writes. Negative if it never ends.
  int settle();
  // Of the last pass, as "<key> <reason>".
  const std::set<std::string>& warnings() const { return warnings_; }
  // What the last settle() asked the API server before its writes, as --dry-run prints it.
  const std::set<std::string>& checks() const { return checks_; }

 private:
  View view() const;
  void store(const Key& key, const Value& document);
  void trigger(const Controller& controller, View& view);
  int pass(const Controller& controller);

  Settings settings_;
  std::map<Key, Object> objects_;
  std::vector<Change> changes_;
  // The keys that are not forgotten, with what they remember.
  std::map<Key, Value> keys_;
  std::set<std::string> warnings_;
  std::set<std::string> checks_;
  int version_ = 0;
};

}  // namespace keelson::replicate
