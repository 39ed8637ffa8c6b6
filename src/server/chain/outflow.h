#pragma once

#include <memory>

#include "src/server/chain/trail.h"

namespace keelson::server {

// One place among the requests in flight; it is given back when dropped.
class Place {
 public:
  Place() = default;
  explicit Place(std::shared_ptr<std::int64_t> taken) : taken_(std::move(taken)) { ++*taken_; }
  Place(Place&&) noexcept = default;
  Place& operator=(Place other) noexcept {
    std::swap(taken_, other.taken_);
    return *this;
  }
  ~Place() {
    if (taken_) --*taken_;
  }

 private:
  std::shared_ptr<std::int64_t> taken_;
};

// A request is not over until its reply's last byte has gone. This makes the reply's body, or its
// tunnel, keep the place and the trail until then, and fail past the deadline.
void follow_to_the_end(http::Response& response, Place place, std::unique_ptr<Trail> trail,
                       Instant deadline);

}  // namespace keelson::server
