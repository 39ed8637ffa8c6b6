#pragma once

#include <optional>

#include "keelson/base/time.h"
#include "keelson/cache/cache.h"

// What workload controllers ask about a cached Pod.
namespace keelson::controller_manager {

// All Pods, with what ownership, readiness and backoff need, and with these further fields.
CacheOptions owned_pod_cache(const FieldMask& more);
// The Pods that have not succeeded, with all that this folder's functions read.
CacheOptions workload_pod_cache();

// Its phase is Succeeded or Failed.
bool has_finished(const Object& pod);
// Its kubelet has rejected or evicted it, which is more than that its containers have failed.
bool was_failed_by_kubelet(const Object& pod);
// It counts as a replica: it has not finished, and is not being deleted.
bool is_active(const Object& pod);

bool is_ready(const Object& pod);
// Nothing when it is not ready, or its condition does not say since when.
std::optional<Timestamp> ready_since(const Object& pod);
// When it will have been ready for `min_ready`, which may be in the past. Nothing when time alone
// will not make it available.
std::optional<Timestamp> available_from(const Object& pod, Duration min_ready);

// Tells which Pods are available at one moment, and notes when the next of the others will be. A
// plain value.
class Availability {
 public:
  Availability(std::int64_t min_ready_seconds, Timestamp now)
      : min_ready_(std::chrono::seconds(min_ready_seconds)), now_(now) {}

  bool includes(const Object& pod);
  // How long until the first of the Pods that it was asked about becomes available by time alone.
  std::optional<Duration> next_change() const { return next_change_; }

 private:
  Duration min_ready_;
  Timestamp now_;
  std::optional<Duration> next_change_;
};

}  // namespace keelson::controller_manager
