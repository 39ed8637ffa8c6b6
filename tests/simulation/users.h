#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/dice.h"
#include "tests/simulation/store.h"

namespace keelson::simulation {

class Network;

// The edits that every scenario shares. They go straight to the store, and one that it refuses is
// simply not made. One loop.
class Users {
 public:
  Users(Store* with_store, Dice* with_dice) : store(*with_store), dice(*with_dice) {}

  // Names the namespaces that the others choose from, and makes the first and most of the rest.
  void open_namespaces(std::initializer_list<std::string_view> names);
  std::string_view any_namespace() { return namespaces_[dice.below(namespaces_.size())]; }
  // Makes, relabels or deletes one. Its label "team" is "red", "blue" or missing.
  void edit_namespace();

  std::optional<Object> any(const Resource& resource);
  // Text that no other call gives.
  std::string fresh_text() { return fmt::format("v{}", ++texts_); }

  // Creates it, or replaces what is there.
  void put(const Object& object);
  void put_status(const Object& object);
  void remove(const Object& object);
  // Adds a finalizer, or takes it off.
  void toggle_hold(const Object& object);
  void release_holds();

  Store& store;
  Dice& dice;
  // For a scenario that has outages of its own.
  Network* network = nullptr;

 private:
  std::vector<std::string_view> namespaces_;
  int texts_ = 0;
};

}  // namespace keelson::simulation
