#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "keelson/async/scope.h"

namespace keelson {

// Lets the tasks that want the same thing at the same time share one piece of work. It remembers
// nothing once that work has ended. One loop. Dropping it cancels the work, so declare it after
// everything that the work uses.
template <class Key, class T, class Hash = std::hash<Key>>
class SingleFlight {
 public:
  using OneLoop = void;

  // `work` is dropped unstarted if work for this key is under way. Once started, it goes on even
  // if the caller is cancelled, since others may be waiting for it. So give it a timeout, and let
  // it borrow nothing from the caller.
  Task<T> run(Key key, Task<T> work) {
    std::shared_ptr<Flight>& slot = flights_[key];
    if (!slot) {
      slot = std::make_shared<Flight>();
      working_.spawn(finish(std::move(key), slot, std::move(work)));
    }
    const std::shared_ptr<Flight> flight = slot;
    while (!flight->result) co_await flight->ended.wait();
    co_return *flight->result;
  }

  bool contains(const Key& key) const { return flights_.contains(key); }
  std::size_t size() const { return flights_.size(); }

 private:
  struct Flight {
    std::optional<T> result;
    Signal ended;
  };

  Task<> finish(Key key, std::shared_ptr<Flight> flight, Task<T> work) {
    flight->result.emplace(co_await work);
    flights_.erase(key);
    flight->ended.notify();
  }

  std::unordered_map<Key, std::shared_ptr<Flight>, Hash> flights_;
  Scope working_;
};

}  // namespace keelson
