#pragma once

#include <string>
#include <string_view>

// A server can hold an object that the parser refuses: one that is nested too deep, or has raw JSON
// with an impossible number or half a surrogate pair. A list must not fail for it, nor leave it
// out, which would read as its deletion.
namespace keelson::detail {

// The text with a mark, a string, in place of each such part.
std::string with_unreadable_parts_marked(std::string_view json);
// Writing this text would replace what the server holds by a mark.
bool has_unreadable_mark(std::string_view json);

}  // namespace keelson::detail
