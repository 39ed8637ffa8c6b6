#include "apps/policy/sigstore/testing/parts.h"

#include <openssl/cms.h>
#include <openssl/ts.h>
#include <openssl/x509v3.h>

#include "keelson/expr/strings.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

void must(bool done, std::string_view action) {
  if (!done) fatal(fmt::format("OpenSSL could not {} for a test", action));
}

EVP_PKEY* generate_key(TestKey::Type type) {
  if (type == TestKey::Type::rsa) return EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", 2048UZ);
  if (type == TestKey::Type::ed25519) return EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
  return EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", type == TestKey::Type::p256 ? "P-256" : "P-384");
}

const EVP_MD* method_for(const TestKey& key, Hash hash) {
  return EVP_PKEY_is_a(key.secret().key.get(), "ED25519") == 1 ? nullptr : hash_method(hash);
}

std::time_t unix_time(Timestamp time) { return time.time_since_epoch() / 1s; }

void add_test_extension(X509* x509, const std::string& name, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_nconf(nullptr, nullptr, name.c_str(), value.c_str()));
  must(extension && X509_add_ext(x509, extension.get(), -1) == 1, "add the extension " + name);
}

std::string with_length(std::string_view bytes, std::size_t size) {
  return big_endian(bytes.size(), size).append(bytes);
}

// The extension's value for a certificate whose other parts are complete.
std::string sct_extension(X509* x509, const TestKey& issuer, const TestKey& log, Timestamp time) {
  const std::string when = big_endian(static_cast<std::uint64_t>(unix_time(time)) * 1000, 8);
  const std::string none = big_endian(0, 2);
  const std::string signature =
      log.sign(none + when + big_endian(1, 2) + Digest::of(issuer.public_der()).bytes +
               with_length(to_der(i2d_re_X509_tbs, x509), 3) + none);
  // 4 and 3 are SHA-256 and ECDSA.
  const std::string sct = big_endian(0, 1) + Digest::of(log.public_der()).bytes + when + none +
                          "\4\3" + with_length(signature, 2);
  return "ASN1:FORMAT:HEX,OCTETSTRING:" + expr::encode_hex(with_length(with_length(sct, 2), 2));
}

std::string timestamp_info(std::string_view message, Timestamp time) {
  const Owned<X509_ALGOR, X509_ALGOR_free> algorithm(X509_ALGOR_new());
  X509_ALGOR_set_md(algorithm.get(), hash_method(Hash::sha256));
  std::string digest = Digest::of(message).bytes;
  const Owned<TS_MSG_IMPRINT, TS_MSG_IMPRINT_free> imprint(TS_MSG_IMPRINT_new());
  TS_MSG_IMPRINT_set_algo(imprint.get(), algorithm.get());
  TS_MSG_IMPRINT_set_msg(imprint.get(), reinterpret_cast<unsigned char*>(digest.data()), 32);
  const Owned<ASN1_INTEGER, ASN1_INTEGER_free> serial(s2i_ASN1_INTEGER(nullptr, "1"));
  const Owned<ASN1_GENERALIZEDTIME, ASN1_GENERALIZEDTIME_free> when(
      ASN1_GENERALIZEDTIME_set(nullptr, unix_time(time)));
  const Owned<TS_TST_INFO, TS_TST_INFO_free> info(TS_TST_INFO_new());
  TS_TST_INFO_set_version(info.get(), 1);
  TS_TST_INFO_set_policy_id(info.get(), OBJ_nid2obj(NID_any_policy));
  TS_TST_INFO_set_msg_imprint(info.get(), imprint.get());
  TS_TST_INFO_set_serial(info.get(), serial.get());
  TS_TST_INFO_set_time(info.get(), when.get());
  return to_der(i2d_TS_TST_INFO, info.get());
}

}  // namespace

TestKey::TestKey(Type type)
    : secret_(std::make_shared<Secret>(Secret{{generate_key(type), EVP_PKEY_free}})) {
  must(secret_->key != nullptr, "make a key");
}

std::string TestKey::public_der() const { return to_der(i2d_PUBKEY, secret_->key.get()); }

std::string TestKey::public_pem() const { return encode_pem("PUBLIC KEY", public_der()); }

std::string TestKey::sign(std::string_view message, Hash hash, bool pss) const {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  EVP_DigestSignInit(context.get(), &options, method_for(*this, hash), nullptr, secret_->key.get());
  if (pss && EVP_PKEY_is_a(secret_->key.get(), "RSA") == 1) {
    EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
    EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST);
  }
  std::array<unsigned char, 512> bytes{};
  std::size_t size = bytes.size();
  must(EVP_DigestSign(context.get(), bytes.data(), &size, unsigned_data(message), message.size()) ==
           1,
       "sign");
  return std::string(view_of(bytes.data(), size));
}

TestExtensions authority_extensions() {
  return {{"basicConstraints", "critical,CA:TRUE"}, {"keyUsage", "critical,keyCertSign"}};
}

TestExtensions leaf_extensions(std::string_view usage) {
  return {{"keyUsage", "critical,digitalSignature"}, {"extendedKeyUsage", std::string(usage)}};
}

TestCertificate TestCertificate::issue(const TestKey& key, const Request& request,
                                       const TestCertificate* issuer) {
  const Owned<X509, X509_free> owner(X509_new());
  X509* x509 = owner.get();
  X509_set_version(x509, X509_VERSION_3);
  // Each key gets a serial number of its own.
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), std::hash<std::string>()(key.public_der()));
  if (!request.name.empty()) {
    X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8,
                               unsigned_data(request.name), -1, -1, 0);
  }
  const auto above = from_der<d2i_X509, X509_free>(issuer != nullptr ? issuer->der : "");
  X509_set_issuer_name(x509, X509_get_subject_name(above ? above.get() : x509));
  ASN1_TIME_set(X509_getm_notBefore(x509), unix_time(request.start));
  ASN1_TIME_set(X509_getm_notAfter(x509), unix_time(request.end));
  X509_set_pubkey(x509, key.secret().key.get());
  for (const auto& [name, value] : request.extensions) add_test_extension(x509, name, value);
  const TestKey& signer = issuer != nullptr ? issuer->key : key;
  const auto sign = [&] {
    must(X509_sign(x509, signer.secret().key.get(), method_for(signer, request.hash)) > 0,
         "sign a certificate");
  };
  // Signing also fills in the algorithm, which the SCT covers.
  sign();
  if (request.ct_log) {
    add_test_extension(x509, "1.3.6.1.4.1.11129.2.4.2",
                       sct_extension(x509, signer, *request.ct_log, request.start));
    sign();
  }
  return {key, to_der(i2d_X509, x509)};
}

std::string TestCertificate::pem() const { return encode_pem("CERTIFICATE", der); }

std::string TestCertificate::stamp(std::string_view message, Timestamp time,
                                   std::span<const TestCertificate> embedded) const {
  constexpr unsigned kFlags = CMS_BINARY | CMS_PARTIAL | CMS_NOCERTS | CMS_NOSMIMECAP;
  const auto own = from_der<d2i_X509, X509_free>(der);
  const Owned<CMS_ContentInfo, CMS_ContentInfo_free> cms(
      CMS_sign(own.get(), key.secret().key.get(), nullptr, nullptr, kFlags));
  must(cms != nullptr, "start a timestamp");
  CMS_set1_eContentType(cms.get(), OBJ_nid2obj(NID_id_smime_ct_TSTInfo));
  for (const TestCertificate& each : embedded) {
    CMS_add1_cert(cms.get(), from_der<d2i_X509, X509_free>(each.der).get());
  }
  const std::string info = timestamp_info(message, time);
  const Owned<BIO, BIO_free> content(BIO_new_mem_buf(info.data(), static_cast<int>(info.size())));
  must(CMS_final(cms.get(), content.get(), nullptr, kFlags) == 1, "sign a timestamp");
  return to_der(i2d_CMS_ContentInfo, cms.get());
}

}  // namespace keelson::policy::sigstore
