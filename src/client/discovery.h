#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/client/client.h"

namespace keelson::detail {

// Finds resources in the server's discovery documents. It remembers these for ten minutes, but
// asks again before it says that something is missing. One loop.
class Discovery {
 public:
  // `client` must be one that shares this object, so that the task keeps it alive.
  Task<Result<Resource>> find_kind(Client client, std::string api_version, std::string kind);
  Task<Result<Resource>> find_resource(Client client, std::string name);

 private:
  struct Document {
    Value value;
    Instant fetched;
  };

  Task<Result<Value>> document(Client client, std::string path, Instant fetched_since);
  // Null when the version is not served.
  Task<Result<Value>> resources(Client client, std::string api_version, Instant fetched_since);
  Task<Result<Resource>> search(Client client, std::string name, Instant fetched_since);

  std::map<std::string, Document> documents_;
};

}  // namespace keelson::detail
