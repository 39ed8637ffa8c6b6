#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/sigstore/notary.h"
#include "apps/policy/sigstore/verifier.h"

// Makes signatures under throwaway authorities, for tests and benchmarks. The target is
// policy_sigstore_testing. A failure ends the process.
namespace keelson::policy::sigstore {

// A new private key.
class TestKey {
 public:
  enum class Type : std::uint8_t { p256, p384, rsa, ed25519 };
  struct Secret;

  explicit TestKey(Type type = Type::p256);

  std::string public_pem() const;
  std::string public_der() const;
  // Raw bytes. RSA uses PKCS #1 v1.5 unless `pss`.
  std::string sign(std::string_view message, Hash hash = Hash::sha256, bool pss = false) const;
  const Secret& secret() const { return *secret_; }

 private:
  std::shared_ptr<const Secret> secret_;
};

struct TestSigning {
  // Without a key, the signature is keyless, with a ten-minute certificate for this identity.
  std::optional<TestKey> key;
  std::string subject =
      "https://github.com/example/app/.github/workflows/release.yml@refs/heads/main";
  std::string issuer = "https://token.actions.githubusercontent.com";
  // By OID, from 1.3.6.1.4.1.57264.1.2 to .6.
  std::map<std::string, std::string> extensions;
  // A map, or null.
  Value annotations;
  // Which proofs to attach: the log's entry, the certificate's SCT, and an RFC 3161 timestamp.
  bool log = true;
  bool sct = true;
  bool timestamp = false;
};

// A Fulcio, a CT log, a Rekor and a timestamp authority. It signs at the time `now`, and its
// authorities are valid from a day before that, for ten years.
class TestSigstore {
 public:
  explicit TestSigstore(Timestamp now);

  std::string trusted_root_json() const;
  // The same trust in PEM, for the Attestor's fields of these names.
  std::string roots() const;
  std::string rekor_keys() const;
  std::string ct_log_keys() const;
  std::string tsa_chain() const;

  // As cosign 2's `sign` and `attest` make them.
  Layer sign(const Digest& image, const TestSigning& how = {}) const;
  Layer attest(const Digest& image, std::string_view predicate_type, const Value& predicate,
               const TestSigning& how = {}) const;
  Layer sign_blob(std::string payload, const TestSigning& how = {}) const;
  // A v0.3 bundle, as cosign 3 makes it.
  std::string bundle(const Digest& image, std::string_view predicate_type = kCosignSignPredicate,
                     const Value& predicate = Value::map(), const TestSigning& how = {}) const;
  // What Rekor would answer to a Verifier::log_query(), had the entry been logged.
  std::string log_reply(std::string_view query) const;

  struct Services;
  const Services& services() const { return *services_; }

 private:
  std::shared_ptr<const Services> services_;
};

// An authority and a signing certificate for Notary, valid from a day before `now`, for a year.
class TestNotary {
 public:
  // `extensions` add to or replace the signing certificate's, in OpenSSL's syntax.
  explicit TestNotary(Timestamp now, TestKey::Type type = TestKey::Type::p256,
                      const std::map<std::string, std::string>& extensions = {});

  // The authority's and the signer's, in PEM.
  std::string certificate() const;
  std::string signing_certificate() const;
  // `target` is a descriptor, with its mediaType, digest and size. `headers` is a map of protected
  // headers to add or replace. With `tsa`, that authority stamps the signature.
  std::string sign(std::string_view media_type, const Value& target, const Value& headers = {},
                   const TestSigstore* tsa = nullptr) const;

 private:
  struct Signer;
  std::shared_ptr<const Signer> signer_;
};

// A TUF repository whose metadata expires a week after `now`.
struct TestTufRepository {
  TestTufRepository(std::string_view trusted_root_json, Timestamp now);

  // The root.json to start from.
  std::string root;
  // By path, such as "timestamp.json".
  std::map<std::string, std::string> files;
};

}  // namespace keelson::policy::sigstore
