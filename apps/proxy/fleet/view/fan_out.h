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
    // The proxy has never been able to authenticate to it.
    skipped,
    refused,
    // It does not have the version that was asked for.
    expired,
    // It has contents, but they may be out of date, since the member does not answer.
    stale,
    fresh,
  };

  bool has_contents() const { return status == Status::fresh || status == Status::stale; }
  // Applies the filters that need only the key: the member's namespaces, and the search's
  // namespaces and names. It does not apply the selectors.
  bool shows(const Key& key, const Search& search) const {
    return (namespaces.empty() || namespaces.contains(key.ns())) &&
           search.wants_namespace(key.ns()) && search.wants_name(key.name());
  }

  std::shared_ptr<MemberClient> member;
  // In a read by name, whether the member's last known state has that name.
  bool had_name = false;
  // The request can probably be answered without this member, and so does not wait long for it.
  bool is_optional = false;
  Status status = Status::unavailable;
  AccessDecision decision = {};
  // These three are set when has_contents() is true.
  std::shared_ptr<Cacher> cacher = {};
  std::shared_ptr<const VersionedSnapshot> snapshot = {};
  Scopes::mapped_type namespaces = {};
};

// Asks the member whether the caller is authorized, and takes the contents that the request wants.
// Both pointers must outlive the task.
Task<> query_member(MemberResult* result, const MergedRequest* request, Duration timeout);

// The results of asking, in parallel, all the members that a request concerns. One loop.
struct FanOut {
  using OneLoop = void;

  static Task<FanOut> run(std::shared_ptr<MemberClients> members, const MergedRequest* request);

  // The error reply, when the results are not enough for a correct answer.
  std::optional<http::Response> refusal(const MergedRequest& request) const;
  // Adds Warning headers that name the members that are left out or stale.
  void add_warnings(http::Response& reply) const;
  VersionVector versions() const;
  // The Table writer, if the request asks for a Table.
  Task<std::optional<Table>> table(const MergedRequest* request) const;

  // In name order.
  std::vector<MemberResult> results;
  // Clusters that the search names, but which are not members with that resource.
  std::vector<std::string> unknown_clusters;
};

}  // namespace keelson::proxy::fleet
