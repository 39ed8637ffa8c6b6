#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "keelson/async/signal.h"

namespace keelson::policy::registry {

// Keeps values until they expire. Past either limit, those that were used longest ago go first.
// One owner.
template <class T>
class ExpiringCache {
 public:
  struct Entry {
    std::string key;
    T value;
    Instant expiry;
    std::size_t bytes = 0;
  };

  explicit ExpiringCache(std::size_t max_entries, std::size_t max_bytes = 16U << 20U)
      : max_entries_(max_entries), max_bytes_(max_bytes) {}

  // nullptr when there is no fresh one. The entry is valid until the next call.
  const Entry* find(std::string_view key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    if (found->second->expiry <= now()) {
      erase(key);
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return &entries_.front();
  }

  void put(std::string key, T value, Duration lifetime, std::size_t bytes = 0) {
    erase(key);
    bytes += key.size();
    if (lifetime <= 0s || bytes > max_bytes_) return;
    entries_.push_front({std::move(key), std::move(value), now() + lifetime, bytes});
    by_key_.emplace(entries_.front().key, entries_.begin());
    bytes_ += bytes;
    while (entries_.size() > max_entries_ || bytes_ > max_bytes_) erase(entries_.back().key);
  }

  void erase(std::string_view key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return;
    const auto entry = found->second;
    bytes_ -= entry->bytes;
    by_key_.erase(found);
    entries_.erase(entry);
  }

 private:
  std::size_t max_entries_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  // The latest to be used is first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> by_key_;
};

}  // namespace keelson::policy::registry
