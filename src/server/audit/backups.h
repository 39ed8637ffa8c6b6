#pragma once

#include <cstdint>
#include <string>

#include "keelson/base/result.h"

namespace keelson::audit {

// The rotated files of a log, named as kube-apiserver names them:
// audit-2026-01-02T15-04-05.000.log. A plain value.
struct Backups {
  // Rotates the log: renames it to be the newest backup.
  Result<> take_log() const;
  // Removes those past the limits and compresses the rest. It touches no file of another name, and
  // logs what it cannot do. Gives how many are left.
  std::size_t tidy() const;

  std::string log_path;
  std::int64_t max_count = 0;
  std::int64_t max_days = 0;
  bool compress = false;
};

}  // namespace keelson::audit
