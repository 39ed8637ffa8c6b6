#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "keelson/async/signal.h"

#include "src/controller/source.h"

namespace keelson::controller {

// Whole objects for the caches that keep only a part. The least recently used go first.
class WholeObjects {
 public:
  WholeObjects(Client client, std::size_t max_bytes)
      : client_(std::move(client)), max_bytes_(max_bytes) {}

  // Whether its cache leaves anything out.
  static bool are_needed_for(const Source& source);

  // At exactly the version of `cached`.
  std::optional<Object> find(const Source& source, const Object& cached);
  // From the server, at whatever version it has. Those who ask at once share one request.
  Task<Result<Object>> fetch(const Source* source, Key key);
  // Gives the object as it is kept.
  Object keep(const Source& source, const Object& whole);
  // Drops a version that the change has left behind.
  void changed(const Source& source, const Change& change);

 private:
  using Id = std::pair<std::size_t, Key>;
  using Kept = std::list<std::pair<Id, Object>>;
  struct Flight {
    std::optional<Result<Object>> reply;
    Signal landed;
  };

  void drop(const Id& id);

  Client client_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  Kept by_use_;
  std::map<Id, Kept::iterator> by_id_;
  std::map<Id, std::shared_ptr<Flight>> flights_;
};

}  // namespace keelson::controller
