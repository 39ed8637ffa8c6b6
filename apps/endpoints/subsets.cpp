#include "apps/endpoints/subsets.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

using AddressId = std::pair<std::string_view, std::string_view>;
// Subset::ready or Subset::not_ready.
using AddressList = std::vector<Value> Subset::*;

AddressId id_of(const Value& address) {
  return {address["ip"].as_string(), address["targetRef"]["uid"].as_string()};
}

bool is_same_address(const Value& left, const Value& right) {
  return left["ip"] == right["ip"] && left["hostname"] == right["hostname"] &&
         left["nodeName"] == right["nodeName"] && have_same_target(left, right);
}

std::vector<Value> sorted_addresses(const Value& addresses) {
  std::vector<Value> sorted(addresses.items().begin(), addresses.items().end());
  if (!std::ranges::is_sorted(sorted, {}, id_of)) std::ranges::sort(sorted, {}, id_of);
  return sorted;
}

// The addresses that serve one port, and whether each is ready.
using Servers = std::map<AddressId, bool>;

// The port is empty for a subset that has no ports.
using PortOrigin = std::pair<std::optional<Port>, std::size_t>;

std::vector<PortOrigin> ports_with_origin(const Subset& subset, std::size_t origin) {
  if (subset.ports.empty()) return {{std::nullopt, 0}};
  std::vector<PortOrigin> ports;
  for (const Port& port : subset.ports) ports.emplace_back(port, port.app_protocol ? origin : 0);
  return ports;
}

// Two ports of one name cannot share a subset. They come in order, so such two are neighbours.
void add_port(std::vector<Ports>& port_sets, const Port& port) {
  for (Ports& ports : port_sets) {
    if (!ports.empty() && ports.back() == port) return;
    if (ports.empty() || ports.back().name != port.name) {
      ports.push_back(port);
      return;
    }
  }
  port_sets.push_back({port});
}

std::size_t count_addresses(const std::vector<Subset>& subsets, AddressList list) {
  std::size_t count = 0;
  for (const Subset& subset : subsets) count += (subset.*list).size();
  return count;
}

// Moves the addresses that `published` has under the same ports to the front, and counts them.
std::size_t put_published_first(Subset& subset, const std::vector<Subset>& published,
                                AddressList list) {
  const auto before = std::ranges::lower_bound(published, subset.ports, {}, &Subset::ports);
  if (before == published.end() || before->ports != subset.ports) return 0;
  const auto others = std::ranges::stable_partition(subset.*list, [&](const Value& address) {
    return std::ranges::binary_search((*before).*list, id_of(address), {}, id_of);
  });
  return (subset.*list).size() - others.size();
}

void share_out(std::vector<Subset>& subsets, const std::vector<Subset>& published, AddressList list,
               std::size_t room) {
  const auto total = static_cast<double>(count_addresses(subsets, list));
  const auto quota = [total, room, list](const Subset& subset) {
    const auto size = static_cast<double>((subset.*list).size());
    return static_cast<std::size_t>(
        std::min(size, std::ceil(size / total * static_cast<double>(room))));
  };
  // Quotas are rounded up, so not all can be met. Addresses that are already published get their
  // places first, which avoids churn.
  std::size_t left = room;
  std::vector<std::size_t> kept;
  for (Subset& subset : subsets) {
    kept.push_back(std::min({put_published_first(subset, published, list), quota(subset), left}));
    left -= kept.back();
  }
  for (std::size_t at = 0; at < subsets.size(); ++at) {
    const std::size_t added = std::min(quota(subsets[at]) - kept[at], left);
    left -= added;
    std::vector<Value>& addresses = subsets[at].*list;
    addresses.resize(kept[at] + added);
    std::ranges::sort(addresses, {}, id_of);
  }
}

Value array_or_null(const std::vector<Value>& items) {
  return items.empty() ? Value() : Value::array(items);
}

}  // namespace

bool operator==(const Subset& left, const Subset& right) {
  return left.ports == right.ports &&
         std::ranges::equal(left.ready, right.ready, is_same_address) &&
         std::ranges::equal(left.not_ready, right.not_ready, is_same_address);
}

std::vector<Subset> read_subsets(const Value& subsets) {
  std::vector<Subset> read;
  for (const Value& subset : subsets.items()) {
    read.push_back({.ports = read_ports(subset["ports"]),
                    .ready = sorted_addresses(subset["addresses"]),
                    .not_ready = sorted_addresses(subset["notReadyAddresses"])});
  }
  std::ranges::stable_sort(read, {}, &Subset::ports);
  return read;
}

std::vector<Subset> repack(const std::vector<Subset>& subsets, bool by_origin) {
  std::map<AddressId, const Value*> addresses;
  std::map<PortOrigin, Servers> servers_by_port;
  for (std::size_t at = 0; at < subsets.size(); ++at) {
    const Subset& subset = subsets[at];
    for (const Value& address : subset.ready) addresses.emplace(id_of(address), &address);
    for (const Value& address : subset.not_ready) addresses.emplace(id_of(address), &address);
    for (const PortOrigin& port : ports_with_origin(subset, by_origin ? at : 0)) {
      Servers& servers = servers_by_port[port];
      for (const Value& address : subset.ready) servers.emplace(id_of(address), true);
      for (const Value& address : subset.not_ready) servers[id_of(address)] = false;
    }
  }

  std::map<Servers, std::vector<Ports>> port_sets_by_servers;
  for (auto& [port, servers] : servers_by_port) {
    auto& port_sets = port_sets_by_servers.try_emplace(std::move(servers), 1).first->second;
    if (port.first) add_port(port_sets, *port.first);
  }

  std::vector<Subset> packed;
  for (const auto& [servers, port_sets] : port_sets_by_servers) {
    for (const Ports& ports : port_sets) {
      Subset& subset = packed.emplace_back(ports);
      for (const auto& [id, is_ready] : servers) {
        (is_ready ? subset.ready : subset.not_ready).push_back(*addresses.at(id));
      }
    }
  }
  std::ranges::stable_sort(packed, {}, &Subset::ports);
  return packed;
}

Value write_subsets(const std::vector<Subset>& subsets) {
  std::vector<Value> written;
  written.reserve(subsets.size());
  for (const Subset& subset : subsets) {
    written.push_back(
        map_without_nulls({{"addresses", array_or_null(subset.ready)},
                           {"notReadyAddresses", array_or_null(subset.not_ready)},
                           {"ports", subset.ports.empty() ? Value() : write_ports(subset.ports)}}));
  }
  return Value::array(std::move(written));
}

bool truncate(std::vector<Subset>& subsets, const std::vector<Subset>& published,
              std::size_t capacity) {
  const std::size_t ready = count_addresses(subsets, &Subset::ready);
  if (ready + count_addresses(subsets, &Subset::not_ready) <= capacity) return false;
  if (ready > capacity) {
    for (Subset& subset : subsets) subset.not_ready.clear();
    share_out(subsets, published, &Subset::ready, capacity);
  } else {
    share_out(subsets, published, &Subset::not_ready, capacity - ready);
  }
  std::erase_if(subsets, [](const Subset& subset) {
    return subset.ready.empty() && subset.not_ready.empty();
  });
  return true;
}

}  // namespace keelson::endpoints
