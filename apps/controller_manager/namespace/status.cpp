#include "apps/controller_manager/namespace/status.h"

#include <algorithm>
#include <map>

#include "keelson/base/text.h"
#include "keelson/controller/conditions.h"

namespace keelson::controller_manager {
namespace {

struct Wording {
  std::string_view reason;
  std::string message;
};

std::string sorted_list(std::vector<std::string> items) {
  std::ranges::sort(items);
  return join(items, ", ");
}

}  // namespace

Value terminating_status(const Object& ns, const NamespaceProgress& progress, Timestamp time) {
  std::vector<std::string> groups;
  for (const std::string& group : progress.undiscovered)
    groups.push_back(fmt::format("{0}: stale GroupVersion discovery: {0}", group));
  std::vector<std::string> kinds;
  std::map<std::string_view, std::size_t> holders;
  for (const auto& [resource, objects] : progress.remaining) {
    kinds.push_back(fmt::format("{}.{} has {} resource instances", resource->plural,
                                resource->group, objects.size()));
    for (const Object& object : objects) {
      for (const Value& finalizer : object.metadata()["finalizers"].items())
        ++holders[finalizer.as_string()];
    }
  }
  std::vector<std::string> finalizers;
  for (const auto& [finalizer, count] : holders)
    finalizers.push_back(fmt::format("{} in {} resource instances", finalizer, count));

  Value conditions = ns.at({"status", "conditions"});
  const auto set = [&](std::string_view type, bool holds, const Wording& if_so,
                       const Wording& if_not) {
    const Wording& wording = holds ? if_so : if_not;
    conditions = with_condition(conditions,
                                Value::map({{"type", type},
                                            {"status", holds ? "True" : "False"},
                                            {"reason", wording.reason},
                                            {"message", wording.message}}),
                                time);
  };
  set("NamespaceDeletionDiscoveryFailure", !groups.empty(),
      {"DiscoveryFailed", fmt::format("Discovery failed for some groups, {} failing: unable to "
                                      "retrieve the complete list of server APIs: {}",
                                      groups.size(), sorted_list(groups))},
      {"ResourcesDiscovered", "All resources successfully discovered"});
  set("NamespaceDeletionGroupVersionParsingFailure", false, {},
      {"ParsedGroupVersions", "All legacy kube types successfully parsed"});
  set("NamespaceDeletionContentFailure", !progress.failure.empty(),
      {"ContentDeletionFailed",
       "Failed to delete all resource types, 1 remaining: " + progress.failure},
      {"ContentDeleted", "All content successfully deleted, may be waiting on finalization"});
  set("NamespaceContentRemaining", !kinds.empty(),
      {"SomeResourcesRemain", "Some resources are remaining: " + sorted_list(kinds)},
      {"ContentRemoved", "All content successfully removed"});
  set("NamespaceFinalizersRemaining", !finalizers.empty(),
      {"SomeFinalizersRemain",
       "Some content in the namespace has finalizers remaining: " + sorted_list(finalizers)},
      {"ContentHasNoFinalizers", "All content-preserving finalizers finished"});
  return ns["status"].with("phase", "Terminating").with("conditions", conditions);
}

}  // namespace keelson::controller_manager
