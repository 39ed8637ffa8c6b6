#include "apps/controller_manager/workloads/ownership.h"

#include <algorithm>

#include "keelson/types/meta_v1.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kControllerIndex = "controller";

// The namespace is a part of it, since a reference to an owner in another one counts for nothing.
std::string controller_term(std::string_view ns, std::string_view uid) {
  return std::string(ns).append("/").append(uid);
}

std::vector<std::string> controller_terms(const Object& object) {
  return {controller_term(object.ns(), controller_uid(object))};
}

// The label index costs only what matches, but it needs a label with known values to start from.
// Any other selector would pass over the whole namespace, so it is tried on the orphans alone.
std::vector<Object> matching_orphans(const View& view, const Resource& resource,
                                     std::string_view ns, const LabelSelector& selector) {
  const bool names_values = std::ranges::count(selector.requirements(), LabelSelector::Operator::in,
                                               &LabelSelector::Requirement::op) > 0;
  std::vector<Object> found =
      names_values ? view.list(resource, ns, selector) : find_controlled(view, resource, ns, "");
  std::erase_if(found, [&](const Object& object) {
    return !controller_uid(object).empty() || !selector.matches(object.labels());
  });
  return found;
}

Object released(const Object& child, const Object& owner) {
  std::vector<Value> others;
  for (const auto reference : types::meta_v1::ObjectMeta(child.metadata()).owner_references()) {
    if (reference.uid() != owner.uid()) others.push_back(reference.value());
  }
  return others.empty()
             ? child.without({"metadata", "ownerReferences"})
             : child.with({"metadata", "ownerReferences"}, Value::array(std::move(others)));
}

}  // namespace

Index controller_index() {
  return {.name = std::string(kControllerIndex), .terms = controller_terms};
}

std::string_view controller_uid(const Object& object) {
  for (const auto reference : types::meta_v1::ObjectMeta(object.metadata()).owner_references()) {
    if (reference.controller()) return reference.uid();
  }
  return {};
}

std::vector<Object> find_controlled(const View& view, const Resource& resource, std::string_view ns,
                                    std::string_view uid) {
  return view.find(resource, kControllerIndex, controller_term(ns, uid));
}

Result<LabelSelector> usable_selector(const Value& selector, const Object& owner) {
  KEELSON_TRY(LabelSelector parsed, LabelSelector::from_value(selector));
  if (parsed.requirements().empty()) return fail("it is empty, and would take every Pod");
  if (!parsed.matches(owner.at({"spec", "template", "metadata", "labels"}))) {
    return fail("it does not match the template's labels, so no new Pod would count");
  }
  return parsed;
}

Plan refuse_workload(const Object& owner, std::string_view reason, std::string_view field,
                     const Error& error) {
  return Plan()
      .warn(owner, reason,
            fmt::format("no Pod is created or deleted until {} is mended: {}", field,
                        error.message()))
      .waiting_for(fmt::format("{} to be mended", field));
}

Claim claim_children(const View& view, const Object& owner, const Resource& resource,
                     const LabelSelector& selector, bool (*may_change_hands)(const Object&),
                     bool (*is_member)(const Object& owner, const Object& child)) {
  const auto belongs = [&](const Object& child) {
    return is_member == nullptr || is_member(owner, child);
  };
  Claim claim;
  // Each of these carries the child's version, so of two rivals for an orphan only one wins.
  Plan edits;
  for (Object& child : find_controlled(view, resource, owner.ns(), owner.uid())) {
    if (selector.matches(child.labels()) && belongs(child)) {
      claim.children.push_back(std::move(child));
    } else if (may_change_hands(child)) {
      edits.update(child, released(child, owner));
    }
  }
  if (owner.is_deleting()) return claim;
  for (const Object& orphan : matching_orphans(view, resource, owner.ns(), selector)) {
    if (may_change_hands(orphan) && belongs(orphan))
      edits.update(orphan, orphan.controlled_by(owner));
  }
  // `kubectl delete --cascade=orphan` makes orphans that a cache may show before it shows the
  // deletion. Adopting them back would have the garbage collector delete them.
  if (!edits.writes().empty()) claim.changes.require_present(owner).in_parallel(edits);
  return claim;
}

}  // namespace keelson::controller_manager
