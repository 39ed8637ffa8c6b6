#include "src/http/proxy_choice.h"

#include <algorithm>
#include <cstdlib>

#include "keelson/base/text.h"

#include "src/http/address.h"

namespace keelson::http {
namespace {

std::string variable_in_either_case(const std::string& name) {
  for (const std::string& spelling : {name, to_lower(name)}) {
    const char* value = std::getenv(spelling.c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return std::string(trim(value));
  }
  return {};
}

bool is_in_network(const std::string& host, std::string_view cidr) {
  const std::size_t slash = cidr.find('/');
  const auto address = ip_bytes(host);
  const auto network = ip_bytes(std::string(cidr.substr(0, slash)));
  const std::int64_t bits = parse_integer(cidr.substr(slash + 1)).value_or(-1);
  if (!address || !network || address->size() != network->size()) return false;
  if (bits < 0 || bits > 8 * std::ssize(*address)) return false;
  for (std::size_t bit = 0; std::cmp_less(bit, bits); ++bit) {
    const auto difference = static_cast<unsigned char>((*address)[bit / 8] ^ (*network)[bit / 8]);
    if ((difference & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool matches_exception(const Url& server, std::string_view entry) {
  if (entry == "*") return true;
  if (entry.contains('/')) return is_in_network(server.host, entry);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  // An IPv6 address without a port needs no brackets.
  const HostAndPort listed = split_address(entry).value_or(HostAndPort{std::string(entry)});
  if (listed.host.empty() || listed.port.value_or(server.port) != server.port) return false;
  if (const auto address = ip_bytes(server.host)) return address == ip_bytes(listed.host);
  if (listed.host.starts_with('.')) return server.host.ends_with(listed.host);
  return server.host == listed.host || server.host.ends_with("." + listed.host);
}

bool goes_direct(const Url& server, std::string_view exceptions) {
  const std::string list = "localhost,127.0.0.0/8,::1," + to_lower(exceptions);
  return std::ranges::any_of(split(list, ','), [&](std::string_view entry) {
    return matches_exception(server, trim(entry));
  });
}

}  // namespace

ProxyEnvironment ProxyEnvironment::of_process() {
  return {.https = variable_in_either_case("HTTPS_PROXY"),
          .http = variable_in_either_case("HTTP_PROXY"),
          .exceptions = variable_in_either_case("NO_PROXY")};
}

Result<std::optional<Url>> choose_proxy(const Url& server, std::string_view configured,
                                        const ProxyEnvironment& environment) {
  std::string text(configured);
  std::string_view origin = "the proxy's URL";
  if (text.empty()) {
    const bool secure = server.scheme == "https";
    text = secure ? environment.https : environment.http;
    origin = secure ? "HTTPS_PROXY" : "HTTP_PROXY";
    if (text.empty() || goes_direct(server, environment.exceptions)) return std::nullopt;
  }
  Result<Url> proxy = Url::parse(text.contains("://") ? text : "http://" + text);
  if (!proxy) return proxy.error().within(origin);
  const std::string& scheme = proxy->scheme;
  if (scheme != "http" && scheme != "https" && scheme != "socks5" && scheme != "socks5h") {
    return fail("{}: the scheme must be http, https or socks5, not {}", origin, scheme);
  }
  return *std::move(proxy);
}

}  // namespace keelson::http
