#include "apps/controller_manager/workloads/pod_template.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/api/quantity.h"

namespace keelson::controller_manager {
namespace {

bool holds_quantities(std::string_view field) {
  return field == "limits" || field == "requests" || field == "overhead" || field == "sizeLimit" ||
         field == "divisor";
}

bool means_the_same(const Value& left, const Value& right, Quantities quantities,
                    bool is_quantity) {
  if (left.shares_node_with(right)) return true;
  if (left.is_map() && right.is_map()) {
    const auto is_same = [&](const Member& member) {
      const std::string_view name = member.name();
      return means_the_same(left[name], right[name], quantities,
                            is_quantity || holds_quantities(name));
    };
    return std::ranges::all_of(left.members(), is_same) &&
           std::ranges::all_of(right.members(), [&](const Member& member) {
             return left.contains(member.name()) || is_same(member);
           });
  }
  if ((left.is_array() || left.is_null()) && (right.is_array() || right.is_null())) {
    return std::ranges::equal(left.items(), right.items(),
                              [&](const Value& one, const Value& other) {
                                return means_the_same(one, other, quantities, false);
                              });
  }
  if (left == right) return true;
  if (!is_quantity || quantities == Quantities::by_text) return false;
  const std::optional<Quantity> amount = Quantity::try_parse(left.as_string());
  return amount && amount == Quantity::try_parse(right.as_string());
}

}  // namespace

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

WriteEvents pod_creation_events() {
  return {.success_reason = "SuccessfulCreate",
          .success_prefix = "Created pod: ",
          .failure_reason = "FailedCreate",
          .failure_prefix = "Error creating: "};
}

WriteEvents pod_deletion_events() {
  return {.success_reason = "SuccessfulDelete",
          .success_prefix = "Deleted pod: ",
          .failure_reason = "FailedDelete",
          .failure_prefix = "Error deleting: "};
}

bool is_same_template(const Value& left, const Value& right, Quantities quantities) {
  return means_the_same(left, right, quantities, false);
}

}  // namespace keelson::controller_manager
