#include "src/controller/executor.h"

#include <algorithm>
#include <cstdio>

#include "keelson/base/log.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "src/controller/conditions.h"
#include "src/controller/describe.h"

namespace keelson::controller {
namespace {

const Value& version_of(const Object& object) { return object.metadata()["resourceVersion"]; }

bool would_be_cached(const Source& source, const Object& object) {
  const Query& query = source.cache->options().query;
  return (query.ns.empty() || query.ns == object.ns()) && query.labels.matches(object.labels()) &&
         query.fields.matches(object.value());
}

}  // namespace

bool Expectation::is_met() const {
  if (!source->cache || source->state == Cache::State::absent) return true;
  if (!is_gone) return source->cache->has_reached(object.resource_version());
  if (!source->cache->has_reached(object.resource_version())) return false;
  const Object* cached = source->snapshot.get(object.key());
  return cached == nullptr || version_of(*cached) != version_of(object);
}

Task<Result<>> Executor::carry_out(Plan plan) {
  std::vector<Error> refusals;
  for (const Write& write : plan.writes()) {
    const Result<> written = co_await perform(write);
    if (written) continue;
    if (plan.on_refusal() == Plan::OnRefusal::stop || !Plan::is_refusal(written.error()))
      co_return written;
    refusals.push_back(written.error());
  }
  if (!refusals.empty() &&
      (plan.on_refusal() == Plan::OnRefusal::go_on || refusals.size() == plan.writes().size())) {
    co_return refusals.front();
  }
  for (const Error& refusal : refusals) {
    log::warning(refusal.message(), {{"controller", controller_->name}});
  }
  work_->applied = std::move(applied_);
  const Plan conditions = conditions_of(plan);
  for (const Write& write : conditions.writes()) {
    // Removing the last finalizer ends the object.
    const Result<> written = co_await perform(write);
    if (!written && !(write.object.is_deleting() && written.error().code() == 404))
      co_return written;
  }
  co_return {};
}

void Executor::print(const Plan& plan) {
  std::string lines;
  for (const Write& write : plan.writes()) {
    const Source* source = shared_->sources.watching(write.object);
    if (write.verb == Write::Verb::apply && source != nullptr) {
      const Object* cached = source->snapshot.get(write.object.key());
      const Value& present = cached != nullptr ? cached->value() : Value();
      if (apply_merge_patch(present, write.object.value()) == present) continue;
    }
    lines.append(write.describe()).append("\n");
  }
  const Plan conditions = conditions_of(plan);
  for (const Write& write : conditions.writes()) lines.append(write.describe()).append("\n");
  const std::size_t hash = std::hash<std::string>{}(lines);
  if (std::exchange(work_->last_printed, hash) == hash) return;
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  std::fflush(stdout);
}

Plan Executor::conditions_of(const Plan& plan) const {
  if (plan.conditions().empty() || !subject_) return {};
  const Rewritten* written = rewritten(*subject_);
  const Object& latest = written != nullptr ? written->latest : *subject_;
  return Plan().update_status(
      latest,
      status_with(latest, plan.conditions(), subject_->metadata()["generation"], shared_->time()));
}

const Executor::Rewritten* Executor::rewritten(const Object& read) const {
  const auto found =
      std::find_if(rewritten_.rbegin(), rewritten_.rend(), [&](const Rewritten& one) {
        return one.version_read == version_of(read) && one.latest.uid() == read.uid();
      });
  return found != rewritten_.rend() ? &*found : nullptr;
}

Task<Result<>> Executor::perform(Write write) {
  const Object& object = write.object;
  const Source* source = shared_->sources.watching(object);
  // Before the write, since its event may come sooner than its reply.
  if (source != nullptr) shared_->dependencies.read_object(*work_, *source, object.key(), false);

  const bool applies = write.verb == Write::Verb::apply;
  const std::size_t hash = applies ? std::hash<std::string>{}(to_json(object.value())) : 0;
  if (applies && is_already_applied(source, hash, object.key())) co_return {};

  // A plan may write one object twice: the second write then builds on the first.
  const Rewritten* earlier = rewritten(object);
  const Object* cached =
      applies && source != nullptr ? source->snapshot.get(object.key()) : nullptr;
  const Object current = earlier != nullptr ? earlier->latest : object;
  const Object before = cached != nullptr ? *cached : current;

  Result<Resource> resource = source != nullptr ? source->resource : Resource();
  if (source == nullptr) {
    resource = co_await shared_->client.find_kind(std::string(object.api_version()),
                                                  std::string(object.kind()));
  }
  Result<std::optional<Object>> reply =
      resource ? co_await send(*resource, write, current) : resource.error();
  metrics::Counter("keelson_writes_total", "Writes that controllers made.",
                   {{"controller", controller_->name},
                    {"verb", name_of(write.verb)},
                    {"result", reply ? "ok" : "error"}})
      .add();
  if (!reply) {
    co_return reply.error().within(fmt::format("{} {}", name_of(write.verb), name_of(object)));
  }

  const std::optional<Object>& after = *reply;
  if (after && applies) applied_.push_back({.hash = hash, .version = version_of(*after)});
  if (after && version_of(*after) == version_of(before)) co_return {};
  if (after && write.verb == Write::Verb::update) {
    rewritten_.push_back({.version_read = version_of(object), .latest = *after});
  }
  if (source != nullptr && source->cache) expect(*source, before, after);
  const log::Level level = controller_->quiet ? log::Level::debug : log::Level::info;
  if (log::enabled(level)) {
    log::write(level, name_of(write.verb),
               {{"object", name_of(after ? *after : object)}, {"controller", controller_->name}});
  }
  co_return {};
}

// Gives the object as the server now has it, or nothing after a delete.
Task<Result<std::optional<Object>>> Executor::send(Resource resource, Write write, Object current) {
  const RuntimeOptions& options = shared_->options;
  if (options.may_write && !options.may_write()) {
    co_return Error("this replica does not hold the lease", "Unsent");
  }
  const bool needs_version = write.verb == Write::Verb::update || write.verb == Write::Verb::remove;
  if (needs_version && (current.uid().empty() || current.resource_version().empty())) {
    co_return Error("it was not read from the cluster, so nothing guards the write", "Unsent");
  }
  const Client& client = shared_->client;
  if (write.verb == Write::Verb::remove) {
    const DeleteOptions guarded{.uid = std::string(current.uid()),
                                .resource_version = std::string(current.resource_version()),
                                .propagation = "Background"};
    const Result<> removed = co_await client.remove(resource, current.key(), guarded);
    if (!removed && removed.error().code() != 404) co_return removed.error();
    co_return std::optional<Object>();
  }
  Task<Result<Object>> request = [&] {
    if (write.verb == Write::Verb::create) return client.create(resource, write.object);
    if (write.verb == Write::Verb::apply) return client.apply(resource, write.object);
    return client.patch(resource, current.key(), PatchType::merge,
                        write.patch.with({"metadata", "resourceVersion"}, version_of(current)),
                        {.subresource = write.subresource});
  }();
  KEELSON_CO_TRY(Object written, co_await request);
  co_return std::optional(std::move(written));
}

bool Executor::is_already_applied(const Source* source, std::size_t hash, const Key& key) {
  const Object* cached = source != nullptr ? source->snapshot.get(key) : nullptr;
  const auto last = std::ranges::find(work_->applied, hash, &Applied::hash);
  if (cached == nullptr || last == work_->applied.end() || last->version != version_of(*cached)) {
    return false;
  }
  applied_.push_back(*last);
  return true;
}

void Executor::expect(const Source& source, const Object& before,
                      const std::optional<Object>& reply) {
  const Object& object = reply ? *reply : before;
  // Deleting what is already being deleted changes nothing.
  if (!reply && before.is_deleting()) return;
  const bool is_cached = source.snapshot.get(object.key()) != nullptr;
  if (reply && !is_cached && !would_be_cached(source, *reply)) return;
  if (reply && WholeObjects::are_needed_for(source)) shared_->whole_objects.keep(source, *reply);
  shared_->dependencies.read_object(*work_, source, object.key(), true);
  work_->expected.push_back({.source = &source, .object = identity_of(object), .is_gone = !reply});
  work_->sources_written |= source.bit();
  work_->objects_written |= source.mark_of(object.key());
  has_changed_something_ = true;
}

}  // namespace keelson::controller
