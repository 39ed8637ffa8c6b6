#pragma once

#include <string>
#include <string_view>

#include "keelson/http/url.h"

// Where a request may go. Whoever creates a Pod chooses its registry, and that registry chooses its
// redirects and its token service, so none of them is trusted. Hosts are judged as they are
// written, and not by what a name resolves to. Any thread.
namespace keelson::policy::registry {

// "host" or "host:port", without the scheme's usual port.
std::string authority_of(const http::Url& url);
// "scheme://authority".
std::string origin_of(const http::Url& url);

// A Location or a Link, which may be relative. Only http and https are taken, and no user.
Result<http::Url> resolve_url(const http::Url& base, std::string_view reference);

// Loopback or a private address. Such a registry may speak plain HTTP.
bool is_local(const http::Url& url);

// Refuses a link-local address, which is where clouds serve a node's credentials.
Result<> check_destination(const http::Url& url);
// Whether a server may send keelson on to `to`: not from HTTPS to HTTP, and not from outside to a
// private address, unless insecure registries are allowed; and never from outside to loopback.
Result<> check_onward(const http::Url& from, const http::Url& to, bool allows_insecure);

// Whether the registry's login may go to this token service: the two have the same last two labels,
// as auth.docker.io and index.docker.io do. An IP address must be the same, and its port too.
bool shares_domain(const http::Url& registry, const http::Url& realm);

}  // namespace keelson::policy::registry
