#pragma once

#include "keelson/controller/runtime.h"

#include "src/controller/dependencies.h"
#include "src/controller/event_recorder.h"
#include "src/controller/source.h"
#include "src/controller/whole_objects.h"

namespace keelson::controller {

// What all the controllers of one runtime use.
struct SharedState {
  SharedState(const Client& with_client, RuntimeOptions with_options)
      : client(with_client),
        options(std::move(with_options)),
        whole_objects(client, options.whole_object_bytes),
        events(client, options.name, [this] { return time(); }, options.dry_run) {}

  Timestamp time() const {
    return options.clock ? options.clock() : std::chrono::system_clock::now();
  }

  Client client;
  RuntimeOptions options;
  Sources sources;
  Dependencies dependencies;
  WholeObjects whole_objects;
  EventRecorder events;
};

}  // namespace keelson::controller
