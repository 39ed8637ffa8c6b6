#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/value/value.h"

// The files of The Update Framework, one at a time.
namespace keelson::policy::sigstore {

inline constexpr std::size_t kMaxTufBytes = 8U << 20U;

// Who must sign a file.
struct TufRole {
  std::string name;
  // The delegating file's `keys`, and its entry for the role, with `keyids` and `threshold`.
  Value keys;
  Value entry;

  // Whether both have the same keys, under the same IDs.
  bool has_keys_of(const TufRole& other) const;
};

struct TufMetadata {
  // Does not check the signatures. `type` is "root", "timestamp", "snapshot" or "targets".
  static Result<TufMetadata> parse(std::string_view json, std::string_view type);

  // Requires the role's threshold of different keys.
  Result<> check_signatures(const TufRole& role) const;
  Result<> check_fresh(Timestamp now) const;

  // For a root.
  TufRole role(std::string_view name) const;

  struct Delegation {
    TufRole role;
    // No later role may provide the target.
    bool terminating = false;
  };
  // For targets: the roles that may provide `target`, in the order in which to ask them.
  std::vector<Delegation> delegations_for(const std::string& target) const;

  // The `signed` part.
  Value body;
  Value signatures;
  std::int64_t version = 0;
  Timestamp expires;
};

// Checks a file against the `length` and `hashes` that other metadata gives, where it gives them.
Result<> check_tuf_file(std::string_view file, const Value& expected);

// The form of JSON that TUF signs, in which only quotes and backslashes are escaped.
Result<std::string> canonical_json(const Value& value);

}  // namespace keelson::policy::sigstore
