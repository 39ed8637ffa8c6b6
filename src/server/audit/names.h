#pragma once

#include <array>
#include <string_view>

namespace keelson::audit {

// In the order of Level and of Stage.
inline constexpr std::array<std::string_view, 4> kLevelNames{"None", "Metadata", "Request",
                                                             "RequestResponse"};
inline constexpr std::array<std::string_view, 4> kStageNames{"RequestReceived", "ResponseStarted",
                                                             "ResponseComplete", "Panic"};

}  // namespace keelson::audit
