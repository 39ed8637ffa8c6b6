#include "tests/simulation/replication_model.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

bool lists(std::optional<std::string_view> list, std::string_view name) {
  return list && (*list == "*" || std::ranges::count(split(*list, ','), name) > 0);
}

bool pushes(const Object& source, const Key& target, std::string_view team) {
  const auto selector = source.annotation(mark::kToMatching);
  return source.key() != target &&
         source.annotation(mark::kAs).value_or(source.name()) == target.name() &&
         (lists(source.annotation(mark::kTo), target.ns()) ||
          (selector && selector->substr(selector->find('=') + 1) == team)) &&
         !lists(source.annotation(mark::kNotTo), target.ns());
}

bool lets_pull(const Object& source, const Key& target, std::string_view team) {
  return pushes(source, target, team) ||
         (source.annotation(mark::kAllowed) == "true" &&
          lists(source.annotation(mark::kAllowedNamespaces), target.ns()) &&
          !lists(source.annotation(mark::kNotTo), target.ns()));
}

Value offer_of(const Object& source) {
  const auto chosen = source.annotation(mark::kKeys);
  Value offer = source["data"];
  for (const Member& key : source["data"].members()) {
    if (chosen && !lists(chosen, key.name())) offer = offer.without(key.name());
  }
  return offer;
}

bool is_source(const Object& object) {
  return object.annotation(mark::kTo) || object.annotation(mark::kToMatching) ||
         object.annotation(mark::kAllowed) == "true";
}

// A copy that a user made of a replica names another place.
std::string_view source_named_by(const Object& object) {
  const std::string_view record = object.annotation(mark::kRecord).value_or("");
  if (!record.contains(fmt::format(R"("at":"{}")", object.key().text()))) return {};
  return object.annotation(mark::kSource).value_or("");
}

bool has_only_peer_marks(const Object& object) {
  return object.annotation(mark::kVersion) && !object.annotation(mark::kRecord);
}

bool record_says(const Object& replica, std::string_view text) {
  return replica.annotation(mark::kRecord).value_or("").contains(text);
}

bool is_left_alone(const Object& replica) { return record_says(replica, R"("cleanup":false)"); }

Value users_annotations(const Object& object) {
  Value annotations = object.annotations().is_map() ? object.annotations() : Value::map();
  for (const Member& entry : object.annotations().members()) {
    if (entry.name().contains("/replicated-") || entry.name() == mark::kRecord) {
      annotations = annotations.without(entry.name());
    }
  }
  return annotations;
}

Result<> check_keys(const Object& target, const Object& source, bool source_wins) {
  const Value offer = offer_of(source);
  const auto copied = target.annotation(mark::kCopiedKeys);
  for (const Member& key : offer.members()) {
    const Value* held = target["data"].find(key.name());
    if (held == nullptr || (*held != key.value && (source_wins || lists(copied, key.name())))) {
      return finding(kWrongState, target,
                     fmt::format("lacks {} of {}", key.name(), source.key().text()));
    }
  }
  for (const std::string_view name : split(copied.value_or(""), ',')) {
    if (!name.empty() && !offer.contains(name)) {
      return finding(kWrongState, target, fmt::format("still has a copy of {}", name));
    }
  }
  return {};
}

}  // namespace

Result<> ReplicationModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  if (object.kind() != resource_.kind) {
    if (commit.actor == Actor::program) return finding(kTrespass, object, "was written");
    teams_[std::string(object.name())].emplace(object.label("team").value_or(""));
    return {};
  }
  Past& past = pasts_[std::string(object.uid())];
  if (commit.actor == Actor::program && commit.before) KEELSON_CHECK(check_ownership(commit, past));
  if (commit.actor == Actor::program && commit.after) {
    for (const Member& key : object["data"].members()) {
      const bool is_new = !commit.before || (*commit.before)["data"][key.name()] != key.value;
      if (is_new && !was_ever_allowed(object, key)) {
        return finding(kLeak, object, fmt::format("got {}, which no source allowed", key.name()));
      }
    }
  }
  if (commit.after) remember(commit, past);
  return {};
}

Result<> ReplicationModel::check_ownership(const Commit& commit, const Past& past) const {
  const Object& before = *commit.before;
  const bool deletes = !commit.after || commit.after->is_deleting() != before.is_deleting();
  if (deletes && (!past.was_made_by_program || is_source(before))) {
    return finding(kTrespass, before, "was deleted, and is a user's");
  }
  const Object& after = commit.latest();
  if (users_annotations(before) != users_annotations(after) ||
      (!past.was_made_by_program && before.labels() != after.labels())) {
    return finding(kTrespass, before, "had a user's metadata changed");
  }
  for (const Member& key : before["data"].members()) {
    if (deletes || after["data"][key.name()] != key.value) {
      KEELSON_CHECK(check_lost_key(commit, past, key));
    }
  }
  return {};
}

Result<> ReplicationModel::check_lost_key(const Commit& commit, const Past& past,
                                          const Member& key) const {
  const bool is_replaced = commit.after && !commit.after->is_deleting()
                               ? (*commit.after)["data"].contains(key.name())
                               : may_be_remade(*commit.before, key.name());
  const bool source_wins = past.was_made_by_program || past.has_pulled;
  const bool follows =
      past.followed.contains(key.name()) || shared_values_.contains(key.value.as_string());
  const bool is_allowed = is_replaced ? source_wins || overwrites_ || follows
                                      : past.added.contains(key.name()) || (source_wins && follows);
  if (is_allowed) return {};
  return finding(kTrespass, commit.latest(), fmt::format("lost its own {}", key.name()));
}

// A replica that cannot be changed is deleted and made again, with its source's value for the key.
bool ReplicationModel::may_be_remade(const Object& replica, std::string_view key) const {
  return std::ranges::any_of(versions_, [&](const Object& source) {
    return is_source(source) && offer_of(source).contains(key) &&
           (replica["immutable"].as_bool() || replica["type"] != source["type"]);
  });
}

// A cache may be stale, so any one version of a source will do: but that one must both hold the
// value and allow the copy.
bool ReplicationModel::was_ever_allowed(const Object& target, const Member& key) const {
  const auto from = target.annotation(mark::kFrom);
  const auto allows = [&](const Object& source) {
    if (source["data"][key.name()] != key.value || !offer_of(source).contains(key.name())) {
      return false;
    }
    return std::ranges::any_of(teams_.find(target.ns())->second, [&](std::string_view team) {
      return from ? *from == source.key().text() && lets_pull(source, target.key(), team)
                  : pushes(source, target.key(), team);
    });
  };
  return std::any_of(versions_.rbegin(), versions_.rend(), allows);
}

void ReplicationModel::remember(const Commit& commit, Past& past) {
  const Object& object = commit.latest();
  const Value& data_before = commit.before ? (*commit.before)["data"] : Value();
  if (object.annotations().size() > 0) versions_.push_back(object);
  if (object.annotation(mark::kFrom)) past.has_pulled = true;
  if (object.annotation(mark::kCleanup)) lenient_sources_.emplace(object.key().text());
  const bool is_peers = !commit.before && has_only_peer_marks(object);
  if (commit.actor != Actor::program) past.may_be_kept = true;
  if (commit.actor != Actor::program && !is_peers) {
    if (commit.before || !object.annotation(mark::kRecord)) return;
    for (const Member& key : object["data"].members())
      shared_values_.emplace(key.value.as_string());
    return;
  }
  if (!commit.before) past.was_made_by_program = true;
  for (const Member& key : object["data"].members()) {
    const Value* old = data_before.find(key.name());
    if (old == nullptr) past.added.emplace(key.name());
    if (old == nullptr || *old != key.value) shared_values_.emplace(key.value.as_string());
    if (shared_values_.contains(key.value.as_string())) past.followed.emplace(key.name());
  }
  for (const Member& key : data_before.members()) {
    if (object["data"].contains(key.name())) continue;
    past.added.erase(std::string(key.name()));
    past.followed.erase(std::string(key.name()));
  }
  if (commit.before && lenient_sources_.contains(source_named_by(*commit.before))) {
    past.may_be_kept = true;
  }
}

const Object* ReplicationModel::find(std::string_view key) const {
  const std::size_t slash = key.find('/');
  return store_->find(resource_, Key(key.substr(0, slash), key.substr(slash + 1)));
}

std::string_view ReplicationModel::team_of(std::string_view ns) const {
  return store_->find(resources::namespaces(), Key("", ns))->label("team").value_or("");
}

std::vector<Object> ReplicationModel::pushers_of(const Key& target) const {
  std::vector<Object> pushers;
  const std::string_view team = team_of(target.ns());
  for (const auto& [key, source] : store_->all(resource_)) {
    if (pushes(source, target, team)) pushers.push_back(source);
  }
  return pushers;
}

// Whether `source` may get its own content from `target`, so that they form a circle.
bool ReplicationModel::may_descend(const Object& source, const Key& target) const {
  std::vector<Object> reached{source};
  for (std::size_t at = 0; at < reached.size(); ++at) {
    const Object step = reached[at];
    if (step.key() == target) return true;
    std::vector<Object> upstream;
    if (const auto from = step.annotation(mark::kFrom)) {
      if (const Object* pulled = find(*from)) upstream.push_back(*pulled);
    } else if (!source_named_by(step).empty() || has_only_peer_marks(step)) {
      upstream = pushers_of(step.key());
    }
    for (const Object& next : upstream) {
      if (std::ranges::count(reached, next.key(), &Object::key) == 0) reached.push_back(next);
    }
  }
  return false;
}

Result<> ReplicationModel::check_rest() const {
  std::set<Key> targets;
  for (const auto& [key, object] : store_->all(resource_)) {
    targets.insert(key);
    for (const auto& [ns, unused] : store_->all(resources::namespaces())) {
      targets.emplace(ns.name(), object.annotation(mark::kAs).value_or(key.name()));
    }
  }
  for (const Key& key : targets) KEELSON_CHECK(check_target(key));
  return {};
}

Result<> ReplicationModel::check_target(const Key& key) const {
  const std::vector<Object> pushers = pushers_of(key);
  const Object* target = store_->find(resource_, key);
  if (target == nullptr) {
    if (pushers.empty()) return {};
    return finding(kWrongState, pushers.front(), fmt::format("has no replica {}", key.text()));
  }
  if ((*target)["immutable"].as_bool() || target->annotation(mark::kMisspelt)) return {};
  if (const auto from = target->annotation(mark::kFrom)) return check_pull(*target, *from);
  const Object* former = find(source_named_by(*target));
  if (former != nullptr && former->annotation(mark::kMisspelt)) return {};
  return pushers.empty() ? check_unpushed(*target) : check_push(*target, pushers);
}

Result<> ReplicationModel::check_pull(const Object& target, std::string_view from) const {
  const Object* source = find(from);
  if (source == nullptr) {
    if (source_named_by(target) != from || is_left_alone(target)) return {};
    return finding(kWrongState, target, "still follows a source that is gone");
  }
  if (!lets_pull(*source, target.key(), team_of(target.ns())) ||
      may_descend(*source, target.key())) {
    return {};
  }
  const bool is_linked = source_named_by(target) == from;
  return check_keys(is_linked ? target : target.without({"metadata", "annotations"}), *source,
                    true);
}

Result<> ReplicationModel::check_push(const Object& target,
                                      const std::vector<Object>& pushers) const {
  const auto circles = [&](const Object& source) { return may_descend(source, target.key()); };
  if (std::ranges::any_of(pushers, circles)) return {};
  const std::string_view named = source_named_by(target);
  if (named.empty()) {
    // It is a source, or it has a value of its own for every key.
    const Object bare = target.without({"metadata", "annotations"});
    const auto adds_nothing = [&](const Object& source) {
      return check_keys(bare, source, overwrites_).has_value();
    };
    if (is_source(target) || std::ranges::any_of(pushers, adds_nothing)) return {};
    return finding(kWrongState, target, "follows none of the sources that push to it");
  }
  const Object* source = find(named);
  if (source == nullptr || std::ranges::count(pushers, source->key(), &Object::key) == 0) {
    return finding(kWrongState, target, "follows a source that does not push to it");
  }
  const bool is_created = record_says(target, R"("origin":"created")");
  const Value& tier = source->labels()["tier"];
  const bool has_labels = tier.is_null() || target.labels()["tier"] == tier;
  if (is_created && !pasts_.find(target.uid())->second.may_be_kept &&
      (target["type"] != (*source)["type"] || !has_labels ||
       target["data"].size() != offer_of(*source).size())) {
    return finding(kWrongState, target, "is not a true copy");
  }
  return check_keys(target, *source, is_created || overwrites_);
}

Result<> ReplicationModel::check_unpushed(const Object& target) const {
  if (is_left_alone(target)) return {};
  if (source_named_by(target).empty() && pasts_.find(target.uid())->second.may_be_kept) return {};
  return finding(kWrongState, target, "is a replica that no source pushes to");
}

}  // namespace keelson::simulation
