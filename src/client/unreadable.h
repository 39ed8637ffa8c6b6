#pragma once

#include <string>
#include <string_view>

// A server can hold an object that the parser refuses: one that is nested too deep, or has raw JSON
// with an impossible number or half a surrogate pair. A list must not fail for it, nor leave it
// out, which would read as its deletion.
namespace keelson::detail {

// Replaces each such part of the text by a marker string.
std::string with_unreadable_parts_marked(std::string_view json);
// Such a text must not be written, since the marker would overwrite the data that the server holds.
bool has_unreadable_mark(std::string_view json);
// The marker as it reads once it is parsed.
inline constexpr std::string_view kUnreadableText("\0keelson cannot read this", 25);

}  // namespace keelson::detail
