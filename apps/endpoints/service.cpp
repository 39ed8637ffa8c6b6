#include "apps/endpoints/service.h"

#include <algorithm>

#include "apps/endpoints/fields.h"
#include "apps/endpoints/names.h"

namespace keelson::endpoints {
namespace {

Routing requested_routing(const Object& service) {
  auto mode = service.annotation("service.kubernetes.io/topology-aware-hints");
  if (!mode) mode = service.annotation("service.kubernetes.io/topology-mode");
  if (mode == "Auto" || mode == "auto") return Routing::by_zone_capacity;
  const std::string_view wish = service.at({"spec", "trafficDistribution"}).as_string();
  if (wish == "PreferClose" || wish == "PreferSameZone") return Routing::same_zone;
  return wish == "PreferSameNode" ? Routing::same_node : Routing::anywhere;
}

}  // namespace

Object project_service(const Object& service) {
  const Value& spec = service["spec"];
  const std::string_view cluster_ip = spec["clusterIP"].as_string();
  return identity_of(service)
      .with({"metadata", "labels"}, service.labels())
      .with({"metadata", "creationTimestamp"}, service.metadata()["creationTimestamp"])
      .with({"spec"},
            map_without_nulls({{"type", spec["type"]},
                               {"selector", spec["selector"]},
                               {"ports", spec["ports"]},
                               {"ipFamilies", spec["ipFamilies"]},
                               {"publishNotReadyAddresses", spec["publishNotReadyAddresses"]},
                               {"headless", cluster_ip.empty() || cluster_ip == "None"},
                               {"routing", static_cast<int>(requested_routing(service))}}));
}

bool has_selector(const Object& service) { return service.at({"spec", "selector"}).size() != 0; }

bool selects_pods(const Object& service) {
  return has_selector(service) && service.at({"spec", "type"}).as_string() != "ExternalName";
}

Service::Service(Object cached, const View& view) : cached_(std::move(cached)) {
  const auto selector = LabelSelector::from_labels(spec()["selector"]);
  for (Object& pod : view.list(resources::pods(), cached_.ns(), selector)) {
    pods_.emplace_back(std::move(pod));
  }
}

std::vector<Family> Service::families() const {
  std::vector<Family> families;
  for (const Value& name : spec()["ipFamilies"].items()) {
    families.push_back(name.as_string() == family_name(Family::ipv6) ? Family::ipv6 : Family::ipv4);
  }
  if (families.empty()) return {Family::ipv4, Family::ipv6};
  return families;
}

Routing Service::routing() const { return static_cast<Routing>(spec()["routing"].as_integer()); }

Ports Service::ports_of(const Pod& pod) const {
  Ports ports;
  for (const Value& offered : spec()["ports"].items()) {
    Port port = Port::read(offered);
    const Value& target = offered["targetPort"];
    const auto number = target.is_string() ? pod.named_port(target.as_string(), port.protocol)
                                           : target.as_integer(port.number);
    if (!number) continue;
    port.number = *number;
    ports.push_back(port);
  }
  std::ranges::sort(ports);
  return ports;
}

Value Service::output_labels() const {
  const Value& labels = cached_.labels();
  return spec()["headless"].as_bool() ? labels.with(kHeadlessLabel, "")
                                      : labels.without(kHeadlessLabel);
}

std::string_view Service::earliest_change(const std::set<std::string_view>& pod_names) const {
  std::string_view earliest;
  for (const Pod& pod : pods_) {
    if (!pod_names.contains(pod.name())) continue;
    const std::string_view since = pod.ready_since();
    if (!since.empty() && (earliest.empty() || since < earliest)) earliest = since;
  }
  return earliest;
}

std::string_view Service::creation_time() const {
  return cached_.metadata()["creationTimestamp"].as_string();
}

void Service::warn_of_flawed_pods(std::string_view output, Plan& plan) const {
  for (const Pod& pod : pods_) {
    if (pod.flaw().empty()) continue;
    plan.warn(
        cached_, "InvalidIPAddress",
        fmt::format("skipped an address of Pod {} in {}: {}", pod.name(), output, pod.flaw()));
  }
}

Object with_trigger_time(const Object& output, std::string_view time) {
  const Value& annotations = output.annotations();
  return with_collection(output, {"metadata", "annotations"},
                         time.empty() ? annotations.without(kTriggerTimeAnnotation)
                                      : annotations.with(kTriggerTimeAnnotation, time));
}

}  // namespace keelson::endpoints
