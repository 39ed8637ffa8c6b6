#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

namespace keelson::controller_manager::limits {

inline constexpr std::string_view kAbleToScale = "AbleToScale";
inline constexpr std::string_view kScalingActive = "ScalingActive";
inline constexpr std::string_view kScalingLimited = "ScalingLimited";

// The status and the warnings of one run of an autoscaler. A plain value.
class Report {
 public:
  // `is_first` says that this process has not yet run for it.
  Report(Object autoscaler, bool is_first)
      : autoscaler_(std::move(autoscaler)), is_first_(is_first) {}

  // Of two with one type, the later counts. A condition that is not set stays as it is stored.
  void set(std::string_view type, bool holds, std::string_view reason, std::string_view message);
  void warn(std::string_view reason, std::string_view message);
  void set_current(std::int64_t replicas, const std::vector<Value>& metrics);
  void set_desired(std::int64_t replicas) { status_ = status_.with("desiredReplicas", replicas); }
  void set_scale_time(Timestamp time) {
    status_ = status_.with("lastScaleTime", format_timestamp(time));
  }

  // Of the condition in the stored status.
  std::string_view stored_reason(std::string_view type) const {
    return stored(type)["reason"].as_string();
  }
  Value status(Timestamp now) const;
  // Each is a pair of a reason and a message.
  const Value& warnings() const { return warnings_; }

 private:
  const Value& stored(std::string_view type) const;

  Object autoscaler_;
  bool is_first_;
  Value status_ = autoscaler_["status"];
  std::vector<Value> conditions_;
  Value warnings_ = Value::array();
};

}  // namespace keelson::controller_manager::limits
