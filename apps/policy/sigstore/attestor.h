#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/time.h"
#include "keelson/value/value.h"

namespace keelson::policy::sigstore {

// Whom a certificate must have been issued to. Every field that is set must match, so with both
// `subject` and `subject_regexp`, one name in the certificate must match both.
struct Identity {
  std::string subject;
  // Like `issuer_regexp`, this has Go's syntax and is not anchored.
  std::string subject_regexp;
  std::string issuer;
  std::string issuer_regexp;
  // By Fulcio's OID or cosign's name for it, such as "githubWorkflowRepository".
  std::map<std::string, std::string> extensions;
  // Whether `*` and `?` are wildcards in `subject`, `issuer` and the extensions' values.
  bool wildcards = false;
};

// Whose cosign signatures count, as a policy says it. Keys and certificates are in PEM.
struct Attestor {
  // One public key: ECDSA, RSA or Ed25519.
  std::string key;
  // The hash that `key` or `certificate` signs with, such as "sha512". Empty means SHA-256, or the
  // hash that goes with the key's curve.
  std::string signature_algorithm;
  // Alone, this is only a key. With `certificate_chain` it must also chain to that.
  std::string certificate;
  // Alone, this is the same as `roots`.
  std::string certificate_chain;

  // With neither `key` nor `certificate`, a signature brings its own certificate, which must match
  // one of these. If there are none, any certificate of the trusted authorities will do.
  std::vector<Identity> identities;

  // Each of these four that is set replaces that part of the TrustedRoot.
  std::string roots;
  std::string rekor_keys;
  std::string ct_log_keys;
  // With this one, a bundle must have an RFC 3161 timestamp, and a layer's must verify.
  std::string tsa_chain;

  bool ignore_tlog = false;
  bool ignore_sct = false;

  // False when the fields above are all the trust that is needed, so that TUF need not be asked.
  bool needs_trusted_root() const;
};

// What a signature that counts says. All of it comes from signed bytes.
struct Verified {
  // The certificate's names and OIDC issuer. Empty for a key. For Notary, the distinguished names.
  std::vector<std::string> subjects;
  std::string issuer;
  // The whole in-toto statement, with its `predicateType` and `predicate`. Null if there is none.
  Value statement;
  // A map, or null: `optional` of a cosign signature, or else the annotations of the statement's
  // subject or of Notary's target.
  Value annotations;
  // The earliest time that a log or a timestamp authority vouches for.
  std::optional<Timestamp> signed_at;
  std::optional<std::int64_t> log_index;
  // Set when the verdict depended on the present time. Do not cache it beyond this.
  std::optional<Timestamp> valid_until;

  std::string_view predicate_type() const { return statement["predicateType"].as_string(); }
};

// The Error::reason() of a signature that is sound but someone else's. Its message is Kyverno's,
// such as "subject mismatch: expected A, received B".
inline constexpr std::string_view kIdentityMismatch = "IdentityMismatch";

// The most bytes of one payload, envelope or bundle.
inline constexpr std::size_t kMaxSignedBytes = 16U << 20U;

}  // namespace keelson::policy::sigstore
