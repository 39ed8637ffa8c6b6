#pragma once

#include <string_view>

namespace keelson::policy::serve {

// What `kubectl explain` says of a field, given the name of the field that holds it. A kind is a
// field of nothing. It is empty for an unknown field. Any thread.
std::string_view field_description(std::string_view parent, std::string_view field);

}  // namespace keelson::policy::serve
