#include "keelson/base/text.h"
#include "keelson/server/signing.h"

#include "src/server/tests/pki.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

const std::string& requester_and_ca_key() {
  static const std::string kKey = pki::make_key("ED25519");
  return kKey;
}

// A fuzzer cannot keep a signature right, so what OpenSSL reads is given a new one. Nothing when it
// reads no request.
std::optional<std::string> signed_again(std::string_view der) {
  static const auto kKey = pki::read_key(requester_and_ca_key());
  const auto* at = reinterpret_cast<const unsigned char*>(der.data());
  const pki::Owned<X509_REQ, X509_REQ_free> request(d2i_X509_REQ(nullptr, &at, std::ssize(der)));
  if (!request || X509_REQ_set_pubkey(request.get(), kKey.get()) != 1 ||
      X509_REQ_sign(request.get(), kKey.get(), nullptr) <= 0) {
    return std::nullopt;
  }
  return pki::text_of([&](BIO* out) { return PEM_write_bio_X509_REQ(out, request.get()); });
}

}  // namespace

Verdict signing_request(std::string_view input) {
  static const CertificateAuthority kAuthority =
      CertificateAuthority::parse(pki::make_authority(requester_and_ca_key(), "ca", Timestamp(1h)),
                                  requester_and_ca_key())
          .value();
  const std::string as_pem = input.starts_with('-')
                                 ? std::string(input)
                                 : fmt::format(
                                       "-----BEGIN CERTIFICATE REQUEST-----\n{}\n"
                                       "-----END CERTIFICATE REQUEST-----\n",
                                       encode_base64(input));
  const auto request = CertificateRequest::parse(signed_again(input).value_or(as_pem));
  if (!request) return false;
  KEELSON_TRY(const std::string pem, kAuthority.issue(*request, {.usages = {"client auth"}}));
  const auto certificate = pki::read_x509(pem);
  if ((X509_get_extension_flags(certificate.get()) & EXFLAG_CA) != 0)
    return Error("the certificate is a CA");
  for (int at = 0; at < X509_get_ext_count(certificate.get()); ++at) {
    const int id = OBJ_obj2nid(X509_EXTENSION_get_object(X509_get_ext(certificate.get(), at)));
    if (id != NID_ext_key_usage && id != NID_basic_constraints && id != NID_subject_alt_name &&
        id != NID_authority_key_identifier) {
      return Error("a requested extension was copied");
    }
  }
  return true;
}

}  // namespace keelson::fuzz
