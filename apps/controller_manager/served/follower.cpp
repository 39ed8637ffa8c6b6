#include "apps/controller_manager/served/follower.h"

#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/types/meta_v1.h"

namespace keelson::controller_manager {

KindsFollower::KindsFollower(Runtime* runtime, Published<ServedKinds> kinds,
                             std::function<Result<>()> on_change)
    : runtime_(runtime),
      kinds_(std::move(kinds)),
      on_change_(std::move(on_change)),
      discovery_(runtime->discovery()) {
  runtime->listen(resources::custom_resource_definitions(),
                  [seen = crds_seen_](std::span<const Change> changes) {
                    for (const Change& change : changes) {
                      if (change.after) seen->emplace(change.after->name());
                    }
                  });
}

Task<Result<>> KindsFollower::take_next() {
  do {
    known_ = co_await discovery_.next(known_);
  } while (known_->entries.empty());
  const std::shared_ptr<const ServedKinds> before = kinds_.latest();
  const std::vector<std::string>& failed = known_->failed_group_versions;
  if (!failed.empty() && failed != before->discovered->failed_group_versions) {
    log::warning("no namespace can finish terminating while discovery fails",
                 {{"groups", join(failed, ",")}});
  }
  ServedKinds after = ServedKinds::from(known_);
  note_lost_owners(*before, after);
  kinds_.publish(std::move(after));
  co_return on_change_();
}

Task<Result<>> KindsFollower::follow(KindsFollower follower) {
  while (true) KEELSON_CO_CHECK(co_await follower.take_next());
}

// Deleting a CRD deletes its objects, whose dependents are then garbage. But the kind is gone
// before they can all be collected, and an owner of an unknown kind keeps its dependents. So the
// owners that are named at this moment are noted. One whose deletion no watch has shown is not: it
// may still be stored, as when the CRD's finalizer was taken off, and would return with its kind.
void KindsFollower::note_lost_owners(const ServedKinds& before, ServedKinds& after) {
  std::set<std::string> lost_crds;
  std::set<std::string, std::less<>> undeleted;
  for (const ServedKind& kind : before.deletable) {
    const std::string name = kind.resource.qualified_name();
    if (after.find(name) != nullptr || crds_seen_->erase(name) == 0) continue;
    const Cache* cache = runtime_->cache(kind.resource);
    if (cache == nullptr || cache->state() == Cache::State::loading) continue;
    lost_crds.insert(name);
    const Snapshot snapshot = cache->snapshot();
    for (const auto& [key, object] : snapshot.objects()) undeleted.emplace(object.uid());
  }
  if (lost_crds.empty() && before.lost_owners.empty()) return;

  const auto note = [&](types::meta_v1::OwnerReference owner) {
    if (after.find(owner.api_version(), owner.kind()) != nullptr || undeleted.contains(owner.uid()))
      return;
    if (const auto known = before.lost_owners.find(owner.uid()); known != before.lost_owners.end())
      after.lost_owners.insert(*known);
    const ServedKind* kind = before.find(owner.api_version(), owner.kind());
    if (kind == nullptr || !lost_crds.contains(kind->resource.qualified_name())) return;
    after.lost_owners[std::string(owner.uid())] = {.api_version = std::string(owner.api_version()),
                                                   .kind = std::string(owner.kind()),
                                                   .crd = kind->resource.qualified_name(),
                                                   .namespaced = kind->resource.namespaced};
  };
  for (const ServedKind& kind : after.deletable) {
    const Cache* cache = runtime_->cache(kind.resource);
    const Snapshot snapshot = cache != nullptr ? cache->snapshot() : Snapshot();
    for (const auto& [key, object] : snapshot.objects()) {
      for (const auto owner : types::meta_v1::ObjectMeta(object.metadata()).owner_references())
        note(owner);
    }
  }
}

}  // namespace keelson::controller_manager
