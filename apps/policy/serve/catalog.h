#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/client/client.h"

#include "apps/policy/engine/policy.h"

namespace keelson::policy::serve {

// The resources that the API server serves, in its order of preference. A plain value.
struct Catalog {
  struct Entry {
    Resource resource;
    std::vector<std::string> subresources;
    bool is_watchable = true;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  // An empty `api_version` is the preferred one. nullptr when there is none.
  const Resource* find(std::string_view api_version, std::string_view kind) const;
  // As find(), with an error that names the kind.
  Result<Resource> require(std::string_view api_version, std::string_view kind) const;
  // One version of each resource that the interest names and a watch can follow. None for "*".
  std::vector<Resource> watchable(const Interest& interest) const;

  friend bool operator==(const Catalog&, const Catalog&) = default;

  std::vector<Entry> entries;
};

inline bool names_every_kind(const Interest& interest) {
  return interest.kind == "*" && interest.plural == "*";
}

// Resources that have vanished are kept from `known`: a restarting server leaves some out, and
// that must not narrow the webhooks.
Task<Result<Catalog>> discover(Client client, Catalog known);

// The path of an object, or without a name of its collection.
std::string path_of(const Resource& resource, std::string_view ns, std::string_view name = {});

}  // namespace keelson::policy::serve
