#pragma once

#include <vector>

#include "keelson/async/scope.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/admission/review.h"

// The work that only a review can start, since no watch shows who asked, the old object, a deletion
// or a subresource. The replica that answered does it, whether or not it holds the Lease, and
// keeps it only in memory.
namespace keelson::policy::serve {

inline constexpr std::size_t kMaxFollowUps = 10'000;
inline constexpr std::size_t kMaxFollowUpBytes = 128U << 20U;

// A rule to run, or results to report. A plain value, which points into the review's policy set.
struct FollowUpWork {
  // About the bytes that it keeps alive.
  std::size_t weight() const {
    return review.request.object.weight() + review.request.old_object.weight();
  }

  Review review;
  const Policy* policy = nullptr;
  const Rule* rule = nullptr;
  std::vector<PolicyResult> results;
};

// Of an allowed request.
std::vector<FollowUpWork> follow_ups_of(const Review& review,
                                        const std::vector<PolicyResult>& results);

void count_dropped_follow_up();

// Carries out each follow-up once its request has taken effect, and not if that never does. One
// loop.
class FollowUpQueue {
 public:
  using OneLoop = void;

  // The runtime must outlive it.
  FollowUpQueue(Client client, Runtime* runtime) : client_(std::move(client)), runtime_(runtime) {}

  // False when too many are waiting.
  [[nodiscard]] bool add(FollowUpWork work);
  Task<> join() { return following_.join(); }

 private:
  Task<> follow(FollowUpWork work, std::size_t weight);

  Client client_;
  Runtime* runtime_;
  Semaphore turns_{16};
  std::size_t bytes_ = 0;
  Scope following_;
};

}  // namespace keelson::policy::serve
