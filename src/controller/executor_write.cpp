// How the executor makes one write.

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "src/controller/describe.h"
#include "src/controller/edits.h"
#include "src/controller/executor.h"

namespace keelson::controller {
namespace {

using Verb = Write::Verb;

const Value& version_of(const Object& object) { return object.metadata()["resourceVersion"]; }

bool is_in_query(const Query& query, const Object& object) {
  return (query.ns.empty() || query.ns == object.ns()) && query.labels.matches(object.labels()) &&
         query.fields.matches(object.value());
}

// Whether the write is given as a difference from the object that was read.
bool is_edit(const Write& write) {
  return write.verb == Verb::replace || (write.verb == Verb::update && !write.patch_type);
}

bool may_have_happened(const Error& error) {
  return error.code() >= 500 || (error.code() == 0 && error.reason() != "Unsent");
}

const Object* cached_in(const Source* source, const Key& key) {
  return source != nullptr ? source->snapshot.get(key) : nullptr;
}

std::string version_key(const Object& object) {
  return fmt::format("{} {}", object.uid(), object.resource_version());
}

// The cached objects that deleting a collection will certainly delete.
std::vector<Object> cached_matches(const Source* source, const Query& query) {
  if (source == nullptr) return {};
  // A label or field that the cache leaves out would read as missing, and so match wrongly.
  const bool selects = !query.labels.requirements().empty() || !query.fields.requirements().empty();
  if (selects && source->is_partial()) return {};
  std::vector<Object> matches = source->snapshot.list(query.ns, query.labels);
  std::erase_if(matches, [&](const Object& each) { return !query.fields.matches(each.value()); });
  return matches;
}

}  // namespace

Task<Result<>> Executor::perform(Write write) {
  if (write.patch_type == PatchType::json) co_return Error("a plan cannot guard a JSON patch");
  const Object& object = write.object;
  const Source* source = shared_->sources.watching(object);
  // The key follows the object from now on, since the watch event may arrive before the reply.
  if (source != nullptr && options_.work != nullptr && !object.name().empty()) {
    shared_->dependencies.read_object(*options_.work, *source, object.key(), false);
  }
  const bool applies = write.verb == Verb::apply;
  const std::size_t hash = applies ? std::hash<std::string>{}(to_json(object.value())) : 0;
  if (applies && is_already_applied(source, object, hash)) co_return {};

  // A plan may write one object twice. The second write then builds on the first.
  const Object* earlier = rewritten(object);
  const Object* cached = applies ? cached_in(source, object.key()) : nullptr;
  const Object current = earlier != nullptr ? *earlier : object;
  const Object before = cached != nullptr ? *cached : current;
  Value body = write.patch;
  if (is_edit(write)) {
    // An edit of a list could drop what the earlier answer lacks, so the key runs again instead.
    if (lacks_unknown_fields(current))
      co_return Error("it has changed since it was read", "Conflict", 409);
    KEELSON_CO_TRY(body, co_await body_of(write, current));
    if (body.size() == 0) co_return {};
  }
  if (shared_->options.dry_run) {
    if (write.verb == Verb::update) write.patch = body;
    printout_.append(write.describe()).append("\n");
    co_return {};
  }

  // These are found first, since objects that are created later will not be deleted.
  const std::vector<Object> matched =
      write.collection ? cached_matches(source, *write.collection) : std::vector<Object>();
  const WriteOptions::Answer needed = answer_needed(write);
  const Result<std::optional<Object>> reply =
      co_await send(write, current, std::move(body), needed);
  metrics::Counter("keelson_writes_total", "Writes that controllers made.",
                   {{"controller", options_.name},
                    {"verb", name_of(write.verb)},
                    {"result", reply ? "ok" : "error"}})
      .add();
  if (!reply) {
    has_lost_a_reply_ |= may_have_happened(reply.error());
    co_return reply.error();
  }
  const std::optional<Object>& after = *reply;
  if (after && applies) applied_.push_back({.hash = hash, .version = version_of(*after)});
  if (after && options_.work == nullptr) executed_.written.push_back(*after);
  if (!after || write.verb == Verb::post || version_of(*after) != version_of(before)) {
    note_written(write, source, before, after, matched);
    const bool is_whole = after && after->kind() == object.kind() &&
                          needed != WriteOptions::Answer::metadata && !lacks_unknown_fields(*after);
    if (is_whole && keeps_answer(write, source)) shared_->whole_objects.keep(*source, *after);
  }
  co_return {};
}

Task<Result<Resource>> Executor::resource_of(Object object) {
  if (const Source* source = shared_->sources.watching(object)) co_return source->resource;
  co_return co_await shared_->client.find_kind(std::string(object.api_version()),
                                               std::string(object.kind()));
}

// Gives the whole object at the version that was read. If the object has changed since, it fails as
// a write would.
Task<Result<Object>> Executor::whole_of(Object read) {
  const auto is_same_version = [&](const Object& other) {
    return other.uid() == read.uid() && version_of(other) == version_of(read);
  };
  if (const auto at = std::ranges::find_if(offered_, is_same_version); at != offered_.end())
    co_return *at;
  if (const Source* source = shared_->sources.watching(read)) {
    // While a wider cache loads, the snapshot is still the narrower one's.
    const Object* cached = source->is_loaded() ? cached_in(source, read.key()) : nullptr;
    if (cached != nullptr && !source->is_partial() && is_same_version(*cached)) co_return *cached;
    if (const std::optional<Object> kept = shared_->whole_objects.find(*source, read))
      co_return *kept;
  }
  KEELSON_CO_TRY(const Resource resource, co_await resource_of(read));
  KEELSON_CO_TRY(const std::optional<Object> live,
                 co_await shared_->live.get(options_.identity->client, resource, read.key(),
                                            LiveReader::Freshness::in_flight));
  if (!live) co_return Error("it no longer exists", "NotFound", 404);
  if (!is_same_version(*live)) co_return Error("it has changed since it was read", "Conflict", 409);
  const Source* source = shared_->sources.watching(read);
  co_return source != nullptr && source->is_partial() ? shared_->whole_objects.keep(*source, *live)
                                                      : CacheOptions().project(*live);
}

// Whether the edit could drop something that was not read, unless it is made on the whole object.
bool Executor::needs_whole(const Write& write) const {
  const Object& read = write.object;
  if (read.resource_version().empty()) return false;
  if (write.verb == Verb::replace) return true;
  // The cache that the object came from is gone, and with it all knowledge of what it left out.
  if (shared_->sources.has_dropped_partial_cache(read, caches_dropped_at_start_)) return true;
  const Source* source = shared_->sources.watching(read);
  const Object* cached = cached_in(source, read.key());
  // With any other version in the cache, the object was read elsewhere or the write will conflict.
  return cached != nullptr && version_of(*cached) == version_of(read) && source->is_partial() &&
         may_drop_unread(write.patch, read, *cached, source->cache->options());
}

// Gives the patch of an update, or the whole object of a replace. It is empty if nothing would
// change. `current` is the object as it was read, or as an earlier write of the plan left it.
Task<Result<Value>> Executor::body_of(Write write, Object current) {
  const Object& read = write.object;
  const bool replaces = write.verb == Verb::replace;
  if (version_of(current) == version_of(read) && needs_whole(write)) {
    KEELSON_CO_TRY(current, co_await whole_of(read));
  }
  if (!replaces && current.value().shares_node_with(read.value())) co_return write.patch;
  Result<Object> merged = edit_whole(read, write.patch, current);
  const Source* source = shared_->sources.watching(read);
  // The object was read whole, so this edit can only overwrite an earlier one of the same plan.
  if (!merged && !replaces && (source == nullptr || !source->is_partial()) && !needs_whole(write))
    co_return write.patch;
  KEELSON_CO_TRY(const Object edited, std::move(merged));
  if (!replaces) co_return diff_merge_patch(current.value(), edited.value());
  // Without managedFields, the server keeps those that it has.
  co_return edited == current ? Value() : edited.value().without({"metadata", "managedFields"});
}

// Whether a later run is likely to need the object whole, which its cache does not have.
bool Executor::keeps_answer(const Write& write, const Source* source) const {
  if (source == nullptr || !source->cache || options_.work == nullptr || !source->is_partial())
    return false;
  return source->is_read_whole || write.verb == Verb::replace ||
         std::ranges::count(offered_, write.object.kind(), &Object::kind) > 0;
}

// Decoding answers whole would be an eighth of what a rollout costs.
WriteOptions::Answer Executor::answer_needed(const Write& write) const {
  using enum WriteOptions::Answer;
  if (options_.work == nullptr) return whole;
  if (write.verb != Verb::create) return content;
  const Source* source = shared_->sources.watching(write.object);
  const bool selects_by_field = source != nullptr && source->cache &&
                                !source->cache->options().query.fields.requirements().empty();
  return selects_by_field || keeps_answer(write, source) ? content : metadata;
}

// Gives the server's answer, or nothing after a delete.
Task<Result<std::optional<Object>>> Executor::send(Write write, Object current, Value body,
                                                   WriteOptions::Answer needed) {
  const Client& client =
      options_.needs_lease ? options_.identity->leader_client : options_.identity->client;
  DeleteOptions deletion{.propagation = write.propagation, .grace_period = write.grace_period};
  if (write.collection) {
    KEELSON_CO_CHECK(co_await client.remove_all(*write.collection, deletion));
    co_return std::optional<Object>();
  }
  KEELSON_CO_TRY(const Resource resource, co_await resource_of(write.object));
  const bool by_version = write.precondition == Precondition::version;
  const bool is_guarded =
      write.verb == Verb::update || write.verb == Verb::replace || write.verb == Verb::remove;
  if (is_guarded && (current.uid().empty() || (by_version && current.resource_version().empty()))) {
    co_return Error("it was not read from the cluster, so nothing guards the write", "Unsent");
  }
  if (write.verb == Verb::remove) {
    deletion.uid = current.uid();
    if (by_version) deletion.resource_version = current.resource_version();
    const Result<> removed = co_await client.remove(resource, current.key(), deletion);
    if (!removed && removed.error().code() != 404) co_return removed.error();
    co_return std::optional<Object>();
  }
  Task<Result<Object>> request = [&] {
    WriteOptions options{.answer = needed};
    if (write.verb == Verb::create) return client.create(resource, write.object, options);
    options.subresource = write.subresource;
    if (write.verb == Verb::apply) return client.apply(resource, write.object, options);
    const auto with_field = [&](std::string_view name) {
      const Value& field = current.metadata()[name];
      if (!field.is_null()) body = body.with({"metadata", name}, field);
    };
    if (is_guarded) with_field(by_version ? "resourceVersion" : "uid");
    if (write.verb == Verb::update) {
      return client.patch(resource, current.key(), write.patch_type.value_or(PatchType::merge),
                          body, options);
    }
    with_field("namespace");
    with_field("name");
    return write.verb == Verb::post ? client.create(resource, Object(body), options)
                                    : client.update(resource, Object(body), options);
  }();
  KEELSON_CO_TRY(Object written, co_await request);
  co_return std::optional(std::move(written));
}

// Logs a write that changed something, and makes the key wait until its cache shows the change.
// `matched` is what a remove_all was to delete.
void Executor::note_written(const Write& write, const Source* source, const Object& before,
                            const std::optional<Object>& after, std::span<const Object> matched) {
  // A subresource may answer with a kind of its own, such as a Scale.
  const bool is_itself = after && after->kind() == before.kind();
  const Object& written = is_itself ? *after : before;
  if (is_itself && write.verb != Verb::create && write.verb != Verb::apply) {
    rewritten_.insert_or_assign(version_key(write.object), written);
  }
  record(write, written);
  const log::Level level = options_.quiet ? log::Level::debug : log::Level::info;
  if (log::enabled(level)) {
    log::write(level, name_of(write.verb),
               {{"object", name_of(written)}, {"controller", options_.name}});
  }

  if (source == nullptr || !source->cache || options_.work == nullptr) return;
  if (write.collection) {
    for (const Object& each : matched) expect(*source, each, Expectation::Outcome::deleted);
  } else if (!after || write.subresource == "eviction") {
    expect(*source, before, Expectation::Outcome::deleted);
  } else if (is_itself) {
    if (cached_in(source, written.key()) == nullptr &&
        !is_in_query(source->cache->options().query, written))
      return;
    const bool is_generated = write.object.name().empty();
    expect(*source, written,
           is_generated ? Expectation::Outcome::generated : Expectation::Outcome::written);
  } else if (after->uid() == before.uid() && !after->resource_version().empty()) {
    expect(*source, before.with({"metadata", "resourceVersion"}, version_of(*after)),
           Expectation::Outcome::written);
  }
}

void Executor::expect(const Source& source, const Object& object, Expectation::Outcome outcome) {
  // Deleting what is already being deleted may change nothing.
  if (outcome == Expectation::Outcome::deleted && object.is_deleting()) return;
  shared_->dependencies.read_object(*options_.work, source, object.key(), true);
  options_.work->expected.push_back(
      {.source = &source, .object = identity_of(object), .outcome = outcome});
  changed_.emplace_back(source.id, object.key());
}

void Executor::record(const Write& write, const Result<Object>& outcome) {
  if (!write.events || !options_.subject) return;
  const WriteEvents& events = *write.events;
  const std::string& reason = outcome ? events.success_reason : events.failure_reason;
  if (reason.empty() || (!outcome && is_from_stale_read(outcome.error()))) return;
  std::string message = events.success_message;
  if (!outcome) {
    message = events.failure_prefix + outcome.error().message();
  } else if (message.empty()) {
    message = events.success_prefix + std::string(outcome->name());
  }
  shared_->events.record(options_.identity->events,
                         {.about = *options_.subject,
                          .reason = reason,
                          .message = std::move(message),
                          .is_warning = !outcome},
                         options_.quiet);
}

const Object* Executor::rewritten(const Object& read) const {
  if (rewritten_.empty()) return nullptr;
  const auto found = rewritten_.find(version_key(read));
  return found != rewritten_.end() ? &found->second : nullptr;
}

// A dry run has made no earlier apply to go by, so it compares with the cache.
bool Executor::is_already_applied(const Source* source, const Object& object, std::size_t hash) {
  const Object* cached = cached_in(source, object.key());
  if (cached == nullptr) return false;
  if (shared_->options.dry_run)
    return apply_merge_patch(cached->value(), object.value()) == cached->value();
  if (options_.work == nullptr) return false;
  const auto last = std::ranges::find(options_.work->applied, hash, &Applied::hash);
  if (last == options_.work->applied.end() || last->version != version_of(*cached)) return false;
  applied_.push_back(*last);
  return true;
}

}  // namespace keelson::controller
