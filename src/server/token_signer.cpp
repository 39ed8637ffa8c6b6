#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "keelson/base/base64url.h"
#include "keelson/server/signing.h"
#include "keelson/value/json.h"

#include "src/server/openssl.h"

namespace keelson {
namespace {

using Sha256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string jose_header(std::string_view algorithm, std::string_view key_id) {
  return encode_base64url(to_json(Value::map({{"alg", algorithm}, {"kid", key_id}})));
}

Error cannot_sign() { return fail("OpenSSL cannot sign (error {:x})", ERR_peek_error()); }

// JOSE writes the two numbers of an ECDSA signature side by side, each as long as the key.
Result<std::string> jose_signature(EVP_PKEY* key, const EVP_MD* digest, std::string_view text) {
  const x509::Handle<EVP_MD_CTX> context(EVP_MD_CTX_new());
  std::vector<unsigned char> signature(static_cast<std::size_t>(EVP_PKEY_get_size(key)));
  std::size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, digest, nullptr, key) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size, x509::unsigned_data(text),
                     text.size()) != 1) {
    return cannot_sign();
  }
  if (EVP_PKEY_get_base_id(key) == EVP_PKEY_EC) {
    const unsigned char* der = signature.data();
    const x509::Handle<ECDSA_SIG> numbers(d2i_ECDSA_SIG(nullptr, &der, static_cast<long>(size)));
    if (!numbers) return cannot_sign();
    const int half = (EVP_PKEY_get_bits(key) + 7) / 8;
    BN_bn2binpad(ECDSA_SIG_get0_r(numbers.get()), signature.data(), half);
    BN_bn2binpad(ECDSA_SIG_get0_s(numbers.get()), signature.data() + half, half);
    size = 2 * static_cast<std::size_t>(half);
  }
  return encode_base64url(x509::bytes_of(signature.data(), size));
}

}  // namespace

struct TokenSigner::State {
  x509::Handle<EVP_PKEY> key;
  const EVP_MD* digest;
  std::string header;
};

Result<TokenSigner> TokenSigner::parse(std::string_view key) {
  const x509::ErrorsCleared cleared;
  KEELSON_TRY(x509::Handle<EVP_PKEY> parsed, x509::private_key_in(key));
  const x509::Algorithm algorithm = x509::algorithm_of(parsed.get()).value_or(x509::Algorithm());
  if (algorithm.jose_name.empty())
    return fail("the key is neither RSA nor ECDSA on P-256, P-384 or P-521");
  const std::string der = x509::written([&](BIO* out) { i2d_PUBKEY_bio(out, parsed.get()); });
  Sha256 hash{};
  if (SHA256(x509::unsigned_data(der), der.size(), hash.data()) == nullptr) return cannot_sign();
  const std::string key_id = encode_base64url(x509::bytes_of(hash.data(), hash.size()));
  return TokenSigner(std::make_shared<const State>(
      State{std::move(parsed), algorithm.digest, jose_header(algorithm.jose_name, key_id)}));
}

Result<std::string> TokenSigner::sign(const Value& claims) const {
  const x509::ErrorsCleared cleared;
  const std::string text = state_->header + "." + encode_base64url(to_json(claims));
  KEELSON_TRY(const std::string signature, jose_signature(state_->key.get(), state_->digest, text));
  return text + "." + signature;
}

Result<std::string> sign_detached(std::string_view content, std::string_view key_id,
                                  std::string_view secret) {
  const x509::ErrorsCleared cleared;
  const std::string header = jose_header("HS256", key_id);
  const std::string text = header + "." + encode_base64url(content);
  Sha256 code{};
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), x509::unsigned_data(text),
           text.size(), code.data(), nullptr) == nullptr) {
    return cannot_sign();
  }
  return header + ".." + encode_base64url(x509::bytes_of(code.data(), code.size()));
}

}  // namespace keelson
