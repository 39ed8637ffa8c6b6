#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/http/url.h"

namespace keelson::http {

// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, read as Go reads them.
struct ProxyEnvironment {
  static ProxyEnvironment of_process();

  std::string https;
  std::string http;
  std::string exceptions;
};

// The proxy for `server`, if any. One that is `configured` overrides the environment.
Result<std::optional<Url>> choose_proxy(const Url& server, std::string_view configured,
                                        const ProxyEnvironment& environment);

}  // namespace keelson::http
