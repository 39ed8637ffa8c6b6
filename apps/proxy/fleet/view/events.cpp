#include "apps/proxy/fleet/view/events.h"

#include <algorithm>

#include "keelson/api/names.h"

#include "apps/proxy/fleet/table/field_path.h"

namespace keelson::proxy::fleet {
namespace {

// The object whose Events are asked for. What the selector does not say is empty.
struct InvolvedObject {
  std::string kind = {};
  std::string ns = {};
  std::string name = {};
  std::string uid = {};
};

InvolvedObject involved_object(const Attributes& asked) {
  if (asked.resource != "events" || (!asked.group.empty() && asked.group != "events.k8s.io") ||
      (asked.verb != "list" && asked.verb != "watch")) {
    return {};
  }
  const FieldSelector fields =
      FieldSelector::parse(asked.target.parameter("fieldSelector")).value_or(FieldSelector());
  const std::string start = asked.group.empty() ? "involvedObject." : "regarding.";
  InvolvedObject involved{.ns = asked.ns};
  for (const auto& [field, equal, text] : fields.requirements()) {
    if (!equal) continue;
    if (field == start + "kind") involved.kind = text;
    if (field == start + "namespace") involved.ns = text;
    if (field == start + "name") involved.name = text;
    if (field == start + "uid") involved.uid = text;
  }
  return involved;
}

bool has_uid(const Entry& entry, const Layout& layout, std::string_view uid) {
  std::string json;
  entry.append_to(json, layout, {});
  return std::ranges::count(values_at(json, "metadata.uid"), Value(uid)) > 0;
}

}  // namespace

bool asks_for_events_by_uid(const Attributes& asked) {
  return asked.verb == "list" && !involved_object(asked).uid.empty();
}

std::vector<std::shared_ptr<MemberClient>> members_with_events(
    std::span<const std::shared_ptr<MemberClient>> members, const Attributes& asked) {
  const InvolvedObject involved = involved_object(asked);
  if (!is_path_segment(involved.name)) return {};
  std::vector<std::shared_ptr<MemberClient>> found;
  for (const std::shared_ptr<MemberClient>& member : members) {
    for (const Resource& resource : member->cached_resources()) {
      if (!involved.kind.empty() && involved.kind != resource.kind) continue;
      const std::shared_ptr<Cacher> cacher = member->cacher_of(resource);
      const Key key(resource.namespaced ? involved.ns : "", involved.name);
      const EntryPtr entry = cacher ? cacher->snapshot()->contents.find(key) : nullptr;
      const Scopes::mapped_type shown = member->namespaces_of(resource);
      if (!entry || (!shown.empty() && !shown.contains(key.ns()))) continue;
      const bool has_events_merged = member->cacher_for(asked) != nullptr;
      if (has_uid(*entry, cacher->layout(), involved.uid)) {
        return has_events_merged ? decltype(found)() : std::vector{member};
      }
      // A kubelet's Events have other UIDs than its Node and its static Pods do, so the name must
      // do for those. kubectl leaves out the kind only for a Pod.
      const bool is_meant = !involved.kind.empty() || resource.kind == "Pod";
      if (is_meant && !has_events_merged && (found.empty() || found.back() != member)) {
        found.push_back(member);
      }
    }
  }
  return found;
}

}  // namespace keelson::proxy::fleet
