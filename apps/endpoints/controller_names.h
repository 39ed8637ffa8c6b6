#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

// kube-controller-manager's flag --controllers.
namespace keelson::endpoints {

struct ControllerName {
  std::string_view name;
  std::string_view short_name;
};

inline constexpr ControllerName kEndpointsController{"endpoints-controller", "endpoint"};
inline constexpr ControllerName kSliceController{"endpointslice-controller", "endpointslice"};
inline constexpr ControllerName kMirrorController{"endpointslice-mirroring-controller",
                                                  "endpointslicemirroring"};

// Whether the flag's words turn it on. "*" stands for it only if it is on by default.
bool is_enabled(const std::vector<std::string>& words, const ControllerName& controller,
                bool is_on_by_default = true);

// The full names of those of `known` that the flag's words turn on. A controller's first mention
// decides, and "*" or no word at all stands for those that have none. It fails on an unknown name,
// and when none is turned on.
Result<std::vector<std::string>> enabled_controllers(const std::vector<std::string>& words,
                                                     std::span<const ControllerName> known);

}  // namespace keelson::endpoints
