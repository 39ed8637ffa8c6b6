#include "apps/controller_manager/nodes/ipam/address_plan.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller_manager::nodes {
namespace {

// kube-controller-manager has this limit too, so handing back cannot fail on it.
constexpr int kMostIpv6BlockBits = 16;

Result<std::vector<AddressRange>> ranges_in(std::string_view flag, std::string_view text) {
  std::vector<AddressRange> ranges;
  if (trim(text).empty()) return ranges;
  for (const std::string_view word : split(text, ',')) {
    const Result<AddressRange> range = AddressRange::parse(trim(word));
    if (!range) return range.error().within(flag);
    if (std::ranges::count(ranges, range->is_v6, &AddressRange::is_v6) > 0)
      return fail("{} takes at most one range of each IP family, not {}", flag, quote(text));
    ranges.push_back(*range);
  }
  return ranges;
}

Result<> check_mask_flags(const std::vector<AddressRange>& cluster, const NodeSettings& settings) {
  const bool has_ipv4 = settings.node_mask_size_ipv4 != 0;
  const bool has_ipv6 = settings.node_mask_size_ipv6 != 0;
  if (settings.node_mask_size != 0 && (cluster.size() > 1 || has_ipv4 || has_ipv6)) {
    return fail(
        "--node-cidr-mask-size cannot be used in dual stack, or beside --node-cidr-mask-size-ipv4 "
        "and --node-cidr-mask-size-ipv6: use only those");
  }
  if (cluster.size() == 1 && (cluster[0].is_v6 ? has_ipv4 : has_ipv6)) {
    return fail("--node-cidr-mask-size-ipv{0} is set, but --cluster-cidr has no IPv{0} range",
                cluster[0].is_v6 ? 4 : 6);
  }
  return {};
}

Result<int> block_length_in(const AddressRange& whole, const NodeSettings& settings) {
  std::int64_t length = whole.is_v6 ? settings.node_mask_size_ipv6 : settings.node_mask_size_ipv4;
  if (length == 0) length = settings.node_mask_size;
  if (length == 0) length = whole.is_v6 ? 64 : 24;
  const int longest = whole.is_v6 ? std::min(whole.length + kMostIpv6BlockBits, 128) : 32;
  if (length >= whole.length && length <= longest) return static_cast<int>(length);
  return fail("--node-cidr-mask-size{} must be from {} to {} for the --cluster-cidr {}, not {}",
              settings.node_mask_size != 0 ? "" : (whole.is_v6 ? "-ipv6" : "-ipv4"), whole.length,
              longest, whole.text(), length);
}

}  // namespace

std::uint64_t BlockPool::block_of(Address address) const {
  return static_cast<std::uint64_t>((address - whole_.first) >> (whole_.bits() - block_length_));
}

std::uint64_t BlockPool::first_free_from(std::uint64_t block) const {
  const auto after = taken_.upper_bound(block);
  return after == taken_.begin() ? block : std::max(block, std::prev(after)->second + 1);
}

std::uint64_t BlockPool::taken_blocks() const {
  std::uint64_t count = 0;
  for (const auto& [first, last] : taken_) count += last - first + 1;
  return count;
}

bool BlockPool::occupy(const AddressRange& range) {
  if (!range.overlaps(whole_)) return false;
  std::uint64_t first = block_of(std::max(range.first, whole_.first));
  std::uint64_t last = block_of(std::min(range.last(), whole_.last()));
  auto after = taken_.upper_bound(last + 1);
  while (after != taken_.begin() && std::prev(after)->second + 1 >= first) {
    first = std::min(first, std::prev(after)->first);
    last = std::max(last, std::prev(after)->second);
    after = taken_.erase(std::prev(after));
  }
  taken_.emplace_hint(after, first, last);
  return true;
}

std::optional<AddressRange> BlockPool::allocate(std::uint64_t& cursor) {
  std::uint64_t block = first_free_from(cursor);
  if (block >= blocks()) block = first_free_from(0);
  if (block >= blocks()) return std::nullopt;
  const AddressRange range{
      .first = whole_.first + (Address{block} << (whole_.bits() - block_length_)),
      .length = block_length_,
      .is_v6 = whole_.is_v6};
  occupy(range);
  cursor = block + 1;
  return range;
}

Result<AddressPlan> AddressPlan::of(const NodeSettings& settings) {
  if (settings.cidr_allocator_type != "RangeAllocator") {
    return fail("--cidr-allocator-type: {} is not supported; keelson takes: RangeAllocator",
                quote(settings.cidr_allocator_type));
  }
  KEELSON_TRY(const auto cluster, ranges_in("--cluster-cidr", settings.cluster_cidr));
  if (cluster.empty()) return fail("--allocate-node-cidrs needs --cluster-cidr");
  KEELSON_TRY(const auto services,
              ranges_in("--service-cluster-ip-range", settings.service_cluster_ip_range));
  KEELSON_CHECK(check_mask_flags(cluster, settings));
  AddressPlan plan;
  for (const AddressRange& whole : cluster) {
    KEELSON_TRY(const int length, block_length_in(whole, settings));
    BlockPool& pool = plan.pools.emplace_back(whole, length);
    for (const AddressRange& range : services) pool.occupy(range);
  }
  return plan;
}

}  // namespace keelson::controller_manager::nodes
