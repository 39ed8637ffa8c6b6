#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/controller/view.h"

#include "apps/controller_manager/daemonset/placement.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/revisions.h"

// A DaemonSet's Pods, Node by Node. These are plain values.
namespace keelson::controller_manager {

inline constexpr std::string_view kTemplateGenerationLabel = "pod-template-generation";

// The labels by which a Pod is known to have the DaemonSet's present template.
class TemplateLabels {
 public:
  TemplateLabels(const Object& set, const RevisionHistory& history);

  bool are_on(const Object& pod) const;
  Object put_on(const Object& pod) const;

 private:
  // That of the newest revision comes first. An upgrade may have left several that mean the same.
  std::vector<std::string> hashes_;
  std::optional<std::string> generation_;
};

// What a revision gives its Pods as controller-revision-hash.
std::string_view daemon_hash_of(const Object& revision);

struct DaemonNode {
  std::string name;
  // Nothing when only Pods name it.
  std::optional<Object> node;
  Fit fit = Fit::unwanted;
  // Those that are scheduled come first, and then the oldest.
  std::vector<Object> pods;
};

// The Nodes that want a Pod or have one, by name. A Pod that has finished and is being deleted is
// left out, since it no longer holds anything on its Node.
std::vector<DaemonNode> daemon_nodes(const std::vector<Object>& nodes,
                                     const std::vector<Object>& pods, const Placement& placement);

Value daemon_set_status(const Object& set, const std::vector<DaemonNode>& nodes,
                        const TemplateLabels& labels, Availability& availability);

}  // namespace keelson::controller_manager
