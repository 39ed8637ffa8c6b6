#include <algorithm>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::expr {
namespace {

constexpr std::string_view kPlainInPath = "-_.~$&+,/:;=@";

bool is_alphanumeric_or(char c, std::string_view others) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.contains(c);
}

bool consists_of(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [others](char c) { return is_alphanumeric_or(c, others); });
}

// Cuts off what follows the first `mark`, and gives it.
std::string_view cut_after(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  const std::string_view after = at == std::string_view::npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return after;
}

Result<std::string> unescaped(std::string_view text) {
  if (auto plain = Url::unescape(text)) return *std::move(plain);
  return fail("invalid URL escape");
}

// Where the ":" before the port is, or the size.
std::size_t port_colon(std::string_view host) {
  const std::size_t at = host.find_last_not_of("0123456789");
  return at != std::string_view::npos && host[at] == ':' ? at : host.size();
}

Result<std::string> read_host(std::string_view authority) {
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    if (!consists_of(authority.substr(0, at), "-._:~!$&'()*+,;=%@")) {
      return fail("net/url: invalid userinfo");
    }
    KEELSON_CHECK(unescaped(authority.substr(0, at)));
    authority.remove_prefix(at + 1);
  }
  const std::size_t colon = port_colon(authority);
  if (authority.starts_with('[')) {
    if (authority[colon - 1] != ']') return fail("missing ']' in host, or an invalid port");
    const std::string_view inside = authority.substr(1, colon - 2);
    const auto address = IpAddress::parse(inside.substr(0, inside.find("%25")));
    if (!address || !address->is_v6) return fail("invalid host");
    return unescaped(authority);
  }
  if (colon == authority.size() && authority.contains(':')) {
    return fail("invalid port {} after host", quote(authority.substr(authority.rfind(':'))));
  }
  for (std::size_t i = 0; i < authority.size(); ++i) {
    const std::string_view rest = authority.substr(i);
    // In a host name, Go allows percent-escapes only for bytes beyond ASCII, and for "%" itself.
    const bool escape = rest.starts_with("%25") || (rest[0] == '%' && rest.substr(1) >= "8");
    const bool wide = static_cast<unsigned char>(rest[0]) >= 0x80;
    if (!escape && !wide && !is_alphanumeric_or(rest[0], "-_.~!$&'()*+,;=:]<>\"")) {
      return fail("invalid character {} in host name", quote(rest.substr(0, 1)));
    }
  }
  return unescaped(authority);
}

// The path as it was written when that is valid, and otherwise escaped afresh.
std::string escape_path(std::string_view written, std::string_view path) {
  if (consists_of(written, fmt::format("{}!'()*[]%", kPlainInPath))) return std::string(written);
  std::string out;
  for (const char c : path) {
    out += is_alphanumeric_or(c, kPlainInPath)
               ? std::string(1, c)
               : fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
  }
  return out;
}

Result<Url> read_url(std::string_view text, bool request) {
  if (std::ranges::any_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7F; })) {
    return fail("net/url: invalid control character in URL");
  }
  if (text.starts_with(':')) return fail("missing protocol scheme");
  Url url;
  if (!request) {
    KEELSON_TRY(url.fragment, unescaped(cut_after(text, '#')));
  }
  if (const std::size_t colon = text.find(':');
      colon != std::string_view::npos && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
      consists_of(text.substr(0, colon), "+-.")) {
    url.scheme = to_lower(text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  const bool asterisk = text == "*";
  url.query = cut_after(text, '?');
  if (!text.starts_with('/')) {
    if (!url.scheme.empty()) {
      url.opaque = text;
      return url;
    }
    if (request && !asterisk) return fail("invalid URI for request");
    if (text.substr(0, text.find('/')).contains(':')) {
      return fail("first path segment in URL cannot contain colon");
    }
  }
  if (text.starts_with("//") && (!url.scheme.empty() || (!request && !text.starts_with("///")))) {
    const std::size_t end = std::min(text.find('/', 2), text.size());
    KEELSON_TRY(url.host, read_host(text.substr(2, end - 2)));
    text.remove_prefix(end);
  }
  KEELSON_TRY(url.path, unescaped(text));
  url.escaped_path = escape_path(text, url.path);
  return url;
}

Result<Url> naming(Result<Url> url, std::string_view text) {
  if (url) return url;
  return url.error().within("parse " + quote(text));
}

}  // namespace

Result<Url> Url::parse(std::string_view text) { return naming(read_url(text, false), text); }
Result<Url> Url::parse_request(std::string_view text) { return naming(read_url(text, true), text); }

std::optional<std::string> Url::unescape(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<std::uint8_t>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      const char* end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
      if (end - digits.begin() != 2) return std::nullopt;
      i += 2;
    }
    out += static_cast<char>(byte);
  }
  return out;
}

std::string_view Url::hostname() const {
  const std::string_view name = std::string_view(host).substr(0, port_colon(host));
  return name.starts_with('[') && name.ends_with(']') ? name.substr(1, name.size() - 2) : name;
}

std::string_view Url::port() const {
  return std::string_view(host).substr(std::min(port_colon(host) + 1, host.size()));
}

}  // namespace keelson::expr
