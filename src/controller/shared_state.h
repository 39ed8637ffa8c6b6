#pragma once

#include <map>

#include "keelson/async/signal.h"
#include "keelson/controller/runtime.h"

#include "src/controller/dependencies.h"
#include "src/controller/event_recorder.h"
#include "src/controller/inputs.h"
#include "src/controller/live_reader.h"
#include "src/controller/source.h"
#include "src/controller/whole_objects.h"

namespace keelson::controller {

// How a controller talks to the API server.
struct Identity {
  Client client;
  // The same, but it sends a write only while RuntimeOptions::may_write() agrees.
  Client leader_client;
  EventWriter events;
};

// A plan under way, whose first write is guarded by an object's version.
struct GuardedWrite {
  bool is_over = false;
  // The object turned out to have another version, or has one now.
  bool is_outdated = false;
  Signal over;
};

// What all the controllers of one runtime use.
struct SharedState {
  SharedState(const Client& with_client, RuntimeOptions with_options);

  Timestamp time() const {
    return options.clock ? options.clock() : std::chrono::system_clock::now();
  }
  // Without options, the program's own. It lasts as long as the runtime.
  Identity& identity_for(const std::optional<ClientOptions>& wanted);

  Client client;
  RuntimeOptions options;
  Sources sources;
  Dependencies dependencies;
  Inputs inputs{&dependencies};
  WholeObjects whole_objects;
  LiveReader live;
  // By the controller's name, and the object's UID and version.
  std::map<std::string, std::shared_ptr<GuardedWrite>> guarded_writes;
  EventRecorder events;
  // By the client's name and ServiceAccount.
  std::map<std::pair<std::string, Key>, std::unique_ptr<Identity>> identities;
};

}  // namespace keelson::controller
