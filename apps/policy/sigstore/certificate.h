#pragma once

#include <openssl/types.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"

#include "apps/policy/sigstore/public_key.h"

namespace keelson::policy::sigstore {

// A span of time that includes both its ends.
struct Validity {
  Timestamp start = Timestamp::min();
  Timestamp end = Timestamp::max();

  // The error says that `what` was not yet or no longer valid.
  Result<> check(Timestamp time, std::string_view what) const;
};

// An X.509 certificate of at most 64 KiB.
class Certificate {
 public:
  static Result<Certificate> parse(std::string_view der);
  static Result<std::vector<Certificate>> parse_all(std::span<const std::string> ders);
  static Result<std::vector<Certificate>> parse_pem(std::string_view pem, std::size_t limit);

  // OpenSSL's CMS code takes the key from the X509, where parse() does not put it, to save time.
  Result<Certificate> with_openssl_key() const;
  // The part that was signed, without one extension. Certificate transparency logs sign this.
  std::string signed_part_without(int extension_nid) const;

  X509* openssl() const { return parsed_->x509.get(); }
  const std::string& der() const { return parsed_->der; }
  const PublicKey& key() const { return parsed_->key; }
  const Validity& validity() const { return parsed_->validity; }
  // Distinguished names, as RFC 2253 writes them.
  std::string subject() const;
  std::string issuer() const;
  // For messages, such as `the certificate "CN=sigstore"`.
  std::string describe() const;

  bool names_as_issuer(const Certificate& other) const;
  bool is_signed_by(const Certificate& other) const;
  bool has_critical(int extension_nid) const;
  bool operator==(const Certificate& other) const { return der() == other.der(); }

 private:
  struct Parsed {
    std::shared_ptr<X509> x509;
    std::string der;
    PublicKey key;
    Validity validity;
  };
  explicit Certificate(Parsed parsed) : parsed_(std::make_shared<Parsed>(std::move(parsed))) {}

  std::shared_ptr<const Parsed> parsed_;
};

// The DER of each certificate in the text.
Result<std::vector<std::string>> certificates_in_pem(std::string_view pem, std::size_t limit);

}  // namespace keelson::policy::sigstore
