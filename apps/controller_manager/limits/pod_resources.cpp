#include "apps/controller_manager/limits/pod_resources.h"

#include <algorithm>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/limits/quantities.h"

namespace keelson::controller_manager::limits {
namespace {

using types::core_v1::Container;
using types::core_v1::ContainerStatus;
using types::core_v1::Pod;
using Amount = std::optional<Quantity>;

Amount added(const Amount& left, const Amount& right) {
  if (left && right) return sum_of(*left, *right);
  return left ? left : right;
}

bool is_resize_infeasible(Pod pod) {
  return std::ranges::any_of(pod.status().conditions(), [](auto condition) {
    return condition.type() == "PodResizePending" && condition.reason() == "Infeasible";
  });
}

struct PodResource {
  Amount in(types::core_v1::ResourceRequirements requirements) const {
    return quantity_in((is_limit ? requirements.limits() : requirements.requests())[name]);
  }

  Amount of_running(Container container, types::List<ContainerStatus> statuses) const {
    const Amount specified = in(container.resources());
    if (!reads_status) return specified;
    for (const ContainerStatus status : statuses) {
      if (status.name() != container.name() || !status.resources().exists()) continue;
      Amount actual = in(status.resources());
      if (!is_limit) actual = std::max(actual, quantity_in(status.allocated_resources()[name]));
      return is_resize_infeasible(pod) ? actual : std::max(specified, actual);
    }
    return specified;
  }

  // An init container runs beside the sidecars that are listed before it.
  Amount of_containers() const {
    Amount sidecars;
    Amount starting;
    for (const Container container : pod.spec().init_containers()) {
      if (container.restart_policy() == "Always") {
        sidecars = added(sidecars, of_running(container, pod.status().init_container_statuses()));
      } else {
        starting = std::max(starting, added(in(container.resources()), sidecars));
      }
    }
    Amount running;
    for (const Container container : pod.spec().containers())
      running = added(running, of_running(container, pod.status().container_statuses()));
    return std::max(added(running, sidecars), starting);
  }

  Amount total() const {
    const bool may_be_pod_level =
        name == "cpu" || name == "memory" || name.starts_with("hugepages-");
    Amount amount = may_be_pod_level ? in(pod.spec().resources()) : std::nullopt;
    if (!amount) amount = of_containers();
    // Overhead does not give a limit to a Pod that has none.
    if (is_limit && amount.value_or(Quantity()).sign() == 0) return amount;
    return added(amount, quantity_in(pod.spec().overhead()[name]));
  }

  Pod pod;
  std::string_view name;
  bool is_limit = false;
  bool reads_status = false;
};

bool have_same_actual_resources(types::List<ContainerStatus> these,
                                types::List<ContainerStatus> others) {
  return std::ranges::equal(these, others, [](ContainerStatus one, ContainerStatus other) {
    return one.name() == other.name() && one.resources().value() == other.resources().value() &&
           one.allocated_resources() == other.allocated_resources();
  });
}

}  // namespace

std::optional<Quantity> specified_request(const Object& pod, std::string_view resource) {
  return PodResource{.pod = Pod(pod), .name = resource}.total();
}

FieldMask specified_request_fields() {
  return {"spec.containers.name",
          "spec.containers.resources.requests",
          "spec.initContainers.name",
          "spec.initContainers.restartPolicy",
          "spec.initContainers.resources.requests",
          "spec.overhead",
          "spec.resources"};
}

std::optional<Quantity> effective_request(const Object& pod, std::string_view resource) {
  return PodResource{.pod = Pod(pod), .name = resource, .reads_status = true}.total();
}

std::optional<Quantity> effective_limit(const Object& pod, std::string_view resource) {
  return PodResource{.pod = Pod(pod), .name = resource, .is_limit = true, .reads_status = true}
      .total();
}

bool have_same_resources(const Object& pod, const Object& other) {
  for (const std::string_view field : {"containers", "initContainers", "overhead", "resources"}) {
    if (pod["spec"][field] != other["spec"][field]) return false;
  }
  const auto ours = Pod(pod).status();
  const auto theirs = Pod(other).status();
  return have_same_actual_resources(ours.container_statuses(), theirs.container_statuses()) &&
         have_same_actual_resources(ours.init_container_statuses(),
                                    theirs.init_container_statuses()) &&
         is_resize_infeasible(Pod(pod)) == is_resize_infeasible(Pod(other));
}

FieldMask effective_resource_fields() {
  return specified_request_fields().merged(
      {"spec.containers.resources.limits", "spec.initContainers.resources.limits",
       "status.conditions[type=PodResizePending].reason", "status.containerStatuses.name",
       "status.containerStatuses.resources", "status.containerStatuses.allocatedResources",
       "status.initContainerStatuses.name", "status.initContainerStatuses.resources",
       "status.initContainerStatuses.allocatedResources"});
}

}  // namespace keelson::controller_manager::limits
