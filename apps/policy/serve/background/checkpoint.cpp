#include "apps/policy/serve/background/checkpoint.h"

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

Value stored_progress(const Progress& progress) {
  std::vector<Member> pending;
  pending.reserve(progress.pending.size());
  for (const auto& [key, is_new] : progress.pending) pending.push_back({key, is_new});
  Value stored = Value::map({{"version", progress.version}, {"second", progress.second}});
  if (!progress.recent.empty()) {
    stored = stored.with(
        "young", Value::array(std::vector<Value>(progress.recent.begin(), progress.recent.end())));
  }
  return pending.empty() ? stored : stored.with("pending", Value::take_map(pending));
}

Progress read_progress(const Value& stored) {
  Progress progress{.version = stored["version"].as_integer(),
                    .second = stored["second"].as_integer()};
  for (const Value& uid : stored["young"].items()) progress.recent.emplace(uid.as_string());
  for (const Member& key : stored["pending"].members()) {
    progress.pending.emplace(key.name(), key.value.as_bool());
  }
  return progress;
}

Value stored_record(const Checkpoint::Record& record) {
  Value progress = Value::map();
  for (const auto& [name, each] : record.progress) {
    progress = progress.with(name, stored_progress(each));
  }
  return Value::map({{"uid", record.policy_uid},
                     {"path", record.policy_path},
                     {"crd", record.definition},
                     {"crdUid", record.definition_uid},
                     {"deletes", record.deletes_targets},
                     {"since", stored_progress(record.since)},
                     {"progress", progress}});
}

bool deletes_targets(const Rule& rule) {
  const RuleTraits& traits = rule.traits();
  return traits.type == RuleType::generate && traits.synchronizes &&
         !traits.orphans_on_policy_delete;
}

// This goes by the last version of the policy that had the rule, even if that was replaced before
// it was ever in force.
bool deleted_targets_at_last(const PolicySet& policy_set, const std::string& id,
                             const Checkpoint::Record& record) {
  for (auto former = policy_set.former.rbegin(); former != policy_set.former.rend(); ++former) {
    if (former->uid() != record.policy_uid) continue;
    const PolicySet::Entry entry = compile_entry(*former);
    if (!entry.policy) return false;
    for (const auto& rule : entry.policy->rules) {
      if (acts_later(*rule) && rule_id(*entry.policy, *rule) == id) return deletes_targets(*rule);
    }
  }
  return record.deletes_targets;
}

Checkpoint::Record first_record(const Object& policy, Timestamp time) {
  const bool is_unedited = policy.metadata()["generation"].as_integer() == 1;
  return {.policy_uid = std::string(policy.uid()),
          .since = {.version = version_of(policy),
                    .second = is_unedited ? creation_second(policy) : seconds_of(time)}};
}

}  // namespace

Checkpoint Checkpoint::from_value(const Value& stored) {
  const auto text = [](const Value& value) { return std::string(value.as_string()); };
  Checkpoint checkpoint;
  for (const Member& rule : stored["rules"].members()) {
    Record record{.policy_uid = text(rule.value["uid"]),
                  .policy_path = text(rule.value["path"]),
                  .definition = text(rule.value["crd"]),
                  .definition_uid = text(rule.value["crdUid"]),
                  .deletes_targets = rule.value["deletes"].as_bool(),
                  .since = read_progress(rule.value["since"])};
    for (const Member& each : rule.value["progress"].members()) {
      record.progress.emplace(each.name(), read_progress(each.value));
    }
    if (record.since.version > 0) checkpoint.rules.emplace(rule.name(), std::move(record));
  }
  for (const Value& target : stored["targets"].items()) {
    if (target.size() != 5) continue;
    const auto parts = target.items();
    checkpoint.targets.insert(
        {text(parts[0]), text(parts[1]), text(parts[2]), text(parts[3]), parts[4].as_bool()});
  }
  return checkpoint;
}

Value Checkpoint::value() const {
  std::vector<Member> records;
  records.reserve(rules.size());
  for (const auto& [id, record] : rules) records.push_back({id, stored_record(record)});
  std::vector<Value> resources;
  resources.reserve(targets.size());
  for (const Resource& each : targets) {
    resources.push_back(
        Value::array({each.group, each.version, each.plural, each.kind, each.namespaced}));
  }
  return Value::map(
      {{"rules", Value::take_map(records)}, {"targets", Value::take_array(resources)}});
}

void Checkpoint::follow(const PolicySet& policy_set, Timestamp time) {
  std::set<std::string> live;
  for (const PolicySet::Entry& entry : policy_set.entries) {
    const PolicySet::Kind* kind = policy_set.kind_of(entry.object);
    if (!entry.policy || kind == nullptr) continue;
    for (const auto& rule : entry.policy->rules) {
      if (!acts_later(*rule)) continue;
      Record& record = rules[*live.insert(rule_id(*entry.policy, *rule)).first];
      if (record.policy_uid != entry.object.uid()) record = first_record(entry.object, time);
      record.policy_path =
          api_path(kind->resource, entry.object.ns(), entry.object.name()).value_or("");
      record.definition = kind->resource.qualified_name();
      record.definition_uid = kind->definition;
      record.deletes_targets = deletes_targets(*rule);
    }
  }
  for (auto at = rules.begin(); at != rules.end();) {
    auto& [id, record] = *at;
    const PolicySet::Entry* entry =
        live.contains(id) ? nullptr : policy_set.find(record.policy_uid);
    const bool stays = live.contains(id) || (entry != nullptr && !entry->policy);
    if (!stays) record.deletes_targets = deleted_targets_at_last(policy_set, id, record);
    at = stays || record.deletes_targets ? std::next(at) : rules.erase(at);
  }
}

std::int64_t version_of(const Object& object) {
  return parse_integer(object.resource_version()).value_or(0);
}

std::int64_t creation_second(const Object& object) {
  return seconds_of(
      parse_timestamp(object.metadata()["creationTimestamp"].as_string()).value_or(Timestamp()));
}

std::int64_t seconds_of(Timestamp time) { return time.time_since_epoch() / 1s; }

}  // namespace keelson::policy::serve
