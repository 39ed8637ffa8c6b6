#pragma once

#include <array>
#include <cstring>
#include <unordered_map>

#include "keelson/async/single_flight.h"

namespace keelson::server {

// A SHA-256 digest of a review, so that no token is kept in memory and no review can be passed off
// as another.
using ReviewKey = std::array<unsigned char, 32>;

// Caches the answers to TokenReviews or SubjectAccessReviews until they expire. Callers who ask for
// the same review at once share one request.
template <class T>
class ReviewCache {
 public:
  struct Answer {
    T value;
    Duration lifetime;
    // When the cache is full, refusals are evicted first, so that a flood of bad tokens cannot
    // evict the answers for valid ones.
    bool is_refusal = false;
  };

  // nullptr when there is no fresh one.
  const T* find(const ReviewKey& key) const {
    const auto at = entries_.find(key);
    return at != entries_.end() && now() < at->second.expiry ? &at->second.answer.value : nullptr;
  }

  // `asking` is dropped unstarted if the same review is already in flight. Once started it
  // continues even if the caller is cancelled, since others may be waiting for it.
  Task<Result<T>> ask(ReviewKey key, Task<Result<Answer>> asking) {
    if (!pending_reviews_.contains(key) && pending_reviews_.size() >= kMaxPending) {
      co_return Error("too many reviews are waiting for the cluster", "TooManyRequests", 429);
    }
    co_return co_await pending_reviews_.run(key, run_review(key, std::move(asking)));
  }

 private:
  static constexpr std::size_t kMaxEntries = 32'768;
  static constexpr std::size_t kMaxPending = 16'384;
  static constexpr Duration kTimeout = 10s;

  struct Hash {
    std::size_t operator()(const ReviewKey& key) const {
      std::size_t hash = 0;
      std::memcpy(&hash, key.data(), sizeof(hash));
      return hash;
    }
  };
  struct Entry {
    Answer answer;
    Instant expiry;
  };

  Task<Result<T>> run_review(ReviewKey key, Task<Result<Answer>> asking) {
    KEELSON_CO_TRY(const Answer answer, co_await with_timeout(kTimeout, std::move(asking)));
    make_room();
    entries_.insert_or_assign(key, Entry{answer, now() + answer.lifetime});
    co_return answer.value;
  }

  void make_room() {
    if (entries_.size() < sweep_at_) return;
    const Instant present = now();
    const bool is_full = entries_.size() >= kMaxEntries;
    std::erase_if(entries_, [&](const auto& entry) {
      return entry.second.expiry <= present || (is_full && entry.second.answer.is_refusal);
    });
    while (is_full && entries_.size() > kMaxEntries * 3 / 4) entries_.erase(entries_.begin());
    sweep_at_ = std::min(kMaxEntries, (entries_.size() * 2) + 256);
  }

  std::unordered_map<ReviewKey, Entry, Hash> entries_;
  std::size_t sweep_at_ = 0;
  SingleFlight<ReviewKey, Result<T>, Hash> pending_reviews_;
};

}  // namespace keelson::server
