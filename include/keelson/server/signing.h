#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/value/value.h"

// Signing certificates and tokens, as Kubernetes' own signers do. No error quotes a key.
namespace keelson {

// The attributes of a subject that Go's crypto/x509 knows, in UTF-8. A plain value.
struct CertificateSubject {
  std::vector<std::string> countries;
  std::vector<std::string> provinces;
  std::vector<std::string> localities;
  std::vector<std::string> streets;
  std::vector<std::string> postal_codes;
  std::vector<std::string> organizations;
  std::vector<std::string> units;
  // Of several, the last counts.
  std::string common_name;
  std::string serial_number;
};

// All that a certificate takes from a PKCS #10 request. It has no place for a requested extension,
// so none can be copied. A plain value.
struct CertificateRequest {
  // It checks the request's signature. It refuses what another program could read differently: an
  // encoding that is not DER, a second PEM block, and alternative names that are given twice.
  static Result<CertificateRequest> parse(std::string_view pem);

  CertificateSubject subject;
  std::vector<std::string> dns_names;
  std::vector<std::string> email_addresses;
  // Each is 4 or 16 bytes.
  std::vector<std::string> ip_addresses;
  std::vector<std::string> uris;
  // A SubjectPublicKeyInfo in DER.
  std::string public_key;
};

// A plain value.
struct CertificateTerms {
  // As a CertificateSigningRequest names them, such as "client auth".
  std::vector<std::string> usages;
  Timestamp not_before;
  Timestamp not_after;
};

// A CA's certificate, and its RSA, ECDSA or Ed25519 key. Immutable: any thread.
class CertificateAuthority {
 public:
  // Both in PEM. It fails unless there is one certificate, and the key belongs to it.
  static Result<CertificateAuthority> parse(std::string_view certificate, std::string_view key);

  Timestamp not_after() const;
  // A certificate in PEM, with a random serial number, that is no CA itself. For an unknown usage
  // it fails with the reason "Invalid".
  Result<std::string> issue(const CertificateRequest& request, const CertificateTerms& terms) const;

 private:
  struct State;
  explicit CertificateAuthority(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// A plain value.
struct CertificateValidity {
  Timestamp not_before;
  Timestamp not_after;
};

// Of the first certificate in the PEM text. Any thread.
Result<CertificateValidity> certificate_validity(std::string_view pem);

// Signs JSON Web Tokens with RS256, ES256, ES384 or ES512. Immutable: any thread.
class TokenSigner {
 public:
  // From a private key in PEM.
  static Result<TokenSigner> parse(std::string_view key);

  // Its "kid" is the one by which the API server knows the key.
  Result<std::string> sign(const Value& claims) const;

 private:
  struct State;
  explicit TokenSigner(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// A JSON Web Signature with HS256 that leaves the content out: "header..signature". Any thread.
Result<std::string> sign_detached(std::string_view content, std::string_view key_id,
                                  std::string_view secret);

}  // namespace keelson
