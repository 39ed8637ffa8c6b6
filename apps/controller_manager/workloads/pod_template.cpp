#include "apps/controller_manager/workloads/pod_template.h"

#include "keelson/api/names.h"

namespace keelson::controller_manager {

Object pod_from_template(types::core_v1::PodTemplateSpec pod_template, const Object& owner) {
  // An owner's name may be of the greatest length already, with no room for the dash.
  std::string prefix(owner.name());
  if (is_dns_subdomain(prefix + "a")) prefix += '-';
  Object pod = Object::make(resources::pods(), owner.ns(), "")
                   .with({"metadata", "generateName"}, prefix)
                   .with({"spec"}, pod_template.spec().value());
  for (const std::string_view field : {"labels", "annotations", "finalizers"}) {
    const Value& given = pod_template.metadata().value()[field];
    if (given.size() > 0) pod = pod.with({"metadata", field}, given);
  }
  return pod.controlled_by(owner);
}

}  // namespace keelson::controller_manager
