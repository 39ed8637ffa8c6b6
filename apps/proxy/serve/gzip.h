#pragma once

#include "keelson/http/message.h"

namespace keelson::proxy {

// The same bytes in gzip, compressed as they are read. One loop.
http::Body gzipped(http::Body plain);

}  // namespace keelson::proxy
