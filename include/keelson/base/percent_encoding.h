#pragma once

#include <string>
#include <string_view>

namespace keelson {

// Whether a URL may hold the character as it is: a letter, a digit or one of "-._~" (RFC 3986).
bool is_unreserved_in_url(char letter);
// Encodes every other byte, so that the text stays one segment of a path or one value of a query.
std::string percent_encode(std::string_view text);

}  // namespace keelson
