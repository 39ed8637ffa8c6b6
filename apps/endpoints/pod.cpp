#include "apps/endpoints/pod.h"

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

namespace core = types::core_v1;

std::optional<std::int64_t> port_in(core::Container container, std::string_view name,
                                    std::string_view protocol) {
  for (const core::ContainerPort port : container.ports()) {
    if (port.name() == name && port.protocol() == protocol) return port.container_port();
  }
  return std::nullopt;
}

}  // namespace

CacheOptions pod_cache() {
  const FieldSelector live({{.field = "status.phase", .equal = false, .value = "Succeeded"},
                            {.field = "status.phase", .equal = false, .value = "Failed"},
                            {.field = "status.podIP", .equal = false, .value = ""}});
  return {.query = {.resource = resources::pods(), .fields = live},
          .indexes = {label_index()},
          // With the selector's own fields here, the Pods that it leaves out wake no Service even
          // when another controller has them cached.
          .fields = {"metadata.labels", "spec.nodeName", "spec.hostname", "spec.subdomain",
                     "spec.containers.ports", "spec.initContainers[restartPolicy=Always].ports",
                     "status.phase", "status.podIP", "status.podIPs",
                     "status.conditions[type=Ready].status",
                     "status.conditions[type=Ready].lastTransitionTime"},
          .may_widen = true};
}

bool Pod::can_be_endpoint(const Object& cached) {
  const core::PodStatus status = core::Pod(cached).status();
  const std::string_view phase = status.phase();
  return !status.pod_ips().empty() && phase != "Succeeded" && phase != "Failed";
}

Pod::Pod(Object cached)
    : cached_(std::move(cached)),
      spec_(core::Pod(cached_).spec()),
      readiness_(ready_condition(cached_)) {
  for (const core::PodIP pod_ip : core::Pod(cached_).status().pod_ips()) {
    Result<std::string> address = canonical_address(pod_ip.ip());
    if (!address) {
      flaw_ = address.error().message();
      continue;
    }
    std::string& of_its_family = family_of(*address) == Family::ipv4 ? ipv4_ : ipv6_;
    of_its_family = *std::move(address);
  }
}

Value Pod::hostname_in(std::string_view service) const {
  return spec_.subdomain() == service ? spec_.value()["hostname"] : Value();
}

std::optional<std::int64_t> Pod::named_port(std::string_view name,
                                            std::string_view protocol) const {
  for (const core::Container container : spec_.containers()) {
    if (const auto port = port_in(container, name, protocol)) return port;
  }
  for (const core::Container container : spec_.init_containers()) {
    if (container.restart_policy() != "Always") continue;
    if (const auto port = port_in(container, name, protocol)) return port;
  }
  return std::nullopt;
}

Value Pod::reference() const {
  const Value& metadata = cached_.metadata();
  return Value::map({{"kind", "Pod"},
                     {"name", metadata["name"]},
                     {"namespace", metadata["namespace"]},
                     {"uid", metadata["uid"]}});
}

}  // namespace keelson::endpoints
