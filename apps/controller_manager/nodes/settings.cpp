#include "apps/controller_manager/nodes/settings.h"

#include <charconv>
#include <cmath>

#include "keelson/base/text.h"

namespace keelson::controller_manager {
namespace nodes {
namespace {

Result<double> number_in(std::string_view flag, const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result read = std::from_chars(text.data(), end, number);
  if (read.ec != std::errc() || read.ptr != end || !std::isfinite(number))
    return fail("--{}: {} is not a number", flag, quote(text));
  return number;
}

Result<> check_period(std::string_view flag, Duration period) {
  if (period > 0s && period <= 24h * 365 * 100) return {};
  return fail("--{} must be above 0 and at most 100 years, not {}", flag, format_duration(period));
}

}  // namespace
}  // namespace nodes

std::vector<Flag> NodeSettings::flags() {
  return {
      {"node-monitor-period", &monitor_period,
       "How long heartbeats, and changes in the health of zones, are gathered"},
      {"node-monitor-grace-period", &monitor_grace_period,
       "How long a Node may send no heartbeat before its Ready becomes Unknown"},
      {"node-startup-grace-period", &startup_grace_period,
       "The same for a Node that has never posted its status"},
      {"node-eviction-rate", &eviction_rate_text,
       "How many Nodes that are not ready are tainted NoExecute a second, in each zone"},
      {"secondary-node-eviction-rate", &secondary_eviction_rate_text,
       "The same in a large zone that is unhealthy; in a small one, none is"},
      {"large-cluster-size-threshold", &large_cluster_size, "A zone with more Nodes is large"},
      {"unhealthy-zone-threshold", &unhealthy_zone_threshold_text,
       "A zone is unhealthy when this share of its Nodes, and at least three, are not ready"},
      {"allocate-node-cidrs", &allocate_node_cidrs, "Give each Node a range of --cluster-cidr"},
      {"cidr-allocator-type", &cidr_allocator_type, "Only RangeAllocator is supported"},
      {"cluster-cidr", &cluster_cidr, "The Pods' range, or one of each IP family with a comma"},
      {"service-cluster-ip-range", &service_cluster_ip_range,
       "The Services' range or two, of which no Node gets a part"},
      {"node-cidr-mask-size", &node_mask_size,
       "The prefix length of a Node's range, with one IP family; else 24 for IPv4 and 64 for IPv6"},
      {"node-cidr-mask-size-ipv4", &node_mask_size_ipv4, "The same for IPv4, also in dual stack"},
      {"node-cidr-mask-size-ipv6", &node_mask_size_ipv6, "The same for IPv6, also in dual stack"}};
}

Result<> NodeSettings::complete() {
  KEELSON_CHECK(nodes::check_period("node-monitor-period", monitor_period));
  KEELSON_CHECK(nodes::check_period("node-monitor-grace-period", monitor_grace_period));
  KEELSON_CHECK(nodes::check_period("node-startup-grace-period", startup_grace_period));
  KEELSON_TRY(eviction_rate, nodes::number_in("node-eviction-rate", eviction_rate_text));
  KEELSON_TRY(secondary_eviction_rate,
              nodes::number_in("secondary-node-eviction-rate", secondary_eviction_rate_text));
  KEELSON_TRY(unhealthy_zone_threshold,
              nodes::number_in("unhealthy-zone-threshold", unhealthy_zone_threshold_text));
  return {};
}

}  // namespace keelson::controller_manager
