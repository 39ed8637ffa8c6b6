#pragma once

#include <optional>
#include <string_view>

#include "keelson/base/time.h"
#include "keelson/types/batch_v1.h"

namespace keelson::controller_manager {

// The Job's condition of this type, if its status is True.
std::optional<types::batch_v1::JobCondition> job_condition(const Object& job,
                                                           std::string_view type);
// Complete or Failed, once the Job has finished.
std::optional<types::batch_v1::JobCondition> final_condition(const Object& job);

// A Job's status with this condition in place of the one of its type. One whose status is the same
// stays as it is.
Value with_job_condition(const Value& status, std::string_view type, bool holds,
                         std::string_view reason, std::string_view message, Timestamp now);

}  // namespace keelson::controller_manager
