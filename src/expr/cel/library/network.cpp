#include <algorithm>
#include <array>
#include <map>

#include "keelson/base/text.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

using expr::IpAddress;
using expr::Url;

struct Cidr {
  IpAddress address;
  int length = 0;

  bool contains(const IpAddress& other) const {
    return other.masked(length) == address.masked(length);
  }
  bool operator==(const Cidr&) const = default;
};

// These two take an opaque value or its text.
Result<IpAddress> ip_of(const Datum& datum) {
  if (datum.is(Kind::opaque)) return unbox<IpAddress>(datum);
  const auto address = IpAddress::parse(datum.as_string());
  if (!address)
    return fail("IP Address {} parse error during conversion from string",
                quote(datum.as_string()));
  if (address->unmapped() != *address)
    return fail("IPv4-mapped IPv6 address {} is not allowed", quote(datum.as_string()));
  return *address;
}

Result<Cidr> cidr_of(const Datum& datum) {
  if (datum.is(Kind::opaque)) return unbox<Cidr>(datum);
  const std::string_view text = datum.as_string();
  const std::size_t slash = text.find('/');
  const std::string_view digits = slash == std::string_view::npos ? "" : text.substr(slash + 1);
  const std::int64_t length = parse_integer(digits).value_or(-1);
  const auto address = ip_of(Value(text.substr(0, slash)));
  if (!address || length < 0 || length > address->bits() || std::to_string(length) != digits) {
    return fail("network address {} parse error during conversion from string", quote(text));
  }
  return Cidr{*address, static_cast<int>(length)};
}

Result<Datum> make_ip(const Call& call) {
  KEELSON_TRY(const IpAddress address, ip_of(call[0]));
  return box(kIpType, address);
}

Result<Datum> make_cidr(const Call& call) {
  KEELSON_TRY(const Cidr network, cidr_of(call[0]));
  return box(kCidrType, network);
}

Result<Datum> is_canonical_ip(const Call& call) {
  KEELSON_TRY(const IpAddress address, ip_of(call[0]));
  return answer(address.text() == call.text(0));
}

Result<Datum> classify_ip(const Call& call) {
  const auto& address = unbox<IpAddress>(call[0]);
  const auto& bytes = address.bytes;
  const bool unspecified = bytes == IpAddress{}.bytes;
  const bool link_local = address.is_v6 ? address.masked(10) == IpAddress{{0xFE, 0x80}, true}
                                        : address.masked(16) == IpAddress{{169, 254}};
  if (call.name == ".isUnspecified") return answer(unspecified);
  if (call.name == ".isLoopback") return answer(address.is_loopback());
  if (call.name == ".isLinkLocalUnicast") return answer(link_local);
  if (call.name == ".isLinkLocalMulticast") {
    return answer(address.is_v6 ? bytes[0] == 0xFF && bytes[1] % 16 == 2
                                : address.masked(24) == IpAddress{{224}});
  }
  const bool multicast = address.is_v6 ? bytes[0] == 0xFF : address.masked(4) == IpAddress{{224}};
  const bool broadcast = address == IpAddress{{255, 255, 255, 255}};
  return answer(!unspecified && !address.is_loopback() && !link_local && !multicast && !broadcast);
}

Result<Datum> contains_ip(const Call& call) {
  KEELSON_TRY(const IpAddress address, ip_of(call[1]));
  return answer(unbox<Cidr>(call[0]).contains(address));
}

Result<Datum> contains_cidr(const Call& call) {
  KEELSON_TRY(const Cidr inner, cidr_of(call[1]));
  const auto& outer = unbox<Cidr>(call[0]);
  return answer(outer.length <= inner.length && outer.contains(inner.address));
}

Result<Datum> masked_cidr(const Call& call) {
  const auto& [address, length] = unbox<Cidr>(call[0]);
  return box(kCidrType, Cidr{address.masked(length), length});
}

Result<Datum> cidr_text(const Call& call) {
  const auto& [address, length] = unbox<Cidr>(call[0]);
  return answer(fmt::format("{}/{}", address.text(), length));
}

Result<Datum> make_url(const Call& call) {
  auto url = Url::parse_request(call.text(0));
  if (url) url = Url::parse(call.text(0));
  if (!url) return url.error().within("URL parse error during conversion from string");
  return box(kUrlType, *std::move(url), call.text(0).size());
}

// Pairs that are badly escaped or hold a ";" are left out.
Result<Datum> url_query(const Call& call) {
  std::string query = unbox<Url>(call[0]).query;
  std::ranges::replace(query, '+', ' ');
  std::map<std::string, std::vector<Value>> values;
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = pair.find('=');
    const auto key = Url::unescape(pair.substr(0, equals));
    const auto value =
        Url::unescape(equals == std::string_view::npos ? "" : pair.substr(equals + 1));
    if (!pair.empty() && !pair.contains(';') && key && value) values[*key].emplace_back(*value);
  }
  std::vector<Member> members;
  members.reserve(values.size());
  for (auto& [key, list] : values) members.push_back({key, Value::array(std::move(list))});
  return answer(Value::map(std::move(members)));
}

constexpr auto kNetworkFunctions = std::to_array<Function>({
    {"ip", "string", make_ip},
    {"isIP", "string", [](const Call& call) { return answer(ip_of(call[0]).has_value()); }},
    {"ip.isCanonical", "string", is_canonical_ip},
    {"string", kIpType, [](const Call& call) { return answer(unbox<IpAddress>(call[0]).text()); }},
    {".family", kIpType,
     [](const Call& call) { return answer(unbox<IpAddress>(call[0]).is_v6 ? 6 : 4); }},
    {".isUnspecified", kIpType, classify_ip},
    {".isLoopback", kIpType, classify_ip},
    {".isLinkLocalUnicast", kIpType, classify_ip},
    {".isLinkLocalMulticast", kIpType, classify_ip},
    {".isGlobalUnicast", kIpType, classify_ip},

    {"cidr", "string", make_cidr},
    {"isCIDR", "string", [](const Call& call) { return answer(cidr_of(call[0]).has_value()); }},
    {"string", kCidrType, cidr_text},
    {".containsIP", "net.CIDR, string|net.IP", contains_ip},
    {".containsCIDR", "net.CIDR, string|net.CIDR", contains_cidr},
    {".masked", kCidrType, masked_cidr},
    {".ip", kCidrType, [](const Call& call) { return box(kIpType, unbox<Cidr>(call[0]).address); }},
    {".prefixLength", kCidrType,
     [](const Call& call) { return answer(unbox<Cidr>(call[0]).length); }},

    {"url", "string", make_url},
    {"isURL", "string",
     [](const Call& call) { return answer(Url::parse_request(call.text(0)).has_value()); }},
    {".getScheme", kUrlType, [](const Call& call) { return answer(unbox<Url>(call[0]).scheme); }},
    {".getHost", kUrlType, [](const Call& call) { return answer(unbox<Url>(call[0]).host); }},
    {".getHostname", kUrlType,
     [](const Call& call) { return answer(unbox<Url>(call[0]).hostname()); }},
    {".getPort", kUrlType, [](const Call& call) { return answer(unbox<Url>(call[0]).port()); }},
    {".getEscapedPath", kUrlType,
     [](const Call& call) { return answer(unbox<Url>(call[0]).escaped_path); }},
    {".getQuery", kUrlType, url_query},
});

}  // namespace

std::span<const Function> network_functions() { return kNetworkFunctions; }

}  // namespace keelson::cel
