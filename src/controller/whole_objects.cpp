#include "src/controller/whole_objects.h"

#include "keelson/value/sharing.h"

namespace keelson::controller {
namespace {

// Its text, and roughly what the nodes of its metadata add.
std::size_t memory_of(const Object& object) { return object.value().weight() + 1024; }

}  // namespace

std::optional<Object> WholeObjects::find(const Source& source, const Object& cached) {
  const auto at = by_id_.find({source.id, cached.key()});
  if (at == by_id_.end()) return std::nullopt;
  const Object& whole = at->second->second;
  if (whole.resource_version() != cached.resource_version() || whole.uid() != cached.uid())
    return std::nullopt;
  by_use_.splice(by_use_.end(), by_use_, at->second);
  return whole;
}

Object WholeObjects::keep(const Source& source, const Object& whole) {
  const ObjectId id(source.id, whole.key());
  // The objects that one controller makes or reads are mostly alike.
  auto neighbour = by_id_.lower_bound(id);
  if (neighbour != by_id_.begin() &&
      (neighbour == by_id_.end() || neighbour->first.first != id.first))
    --neighbour;
  const Object* cached = source.snapshot.get(whole.key());
  Object kept(share_equal_parts(
      CacheOptions().project(whole).value(), cached != nullptr ? cached->value() : Value(),
      neighbour != by_id_.end() ? neighbour->second->second.value() : Value()));
  drop(id);
  // A token that never expires stays in memory only for the run that reads it.
  if (whole.kind() == "Secret" && whole["type"] == "kubernetes.io/service-account-token")
    return kept;
  by_id_.emplace(id, by_use_.emplace(by_use_.end(), id, kept));
  bytes_ += memory_of(kept);
  while (bytes_ > max_bytes_) drop(ObjectId(by_use_.front().first));
  return kept;
}

void WholeObjects::changed(const Source& source, const Change& change) {
  if (!change.before) return;
  const ObjectId id(source.id, change.before->key());
  const auto at = by_id_.find(id);
  if (at != by_id_.end() &&
      at->second->second.resource_version() == change.before->resource_version()) {
    drop(id);
  }
}

void WholeObjects::drop_all(const Source& source) {
  for (auto at = by_id_.lower_bound({source.id, Key()});
       at != by_id_.end() && at->first.first == source.id;) {
    drop(ObjectId((at++)->first));
  }
}

void WholeObjects::drop(const ObjectId& id) {
  const auto at = by_id_.find(id);
  if (at == by_id_.end()) return;
  bytes_ -= memory_of(at->second->second);
  by_use_.erase(at->second);
  by_id_.erase(at);
}

}  // namespace keelson::controller
