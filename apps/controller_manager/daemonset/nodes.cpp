#include "apps/controller_manager/daemonset/nodes.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "keelson/base/text.h"

#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {

TemplateLabels::TemplateLabels(const Object& set, const RevisionHistory& history) {
  hashes_.emplace_back(daemon_hash_of(history.update));
  for (const Object& other : history.others) {
    if (is_same_template(template_of(other), set.at({"spec", "template"}), Quantities::by_text)) {
      hashes_.emplace_back(daemon_hash_of(other));
    }
  }
  // The API server counts changes of the template here.
  const auto generation = set.annotation("deprecated.daemonset.template.generation");
  if (const auto number = parse_integer(generation.value_or(""))) {
    generation_ = std::to_string(*number);
  }
}

bool TemplateLabels::are_on(const Object& pod) const {
  return std::ranges::count(hashes_, pod.label(kRevisionHashLabel).value_or("")) > 0 ||
         (generation_ && pod.label(kTemplateGenerationLabel) == *generation_);
}

Object TemplateLabels::put_on(const Object& pod) const {
  const Object hashed = pod.with_label(kRevisionHashLabel, hashes_.front());
  return generation_ ? hashed.with_label(kTemplateGenerationLabel, *generation_) : hashed;
}

std::string_view daemon_hash_of(const Object& revision) {
  const std::string_view hash = revision.label(kRevisionHashLabel).value_or("");
  return hash.empty() ? revision.name() : hash;
}

std::vector<DaemonNode> daemon_nodes(const std::vector<Object>& nodes,
                                     const std::vector<Object>& pods, const Placement& placement) {
  std::map<std::string_view, DaemonNode> by_name;
  for (const Object& pod : pods) {
    const std::string_view name = target_node_of(pod);
    if (!name.empty() && !(has_finished(pod) && pod.is_deleting()))
      by_name[name].pods.push_back(pod);
  }
  for (const Object& node : nodes) {
    const Fit fit = placement.fit(node);
    if (fit != Fit::wanted && !by_name.contains(node.name())) continue;
    DaemonNode& entry = by_name[node.name()];
    entry.node = node;
    entry.fit = fit;
  }
  std::vector<DaemonNode> found;
  found.reserve(by_name.size());
  for (auto& [name, entry] : by_name) {
    entry.name = name;
    std::ranges::sort(entry.pods, {}, [](const Object& object) {
      const types::core_v1::Pod pod(object);
      return std::tuple(pod.spec().node_name().empty(), pod.metadata().creation_timestamp(),
                        object.name());
    });
    found.push_back(std::move(entry));
  }
  return found;
}

Value daemon_set_status(const Object& set, const std::vector<DaemonNode>& nodes,
                        const TemplateLabels& labels, Availability& availability) {
  std::int64_t desired = 0;
  std::int64_t scheduled = 0;
  std::int64_t misscheduled = 0;
  std::int64_t ready = 0;
  std::int64_t available = 0;
  std::int64_t updated = 0;
  for (const DaemonNode& node : nodes) {
    if (node.fit != Fit::wanted) {
      if (node.node) ++misscheduled;
      continue;
    }
    ++desired;
    if (node.pods.empty()) continue;
    ++scheduled;
    // During a surge, the old Pod speaks for its Node.
    const Object& pod = node.pods.front();
    if (is_ready(pod)) ++ready;
    if (availability.includes(pod)) ++available;
    if (labels.are_on(pod)) ++updated;
  }
  Value status = set["status"]
                     .with("desiredNumberScheduled", desired)
                     .with("currentNumberScheduled", scheduled)
                     .with("numberMisscheduled", misscheduled)
                     .with("numberReady", ready);
  status = with_count(status, "numberAvailable", available);
  status = with_count(status, "numberUnavailable", desired - available);
  status = with_count(status, "updatedNumberScheduled", updated);
  return with_count(status, "observedGeneration", set.metadata()["generation"].as_integer());
}

}  // namespace keelson::controller_manager
