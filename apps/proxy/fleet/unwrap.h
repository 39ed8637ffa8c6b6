#pragma once

#include <string_view>

#include "keelson/http/message.h"

namespace keelson::proxy::fleet {

// The member that a request goes to. It does not own the text of the name.
struct Destination {
  std::string_view cluster;
  // The proxy chose the member, and not the caller. An object whose annotation names another member
  // is then refused.
  bool is_inferred = false;
};

// Takes what the merged view added out of a request: the annotation goes, and a version vector
// becomes the member's own version. A request with neither keeps its bytes. Any thread.
Result<> unwrap(http::Request& request, const Destination& destination);

}  // namespace keelson::proxy::fleet
