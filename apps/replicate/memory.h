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
  // The source of a replica, kubernetes-replicator's or a restored one, that was right as it stood
  // and so was adopted without a write. It holds only for the object with this UID.
  std::string adopted_uid;
  Key adopted_from;
  bool was_pulled = false;

  // What the source last said.
  bool cleanup = true;
  // The source had taken back its permission.
  bool was_refused = false;
  // The versions of target and source at which nothing was left to do or to tell.
  std::string settled_versions;

  // Writes in a row for one version of the source, each undone by someone else.
  std::string written_version;
  std::int64_t rewrites = 0;
  Timestamp written_at;

  // The source that turned `cleanup` off. Its wish does not pass to the next.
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
