#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/value/value.h"

namespace keelson {

// What an unquoted scalar stands for, or nothing when it is a string. Whole reals become integers,
// as they do on Kubernetes' way from YAML to JSON.
std::optional<Value> resolve_plain_scalar(std::string_view text);

// The shortest text that reads back as `number`, in Go's %g form.
std::string format_yaml_real(double number);
// The same for a map's key, which Kubernetes rounds to single precision.
std::string format_yaml_real(float number);

}  // namespace keelson
