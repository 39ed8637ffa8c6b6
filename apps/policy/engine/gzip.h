#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::policy {

// The reason of the error when the result would be larger than `limit`.
inline constexpr std::string_view kGzipTooLarge = "GzipTooLarge";

Result<std::string> gzip(std::string_view bytes, std::size_t limit);
// Several gzip streams in a row stand for their contents in a row.
Result<std::string> gunzip(std::string_view bytes, std::size_t limit);

}  // namespace keelson::policy
