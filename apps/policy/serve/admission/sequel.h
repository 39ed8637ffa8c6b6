#pragma once

#include <vector>

#include "keelson/async/signal.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/admission/review.h"

// The work that only a review can start, since no watch shows who asked, the old object, a deletion
// or a subresource. The replica that answered does it, and keeps it only in memory.
namespace keelson::policy::serve {

// A rule to run, or results to report. A plain value, which points into the review's rulebook.
struct Sequel {
  // About the bytes that it keeps alive.
  std::size_t weight() const {
    return review.request.object.weight() + review.request.old_object.weight();
  }

  Review review;
  const Policy* policy = nullptr;
  const Rule* rule = nullptr;
  std::vector<PolicyResult> results;
};

// Of an allowed request. `is_own` says that keelson made it.
std::vector<Sequel> sequels_of(const Review& review, const std::vector<PolicyResult>& results,
                               bool is_own);

void count_dropped_sequel();

// Waits until the request has taken effect, and does nothing if it never does. The pointers must
// outlive it.
Task<> carry_out(Client client, Runtime* runtime, Semaphore* turns, Sequel sequel);

}  // namespace keelson::policy::serve
