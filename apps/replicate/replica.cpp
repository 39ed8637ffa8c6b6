#include "apps/replicate/replica.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/replicate/annotations.h"

namespace keelson::replicate {
namespace {

// A target as it should be, except for its bookkeeping annotations.
struct Draft {
  Object object;
  Record record;
  Names conflicts;
  bool has_own_content = false;
};

Object with_metadata_map(const Object& object, std::string_view field, const Value& entries) {
  return entries.size() == 0 ? object.without({"metadata", field})
                             : object.with({"metadata", field}, entries);
}

Precedence precedence_of(Origin origin, const Settings& settings) {
  if (origin == Origin::created || origin == Origin::pulled) return Precedence::source;
  return settings.overwrite_existing ? Precedence::overwrite : Precedence::target;
}

Draft draft_of(const Object& current, const Record& before, const Delivery& delivery,
               Precedence precedence) {
  const bool owned = before.owns_object();
  Merged content =
      merge(content_held(current, delivery.content), delivery.content, before.content, precedence);
  // Labels often say who manages an object, so they are copied only to an object that keelson owns.
  Merged labels =
      merge(current.labels(), owned ? delivery.labels : Value(), before.labels, Precedence::source);
  Merged annotations = merge(current.annotations(), delivery.annotations, before.annotations,
                             owned ? Precedence::source : precedence);

  Object object = with_content(current, content.entries);
  object = with_metadata_map(object, "labels", labels.entries);
  object = with_metadata_map(object, "annotations", annotations.entries);
  if (owned && !delivery.owners.is_null()) {
    object = with_metadata_map(object, "ownerReferences", delivery.owners);
  }
  const bool has_own_content =
      content.entries.size() > content.keys.managed.size() || !content.keys.kept.empty();
  std::ranges::move(annotations.conflicts, std::back_inserter(content.conflicts));
  return {.object = std::move(object),
          .record = {.source = delivery.source.key(),
                     .origin = before.origin,
                     .content = std::move(content.keys),
                     .labels = std::move(labels.keys),
                     .annotations = std::move(annotations.keys),
                     .cleanup = delivery.cleanup},
          .conflicts = std::move(content.conflicts),
          .has_own_content = has_own_content};
}

Object with_type(const Object& target, const Delivery& delivery) {
  const Value type = type_of_replica(delivery.source, delivery.content);
  return type.is_null() ? target : target.with({"type"}, type);
}

// The object without the fields that the server set, and without kubectl's copy of its old content.
Object as_new(const Object& object, const Resource& resource) {
  Object made =
      object.with({"metadata"}, Object::make(resource, object.ns(), object.name()).metadata());
  for (const std::string_view field : {"labels", "annotations", "ownerReferences"}) {
    made = with_metadata_map(made, field, object.metadata()[field]);
  }
  return made.without({"metadata", "annotations", annotation::kLastApplied});
}

Record starting_record(const Existing& target, Mode mode) {
  Record record = target.record.value_or(Record{.origin = Origin::merged});
  if (mode == Mode::pull) record.origin = Origin::pulled;
  return record;
}

bool is_up_to_date(const Existing& target, const Draft& draft) {
  if (draft.object != target.object || target.needs_record) return false;
  const Record& after = draft.record;
  if (!target.record) return after.content.managed.empty() && after.annotations.managed.empty();
  if (!has_only_peer_marks(target.object)) return after == *target.record;
  return !has_keys(target.object) || after.content == target.record->content;
}

// Whether a key that was copied into the target is no longer there afterwards.
bool withdraws_keys(const ManagedKeys& before, const ManagedKeys& after) {
  return std::ranges::any_of(before.managed, [&](const std::string& key) {
    return !std::ranges::binary_search(after.managed, key) &&
           !std::ranges::binary_search(before.kept, key);
  });
}

void warn_of_conflicts(Plan& plan, const Object& target, const Draft& draft) {
  if (draft.conflicts.empty()) return;
  plan.warn(target, "Conflict",
            fmt::format("keeps its own {}, which differs in {}: remove it here, or run with "
                        "--overwrite-existing",
                        quote(join(draft.conflicts, ", ")), draft.record.source.text()));
}

void warn_of_unchangeable(Plan& plan, const Object& target, std::string_view field,
                          const Key& source) {
  plan.warn(target, "Unchangeable",
            fmt::format("its {} cannot be changed to follow {}, and the object is not keelson's "
                        "alone to make again: delete it to get a new one",
                        field, source.text()));
}

}  // namespace

Delivery Delivery::of(const Object& source, const Intent& intent, Mode mode) {
  Delivery delivery{.mode = mode,
                    .source = source,
                    .content = intent.keys.apply(content_of(source, mode)),
                    .cleanup = intent.cleanup};
  if (mode == Mode::pull) return delivery;
  if (!intent.strip_labels) delivery.labels = source.labels();
  if (intent.keep_owners) delivery.owners = source.metadata()["ownerReferences"];
  delivery.annotations = intent.annotations.apply(source.annotations());
  return delivery;
}

void create_replica(Plan& plan, const Key& key, const Delivery& delivery, const Settings& settings,
                    Timestamp now) {
  const Object blank = with_type(Object::make(settings.resource, key.ns(), key.name()), delivery);
  const Draft draft = draft_of(blank, {.origin = Origin::created}, delivery, Precedence::source);
  plan.create(
      with_bookkeeping(draft.object, draft.record, delivery.source.resource_version(), now));
}

void update_replica(Plan& plan, const Existing& target, const Delivery& delivery,
                    const Settings& settings, Timestamp now) {
  const Object& current = target.object;
  const Key& source = delivery.source.key();
  const Record before = starting_record(target, delivery.mode);
  const Precedence precedence = precedence_of(before.origin, settings);
  Draft draft = draft_of(before.owns_object() ? with_type(current, delivery) : current, before,
                         delivery, precedence);

  // Replacing is a delete and then a create, and the create may fail. So it is done only when the
  // object holds nothing that cannot be copied from the source again.
  const bool may_replace = before.owns_object() && !draft.has_own_content && !target.is_source;
  if (!may_replace && unchangeable_difference(current, draft.object) == "type") {
    warn_of_unchangeable(plan, current, "type", source);
    draft = draft_of(current, before, delivery, precedence);
  }
  // If the target binds another role, the source's subjects must not be added to it, or they would
  // gain rights that nobody meant them to have.
  const bool has_other_role = std::ranges::count(draft.conflicts, "roleRef") > 0 &&
                              settings.resource == resources::role_bindings();
  const std::string_view stuck =
      has_other_role ? "roleRef" : unchangeable_difference(current, draft.object);
  if (!stuck.empty() && !may_replace) {
    warn_of_unchangeable(plan, current, stuck, source);
    return;
  }

  warn_of_conflicts(plan, current, draft);
  if (is_up_to_date(target, draft)) return;
  const Object desired =
      with_bookkeeping(draft.object, draft.record, delivery.source.resource_version(), now);
  if (!stuck.empty() || withdraws_keys(before.content, draft.record.content)) {
    plan.require_unchanged(delivery.source);
  }
  if (stuck.empty()) {
    plan.update(current, desired);
  } else {
    plan.remove(current).create(as_new(desired, settings.resource));
  }
}

void withdraw_replica(Plan& plan, const Object& target, const Record& record) {
  const Delivery nothing{.mode = Mode::pull, .source = target};
  const Draft draft = draft_of(target, record, nothing, Precedence::target);
  if (record.owns_object() && !draft.has_own_content && !is_default_account(target)) {
    plan.remove(target);
  } else if (unchangeable_difference(target, draft.object).empty()) {
    plan.update(target, without_bookkeeping(draft.object));
  } else {
    plan.warn(target, "Unchangeable",
              fmt::format("is immutable, so it keeps the keys that it got from {}",
                          record.source.text()));
  }
}

}  // namespace keelson::replicate
