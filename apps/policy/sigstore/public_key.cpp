#include "apps/policy/sigstore/public_key.h"

#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

using KeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

EVP_PKEY* curve_parameters(const char* name) {
  const KeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr));
  EVP_PKEY* parameters = nullptr;
  if (EVP_PKEY_paramgen_init(context.get()) != 1 ||
      EVP_PKEY_CTX_set_group_name(context.get(), name) != 1 ||
      EVP_PKEY_paramgen(context.get(), &parameters) != 1) {
    fatal("OpenSSL lacks a NIST curve");
  }
  return parameters;
}

// Copying a curve is several times faster than setting it up. Null for a point that is not on it.
EVP_PKEY* ecdsa_key(int curve, std::string_view point) {
  static const auto kP256 = curve_parameters("P-256");
  static const auto kP384 = curve_parameters("P-384");
  static const auto kP521 = curve_parameters("P-521");
  // One zero byte would be the point at infinity, under which anyone can sign.
  if (point.size() < 33) return nullptr;
  Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_dup(curve == NID_X9_62_prime256v1 ? kP256
                                                  : curve == NID_secp384r1      ? kP384
                                                                                : kP521));
  const bool set =
      key && EVP_PKEY_set1_encoded_public_key(key.get(), unsigned_data(point), point.size()) == 1;
  return set ? key.release() : nullptr;
}

EVP_PKEY* ed25519_key(std::string_view bytes) {
  return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, unsigned_data(bytes), bytes.size());
}

EVP_PKEY* decode_rsa_key(EVP_PKEY** key, const unsigned char** at, long size) {
  return d2i_PublicKey(EVP_PKEY_RSA, key, at, size);
}

X509_PUBKEY* decode_key_info(X509_PUBKEY** /*unused*/, const unsigned char** at, long size) {
  return reinterpret_cast<X509_PUBKEY*>(decode_without_keys(at, size, X509_PUBKEY_it()));
}

}  // namespace

Result<PublicKey> PublicKey::adopt(EVP_PKEY* owned, std::string der) {
  if (owned == nullptr) return Error("the public key is malformed");
  PublicKey key;
  key.key_.reset(owned, EVP_PKEY_free);
  key.der_ = der.empty() ? to_der(i2d_PUBKEY, owned) : std::move(der);
  const int kind = EVP_PKEY_get_base_id(owned);
  key.type_ = kind == EVP_PKEY_RSA ? Type::rsa : kind == EVP_PKEY_EC ? Type::ecdsa : Type::ed25519;
  if (key.type_ == Type::rsa && (key.bits() < 2048 || key.bits() > 8192)) {
    return fail("the RSA key has {} bits, and not 2048 to 8192", key.bits());
  }
  return key;
}

Result<PublicKey> PublicKey::from_info(const X509_PUBKEY* info) {
  ASN1_OBJECT* kind = nullptr;
  const unsigned char* data = nullptr;
  int size = 0;
  X509_ALGOR* algorithm = nullptr;
  X509_PUBKEY_get0_param(&kind, &data, &size, &algorithm, info);
  const std::string_view bytes = view_of(data, static_cast<std::size_t>(size));
  std::string der = to_der(i2d_X509_PUBKEY, info);
  switch (OBJ_obj2nid(kind)) {
    case NID_rsaEncryption:
      return adopt(from_der<decode_rsa_key, EVP_PKEY_free>(bytes).release(), std::move(der));
    case NID_ED25519:
      return adopt(ed25519_key(bytes), std::move(der));
    case NID_X9_62_id_ecPublicKey: {
      const ASN1_TYPE* named = algorithm->parameter;
      const int curve = named != nullptr && named->type == V_ASN1_OBJECT
                            ? OBJ_obj2nid(named->value.object)
                            : NID_undef;
      if (curve != NID_X9_62_prime256v1 && curve != NID_secp384r1 && curve != NID_secp521r1) {
        return Error("the public key's curve is not P-256, P-384 or P-521");
      }
      return adopt(ecdsa_key(curve, bytes), std::move(der));
    }
    default:
      return fail("the public key's algorithm {} is not ECDSA, RSA or Ed25519", oid_of(kind));
  }
}

Result<PublicKey> PublicKey::parse_der(std::string_view der) {
  if (const auto info = from_der<decode_key_info, X509_PUBKEY_free>(der)) {
    return from_info(info.get());
  }
  return adopt(from_der<decode_rsa_key, EVP_PKEY_free>(der).release());
}

Result<PublicKey> PublicKey::parse_pem(std::string_view pem) {
  KEELSON_TRY(const std::vector<PemBlock> blocks, decode_pem(pem, 1));
  if (!blocks[0].label.ends_with("PUBLIC KEY")) {
    return fail("the PEM block is a {}, and not a public key", quote(blocks[0].label));
  }
  return parse_der(blocks[0].der);
}

Result<PublicKey> PublicKey::parse_raw(Type type, std::string_view bytes) {
  return adopt(type == Type::ed25519 ? ed25519_key(bytes) : ecdsa_key(NID_X9_62_prime256v1, bytes));
}

bool PublicKey::verifies(std::string_view message, std::string_view signature, Hash hash,
                         RsaPadding padding) const {
  if (type_ != Type::ed25519) return verifies(Digest::of(message, hash), signature, padding);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, openssl()) == 1 &&
         EVP_DigestVerify(context.get(), unsigned_data(signature), signature.size(),
                          unsigned_data(message), message.size()) == 1;
}

bool PublicKey::verifies(const Digest& digest, std::string_view signature,
                         RsaPadding padding) const {
  if (type_ == Type::ed25519) return false;
  const KeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, openssl(), nullptr));
  if (!context || EVP_PKEY_verify_init(context.get()) != 1) return false;
  if (type_ == Type::rsa) {
    const int mode = padding == RsaPadding::pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING;
    if (EVP_PKEY_CTX_set_rsa_padding(context.get(), mode) != 1 ||
        EVP_PKEY_CTX_set_signature_md(context.get(), hash_method(digest.hash)) != 1) {
      return false;
    }
  }
  return EVP_PKEY_verify(context.get(), unsigned_data(signature), signature.size(),
                         unsigned_data(digest.bytes), digest.bytes.size()) == 1;
}

int PublicKey::bits() const { return EVP_PKEY_get_bits(openssl()); }

Hash PublicKey::usual_hash() const {
  if (type_ != Type::ecdsa || bits() == 256) return Hash::sha256;
  return bits() == 384 ? Hash::sha384 : Hash::sha512;
}

bool PublicKey::operator==(const PublicKey& other) const {
  // One point has a compressed and an uncompressed encoding.
  return der_ == other.der_ || EVP_PKEY_eq(openssl(), other.openssl()) == 1;
}

}  // namespace keelson::policy::sigstore
