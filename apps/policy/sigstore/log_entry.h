#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keelson/value/value.h"

#include "apps/policy/sigstore/inclusion.h"
#include "apps/policy/sigstore/signature.h"

namespace keelson::policy::sigstore {

inline constexpr std::size_t kMaxLogEntries = 32;

// An entry of a Rekor log, not yet verified. Strings are raw bytes.
struct LogEntry {
  // The three forms in which an entry comes.
  static Result<LogEntry> from_bundle(const Value& entry);
  static Result<LogEntry> from_annotation(std::string_view json);
  static Result<std::vector<LogEntry>> from_reply(std::string_view json);

  // As the log hashed and signed it, and parsed.
  std::string body;
  Value record;
  std::string log_id;
  std::int64_t index = 0;
  std::int64_t integrated_time = 0;
  // The log's signature over the four fields above, or empty. Rekor v2 gives none.
  std::string promise;
  std::optional<InclusionProof> proof;
};

struct VerifiedEntry {
  // Only a promise vouches for a time.
  std::optional<Timestamp> time;
  std::optional<std::int64_t> index;
  // The caller checks this against a timestamp when there is no `time`.
  Validity key_validity;
};

// Entries of unknown logs are skipped. The rest must all hold, and there must be one.
Result<std::vector<VerifiedEntry>> verify_log_entries(std::span<const LogEntry> entries,
                                                      const Signature& signature,
                                                      std::span<const TrustedLog> logs);

}  // namespace keelson::policy::sigstore
