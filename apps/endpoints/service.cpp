#include "apps/endpoints/service.h"

#include <algorithm>

#include "apps/endpoints/fields.h"
#include "apps/endpoints/names.h"

namespace keelson::endpoints {

CacheOptions service_cache() {
  return {.query = {.resource = resources::services()},
          .fields = {"metadata.labels", "metadata.creationTimestamp",
                     "metadata.annotations[service.kubernetes.io/topology-aware-hints]",
                     "metadata.annotations[service.kubernetes.io/topology-mode]", "spec.type",
                     "spec.selector", "spec.ports", "spec.clusterIP", "spec.ipFamilies",
                     "spec.publishNotReadyAddresses", "spec.trafficDistribution"}};
}

bool has_selector(const Object& service) {
  return types::core_v1::Service(service).spec().selector().size() != 0;
}

bool selects_pods(const Object& service) {
  return has_selector(service) && types::core_v1::Service(service).spec().type() != "ExternalName";
}

Service::Service(Object cached, const View& view) : cached_(std::move(cached)) {
  std::vector<Object> selected =
      view.list(resources::pods(), cached_.ns(), LabelSelector::from_labels(spec().selector()));
  pods_.reserve(selected.size());
  for (Object& pod : selected) {
    if (Pod::can_be_endpoint(pod)) pods_.emplace_back(std::move(pod));
  }
}

std::vector<Family> Service::families() const {
  std::vector<Family> families;
  for (const std::string_view name : spec().ip_families()) {
    families.push_back(name == family_name(Family::ipv6) ? Family::ipv6 : Family::ipv4);
  }
  if (families.empty()) return {Family::ipv4, Family::ipv6};
  return families;
}

Routing Service::routing() const {
  auto mode = cached_.annotation("service.kubernetes.io/topology-aware-hints");
  if (!mode) mode = cached_.annotation("service.kubernetes.io/topology-mode");
  if (mode == "Auto" || mode == "auto") return Routing::by_zone_capacity;
  const std::string_view wish = spec().traffic_distribution();
  if (wish == "PreferClose" || wish == "PreferSameZone") return Routing::same_zone;
  return wish == "PreferSameNode" ? Routing::same_node : Routing::anywhere;
}

Ports Service::ports_of(const Pod& pod) const {
  Ports ports;
  for (const types::core_v1::ServicePort offered : spec().ports()) {
    Port port = Port::read(offered.value());
    const Value& target = offered.target_port();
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
  const bool is_headless = spec().cluster_ip().empty() || spec().cluster_ip() == "None";
  return is_headless ? labels.with(kHeadlessLabel, "") : labels.without(kHeadlessLabel);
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
