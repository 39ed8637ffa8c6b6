#pragma once

#include "keelson/controller/runtime.h"

#include "src/controller/bodies.h"
#include "src/controller/notices.h"
#include "src/controller/readers.h"
#include "src/controller/source.h"

namespace keelson::controller {

// What all the controllers of one runtime use.
struct Common {
  Common(const Client& with_client, RuntimeOptions with_options)
      : client(with_client),
        options(std::move(with_options)),
        bodies(client, options.whole_object_bytes),
        notices(client, options.name, [this] { return time(); }, options.dry_run) {}

  Timestamp time() const {
    return options.clock ? options.clock() : std::chrono::system_clock::now();
  }

  Client client;
  RuntimeOptions options;
  Sources sources;
  Readers readers;
  Bodies bodies;
  Notices notices;
};

}  // namespace keelson::controller
