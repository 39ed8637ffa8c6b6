#include "apps/controller_manager/statefulset/ordinals.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/revisions.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kPodNameLabel = "statefulset.kubernetes.io/pod-name";

}  // namespace

OrdinalRange::OrdinalRange(types::apps_v1::StatefulSetSpec spec)
    : first(std::max<std::int64_t>(spec.ordinals().start(), 0)),
      end(first + std::max<std::int64_t>(spec.replicas(1), 0)) {}

std::string pod_name_of(const Object& set, std::int64_t ordinal) {
  return fmt::format("{}-{}", set.name(), ordinal);
}

std::optional<std::int64_t> ordinal_of(const Object& set, const Object& pod) {
  const auto ordinal = parse_integer(pod.name().substr(pod.name().rfind('-') + 1));
  return ordinal && pod_name_of(set, *ordinal) == pod.name() ? ordinal : std::nullopt;
}

std::string claim_name_of(types::core_v1::PersistentVolumeClaim claim_template,
                          std::string_view pod_name) {
  return fmt::format("{}-{}", claim_template.metadata().name(), pod_name);
}

bool has_identity(const Object& pod) { return pod.label(kPodNameLabel) == pod.name(); }

Object with_identity(const Object& pod, std::int64_t ordinal) {
  return pod.with_label(kPodNameLabel, pod.name())
      .with_label("apps.kubernetes.io/pod-index", std::to_string(ordinal));
}

Object stateful_pod(const Object& set, const Value& pod_template, std::string_view revision,
                    std::int64_t ordinal) {
  const auto spec = types::apps_v1::StatefulSet(set).spec();
  const types::core_v1::PodTemplateSpec typed(pod_template);
  const std::string name = pod_name_of(set, ordinal);
  Object pod = pod_from_template(typed, set)
                   .with({"metadata", "name"}, name)
                   .with({"spec", "hostname"}, name)
                   .with({"spec", "subdomain"}, spec.service_name())
                   .with_label(kRevisionHashLabel, revision);

  // A claim takes the place of a volume of its name in the template.
  std::vector<Value> volumes;
  const auto add_unless_named = [&](const Value& volume) {
    const auto is_namesake = [&](const Value& other) { return other["name"] == volume["name"]; };
    if (std::ranges::none_of(volumes, is_namesake)) volumes.push_back(volume);
  };
  for (const auto claim : spec.volume_claim_templates()) {
    add_unless_named(Value::map({{"name", claim.metadata().name()}})
                         .with({"persistentVolumeClaim", "claimName"}, claim_name_of(claim, name)));
  }
  for (const auto volume : typed.spec().volumes()) add_unless_named(volume.value());
  if (!volumes.empty()) pod = pod.with({"spec", "volumes"}, Value::array(std::move(volumes)));
  return with_identity(pod, ordinal);
}

WriteEvents stateful_pod_events(const Object& set, std::string_view verb,
                                std::string_view pod_name) {
  const std::string deed =
      fmt::format("{} Pod {} in StatefulSet {}", to_lower(verb), pod_name, set.name());
  return {.success_reason = fmt::format("Successful{}", verb),
          .failure_reason = fmt::format("Failed{}", verb),
          .failure_prefix = deed + " failed error: ",
          .success_message = deed + " successful"};
}

}  // namespace keelson::controller_manager
