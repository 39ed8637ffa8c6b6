#pragma once

#include <openssl/types.h>

#include <map>
#include <span>
#include <string>

#include "apps/policy/sigstore/testing/signers.h"

// What the signers are made of, for tests that need something faulty.
namespace keelson::policy::sigstore {

struct TestKey::Secret {
  std::shared_ptr<EVP_PKEY> key;
};

// In the syntax of OpenSSL's configuration files, by name or OID.
using TestExtensions = std::map<std::string, std::string>;
TestExtensions authority_extensions();
// `usage` is an extended key usage, such as "codeSigning".
TestExtensions leaf_extensions(std::string_view usage);

struct TestCertificate {
  struct Request {
    // The common name, or empty for no subject.
    std::string name;
    Timestamp start;
    Timestamp end;
    TestExtensions extensions;
    // With this key of a certificate transparency log, the certificate embeds an SCT.
    std::optional<TestKey> ct_log;
    Hash hash = Hash::sha256;
  };

  // Without an issuer, it signs itself.
  static TestCertificate issue(const TestKey& key, const Request& request,
                               const TestCertificate* issuer = nullptr);

  std::string pem() const;
  // An RFC 3161 token that this signs. It embeds the certificates in `embedded`, and no other.
  std::string stamp(std::string_view message, Timestamp time,
                    std::span<const TestCertificate> embedded = {}) const;

  TestKey key;
  std::string der;
};

struct TestSigstore::Services {
  Timestamp now;
  // As in the public instance, the authorities have P-384 keys and the logs P-256.
  TestCertificate root;
  TestCertificate fulcio;
  TestCertificate tsa;
  TestKey rekor;
  TestKey ct_log;
};

// An entry of `keys` in TUF's metadata, and its ID.
Value tuf_key(const TestKey& key);
std::string tuf_key_id(const TestKey& key);
// A file of TUF metadata with this `signed` part.
std::string tuf_sign(const Value& body, std::span<const TestKey> keys);
// The fields that all metadata has.
Value tuf_body(std::string_view type, std::int64_t version, Timestamp expires);
// The file's `length` and `hashes`.
Value tuf_description(std::string_view file);

}  // namespace keelson::policy::sigstore
