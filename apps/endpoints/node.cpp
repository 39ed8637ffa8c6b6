#include "apps/endpoints/node.h"

#include <cmath>

#include "keelson/api/quantity.h"
#include "keelson/cache/cache.h"

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

bool takes_traffic(const Object& node) {
  return !node.label("node-role.kubernetes.io/control-plane") &&
         !node.label("node-role.kubernetes.io/master") &&
         ready_condition(node)["status"].as_string() == "True";
}

double allocatable_millicores(const Object& node) {
  const auto cpu = Quantity::try_parse(node.at({"status", "allocatable", "cpu"}).as_string());
  return cpu ? std::round(cpu->to_real() * 1000) : 0;
}

}  // namespace

Object project_node(const Object& node) {
  Object cached = identity_of(node);
  const Value& zone = node.labels()["topology.kubernetes.io/zone"];
  if (!zone.as_string().empty()) cached = cached.with({"zone"}, zone);
  if (takes_traffic(node)) cached = cached.with({"millicores"}, allocatable_millicores(node));
  return cached;
}

const Value& zone_of(const Object& node) { return node["zone"]; }

ZoneShares zone_shares(const std::vector<Object>& nodes) {
  ZoneShares shares;
  double total = 0;
  for (const Object& node : nodes) {
    const Value& millicores = node["millicores"];
    if (millicores.is_null()) continue;
    if (zone_of(node).is_null() || millicores.as_real() <= 0) return {};
    shares[std::string(zone_of(node).as_string())] += millicores.as_real();
    total += millicores.as_real();
  }
  if (shares.size() < 2) return {};
  for (auto& [zone, share] : shares) share /= total;
  return shares;
}

}  // namespace keelson::endpoints
