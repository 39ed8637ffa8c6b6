#include "apps/controller_manager/nodes/address_range.h"

#include <algorithm>
#include <span>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::controller_manager::nodes {
namespace {

// Kubernetes reads the parts of "010.0.0.1" as decimal numbers.
std::string without_leading_zeros(std::string_view address) {
  std::string kept;
  for (std::size_t at = 0; at < address.size(); ++at) {
    const bool begins_part = kept.empty() || kept.back() == '.' || kept.back() == ':';
    const bool has_more =
        at + 1 < address.size() && address[at + 1] != '.' && address[at + 1] != ':';
    if (address[at] != '0' || !begins_part || !has_more) kept += address[at];
  }
  return kept;
}

Address host_mask(const AddressRange& range) {
  const int host_bits = range.bits() - range.length;
  return host_bits == 128 ? ~Address{0} : (Address{1} << host_bits) - 1;
}

}  // namespace

std::optional<AddressRange> AddressRange::of_address(std::string_view text) {
  const auto parsed = expr::IpAddress::parse(without_leading_zeros(text));
  if (!parsed) return std::nullopt;
  const expr::IpAddress address = parsed->unmapped();
  AddressRange range{.length = address.bits(), .is_v6 = address.is_v6};
  for (const std::uint8_t byte : std::span(address.bytes).first(address.bits() / 8))
    range.first = (range.first << 8U) | byte;
  return range;
}

Result<AddressRange> AddressRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos)
    return fail("{} is not a CIDR: it lacks a prefix length, such as /16", quote(text));
  const std::string_view address = text.substr(0, slash);
  std::optional<AddressRange> range = of_address(address);
  if (!range) return fail("{} is not a CIDR: {} is no IP address", quote(text), quote(address));
  const int most = address.contains(':') ? 128 : 32;
  const int least = most - range->bits();
  const std::int64_t length = parse_integer(text.substr(slash + 1)).value_or(-1);
  if (length < least || length > most) {
    return fail("{} is not a CIDR: its prefix length must be from {} to {}", quote(text), least,
                most);
  }
  range->length = static_cast<int>(length) - least;
  range->first &= ~host_mask(*range);
  return *range;
}

Address AddressRange::last() const { return first | host_mask(*this); }

std::string AddressRange::text() const {
  expr::IpAddress address{.is_v6 = is_v6};
  Address rest = first;
  for (int at = bits() / 8; at-- > 0; rest >>= 8U)
    address.bytes.at(at) = static_cast<std::uint8_t>(rest);
  return fmt::format("{}/{}", address.text(), length);
}

}  // namespace keelson::controller_manager::nodes
