#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/types/autoscaling_v2.h"

// What holds an autoscaler back from the size that its metrics recommend.
namespace keelson::controller_manager::limits {

// What an autoscaler has lately recommended and done. A plain value.
struct ScalingHistory {
  struct Entry {
    Timestamp time;
    std::int64_t replicas = 0;
  };

  // For a target of this size that this process sees for the first time.
  static ScalingHistory starting(types::autoscaling_v2::HorizontalPodAutoscalerStatus status,
                                 Entry seed);
  static ScalingHistory from(const Value& memory);
  Value value() const;

  // Both forget what no window or policy can reach any more.
  void add_recommendation(Entry entry, Duration default_window);
  void add_change(Entry entry);

  // The target's size when this process first saw it. It stands for the recommendations of the
  // process before, so that a restart cuts no window short.
  std::optional<Entry> seed;
  // When the process before last scaled the target. By how much is not known, so a policy allows no
  // scaling down until its period has passed since.
  std::optional<Timestamp> inherited_change;
  std::vector<Entry> recommendations;
  // The replicas that it has added, or as a negative number, removed.
  std::vector<Entry> changes;
};

// A plain value.
struct Restraint {
  struct Inputs {
    types::autoscaling_v2::HorizontalPodAutoscalerSpec spec;
    std::int64_t current = 0;
    std::int64_t recommended = 0;
    Timestamp now;
    // For scaling down, where the spec gives none.
    Duration default_window{};
  };
  static Restraint of(const Inputs& inputs, const ScalingHistory& history);

  std::int64_t replicas = 0;
  // The reasons of the conditions AbleToScale and ScalingLimited.
  std::string_view stabilization = "ReadyForNewScale";
  std::string_view limit = "DesiredWithinRange";
};

}  // namespace keelson::controller_manager::limits
