#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/sigstore/identity.h"
#include "apps/policy/sigstore/log_entry.h"
#include "apps/policy/sigstore/verifier.h"

namespace keelson::policy::sigstore {

// What came with a signature to show who made it and when. Certificates and timestamps are DER.
struct Evidence {
  std::vector<std::string> intermediates;
  std::vector<LogEntry> log_entries;
  std::vector<std::string> timestamps;
  // What the timestamps must be of.
  std::string_view stamped;
  bool needs_timestamp = false;
};

// An Attestor, parsed, and the steps that cosign's layers and bundles have in common.
struct Verifier::Rules {
  // `certificate` is the DER that came with the signature, or empty.
  Result<Signer> signer(std::string_view certificate) const;
  // The hash under which the signer made `signature`, or nothing if it did not.
  std::optional<Hash> signed_with(const Signer& signer, const Content& message,
                                  std::string_view signature) const;
  // What can be told of the signer's certificate without the time: its authority and its identity.
  Result<> check_signer(const Signer& signer, const Evidence& evidence) const;
  // Checks the log, the time, the certificate and the identity, and adds them to `verified`.
  Result<Verified> judge(const Signature& signature, const Evidence& evidence, Verified verified,
                         Timestamp now) const;

  std::optional<PublicKey> key;
  std::optional<Hash> hash;
  // The policy's certificate for `key`, when that must chain to the authorities.
  std::optional<Certificate> certificate;
  std::vector<IdentityMatcher> identities;
  TrustedRoot::Contents trust;
  bool has_tsa_chain = false;
  bool ignore_tlog = false;
  bool ignore_sct = false;
};

// For when signed_with() gives nothing.
Error invalid_signature(const Signer& signer);

}  // namespace keelson::policy::sigstore
