#include "apps/policy/registry/destinations.h"

#include <arpa/inet.h>

#include <cstring>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::policy::registry {
namespace {

enum class Reach : std::uint8_t { anywhere, private_network, loopback, link_local };

std::string_view without_final_dot(std::string_view host) {
  return host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
}

// The resolver also takes IPv4 addresses in forms such as "0x7f.1", as inet_aton() does.
std::optional<expr::IpAddress> address_of(const http::Url& url) {
  const std::string host(without_final_dot(url.host));
  expr::IpAddress address;
  if (in_addr number{}; inet_aton(host.c_str(), &number) != 0) {
    std::memcpy(address.bytes.data(), &number, sizeof(number));
    return address;
  }
  if (inet_pton(AF_INET6, host.c_str(), address.bytes.data()) != 1) return std::nullopt;
  address.is_v6 = true;
  return address.unmapped();
}

Reach reach_of(const http::Url& url) {
  const std::optional<expr::IpAddress> address = address_of(url);
  if (!address) {
    const std::string_view host = without_final_dot(url.host);
    return host == "localhost" || host.ends_with(".localhost") ? Reach::loopback : Reach::anywhere;
  }
  const auto& bytes = address->bytes;
  if (address->is_loopback() || bytes == expr::IpAddress().bytes) return Reach::loopback;
  if (address->is_v6 ? bytes[0] == 0xFE && (bytes[1] & 0xC0U) == 0x80
                     : bytes[0] == 169 && bytes[1] == 254) {
    return Reach::link_local;
  }
  return address->is_private() ? Reach::private_network : Reach::anywhere;
}

std::string_view domain_of(std::string_view host) {
  host = without_final_dot(host);
  const std::size_t last = host.rfind('.');
  if (last == std::string_view::npos || last == 0) return host;
  return host.substr(host.rfind('.', last - 1) + 1);
}

}  // namespace

std::string authority_of(const http::Url& url) {
  const std::string host = url.host.contains(':') ? "[" + url.host + "]" : url.host;
  return url.port == (url.scheme == "https" ? 443 : 80) ? host
                                                        : fmt::format("{}:{}", host, url.port);
}

std::string origin_of(const http::Url& url) { return url.scheme + "://" + authority_of(url); }

Result<http::Url> resolve_url(const http::Url& base, std::string_view reference) {
  const std::string_view path = std::string_view(base.target).substr(0, base.target.find('?'));
  const std::size_t first_mark = reference.find_first_of(":/?");
  std::string text;
  if (reference.starts_with("//")) {
    text = base.scheme + ":";
  } else if (reference.starts_with('/')) {
    text = origin_of(base);
  } else if (reference.starts_with('?')) {
    text = origin_of(base) + std::string(path);
  } else if (first_mark == std::string_view::npos || reference[first_mark] != ':') {
    text = fmt::format("{}{}/", origin_of(base), path.substr(0, path.rfind('/')));
  }
  KEELSON_TRY(http::Url url, http::Url::parse(text.append(reference)));
  if (url.scheme != "http" && url.scheme != "https") return fail("the URL is not http or https");
  if (!url.user.empty() || !url.password.empty()) return fail("the URL has a user in it");
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  return url;
}

bool is_local(const http::Url& url) { return reach_of(url) != Reach::anywhere; }

Result<> check_destination(const http::Url& url) {
  if (reach_of(url) == Reach::link_local) return fail("{} is a link-local address", url.host);
  return {};
}

Result<> check_onward(const http::Url& from, const http::Url& to, bool allows_insecure) {
  KEELSON_CHECK(check_destination(to));
  if (from.scheme == "https" && to.scheme != "https" && !allows_insecure) {
    return fail("{} is not HTTPS", origin_of(to));
  }
  const Reach reach = reach_of(to);
  if (reach > reach_of(from) && (reach == Reach::loopback || !allows_insecure)) {
    return fail("{} is a {} address, and {} is not", to.host,
                reach == Reach::loopback ? "loopback" : "private", from.host);
  }
  return {};
}

bool shares_domain(const http::Url& registry, const http::Url& realm) {
  if (address_of(registry) || address_of(realm)) {
    return registry.host == realm.host && registry.port == realm.port;
  }
  return domain_of(registry.host) == domain_of(realm.host);
}

}  // namespace keelson::policy::registry
