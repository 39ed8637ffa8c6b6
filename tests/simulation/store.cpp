#include "tests/simulation/store.h"

#include <algorithm>

#include "keelson/value/patch.h"

#include "apps/endpoints/names.h"
#include "examples/operator/site.h"

namespace keelson::simulation {
namespace {

Error not_found(const Key& key) {
  return Error(fmt::format("\"{}\" not found", key.name()), "NotFound", 404);
}

Error conflict(const Key& key) {
  return Error(fmt::format("{} has been modified", key.text()), "Conflict", 409);
}

Value with_field_of(const Value& map, const Value& other, std::string_view field) {
  const Value* wanted = other.find(field);
  if (wanted == nullptr) return map.without(field);
  return map[field] == *wanted ? map : map.with(field, *wanted);
}

// With the fields that only the server, or only the other endpoint, may write as they were.
Object as_updated(const Kind& kind, const Object& current, const Object& sent, bool of_status) {
  if (of_status) {
    Object reported(with_field_of(current.value(), sent.value(), "status"));
    // The Deployment controller writes its revision along with the status.
    if (current.kind() != "Deployment") return reported;
    return reported.with({"metadata"},
                         with_field_of(current.metadata(), sent.metadata(), "annotations"));
  }
  Value metadata = sent.metadata();
  if (sent.uid().empty()) metadata = metadata.with("uid", current.uid());
  for (const char* field :
       {"creationTimestamp", "deletionTimestamp", "generation", "resourceVersion"}) {
    metadata = with_field_of(metadata, current.metadata(), field);
  }
  if (kind.has_generation && sent["spec"] != current["spec"]) {
    metadata = metadata.with("generation", metadata["generation"].as_integer() + 1);
  }
  const Value document = sent.value().with("metadata", metadata);
  return normalized(
      Object(kind.has_status ? with_field_of(document, current.value(), "status") : document));
}

// Without the leaves that `before` has and `after` lacks.
Value without_dropped(Value live, const Value& before, const Value& after) {
  for (const Member& member : before.members()) {
    const std::string_view name = member.name();
    if (member.value.is_map() && live[name].is_map()) {
      live = live.with(name, without_dropped(live[name], member.value, after[name]));
    } else if (!after.contains(name)) {
      live = live.without(name);
    }
  }
  return live;
}

// With the garbage collector's finalizer for that policy, and without its other one.
Object with_propagation(const Object& object, std::string_view policy) {
  const auto present = object.metadata()["finalizers"].items();
  if (policy.empty() || (policy == "Background" && present.empty())) return object;
  std::vector<Value> finalizers(present.begin(), present.end());
  for (const auto& [name, finalizer] :
       {std::pair("Orphan", "orphan"), std::pair("Foreground", "foregroundDeletion")}) {
    std::erase(finalizers, Value(finalizer));
    if (policy == name) finalizers.emplace_back(finalizer);
  }
  return normalized(object.with({"metadata", "finalizers"}, Value::array(std::move(finalizers))));
}

}  // namespace

Timestamp wall_time() { return Timestamp(1'800'000'000s + now().time_since_epoch()); }

std::size_t Store::Table::position_of(std::int64_t version) const {
  return std::ranges::upper_bound(history, version, {}, &Commit::version) - history.begin();
}

Objects Store::Table::objects_at(std::int64_t version) const {
  const std::size_t position = position_of(version);
  return position == 0 ? Objects() : history[position - 1].objects;
}

Store::Store(std::function<void(const Commit&)> observer) : observer_(std::move(observer)) {
  for (const Kind& kind : served_kinds()) tables_.emplace_back().kind = &kind;
}

Store::Table* Store::find_table(std::string_view api_version, std::string_view plural) {
  for (Table& table : tables_) {
    const Resource& resource = table.kind->resource;
    if (resource.plural == plural && resource.api_version() == api_version) return &table;
  }
  return nullptr;
}

Store::Table& Store::table_of(const Object& object) {
  const std::string_view kind = object.kind();
  for (Table& table : tables_) {
    if (table.kind->resource.kind == kind) return table;
  }
  fatal(fmt::format("the fake API server has no kind {}", kind));
}

const Objects& Store::all(const Resource& resource) {
  for (const Table& table : tables_) {
    if (table.kind->resource.kind == resource.kind) return table.objects;
  }
  fatal(fmt::format("the fake API server has no kind {}", resource.kind));
}

Result<Object> Store::get(const Resource& resource, const Key& key) {
  const Object* found = find(resource, key);
  if (found == nullptr) return not_found(key);
  return *found;
}

Result<> Store::check_namespace(const Object& object) {
  if (object.ns().empty()) return {};
  KEELSON_TRY(const Object ns, get(resources::namespaces(), Key("", object.ns())));
  if (!ns.is_deleting()) return {};
  return Error("the namespace is being terminated", "NamespaceTerminating", 403);
}

Result<Object> Store::create(Actor actor, Object object) {
  Table& table = table_of(object);
  KEELSON_CHECK(check_namespace(object));
  Value metadata = object.metadata().without("deletionTimestamp");
  const std::int64_t serial = version_ + lost_versions_;
  if (object.name().empty()) {
    // Not in the order of their making, as real ones are not.
    metadata = metadata.with("name", fmt::format("{}{:05}", metadata["generateName"].as_string(),
                                                 serial * 61'803 % 100'000));
  }
  metadata = metadata.with("uid", fmt::format("uid-{}", serial + 1))
                 .with("creationTimestamp", format_timestamp(wall_time()));
  if (table.kind->has_generation) metadata = metadata.with("generation", 1);
  const Value document = object.value().with("metadata", metadata);
  object = normalized(Object(table.kind->has_status ? document.without("status") : document));
  if (!object.resource_version().empty()) {
    return Error("a new object may not have a resourceVersion", "InternalError", 500);
  }
  if (table.objects.find(object.key()) != nullptr) {
    return Error(fmt::format("{} already exists", object.key().text()), "AlreadyExists", 409);
  }
  live_uids_.emplace(object.uid());
  return commit(actor, table, object);
}

Result<Object> Store::update(Actor actor, const Object& object, bool of_status) {
  Table& table = table_of(object);
  KEELSON_TRY(Object current, get(table.kind->resource, object.key()));
  const std::string_view version = object.resource_version();
  if (!version.empty() && version != current.resource_version()) return conflict(object.key());
  Object next = as_updated(*table.kind, current, object, of_status);
  KEELSON_CHECK(check_update(current, next));
  if (next == current) return current;
  if (!next.is_deleting() || is_held(next)) return commit(actor, table, next);
  erase(actor, table, next.key());
  return next;
}

Result<Object> Store::apply(Actor actor, const Object& object) {
  const Object* current = table_of(object).objects.find(object.key());
  const auto merged = [&] {
    const Value& before = applied_by_uid_[std::string(current->uid())];
    return Object(apply_merge_patch(without_dropped(current->value(), before, object.value()),
                                    object.value()));
  };
  const Object wanted = object.without({"metadata", "resourceVersion"});
  KEELSON_TRY(Object written, current != nullptr ? update(actor, merged()) : create(actor, wanted));
  applied_by_uid_[std::string(written.uid())] = wanted.value();
  return written;
}

Result<> Store::remove(Actor actor, const Object& object, const DeleteOptions& options) {
  Table& table = table_of(object);
  KEELSON_TRY(const Object current, get(table.kind->resource, object.key()));
  if ((!options.uid.empty() && options.uid != current.uid()) ||
      (!options.resource_version.empty() &&
       options.resource_version != current.resource_version())) {
    return conflict(current.key());
  }
  const Object next = with_propagation(current, options.propagation);
  if (!is_held(next)) {
    erase(actor, table, current.key());
  } else if (!current.is_deleting()) {
    commit(actor, table,
           next.with({"metadata", "deletionTimestamp"}, format_timestamp(wall_time())));
  } else if (next != current) {
    commit(actor, table, next);
  }
  return {};
}

Object Store::commit(Actor actor, Table& table, const Object& object) {
  Commit made{.actor = actor, .version = ++version_};
  Object stored = object.with({"metadata", "resourceVersion"}, std::to_string(version_));
  if (const Object* before = table.objects.find(object.key())) made.before = *before;
  made.after = stored;
  made.objects = table.objects = table.objects.with(stored.key(), stored);
  table.history.push_back(made);
  table.grown.notify();
  if (stored.is_deleting() || is_garbage(stored)) {
    may_have_chores_ = true;
    chores_.notify();
  }
  if (observer_) observer_(made);
  return stored;
}

void Store::erase(Actor actor, Table& table, const Key& key) {
  Commit made{.actor = actor, .version = ++version_};
  const Object gone = *table.objects.find(key);
  made.before = gone;
  made.objects = table.objects = table.objects.without(gone.key());
  live_uids_.erase(std::string(gone.uid()));
  table.history.push_back(made);
  table.grown.notify();
  may_have_chores_ = true;
  chores_.notify();
  if (observer_) observer_(made);
  if (gone.kind() == "Service") {
    static_cast<void>(remove(
        Actor::cluster, Object::make(endpoints::endpoints_resource(), gone.ns(), gone.name())));
  }
}

void Store::restore(const Backup& backup) {
  ++restores_;
  lost_versions_ += version_ - backup.version;
  version_ = oldest_version_ = backup.version;
  live_uids_ = backup.live_uids;
  applied_by_uid_ = backup.applied_by_uid;
  for (Table& table : tables_) {
    table.objects = table.objects_at(version_);
    table.history.resize(table.position_of(version_));
    table.grown.notify();
  }
  may_have_chores_ = true;
  chores_.notify();
}

std::span<const Resource> Store::collected_kinds() {
  static const std::array kKinds{resources::namespaces(), resources::config_maps(),
                                 resources::nodes(), resources::pods(), kSites};
  return kKinds;
}

bool Store::is_held(const Object& object) const {
  return object.metadata().contains("finalizers") ||
         (object.kind() == "Namespace" &&
          (!leaves_chores_to_program || object.at({"spec", "finalizers"}).size() > 0));
}

bool Store::is_garbage(const Object& object) const {
  const auto owners = object.metadata()["ownerReferences"].items();
  return !owners.empty() && std::ranges::none_of(owners, [&](const Value& owner) {
    return live_uids_.contains(owner["uid"].as_string());
  });
}

// Deletes one dependent of an owner that waits for them, or lets the owner go when none is left.
bool Store::advance_foreground_deletion(const Object& owner) {
  if (std::ranges::count(owner.metadata()["finalizers"].items(), Value("foregroundDeletion")) == 0)
    return false;
  bool is_blocked = false;
  for (const Table& table : tables_) {
    for (const auto& [key, object] : table.objects) {
      if (!object.is_controlled_by(owner)) continue;
      if (!object.is_deleting()) return remove(Actor::cluster, object).has_value();
      is_blocked = true;
    }
  }
  return !is_blocked && update(Actor::cluster, with_propagation(owner, "Background")).has_value();
}

bool Store::do_one_chore() {
  Table& namespaces = tables_.front();
  std::map<std::string_view, bool> is_occupied;
  for (const auto& [key, ns] : namespaces.objects) {
    if (ns.is_deleting()) is_occupied[ns.name()] = ns.metadata().contains("finalizers");
  }
  for (Table& table : tables_) {
    for (const auto& [key, object] : table.objects) {
      const auto terminating = is_occupied.find(key.ns());
      if (terminating != is_occupied.end()) terminating->second = true;
      if ((terminating != is_occupied.end() || is_garbage(object)) && !object.is_deleting()) {
        return remove(Actor::cluster, object).has_value();
      }
      if (object.is_deleting() && advance_foreground_deletion(object)) return true;
    }
  }
  const auto empty = std::ranges::find_if(is_occupied, [](const auto& ns) { return !ns.second; });
  if (empty == is_occupied.end()) return false;
  erase(Actor::cluster, namespaces, Key("", empty->first));
  return true;
}

Task<> Store::keep_house(std::function<Duration()> pause) {
  while (!leaves_chores_to_program) {
    while (!may_have_chores_) co_await chores_.wait();
    co_await sleep_for(pause());
    may_have_chores_ = do_one_chore();
  }
}

}  // namespace keelson::simulation
