#include "apps/replicate/tests/model.h"

#include "keelson/value/patch.h"

#include "apps/replicate/reconcile.h"

namespace keelson::replicate {

void Model::edit(const Key& key, const Value& patch) {
  if (patch.is_null()) {
    store(key, patch);
    return;
  }
  const Resource& resource = key.ns().empty() ? resources::namespaces() : settings_.resource;
  const Value present = get(key);
  store(key, apply_merge_patch(
                 present.is_null() ? Object::make(resource, key.ns(), key.name()).value() : present,
                 patch));
}

Value Model::get(const Key& key) const {
  const auto found = objects_.find(key);
  return found == objects_.end() ? Value() : found->second.value();
}

void Model::store(const Key& key, const Value& document) {
  const CacheOptions cache =
      key.ns().empty() ? namespace_cache() : object_cache(settings_.resource);
  Change change;
  if (const auto old = objects_.extract(key)) change.before = cache.project(old.mapped());
  if (!document.is_null()) {
    Object object =
        Object(document).with({"metadata", "resourceVersion"}, std::to_string(++version_));
    if (object.uid().empty()) {
      object =
          object.with({"metadata", "uid"}, std::to_string(version_))
              .with({"metadata", "creationTimestamp"}, format_timestamp(Timestamp(version_ * 1s)));
    }
    change.after = cache.project(object);
    objects_.emplace(key, object);
  }
  changes_.push_back(change);
}

View Model::view() const {
  std::vector<Object> objects;
  objects.reserve(objects_.size());
  for (const auto& [key, object] : objects_) objects.push_back(object);
  return View::of(objects, {namespace_cache(), object_cache(settings_.resource)});
}

void Model::restart(Settings settings) {
  settings_ = std::move(settings);
  keys_.clear();
  changes_.clear();
  for (const Resource& resource : {resources::namespaces(), settings_.resource}) {
    for (const Object& cached : view().list(resource)) changes_.push_back({.after = cached});
  }
}

void Model::trigger(const Controller& controller, View& view) {
  for (const Change& change : std::exchange(changes_, {})) {
    const Object& object = change.latest();
    if (!object.ns().empty() && controller.wanted(object)) keys_.try_emplace(object.key());
    for (const Trigger& each : controller.triggers) {
      if (each.resource.kind != object.kind()) continue;
      for (const Key& key : each.keys(change, view)) keys_.try_emplace(key);
    }
  }
}

int Model::pass(const Controller& controller) {
  View cluster = view();
  trigger(controller, cluster);
  warnings_.clear();
  int writes = 0;
  for (const auto& [key, remembered] : std::exchange(keys_, {})) {
    const Plan plan = reconcile(key, remembered, cluster, settings_).value();
    for (const Notice& notice : plan.notices()) {
      warnings_.insert(fmt::format("{} {}", notice.about.key().text(), notice.reason));
    }
    for (const Write& write : plan.writes()) {
      if (write.verb == Write::Verb::remove && plan.live_reads().empty()) fatal("a blind delete");
      for (const LiveRead& read : plan.live_reads()) checks_.insert(read.describe());
      if (write.object.key() != key) fatal("a plan wrote to another key");
      if (write.verb == Write::Verb::create && objects_.contains(key)) fatal("created twice");
      edit(key, write.verb == Write::Verb::create ? write.object.value() : write.patch);
      ++writes;
    }
    const auto cached = cluster.get(settings_.resource, key);
    if (!plan.empty() || (cached && controller.wanted(*cached))) {
      keys_.emplace(key, plan.memory().value_or(remembered));
    }
  }
  return writes;
}

int Model::settle() {
  const Controller running = controller(settings_);
  checks_.clear();
  int total = 0;
  for (int passes = 0; passes < 12; ++passes) {
    const int writes = pass(running);
    if (writes == 0) return total;
    total += writes;
  }
  return -1;
}

}  // namespace keelson::replicate
