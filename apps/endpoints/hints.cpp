#include "apps/endpoints/hints.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

// How much more than its even part of the traffic an endpoint may get.
constexpr double kOverload = 0.2;

bool is_ready(const Value& endpoint) { return endpoint["conditions"]["ready"].as_bool(); }

Value hint_list(std::string_view name) {
  return name.empty() ? Value() : Value::array({Value::map({{"name", name}})});
}

Value with_hints(const Value& endpoint, std::string_view zone, std::string_view node = {}) {
  if (zone.empty() && node.empty()) return endpoint.without("hints");
  return endpoint.with(
      "hints", map_without_nulls({{"forNodes", hint_list(node)}, {"forZones", hint_list(zone)}}));
}

// How many endpoints a zone should have.
struct Quota {
  double ideal = 0;
  // With more endpoints than this, another zone would be overloaded.
  double most = 0;
};
using Quotas = std::map<std::string_view, Quota>;
using ZoneCounts = std::map<std::string_view, double>;

Result<Quotas> quotas_for(std::size_t endpoints, const ZoneShares& shares) {
  if (shares.empty()) {
    return fail("the ready worker Nodes need two or more zones, and each a zone and CPU");
  }
  Quotas quotas;
  auto slack = static_cast<double>(endpoints);
  for (const auto& [zone, share] : shares) {
    const double even = share * static_cast<double>(endpoints);
    const double least = std::ceil(even * (1 / (1 + kOverload)));
    quotas[zone] = {.ideal = std::max(even, least), .most = least};
    slack -= least;
  }
  if (slack < 0 || endpoints < shares.size()) {
    return fail("there are too few ready endpoints to serve {} zones without overloading one",
                shares.size());
  }
  for (auto& [zone, quota] : quotas) quota.most += slack;
  return quotas;
}

// A ready endpoint, and the zone that it serves.
struct Assignment {
  Value* endpoint;
  std::string_view zone;
  bool may_move;
};

std::string_view hinted_zone(const Value& endpoint) {
  return endpoint["hints"]["forZones"][0]["name"].as_string();
}

// With `keep`, a slice that is not changing stays as it is, if all its hints name known zones.
std::vector<Assignment> starting_point(std::span<Draft> drafts, const Quotas& quotas, bool keep) {
  const auto is_usable = [&](const Value& endpoint) {
    return !is_ready(endpoint) || quotas.contains(hinted_zone(endpoint));
  };
  std::vector<Assignment> assignments;
  for (Draft& draft : drafts) {
    const bool stays =
        keep && !draft.is_changing && std::ranges::all_of(draft.endpoints, is_usable);
    for (Value& endpoint : draft.endpoints) {
      if (!is_ready(endpoint)) continue;
      assignments.push_back(
          {&endpoint, stays ? hinted_zone(endpoint) : endpoint["zone"].as_string(), !stays});
    }
  }
  return assignments;
}

ZoneCounts count_by_zone(const std::vector<Assignment>& assignments) {
  ZoneCounts counts;
  for (const Assignment& assignment : assignments) ++counts[assignment.zone];
  return counts;
}

// For each zone that has too many endpoints, the zones to hand one to.
std::multimap<std::string_view, std::string_view> transfers(ZoneCounts counts,
                                                            const Quotas& quotas) {
  ZoneCounts surplus;
  for (const auto& [zone, quota] : quotas) surplus[zone] = counts[zone] - quota.ideal;
  std::multimap<std::string_view, std::string_view> moves;
  while (true) {
    const auto [poorest, richest] =
        std::ranges::minmax_element(surplus, {}, &ZoneCounts::value_type::second);
    const double spare = richest->second;
    const double lack = -poorest->second;
    // Sending traffic across zones is worthwhile only when the imbalance is about a whole endpoint.
    if (std::min(spare, lack) < 0.5 || std::max(spare, lack) < 1) return moves;
    moves.emplace(richest->first, poorest->first);
    --richest->second;
    ++poorest->second;
  }
}

std::vector<Assignment> balanced(std::vector<Assignment> assignments, const Quotas& quotas) {
  auto moves = transfers(count_by_zone(assignments), quotas);
  for (Assignment& assignment : assignments) {
    if (!assignment.may_move) continue;
    if (const auto move = moves.extract(assignment.zone)) assignment.zone = move.mapped();
  }
  return assignments;
}

double excess(const std::vector<Assignment>& assignments, const Quotas& quotas) {
  ZoneCounts counts = count_by_zone(assignments);
  double total = 0;
  for (const auto& [zone, quota] : quotas) total += std::max(0.0, counts[zone] - quota.most);
  return total;
}

Result<std::vector<Assignment>> assign_zones(std::span<Draft> drafts, const ZoneShares& shares) {
  std::vector<Assignment> afresh = starting_point(drafts, {}, false);
  KEELSON_TRY(const Quotas quotas, quotas_for(afresh.size(), shares));
  if (count_by_zone(afresh).contains("")) return fail("a ready endpoint has no zone");
  afresh = balanced(std::move(afresh), quotas);
  // The existing hints are kept if they balance as well as a fresh assignment does. The next run
  // then finds nothing to improve, and writes nothing.
  std::vector<Assignment> gentle = balanced(starting_point(drafts, quotas, true), quotas);
  return excess(gentle, quotas) <= excess(afresh, quotas) ? gentle : afresh;
}

}  // namespace

bool has_hints(const Value& endpoint) { return endpoint.contains("hints"); }

void remove_hints(std::span<Draft> drafts) {
  for (Draft& draft : drafts) {
    for (Value& endpoint : draft.endpoints) endpoint = endpoint.without("hints");
  }
}

void hint_at_own_place(std::span<Draft> drafts, bool for_nodes) {
  for (Draft& draft : drafts) {
    for (Value& endpoint : draft.endpoints) {
      if (!is_ready(endpoint)) continue;
      endpoint = with_hints(endpoint, endpoint["zone"].as_string(),
                            for_nodes ? endpoint["nodeName"].as_string() : "");
    }
  }
}

Result<> hint_by_zone_capacity(std::span<Draft> drafts, const ZoneShares& shares) {
  const auto assignments = assign_zones(drafts, shares);
  if (!assignments) {
    remove_hints(drafts);
    return assignments.error();
  }
  for (const Assignment& assignment : *assignments) {
    if (!assignment.may_move) continue;
    *assignment.endpoint = with_hints(*assignment.endpoint, assignment.zone);
  }
  return {};
}

}  // namespace keelson::endpoints
