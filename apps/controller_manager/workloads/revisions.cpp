#include "apps/controller_manager/workloads/revisions.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "keelson/types/apps_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/quota.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::ControllerRevision;

// Leaves room in a name for the hash.
constexpr std::size_t kLongestRevisionPrefix = 223;

std::int64_t number_of(const Object& revision) { return ControllerRevision(revision).revision(); }

bool holds(const Object& revision, const Value& pod_template) {
  // kube-controller-manager takes "1Gi" and "1024Mi" for two revisions, and would roll on its
  // return.
  return is_same_template(template_of(revision), pod_template, Quantities::by_text);
}

Object new_revision(const Object& owner, std::string_view hash_label,
                    std::int64_t collision_count) {
  const Value& pod_template = owner.at({"spec", "template"});
  const Value data = Value().with({"spec", "template"}, pod_template.with("$patch", "replace"));
  const std::string hash = hash_of(data, collision_count);
  Object revision =
      Object::make(ControllerRevision::resource(), owner.ns(),
                   fmt::format("{}-{}", owner.name().substr(0, kLongestRevisionPrefix), hash))
          .with({"metadata", "labels"}, pod_template["metadata"]["labels"].with(hash_label, hash))
          .with({"data"}, data);
  // `kubectl rollout history` reads the change-cause here.
  if (owner.annotations().size() > 0) {
    revision = revision.with({"metadata", "annotations"}, owner.annotations());
  }
  return revision.controlled_by(owner);
}

}  // namespace

CacheOptions revision_cache() {
  return {.query = {.resource = ControllerRevision::resource()},
          .indexes = {controller_index(), label_index()},
          .fields = {"metadata.labels", "metadata.ownerReferences", "metadata.creationTimestamp",
                     "data", "revision"}};
}

std::string hash_of(const Value& value, std::int64_t collision_count) {
  // FNV-1, with each decimal digit turned into a character, so that no word can appear.
  std::uint32_t hash = 2166136261U;
  for (const char byte : to_json(value) + std::to_string(collision_count)) {
    hash = (hash * 16777619U) ^ static_cast<unsigned char>(byte);
  }
  std::string text = std::to_string(hash);
  for (char& digit : text) digit = std::string_view("456789bcdf")[digit - '0'];
  return text;
}

Value template_of(const Object& revision) {
  return ControllerRevision(revision).data().at({"spec", "template"}).without("$patch");
}

RevisionHistory revision_history(const View& view, const Object& owner,
                                 const LabelSelector& selector, std::string_view hash_label) {
  const Resource& resource = ControllerRevision::resource();
  Claim claim = claim_children(view, owner, resource, selector, is_staying);
  std::vector<Object>& all = claim.children;
  std::ranges::stable_sort(all, {}, [](const Object& revision) {
    return std::tuple(number_of(revision),
                      ControllerRevision(revision).metadata().creation_timestamp());
  });
  const Value& pod_template = owner.at({"spec", "template"});
  const std::int64_t known_collisions = owner.at({"status", "collisionCount"}).as_integer();
  const std::int64_t highest = all.empty() ? 0 : number_of(all.back());

  const auto found = std::ranges::find_if(
      all | std::views::reverse, [&](const Object& each) { return holds(each, pod_template); });
  if (found.base() != all.begin()) {
    Object update = *found;
    Plan renumbering;
    if (found.base() != all.end())
      renumbering.update(update, update.with({"revision"}, highest + 1));
    all.erase(std::prev(found.base()));
    return {std::move(update), std::move(all), std::move(claim.changes), std::move(renumbering)};
  }

  for (std::int64_t collisions = known_collisions;; ++collisions) {
    const Object made = new_revision(owner, hash_label, collisions).with({"revision"}, highest + 1);
    const std::optional<Object> namesake = view.get(resource, made.key());
    if (namesake && !holds(*namesake, pod_template)) continue;
    // An equal one that is not the owner's is left from an earlier owner of this name. Its name
    // serves until it is collected, and then this makes it again.
    if (!namesake && claim.changes.writes().empty() && !owner.is_deleting()) {
      claim.changes.create(made).finally(wait_for_quota(view, owner.ns()));
      if (collisions > known_collisions) {
        claim.changes.replace_status(owner, owner["status"].with("collisionCount", collisions));
      }
    }
    return {made, std::move(all), std::move(claim.changes), {}};
  }
}

Plan delete_revisions(const Object& owner, const std::vector<Object>& unused, std::int64_t count) {
  Plan plan;
  for (const Object& revision : unused | std::views::take(std::max<std::int64_t>(count, 0))) {
    if (!revision.is_deleting()) plan.remove(revision);
  }
  // The cache may not yet show an undo to one of them, or a higher limit.
  if (!plan.writes().empty()) plan.require_unchanged(owner);
  return plan;
}

}  // namespace keelson::controller_manager
