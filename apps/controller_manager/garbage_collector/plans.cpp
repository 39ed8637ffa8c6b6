#include "apps/controller_manager/garbage_collector/plans.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"

#include "apps/controller_manager/garbage_collector/graph.h"

namespace keelson::controller_manager::garbage {
namespace {

using State = Owner::State;
using Uids = std::set<std::string_view>;

constexpr std::size_t kMostOrphanedInOneRun = 500;
// How often the API server is asked about an owner that no watch can tell of.
constexpr Duration kUnwatchedOwnerPeriod = 5min;

// The error of the last run, if its live reads failed or were contradicted.
std::optional<Error> failed_check(const View& view) {
  const std::optional<Failure> failure = view.last_failure();
  return failure && !failure->verb ? std::optional(failure->error) : std::nullopt;
}

Object without_owners(const Object& object, const Uids& uids) {
  std::vector<Value> kept;
  for (const OwnerReference owner : owners_of(object)) {
    if (!uids.contains(owner.uid())) kept.push_back(owner.value());
  }
  return kept.empty() ? object.without({"metadata", "ownerReferences"})
                      : object.with({"metadata", "ownerReferences"}, Value::array(std::move(kept)));
}

bool keeps_dependents(const Object& live, const std::string& uid) {
  return live.uid() == uid && !awaits_dependents(live);
}

bool names_owner(const Object& dependent, const std::string& uid) {
  return std::ranges::any_of(owners_of(dependent),
                             [&](OwnerReference owner) { return owner.uid() == uid; });
}

bool blocks_owner(const Object& dependent, const std::string& uid) {
  return std::ranges::any_of(owners_of(dependent), [&](OwnerReference owner) {
    return owner.uid() == uid && owner.block_owner_deletion();
  });
}

void require_gone(Plan& plan, const Owner& owner) {
  if (!owner.lost_crd.empty()) {
    plan.require_absent(resources::custom_resource_definitions(), Key("", owner.lost_crd));
  } else if (owner.state == State::absent) {
    plan.require_absent(owner.kind->resource, owner.key, owner.reference.uid());
  } else {
    plan.require_none(owner.kind->resource, owner.key, "keeps its dependents",
                      {keeps_dependents, std::string(owner.reference.uid())});
  }
}

std::string why_unresolved(const Owner& owner) {
  const std::string name =
      fmt::format("{} {}", quote(owner.reference.kind()), quote(owner.reference.name()));
  if (owner.state == State::unreadable) return "the watch that shows its owner " + name;
  if (owner.kind == nullptr) {
    return fmt::format("{} to serve the kind of its owner {}", quote(owner.reference.api_version()),
                       name);
  }
  return fmt::format("someone to drop its owner {}, which is in a namespace while it is in none",
                     name);
}

std::string propagation_for(const Object& object, bool has_waiting_owner, const View& view,
                            const ServedKinds& kinds) {
  if (has_waiting_owner) {
    const Dependents dependents = find_dependents(view, kinds, object.uid());
    if (!dependents.found.empty() || !dependents.is_complete) return "Foreground";
  }
  if (has_finalizer(object, kOrphanFinalizer)) return "Orphan";
  return has_finalizer(object, kForegroundFinalizer) ? "Foreground" : "Background";
}

// Whether the chain of owners that are blocked, from `owner` upwards, leads back to `object`.
bool leads_back(const Object& object, const Owner& owner, const View& view,
                const ServedKinds& kinds) {
  std::set<std::string> visited;
  std::vector<Object> unvisited;
  const auto visit = [&](const Owner& each) {
    if (each.state == State::waiting && each.reference.block_owner_deletion() &&
        visited.emplace(each.reference.uid()).second) {
      unvisited.push_back(*each.object);
    }
  };
  for (visit(owner); !unvisited.empty();) {
    const Object next = unvisited.back();
    unvisited.pop_back();
    if (next.uid() == object.uid()) return true;
    for (const OwnerReference reference : owners_of(next))
      visit(find_owner(view, kinds, next, reference));
  }
  return false;
}

// Owners that wait for each other would wait for ever, so this one stops blocking those of its
// owners that it waits for itself.
Object without_cycles(const Object& object, const View& view, const ServedKinds& kinds) {
  std::vector<Value> references;
  bool has_cycle = false;
  for (const OwnerReference reference : owners_of(object)) {
    const bool closes_cycle =
        leads_back(object, find_owner(view, kinds, object, reference), view, kinds);
    references.push_back(closes_cycle ? reference.value().with("blockOwnerDeletion", false)
                                      : reference.value());
    has_cycle |= closes_cycle;
  }
  return has_cycle
             ? object.with({"metadata", "ownerReferences"}, Value::array(std::move(references)))
             : object;
}

// The kinds in which an object of this owner could be.
std::vector<const ServedKind*> kinds_under(const Object& owner, const ServedKinds& kinds) {
  std::vector<const ServedKind*> found;
  for (const ServedKind& kind : kinds.deletable) {
    if (kind.is_cached && (kind.resource.namespaced || owner.ns().empty())) found.push_back(&kind);
  }
  return found;
}

}  // namespace

Plan plan_collection(const Object& object, const View& view, const ServedKinds& kinds) {
  Plan plan;
  std::vector<Owner> gone;
  bool is_kept = false;
  for (const OwnerReference reference : owners_of(object)) {
    const Owner owner = find_owner(view, kinds, object, reference);
    if (is_in_another_namespace(view, owner, object)) {
      plan.warn(object, "OwnerRefInvalidNamespace",
                fmt::format("ownerRef [{}/{}, namespace: {}, name: {}, uid: {}] does not exist in "
                            "namespace {}",
                            reference.api_version(), reference.kind(), object.ns(),
                            reference.name(), reference.uid(), quote(object.ns())));
    }
    if (owner.state == State::present) {
      is_kept = true;
    } else if (owner.state == State::absent || owner.state == State::waiting) {
      gone.push_back(owner);
    } else {
      plan.waiting_for(why_unresolved(owner));
    }
  }
  if (gone.empty() || !plan.waits().empty()) return plan;

  const auto is_unwatched = [](const Owner& owner) {
    return owner.kind == nullptr || !owner.kind->is_cached;
  };
  if (const auto error = failed_check(view);
      error && error->code() == 409 && std::ranges::any_of(gone, is_unwatched)) {
    return std::move(plan.waiting_for("an owner to go, whose kind is not watched")
                         .requeue_after(kUnwatchedOwnerPeriod));
  }

  Uids uids;
  for (const Owner& owner : gone) {
    require_gone(plan, owner);
    uids.insert(owner.reference.uid());
  }
  // Both writes carry the version that was read, so the owners are still the ones that were
  // checked.
  if (is_kept) return std::move(plan.update(object, without_owners(object, uids)));
  const bool has_waiting_owner = std::ranges::count(gone, State::waiting, &Owner::state) > 0;
  return std::move(plan.remove(
      object, {.propagation = propagation_for(object, has_waiting_owner, view, kinds)}));
}

Plan plan_orphaning(const Object& owner, const View& view, const ServedKinds& kinds) {
  Plan plan;
  Plan releases;
  for (const auto& [resource, dependent] : find_dependents(view, kinds, owner.uid()).found) {
    if (releases.writes().size() == kMostOrphanedInOneRun) break;
    releases.update(dependent, without_owners(dependent, {owner.uid()}));
  }
  if (!releases.empty()) {
    // A second delete may have changed the policy.
    return std::move(
        plan.require_unchanged(owner).in_parallel(releases).on_refusal(Plan::OnRefusal::go_on));
  }
  if (const auto error = failed_check(view); error && error->code() != 409) {
    plan.warn(owner, "OrphaningDelayed",
              "it stays until no dependent can be left to lose: " + error->message());
  }
  // A dependent that a cache has yet to show would be collected once the owner has gone.
  plan.require_served(kinds.discovered);
  for (const ServedKind* kind : kinds_under(owner, kinds)) {
    plan.require_none(kind->resource, Key(owner.ns(), ""), "depends on it",
                      {names_owner, std::string(owner.uid())});
  }
  return std::move(plan.remove_finalizer(owner, kOrphanFinalizer));
}

Plan plan_foreground(const Object& owner, const View& view, const ServedKinds& kinds) {
  Plan plan;
  const std::string uid(owner.uid());
  std::vector<Dependent> blockers = find_dependents(view, kinds, uid).found;
  std::erase_if(blockers, [&](const Dependent& each) {
    return !blocks_owner(each.object, uid) ||
           (!owner.ns().empty() && each.object.ns() != owner.ns());
  });
  if (!blockers.empty()) {
    const Object& first = blockers.front().object;
    plan.update(owner, without_cycles(owner, view, kinds));
    return std::move(plan.waiting_for(fmt::format("{} dependents to go, such as {} {}",
                                                  blockers.size(), first.kind(), first.name())));
  }
  // Ending early loses nothing here, so a kind that is broken is not waited for.
  const std::optional<Error> error = failed_check(view);
  const bool has_broken_kind = error && error->code() == 500;
  for (const ServedKind* kind : kinds_under(owner, kinds)) {
    if (kind->is_failing || (has_broken_kind && !is_readable(view, kind->resource))) continue;
    plan.require_none(kind->resource, Key(owner.ns(), ""), "blocks it", {blocks_owner, uid});
  }
  return std::move(plan.remove_finalizer(owner, kForegroundFinalizer));
}

}  // namespace keelson::controller_manager::garbage
