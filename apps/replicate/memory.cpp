#include "apps/replicate/memory.h"

#include <algorithm>

namespace keelson::replicate {
namespace {

constexpr std::int64_t kFreeRewrites = 16;
constexpr Duration kLongestPause = 5min;
constexpr Duration kForgetRewritesAfter = 2 * kLongestPause;

}  // namespace

Memory Memory::from_value(const Value& value) {
  const auto text = [&](std::size_t at) { return std::string(value[at].as_string()); };
  return {.adopted_uid = text(0),
          .adopted_from = Key(text(1), text(2)),
          .was_pulled = value[3].as_bool(),
          .cleanup = value[4].as_bool(true),
          .was_refused = value[5].as_bool(),
          .settled_versions = text(6),
          .written_version = text(7),
          .rewrites = value[8].as_integer(),
          .written_at = Timestamp(Duration(value[9].as_integer())),
          .cleanup_source = text(10)};
}

Value Memory::to_value() const {
  return Value::array({adopted_uid, adopted_from.ns(), adopted_from.name(), was_pulled, cleanup,
                       was_refused, settled_versions, written_version, rewrites,
                       written_at.time_since_epoch().count(), cleanup_source});
}

void Memory::note_cleanup(const Key& source, bool wants_cleanup) {
  cleanup = wants_cleanup;
  cleanup_source = cleanup ? "" : source.text();
}

Duration Memory::pause_before_write(std::string_view source_version, Timestamp now) const {
  if (source_version != written_version || rewrites < kFreeRewrites) return {};
  const Duration doubled = 1s * (1 << std::min<std::int64_t>(rewrites - kFreeRewrites, 16));
  const Duration pause = std::min(doubled, kLongestPause);
  return std::clamp(written_at + pause - now, Duration(), pause);
}

void Memory::count_write(std::string_view source_version, Timestamp now) {
  rewrites = source_version == written_version && now - written_at < kForgetRewritesAfter
                 ? rewrites + 1
                 : 0;
  written_version = source_version;
  written_at = now;
}

}  // namespace keelson::replicate
