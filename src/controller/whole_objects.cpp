#include "src/controller/whole_objects.h"

namespace keelson::controller {
namespace {

// Its text, and roughly what the nodes of its metadata add.
std::size_t memory_of(const Object& object) { return object.value().weight() + 1024; }

}  // namespace

bool WholeObjects::are_needed_for(const Source& source) {
  const CacheOptions& options = source.cache->options();
  return options.query.metadata_only || options.projection;
}

std::optional<Object> WholeObjects::find(const Source& source, const Object& cached) {
  const auto at = by_id_.find({source.id, cached.key()});
  if (at == by_id_.end()) return std::nullopt;
  const Object& whole = at->second->second;
  if (whole.resource_version() != cached.resource_version()) return std::nullopt;
  by_use_.splice(by_use_.end(), by_use_, at->second);
  return whole;
}

Task<Result<Object>> WholeObjects::fetch(const Source* source, Key key) {
  const Id id(source->id, key);
  const auto [at, is_first] = flights_.try_emplace(id, std::make_shared<Flight>());
  const std::shared_ptr<Flight> flight = at->second;
  if (is_first) {
    const Result<Object> reply = co_await client_.get(source->resource, key);
    flight->reply = reply ? Result<Object>(keep(*source, *reply)) : reply;
    flights_.erase(id);
    flight->landed.notify();
  }
  while (!flight->reply) co_await flight->landed.wait();
  co_return *flight->reply;
}

Object WholeObjects::keep(const Source& source, const Object& whole) {
  const Id id(source.id, whole.key());
  Object kept = CacheOptions().project(whole);
  drop(id);
  by_id_.emplace(id, by_use_.emplace(by_use_.end(), id, kept));
  bytes_ += memory_of(kept);
  while (bytes_ > max_bytes_) drop(Id(by_use_.front().first));
  return kept;
}

void WholeObjects::changed(const Source& source, const Change& change) {
  if (!change.before) return;
  const Id id(source.id, change.before->key());
  const auto at = by_id_.find(id);
  if (at != by_id_.end() &&
      at->second->second.resource_version() == change.before->resource_version()) {
    drop(id);
  }
}

void WholeObjects::drop(const Id& id) {
  const auto at = by_id_.find(id);
  if (at == by_id_.end()) return;
  bytes_ -= memory_of(at->second->second);
  by_use_.erase(at->second);
  by_id_.erase(at);
}

}  // namespace keelson::controller
