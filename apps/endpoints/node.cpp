#include "apps/endpoints/node.h"

#include <cmath>

#include "keelson/api/quantity.h"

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

CacheOptions node_cache() {
  return {.query = {.resource = resources::nodes()},
          .fields = {"metadata.labels[topology.kubernetes.io/zone]",
                     "metadata.labels[node-role.kubernetes.io/control-plane]",
                     "metadata.labels[node-role.kubernetes.io/master]", "status.allocatable.cpu",
                     "status.conditions[type=Ready].status"}};
}

Value zone_of(const Object& node) {
  const Value& zone = node.labels()["topology.kubernetes.io/zone"];
  return zone.as_string().empty() ? Value() : zone;
}

ZoneShares zone_shares(const std::vector<Object>& nodes) {
  ZoneShares shares;
  double total = 0;
  for (const Object& node : nodes) {
    if (!takes_traffic(node)) continue;
    const Value zone = zone_of(node);
    const double millicores = allocatable_millicores(node);
    if (zone.is_null() || millicores <= 0) return {};
    shares[std::string(zone.as_string())] += millicores;
    total += millicores;
  }
  if (shares.size() < 2) return {};
  for (auto& [zone, share] : shares) share /= total;
  return shares;
}

}  // namespace keelson::endpoints
