#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "apps/policy/sigstore/digest.h"

namespace keelson::policy::sigstore {

enum class RsaPadding : std::uint8_t { pkcs1, pss };

// ECDSA on P-256, P-384 or P-521, RSA of 2048 to 8192 bits, or Ed25519.
class PublicKey {
 public:
  enum class Type : std::uint8_t { ecdsa, rsa, ed25519 };

  // A SubjectPublicKeyInfo, or PKCS #1's form of an RSA key.
  static Result<PublicKey> parse_der(std::string_view der);
  static Result<PublicKey> parse_pem(std::string_view pem);
  // The 32 bytes of an Ed25519 key, or an uncompressed point of P-256.
  static Result<PublicKey> parse_raw(Type type, std::string_view bytes);
  static Result<PublicKey> from_info(const X509_PUBKEY* info);

  // An ECDSA signature is in DER. Ed25519 takes no notice of `hash`.
  bool verifies(std::string_view message, std::string_view signature, Hash hash,
                RsaPadding padding = RsaPadding::pkcs1) const;
  // Always false for Ed25519, which needs the message.
  bool verifies(const Digest& digest, std::string_view signature,
                RsaPadding padding = RsaPadding::pkcs1) const;

  Type type() const { return type_; }
  int bits() const;
  // The hash that goes with an ECDSA key's curve, and otherwise SHA-256.
  Hash usual_hash() const;
  // As a SubjectPublicKeyInfo.
  const std::string& der() const { return der_; }
  EVP_PKEY* openssl() const { return key_.get(); }
  bool operator==(const PublicKey& other) const;

 private:
  PublicKey() = default;
  static Result<PublicKey> adopt(EVP_PKEY* owned, std::string der = {});

  std::shared_ptr<EVP_PKEY> key_;
  std::string der_;
  Type type_ = Type::ecdsa;
};

}  // namespace keelson::policy::sigstore
