#include "apps/controller_manager/limits/autoscaler/overlaps.h"

#include <algorithm>
#include <array>

#include "keelson/types/apps_v1.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/limits/autoscaler/references.h"
#include "apps/controller_manager/workloads/controller_reference.h"

namespace keelson::controller_manager::limits {
namespace {

using types::apps_v1::ReplicaSet;
using types::autoscaling_v2::HorizontalPodAutoscaler;

constexpr std::string_view kScaleTargetIndex = "scale target";
constexpr std::string_view kSelectorIndex = "selector's label";

std::array<const Resource*, 4> builtin_targets() {
  return {&types::apps_v1::Deployment::resource(), &types::apps_v1::StatefulSet::resource(),
          &ReplicaSet::resource(), &types::core_v1::ReplicationController::resource()};
}

// `reference` is an owner reference or a scaleTargetRef.
std::string target_term(std::string_view ns, const auto& reference) {
  return fmt::format("{} {} {} {}", ns, group_in(reference.api_version()), reference.kind(),
                     reference.name());
}

std::vector<std::string> target_terms(const Object& autoscaler) {
  return {
      target_term(autoscaler.ns(), HorizontalPodAutoscaler(autoscaler).spec().scale_target_ref())};
}

// In the form that all but a ReplicationController have.
Value selector_in(const Object& workload) {
  const Value& selector = workload.at({"spec", "selector"});
  return workload.kind() == "ReplicationController" ? Value::map({{"matchLabels", selector}})
                                                    : selector;
}

std::string label_term(std::string_view ns, const Member& label) {
  return fmt::format("{} {}={}", ns, label.name(), label.value.as_string());
}

// A workload is filed under the label with the longest value, which is likely the rarest. The many
// ReplicaSets of Deployments are left out, since the Pods' owners lead to them.
std::vector<std::string> selector_terms(const Object& workload) {
  if (workload.kind() == "ReplicaSet" && controller_of(workload)) return {};
  const Value selector = selector_in(workload);
  const auto labels = selector["matchLabels"].members();
  if (labels.empty()) return {label_term(workload.ns(), {})};
  return {label_term(workload.ns(), *std::ranges::max_element(labels, {}, [](const Member& label) {
                       return label.value.as_string().size();
                     }))};
}

void add_controllers_of(const std::vector<Object>& pods, const View& view,
                        std::set<std::string>& targets) {
  std::string_view last_uid;
  for (const Object& pod : pods) {
    const auto owner = controller_of(pod);
    if (!owner || std::exchange(last_uid, owner->uid()) == owner->uid()) continue;
    targets.insert(target_term(pod.ns(), *owner));
    if (owner->kind() != "ReplicaSet") continue;
    const std::optional<Object> set = view.get(ReplicaSet::resource(), pod.ns(), owner->name());
    if (const auto above = set ? controller_of(*set) : std::nullopt)
      targets.insert(target_term(pod.ns(), *above));
  }
}

void add_selecting_workloads(const std::vector<Object>& pods, const View& view,
                             std::set<std::string>& targets) {
  const std::string_view ns = pods.front().ns();
  std::vector<Value> label_sets;
  std::set<std::string> terms{label_term(ns, {})};
  for (const Object& pod : pods) {
    if (!label_sets.empty() && label_sets.back() == pod.labels()) continue;
    label_sets.push_back(pod.labels());
    for (const Member& label : pod.labels().members()) terms.insert(label_term(ns, label));
  }
  for (const Resource* resource : builtin_targets()) {
    for (const std::string& term : terms) {
      for (const Object& workload : view.find(*resource, kSelectorIndex, term)) {
        const Result<LabelSelector> selector = LabelSelector::from_value(selector_in(workload));
        const auto is_selected = [&](const Value& labels) { return selector->matches(labels); };
        if (selector && std::ranges::any_of(label_sets, is_selected))
          targets.insert(target_term(ns, workload));
      }
    }
  }
}

// It does nothing while its target has no replicas, as the idle half of a blue-green pair has.
bool is_switched_off(const Object& autoscaler, const View& view) {
  const auto spec = HorizontalPodAutoscaler(autoscaler).spec();
  const auto reference = spec.scale_target_ref();
  if (spec.min_replicas(1) == 0) return false;
  return std::ranges::any_of(builtin_targets(), [&](const Resource* resource) {
    if (resource->kind != reference.kind() || resource->group != group_in(reference.api_version()))
      return false;
    const std::optional<Object> target = view.get(*resource, autoscaler.ns(), reference.name());
    return target && target->at({"spec", "replicas"}) == 0;
  });
}

}  // namespace

std::set<std::string> autoscalers_of(const std::vector<Object>& pods, const Object& autoscaler,
                                     const View& view) {
  std::set<std::string> keys{std::string(autoscaler.key().text())};
  if (pods.empty()) return keys;
  std::set<std::string> targets{target_terms(autoscaler).front()};
  add_controllers_of(pods, view, targets);
  add_selecting_workloads(pods, view, targets);
  for (const std::string& target : targets) {
    for (const Object& other :
         view.find(HorizontalPodAutoscaler::resource(), kScaleTargetIndex, target)) {
      if (!is_switched_off(other, view)) keys.emplace(other.key().text());
    }
  }
  return keys;
}

std::vector<CacheOptions> overlap_caches() {
  std::vector<CacheOptions> caches = {
      {.query = {.resource = HorizontalPodAutoscaler::resource()},
       .indexes = {{.name = std::string(kScaleTargetIndex), .terms = target_terms}}},
      {.query = {.resource = resources::pods()},
       .fields = {"metadata.labels", "metadata.ownerReferences"}}};
  for (const Resource* resource : builtin_targets()) {
    caches.push_back({.query = {.resource = *resource},
                      .indexes = {{.name = std::string(kSelectorIndex), .terms = selector_terms}},
                      .fields = {"metadata.ownerReferences", "spec.replicas", "spec.selector"}});
  }
  return caches;
}

}  // namespace keelson::controller_manager::limits
