#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "apps/proxy/fleet/view/inquiry.h"

namespace keelson::proxy::fleet {

// One member's part in an answer. One loop.
struct Share {
  using OneLoop = void;
  enum class Standing : std::uint8_t {
    // It does not answer, or its cache is loading.
    unavailable,
    // The proxy could never sign in to it.
    skipped,
    refused,
    // It does not have the version that was asked for.
    expired,
    // Given, though the member does not answer.
    old,
    given,
  };

  bool is_given() const { return standing == Standing::given || standing == Standing::old; }
  // The tests that need no more than the key. The selection's are not among them.
  bool shows(const Key& key, const Search& search) const {
    return (namespaces.empty() || namespaces.contains(key.ns())) && search.wants_name(key.name());
  }
  const Edition& given() const { return *edition; }

  std::shared_ptr<Seat> seat;
  Standing standing = Standing::unavailable;
  Verdict verdict = {};
  // These are set once it is given.
  std::shared_ptr<Replica> replica = {};
  std::shared_ptr<const Edition> edition = {};
  Scopes::mapped_type namespaces = {};
};

// Asks the member whether the caller may, and takes the contents that the inquiry wants. Both
// pointers must outlive the task.
Task<> consult(Share* share, const Inquiry* inquiry, Duration timeout);

// What all the members that an inquiry concerns gave, asked side by side. One loop.
struct Survey {
  using OneLoop = void;

  static Task<Survey> take(std::shared_ptr<Seats> seats, const Inquiry* inquiry);

  // The reply, when the shares make no honest answer.
  std::optional<http::Response> refusal(const Inquiry& inquiry) const;
  // Names the members that are left out or old.
  void add_warnings(http::Response& reply) const;
  VersionVector versions() const;
  // Nothing unless the inquiry wants one.
  Task<std::optional<Table>> table(const Inquiry* inquiry) const;

  // In name order.
  std::vector<Share> shares;
  // Clusters that the search names, but which are not members with that resource.
  std::vector<std::string> strangers;
};

}  // namespace keelson::proxy::fleet
