#include "apps/policy/serve/background/checkpoint_store.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/background/checkpoint_format.h"

namespace keelson::policy::serve {
namespace {

// An apply with this version can create an object, and cannot change one.
constexpr std::string_view kNoObjectsVersion = "1";
constexpr Duration kLatestArrival = 2min;
constexpr int kMostFrozenNamespaces = 4;

// An id is "<type>/<namespace>/<policy>/<rule>".
std::string_view namespace_of_rule(std::string_view id) {
  id.remove_prefix(id.find('/') + 1);
  return id.substr(0, id.find('/'));
}

// Puts what is stored in place of the records of the namespace that has grown the most, so that one
// tenant's policies do not keep everyone's progress from being saved. Gives that namespace, which
// is empty for cluster-wide policies.
std::string freeze_largest(Checkpoint& checkpoint, const Checkpoint& stored) {
  std::map<std::string, std::int64_t> growth = {{"", 0}};
  const auto count = [&](const Checkpoint& counted, std::int64_t sign) {
    const Value whole = counted.value();
    for (const Member& rule : whole["rules"].members()) {
      growth[std::string(namespace_of_rule(rule.name()))] +=
          sign * static_cast<std::int64_t>(rule.value.weight());
    }
  };
  count(checkpoint, 1);
  count(stored, -1);
  std::string ns =
      std::ranges::max_element(growth, {}, [](const auto& each) { return each.second; })->first;
  const auto is_frozen = [&](const auto& rule) { return namespace_of_rule(rule.first) == ns; };
  std::erase_if(checkpoint.rules, is_frozen);
  std::ranges::copy_if(stored.rules, std::inserter(checkpoint.rules, checkpoint.rules.end()),
                       is_frozen);
  return ns;
}

}  // namespace

Task<Checkpoint> CheckpointStore::load() {
  for (Result<> done = co_await read(); !done; done = co_await read()) {
    log::warning("cannot read the checkpoint, so nothing is generated or scanned yet",
                 {{"cause", done.error().message()}});
    co_await sleep_for(5s);
  }
  doubts_until_ = now() + kLatestArrival;
  co_return stored_;
}

Task<> CheckpointStore::save(const Checkpoint* checkpoint) {
  if (const Result<> written = co_await write(checkpoint); !written) {
    doubts_until_ = now() + kLatestArrival;
    tell_failure(written.error().message());
  }
}

void CheckpointStore::tell_failure(std::string_view cause) {
  failures_.add();
  runtime_->record({.about = Object::make(resources::config_maps(), key_.ns(), key_.name()),
                    .reason = "CheckpointFailed",
                    .message = fmt::format("cannot write the checkpoint, so a restart would handle "
                                           "writes of triggers again: {}",
                                           cause)});
}

Task<Result<>> CheckpointStore::read() {
  const Result<Object> stored = co_await client_.get(resources::config_maps(), key_);
  if (!stored && stored.error().code() != 404) co_return stored.error();
  stored_ = stored ? checkpoint_in(*stored) : Checkpoint();
  stored_version_ = stored ? stored->resource_version() : kNoObjectsVersion;
  co_return {};
}

// It carries a resourceVersion, so that a write which arrives late cannot put an older one back.
Task<Result<>> CheckpointStore::write(const Checkpoint* checkpoint) {
  const bool is_in_doubt = *checkpoint == stored_ && now() < doubts_until_;
  if (stored_version_.empty() || is_in_doubt) KEELSON_CO_CHECK(co_await read());
  if (*checkpoint == stored_) co_return {};
  Checkpoint saving = *checkpoint;
  const Object empty = Object::make(resources::config_maps(), key_.ns(), key_.name());
  Result<Object> filled = with_checkpoint(empty, saving);
  for (int frozen = 0; !filled && frozen < kMostFrozenNamespaces; ++frozen) {
    const std::string ns = freeze_largest(saving, stored_);
    tell_failure(
        fmt::format("it is too large, and the progress of {} is left as it was",
                    ns.empty() ? "cluster-wide policies" : "the policies in " + quote(ns)));
    filled = with_checkpoint(empty, saving);
  }
  if (!filled) co_return filled.error();
  if (saving == stored_) co_return {};
  const Object wanted =
      filled->with({"metadata", "resourceVersion"}, std::exchange(stored_version_, {}));
  KEELSON_CO_TRY(
      const Executed executed,
      co_await runtime_->execute(Plan().apply(wanted), {.name = "checkpoint", .quiet = true}));
  stored_ = std::move(saving);
  for (const Object& written : executed.written) stored_version_ = written.resource_version();
  co_return {};
}

}  // namespace keelson::policy::serve
