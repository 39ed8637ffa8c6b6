#pragma once

#include "keelson/http/message.h"

#include "tests/simulation/store.h"

namespace keelson::simulation {

struct ServerOptions {
  // Otherwise it refuses them, as where that feature is off.
  bool streams_lists = true;
  // A server may give shorter pages than it is asked for.
  std::size_t largest_page = 500;
  // A list that need only be no older than a version is as old as it may be.
  bool lags = false;
};

// The API server's protocol over a store, as far as the controllers use it. One loop. Its writes
// are the program's. tests/cluster/contract_test.cpp holds it to the real server's behaviour.
class FakeServer final : public http::Transport {
 public:
  // The store must outlive it and its watches.
  explicit FakeServer(Store* store, ServerOptions options = {})
      : store_(store), options_(options) {}

  Task<Result<http::Response>> send(http::Request request) override;

 private:
  Store* store_;
  ServerOptions options_;
};

}  // namespace keelson::simulation
