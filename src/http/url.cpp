#include "keelson/http/url.h"

#include <algorithm>
#include <charconv>

#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"

#include "src/http/address.h"
#include "src/http/head.h"

namespace keelson::http {
namespace {

// `plus` is what a plus sign stands for: itself in a path, and a space in a query.
Result<std::string> unescape(std::string_view text, char plus = '+') {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at] == '+' ? plus : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
      return fail("a % in the URL is not followed by two hexadecimal digits");
    }
    plain += static_cast<char>(byte);
    at += 2;
  }
  return plain;
}

// What stands before and after the first separator.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::uint16_t port_of_scheme(std::string_view scheme) {
  if (scheme == "http") return 80;
  if (scheme == "https") return 443;
  return scheme.starts_with("socks5") ? 1080 : 0;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  if (!is_one_word(text)) return fail("the URL has a space or a control character");
  const auto [scheme, rest] = cut_at(cut_at(text, '#').first, ':');
  if (scheme.empty() || !std::ranges::all_of(scheme, is_unreserved_in_url) ||
      !rest.starts_with("//")) {
    return fail("the URL does not begin with a scheme, such as https://");
  }
  Url url{.scheme = to_lower(scheme)};
  std::string_view authority = rest.substr(2, rest.find_first_of("/?", 2) - 2);
  url.target = rest.substr(2 + authority.size());
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const auto [user, password] = cut_at(authority.substr(0, at), ':');
    KEELSON_TRY(url.user, unescape(user));
    KEELSON_TRY(url.password, unescape(password));
    authority.remove_prefix(at + 1);
  }
  KEELSON_TRY(const HostAndPort address, split_address(authority));
  if (address.host.empty()) return fail("the URL has no host");
  url.host = to_lower(address.host);
  url.port = address.port.value_or(port_of_scheme(url.scheme));
  return url;
}

std::string escape(std::string_view text) { return percent_encode(text); }

Result<Target> Target::parse(std::string_view text) {
  if (!text.starts_with('/')) return fail("the path does not begin with a slash");
  const auto [path, query] = cut_at(text, '?');
  Target target;
  KEELSON_TRY(target.path, unescape(path));
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    // Go drops such a parameter, so a server behind a proxy would read another request than ours.
    if (pair.contains(';')) return fail("a semicolon in a query must be written as %3B");
    const auto [escaped_name, escaped_value] = cut_at(pair, '=');
    KEELSON_TRY(std::string name, unescape(escaped_name, ' '));
    KEELSON_TRY(std::string value, unescape(escaped_value, ' '));
    target.parameters.emplace_back(std::move(name), std::move(value));
  }
  return target;
}

std::string_view Target::parameter(std::string_view name) const {
  for (const auto& [key, value] : parameters) {
    if (key == name) return value;
  }
  return {};
}

}  // namespace keelson::http
