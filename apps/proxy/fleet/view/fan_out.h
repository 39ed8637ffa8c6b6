#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "apps/proxy/fleet/view/merged_request.h"

namespace keelson::proxy::fleet {

// One member's part in an answer. One loop.
struct MemberResult {
  using OneLoop = void;
  enum class Status : std::uint8_t {
    // It does not answer, or its cache is loading.
    unavailable,
    // The proxy could never sign in to it.
    skipped,
    refused,
    // It does not have the version that was asked for.
    expired,
    // Given, though the member does not answer.
    stale,
    fresh,
  };

  bool has_contents() const { return status == Status::fresh || status == Status::stale; }
  // The tests that need no more than the key. The selection's are not among them.
  bool shows(const Key& key, const Search& search) const {
    return (namespaces.empty() || namespaces.contains(key.ns())) && search.wants_name(key.name());
  }

  std::shared_ptr<MemberClient> member;
  Status status = Status::unavailable;
  AccessDecision decision = {};
  // These are set once it is given.
  std::shared_ptr<Cacher> cacher = {};
  std::shared_ptr<const VersionedSnapshot> snapshot = {};
  Scopes::mapped_type namespaces = {};
};

// Asks the member whether the caller may, and takes the contents that the inquiry wants. Both
// pointers must outlive the task.
Task<> query_member(MemberResult* result, const MergedRequest* request, Duration timeout);

// What all the members that an inquiry concerns gave, asked side by side. One loop.
struct FanOut {
  using OneLoop = void;

  static Task<FanOut> run(std::shared_ptr<MemberClients> members, const MergedRequest* request);

  // The reply, when the shares make no honest answer.
  std::optional<http::Response> refusal(const MergedRequest& request) const;
  // Names the members that are left out or old.
  void add_warnings(http::Response& reply) const;
  VersionVector versions() const;
  // Nothing unless the inquiry wants one.
  Task<std::optional<Table>> table(const MergedRequest* request) const;

  // In name order.
  std::vector<MemberResult> results;
  // Clusters that the search names, but which are not members with that resource.
  std::vector<std::string> unknown_clusters;
};

}  // namespace keelson::proxy::fleet
