#include "apps/replicate/intent.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"
#include "keelson/cache/cache.h"

#include "apps/replicate/annotations.h"
#include "apps/replicate/near_miss.h"

namespace keelson::replicate {
namespace {

bool is_by_user(const Member& entry) {
  const std::string_view name = entry.name();
  return annotation::is_about_replication(name) &&
         std::ranges::count(annotation::kBookkeeping, name) == 0;
}

// If `name` is one of keelson's annotations written with kubernetes-replicator's prefix, an easy
// mistake when they stand side by side, this gives the right name. Otherwise it is empty.
std::string_view misplaced_as(std::string_view name) {
  if (!name.starts_with(annotation::kPeerPrefix)) return {};
  name.remove_prefix(annotation::kPeerPrefix.size());
  for (const std::string_view own :
       {annotation::kAs, annotation::kNotTo, annotation::kKeys, annotation::kFromKeys,
        annotation::kAnnotations, annotation::kCleanup}) {
    if (own.substr(own.find('/') + 1) == name) return own;
  }
  return {};
}

template <class T, class Field>
Result<> assign(Field& field, Result<T> parsed) {
  if (!parsed) return parsed.error();
  field = *std::move(parsed);
  return {};
}

Result<> assign_patterns(Patterns& field, std::string_view text) {
  field = Patterns(text);
  if (!field.problem().empty()) return Error(field.problem());
  return {};
}

Result<bool> parse_switch(std::string_view text) {
  if (const auto value = parse_boolean(text)) return *value;
  return fail("{} is neither true nor false", quote(text));
}

Result<Key> parse_source(std::string_view text) {
  const auto parts = split(trim(text), '/');
  if (parts.size() != 2 || !is_dns_label(parts[0]) || !is_path_segment(parts[1])) {
    return fail("{} is not namespace/name", quote(text));
  }
  return Key(parts[0], parts[1]);
}

Result<std::string> parse_replica_name(const Object& object, std::string_view text) {
  const std::string_view name = trim(text);
  const bool is_rbac = object.api_version() == resources::roles().api_version();
  if (is_rbac ? is_path_segment(name) : is_dns_subdomain(name)) return std::string(name);
  return fail("{} is not a valid name for a {}", quote(text), object.kind());
}

Result<KeySelection> parse_keys(const Object& object, std::string_view text) {
  if (!has_keys(object)) return fail("only Secrets and ConfigMaps have keys");
  return KeySelection::parse(text);
}

Result<> unknown_annotation(std::string_view name) {
  const std::string_view meant = meant_by(name);
  if (meant.empty()) return fail("there is no such annotation");
  return fail("there is no such annotation (did you mean {}?)", meant);
}

Result<> read_peer_annotation(Intent& intent, std::string_view name, std::string_view text) {
  if (name == annotation::kTo) return assign_patterns(intent.to, text);
  if (name == annotation::kToMatching) {
    return assign(intent.to_matching, LabelSelector::parse(text));
  }
  if (name == annotation::kFrom) return assign(intent.from, parse_source(text));
  if (name == annotation::kAllowed) return assign(intent.allows_pulls, parse_switch(text));
  if (name == annotation::kAllowedNamespaces) {
    return assign_patterns(intent.allowed_namespaces, text);
  }
  if (name == annotation::kStripLabels || name == annotation::kKeepOwners) return {};
  return unknown_annotation(name);
}

Result<> read_own_annotation(Intent& intent, const Object& object, const Member& entry) {
  const std::string_view name = entry.name();
  const std::string_view text = entry.value.as_string();
  if (name == annotation::kAs) return assign(intent.replica_name, parse_replica_name(object, text));
  if (name == annotation::kNotTo) return assign_patterns(intent.not_to, text);
  if (name == annotation::kKeys) return assign(intent.keys, parse_keys(object, text));
  if (name == annotation::kFromKeys) return assign(intent.from_keys, parse_keys(object, text));
  if (name == annotation::kCleanup) {
    // A value that does not parse was most likely meant to turn cleanup off, and off is the safe
    // side.
    intent.cleanup = false;
    return assign(intent.cleanup, parse_switch(text));
  }
  if (name == annotation::kAnnotations) {
    return assign(intent.annotations, AnnotationSelection::parse(text));
  }
  if (const std::string_view meant = misplaced_as(name); !meant.empty()) {
    if (meant == annotation::kCleanup) intent.cleanup = false;
    return fail("its name is {}", meant);
  }
  return unknown_annotation(name);
}

Intent read_intent(const Object& object) {
  Intent intent{
      .pushes = object.annotation(annotation::kTo) || object.annotation(annotation::kToMatching),
      .replica_name = std::string(object.name()),
      // As in kubernetes-replicator, any value strips and only "true" keeps.
      .strip_labels = object.annotation(annotation::kStripLabels).has_value(),
      .keep_owners = object.annotation(annotation::kKeepOwners) == "true",
      .pulls = object.annotation(annotation::kFrom).has_value()};
  for (const Member& entry : object.annotations().members()) {
    if (!is_by_user(entry)) continue;
    const bool is_own =
        entry.name().starts_with(annotation::kOwnPrefix) || !misplaced_as(entry.name()).empty();
    const auto read = is_own ? read_own_annotation(intent, object, entry)
                             : read_peer_annotation(intent, entry.name(), entry.value.as_string());
    if (read) continue;
    if (intent.problem.empty()) intent.problem = read.error().within(entry.name()).message();
    intent.is_frozen = intent.is_frozen || is_own;
  }
  if (intent.is_frozen) intent.from.reset();
  return intent;
}

}  // namespace

Object project(const Object& object) {
  const auto annotations = object.annotations().members();
  Traits traits{.near_miss = find_near_miss(object)};
  if (std::ranges::any_of(annotations, is_by_user)) {
    traits.intent = std::make_shared<const Intent>(read_intent(object));
    traits.created = object.metadata()["creationTimestamp"].as_string();
  }
  if (object.annotation(annotation::kRecord)) traits.record = read_record(object);
  traits.is_restored = traits.record && is_restored(object);
  if (has_only_peer_marks(object)) {
    traits.peer_version = object.annotations()[annotation::kVersion].as_string();
  }
  if (!traits.intent && !traits.record && !traits.peer_version && traits.near_miss.empty()) {
    return identity_of(object);
  }
  return identity_of(object).with_attachment(std::move(traits));
}

const Traits& traits_of(const Object& cached) {
  static const Traits kNone;
  const auto* traits = cached.attachment<Traits>();
  return traits != nullptr ? *traits : kNone;
}

const Intent& intent_of(const Object& cached) {
  static const Intent kNone;
  const auto& intent = traits_of(cached).intent;
  return intent ? *intent : kNone;
}

}  // namespace keelson::replicate
