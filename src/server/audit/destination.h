#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/server/audit.h"

namespace keelson::audit {

// Where one backend puts its events. It has a thread to itself, so it may block.
class Destination {
 public:
  virtual ~Destination() = default;
  // Writes all of the events or none. They must stay valid until the task ends.
  virtual Task<Result<>> write(const std::vector<std::string_view>* events) = 0;
};

Result<std::unique_ptr<Destination>> open_log(const Options& options);
Result<std::unique_ptr<Destination>> open_webhook(const Options& options);

}  // namespace keelson::audit
