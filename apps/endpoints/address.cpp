#include "apps/endpoints/address.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <vector>

#include "keelson/base/text.h"

namespace keelson::endpoints {
namespace {

// An IPv6 address in 16-bit groups. IPv4 takes its mapped form, ::ffff:a.b.c.d.
using Groups = std::array<unsigned, 8>;

std::optional<unsigned> parse_number(std::string_view text, int base, unsigned most) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end() || number > most) return std::nullopt;
  return number;
}

bool append_dotted(std::string_view text, std::vector<unsigned>& groups) {
  const auto pieces = split(text, '.');
  if (pieces.size() != 4) return false;
  unsigned bits = 0;
  for (const std::string_view piece : pieces) {
    const auto octet = parse_number(piece, 10, 0xff);
    if (!octet) return false;
    bits = bits << 8U | *octet;
  }
  groups.insert(groups.end(), {bits >> 16U, bits & 0xffffU});
  return true;
}

bool append_groups(std::string_view text, bool may_end_dotted, std::vector<unsigned>& groups) {
  if (text.empty()) return true;
  const auto pieces = split(text, ':');
  for (const std::string_view& piece : pieces) {
    const auto group = parse_number(piece, 16, 0xffff);
    if (!group) return may_end_dotted && &piece == &pieces.back() && append_dotted(piece, groups);
    groups.push_back(*group);
  }
  return true;
}

std::optional<Groups> parse_groups(std::string_view text) {
  std::vector<unsigned> head;
  std::vector<unsigned> tail;
  bool parsed = false;
  if (!text.contains(':')) {
    tail.push_back(0xffff);
    parsed = append_dotted(text, tail);
  } else if (const std::size_t gap = text.find("::"); gap != std::string_view::npos) {
    parsed = append_groups(text.substr(0, gap), false, head) &&
             append_groups(text.substr(gap + 2), true, tail) && head.size() + tail.size() < 8;
  } else {
    parsed = append_groups(text, true, head) && head.size() == 8;
  }
  if (!parsed) return std::nullopt;
  Groups groups{};
  std::ranges::copy(head, groups.begin());
  std::ranges::copy_backward(tail, groups.end());
  return groups;
}

// Reads only four decimal octets without leading zeros, which is what nearly every Pod has. It
// allocates nothing, since each reconcile of a Service reads the addresses of all its Pods.
std::optional<Groups> parse_canonical_ipv4(std::string_view text) {
  unsigned bits = 0;
  for (int octets = 0; octets < 4; ++octets) {
    const std::string_view digits = text.substr(0, octets < 3 ? text.find('.') : text.size());
    const auto octet = parse_number(digits, 10, 0xff);
    if (!octet || (digits.size() > 1 && digits.front() == '0')) return std::nullopt;
    bits = bits << 8U | *octet;
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  return Groups{0, 0, 0, 0, 0, 0xffff, bits >> 16U, bits & 0xffffU};
}

std::size_t zeros_from(const Groups& groups, std::size_t start) {
  std::size_t end = start;
  while (end < groups.size() && groups[end] == 0) ++end;
  return end - start;
}

bool is_ipv4(const Groups& groups) { return zeros_from(groups, 0) == 5 && groups[5] == 0xffff; }

// Empty when an endpoint may have the address.
std::string_view reserved_range(const Groups& groups) {
  const unsigned high = groups[6];
  const unsigned low = groups[7];
  if (is_ipv4(groups)) {
    if (high == 0 && low == 0) return "unspecified";
    if (high >> 8U == 127) return "loopback";
    return high == 0xa9fe || (high == 0xe000 && low < 0x100) ? "link-local" : "";
  }
  if (zeros_from(groups, 0) == 8) return "unspecified";
  if (zeros_from(groups, 0) == 7 && low == 1) return "loopback";
  return (groups[0] & 0xffc0U) == 0xfe80 || (groups[0] & 0xff0fU) == 0xff02 ? "link-local" : "";
}

// RFC 5952: the first of the longest runs of two or more zeros becomes "::".
std::string format_ipv6(const Groups& groups) {
  std::size_t gap = groups.size();
  std::size_t gap_length = 1;
  for (std::size_t start = 0; start < groups.size(); ++start) {
    if (const std::size_t length = zeros_from(groups, start); length > gap_length) {
      gap = start;
      gap_length = length;
    }
  }
  std::string text;
  for (std::size_t at = 0; at < groups.size(); ++at) {
    if (at == gap) text += "::";
    if (at >= gap && at < gap + gap_length) continue;
    if (!text.empty() && !text.ends_with(':')) text += ':';
    text += fmt::format("{:x}", groups[at]);
  }
  return text;
}

}  // namespace

std::string_view family_name(Family family) { return family == Family::ipv4 ? "IPv4" : "IPv6"; }

Family family_of(std::string_view address) {
  return address.contains(':') ? Family::ipv6 : Family::ipv4;
}

Result<std::string> canonical_address(std::string_view text) {
  const auto canonical = parse_canonical_ipv4(text);
  const auto parsed = canonical ? canonical : parse_groups(text);
  if (!parsed) return fail("{} is not an IP address", quote(text));
  const Groups& groups = *parsed;
  if (const std::string_view range = reserved_range(groups); !range.empty()) {
    return fail("{} is {}, which an endpoint may not be", quote(text), range);
  }
  if (canonical) return std::string(text);
  if (!is_ipv4(groups)) return format_ipv6(groups);
  return fmt::format("{}.{}.{}.{}", groups[6] >> 8U, groups[6] & 0xffU, groups[7] >> 8U,
                     groups[7] & 0xffU);
}

}  // namespace keelson::endpoints
