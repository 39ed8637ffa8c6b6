#include "apps/replicate/record.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/replicate/annotations.h"

namespace keelson::replicate {
namespace {

constexpr std::array<std::string_view, 4> kOrigins = {"created", "adopted", "merged", "pulled"};

Names sorted_names(std::string_view list) {
  Names names;
  for (const std::string_view name : split(list, ',')) {
    if (!name.empty()) names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

ManagedKeys read_managed_keys(const Value& managed, const Value& kept) {
  return {.managed = sorted_names(managed.as_string()), .kept = sorted_names(kept.as_string())};
}

std::string record_text(const Object& target, const Record& record) {
  std::vector<Member> fields = {{"at", target.key().text()},
                                {"origin", kOrigins.at(static_cast<std::size_t>(record.origin))}};
  const auto add = [&](std::string_view name, const Names& names) {
    if (!names.empty()) fields.push_back({name, join(names, ",")});
  };
  if (!has_keys(target)) add("fields", record.content.managed);
  add("kept", record.content.kept);
  add("labels", record.labels.managed);
  add("annotations", record.annotations.managed);
  add("keptAnnotations", record.annotations.kept);
  if (!record.cleanup) fields.push_back({"cleanup", false});
  return to_json(Value::map(std::move(fields)));
}

}  // namespace

std::optional<Record> read_record(const Object& object) {
  const Value& annotations = object.annotations();
  const auto source = split(annotations[annotation::kSource].as_string(), '/');
  if (source.size() != 2) return std::nullopt;
  const Value fields = parse_json(annotations[annotation::kRecord].as_string()).value_or(Value());
  const auto* origin = std::ranges::find(kOrigins, fields["origin"].as_string());
  if (origin == kOrigins.end() || fields["at"].as_string() != object.key().text()) {
    return std::nullopt;
  }
  const Value& managed =
      has_keys(object) ? annotations[annotation::kReplicatedKeys] : fields["fields"];
  return Record{.source = Key(source[0], source[1]),
                .origin = static_cast<Origin>(origin - kOrigins.begin()),
                .content = read_managed_keys(managed, fields["kept"]),
                .labels = read_managed_keys(fields["labels"], {}),
                .annotations = read_managed_keys(fields["annotations"], fields["keptAnnotations"]),
                .cleanup = fields["cleanup"].as_bool(true)};
}

bool is_restored(const Object& object) {
  // For a slow request, and for clocks that disagree.
  constexpr Duration kLeeway = 5min;
  const auto written = parse_timestamp(object.annotations()[annotation::kReplicatedAt].as_string());
  const auto created = parse_timestamp(object.metadata()["creationTimestamp"].as_string());
  return written && created && *written < *created - kLeeway;
}

bool has_only_peer_marks(const Object& object) {
  // When a source is deleted, kubernetes-replicator removes the key list from a target that has
  // keys of its own. Such an object is no longer a replica.
  return object.annotation(annotation::kVersion) && !object.annotation(annotation::kRecord) &&
         (!has_keys(object) || object.annotation(annotation::kReplicatedKeys));
}

Record record_from_marks(const Object& target, const Key& source, Mode mode) {
  const std::string_view keys = target.annotations()[annotation::kReplicatedKeys].as_string();
  return {
      .source = source,
      .origin = mode == Mode::push ? Origin::adopted : Origin::pulled,
      .content = {.managed = has_keys(target) ? sorted_names(keys) : fields_of_peer(target, mode)}};
}

Object with_bookkeeping(const Object& target, const Record& record, std::string_view source_version,
                        Timestamp now) {
  const auto present = target.annotations().members();
  std::vector<Member> annotations(present.begin(), present.end());
  annotations.push_back({annotation::kReplicatedAt, format_timestamp(now)});
  annotations.push_back({annotation::kVersion, source_version});
  annotations.push_back({annotation::kSource, record.source.text()});
  annotations.push_back({annotation::kRecord, record_text(target, record)});
  if (has_keys(target)) {
    annotations.push_back({annotation::kReplicatedKeys, join(record.content.managed, ",")});
  }
  return target.with({"metadata", "annotations"}, Value::map(std::move(annotations)));
}

Object without_bookkeeping(const Object& target) {
  Value annotations = target.annotations();
  for (const std::string_view name : annotation::kBookkeeping) {
    annotations = annotations.without(name);
  }
  return annotations.size() == 0 ? target.without({"metadata", "annotations"})
                                 : target.with({"metadata", "annotations"}, annotations);
}

}  // namespace keelson::replicate
