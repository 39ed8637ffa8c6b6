#include "apps/policy/serve/background/checkpoint_store.h"

#include "keelson/base/log.h"
#include "keelson/value/json.h"

namespace keelson::policy::serve {
namespace {

// An apply with this version can create an object, and cannot change one.
constexpr std::string_view kNoObjectsVersion = "1";
constexpr Duration kLatestArrival = 2min;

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
    log::warning("cannot write the checkpoint", {{"cause", written.error().message()}});
  }
}

Task<Result<>> CheckpointStore::read() {
  const Result<Object> stored = co_await client_.get(resources::config_maps(), key_);
  if (!stored && stored.error().code() != 404) co_return stored.error();
  const std::string_view text = stored ? stored->at({"data", "ledger.json"}).as_string() : "";
  stored_ = Checkpoint::from_value(parse_json(text).value_or(Value()));
  stored_version_ = stored ? stored->resource_version() : kNoObjectsVersion;
  co_return {};
}

// It carries a resourceVersion, so that a write which arrives late cannot put an older one back.
Task<Result<>> CheckpointStore::write(const Checkpoint* checkpoint) {
  const bool is_in_doubt = *checkpoint == stored_ && now() < doubts_until_;
  if (stored_version_.empty() || is_in_doubt) KEELSON_CO_CHECK(co_await read());
  if (*checkpoint == stored_) co_return {};
  Checkpoint saving = *checkpoint;
  const Object wanted =
      Object::make(resources::config_maps(), key_.ns(), key_.name())
          .with({"metadata", "resourceVersion"}, std::exchange(stored_version_, {}))
          .with({"data", "ledger.json"}, to_json(saving.value()));
  KEELSON_CO_TRY(
      const Executed executed,
      co_await runtime_->execute(Plan().apply(wanted), {.name = "checkpoint", .quiet = true}));
  stored_ = std::move(saving);
  for (const Object& written : executed.written) stored_version_ = written.resource_version();
  co_return {};
}

}  // namespace keelson::policy::serve
