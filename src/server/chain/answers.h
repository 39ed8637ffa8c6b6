#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <unordered_map>

#include "keelson/async/scope.h"

namespace keelson::server {

// A SHA-256 digest, so that no token is kept and no question can be passed off as another.
using Question = std::array<unsigned char, 32>;

// Remembers a cluster's answers until they expire, and asks each question once at a time.
template <class T>
class Answers {
 public:
  struct Answer {
    T value;
    Duration lifetime;
    // When room runs out, refusals go first: a flood of them must not cost others their answers.
    bool is_refusal = false;
  };

  // nullptr when there is no fresh one.
  const T* find(const Question& question) const {
    const auto at = known_.find(question);
    return at != known_.end() && now() < at->second.expiry ? &at->second.answer.value : nullptr;
  }

  // `asking` is dropped unstarted if the question is already on its way. It goes on when the caller
  // is cancelled, since others may be waiting.
  Task<Result<T>> ask(Question question, Task<Result<Answer>> asking) {
    if (!flights_.contains(question) && flights_.size() >= kMaxFlights) {
      co_return Error("too many reviews are waiting for the cluster", "TooManyRequests", 429);
    }
    std::shared_ptr<Flight>& slot = flights_[question];
    if (!slot) {
      slot = std::make_shared<Flight>();
      asking_.spawn(fly(question, slot, std::move(asking)));
    }
    const std::shared_ptr<Flight> flight = slot;
    while (!flight->reply) co_await flight->landed.wait();
    co_return *flight->reply;
  }

 private:
  static constexpr std::size_t kMaxKnown = 32'768;
  static constexpr std::size_t kMaxFlights = 16'384;
  static constexpr Duration kTimeout = 10s;

  struct Hash {
    std::size_t operator()(const Question& question) const {
      std::size_t hash = 0;
      std::memcpy(&hash, question.data(), sizeof(hash));
      return hash;
    }
  };
  struct Known {
    Answer answer;
    Instant expiry;
  };
  struct Flight {
    std::optional<Result<T>> reply;
    Signal landed;
  };

  Task<> fly(Question question, std::shared_ptr<Flight> flight, Task<Result<Answer>> asking) {
    const Result<Answer> answer = co_await with_timeout(kTimeout, std::move(asking));
    if (answer) {
      make_room();
      known_.insert_or_assign(question, Known{*answer, now() + answer->lifetime});
    }
    flight->reply = answer ? Result<T>(answer->value) : Result<T>(answer.error());
    flights_.erase(question);
    flight->landed.notify();
  }

  void make_room() {
    if (known_.size() < sweep_at_) return;
    const Instant present = now();
    const bool is_full = known_.size() >= kMaxKnown;
    std::erase_if(known_, [&](const auto& entry) {
      return entry.second.expiry <= present || (is_full && entry.second.answer.is_refusal);
    });
    while (is_full && known_.size() > kMaxKnown * 3 / 4) known_.erase(known_.begin());
    sweep_at_ = std::min(kMaxKnown, (known_.size() * 2) + 256);
  }

  std::unordered_map<Question, Known, Hash> known_;
  std::size_t sweep_at_ = 0;
  std::unordered_map<Question, std::shared_ptr<Flight>, Hash> flights_;
  Scope asking_;
};

}  // namespace keelson::server
