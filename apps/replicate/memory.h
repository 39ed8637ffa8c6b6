#pragma once

#include <cstdint>
#include <string>

#include "keelson/api/key.h"
#include "keelson/base/time.h"
#include "keelson/value/value.h"

namespace keelson::replicate {

// What one target's key carries from run to run. Losing it, as a restart does, deletes nothing.
// A plain value.
struct Memory {
  // A replica that kubernetes-replicator made, or that was restored, is adopted without a write if
  // it is already right. These say which object that was, by UID, and which source it follows.
  std::string adopted_uid;
  Key adopted_from;
  bool was_pulled = false;

  // Whether the source asked for its replicas to be cleaned up, when it was last seen.
  bool cleanup = true;
  // The source had withdrawn its permission to be pulled from.
  bool was_refused = false;
  // The resourceVersions of the target and the source when there was last nothing to write or
  // report. While they hold, the objects need not be fetched and compared again.
  std::string settled_versions;

  // Writes in a row for one version of the source, each undone by someone else.
  std::string written_version;
  std::int64_t rewrites = 0;
  Timestamp written_at;

  // The source that turned `cleanup` off. That choice does not apply to a later source of the same
  // target.
  std::string cleanup_source;
  void note_cleanup(const Key& source, bool wants_cleanup);
  bool has_opted_out(const Key& source) const { return cleanup_source == source.text(); }

  static Memory from_value(const Value& value);
  Value to_value() const;

  // How long to put off another write, so that a fight with another program stays cheap.
  Duration pause_before_write(std::string_view source_version, Timestamp now) const;
  void count_write(std::string_view source_version, Timestamp now);
};

}  // namespace keelson::replicate
