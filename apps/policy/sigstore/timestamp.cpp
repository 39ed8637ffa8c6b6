#include "apps/policy/sigstore/timestamp.h"

#include <openssl/cms.h>
#include <openssl/ts.h>
#include <openssl/x509v3.h>

#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxTimestampBytes = 64U << 10U;

void free_sequence(ASN1_SEQUENCE_ANY* items) { sk_ASN1_TYPE_pop_free(items, ASN1_TYPE_free); }
void free_certificates(STACK_OF(X509) * stack) { sk_X509_pop_free(stack, X509_free); }
void free_stack_only(STACK_OF(X509) * stack) { sk_X509_free(stack); }

struct TimestampToken {
  Owned<CMS_ContentInfo, CMS_ContentInfo_free> cms;
  Owned<TS_TST_INFO, TS_TST_INFO_free> info;
  Timestamp time;
};

Result<std::string> token_in(std::string_view der) {
  const auto parts = from_der<d2i_ASN1_SEQUENCE_ANY, free_sequence>(der);
  if (sk_ASN1_TYPE_num(parts.get()) != 2) return Error("it is malformed");
  const ASN1_TYPE* first = sk_ASN1_TYPE_value(parts.get(), 0);
  if (first->type == V_ASN1_OBJECT) return std::string(der);
  const auto status =
      from_der<d2i_TS_STATUS_INFO, TS_STATUS_INFO_free>(to_der(i2d_ASN1_TYPE, first));
  const long code = status ? ASN1_INTEGER_get(TS_STATUS_INFO_get0_status(status.get())) : -1;
  if (code != TS_STATUS_GRANTED && code != TS_STATUS_GRANTED_WITH_MODS) {
    return Error("the authority did not grant it");
  }
  return to_der(i2d_ASN1_TYPE, sk_ASN1_TYPE_value(parts.get(), 1));
}

Result<TimestampToken> parse_token(std::string_view der) {
  if (der.size() > kMaxTimestampBytes) return Error("it is larger than 64 KiB");
  KEELSON_TRY(const std::string bytes, token_in(der));
  TimestampToken token{from_der<d2i_CMS_ContentInfo, CMS_ContentInfo_free>(bytes)};
  if (!token.cms || OBJ_obj2nid(CMS_get0_type(token.cms.get())) != NID_pkcs7_signed ||
      OBJ_obj2nid(CMS_get0_eContentType(token.cms.get())) != NID_id_smime_ct_TSTInfo) {
    return Error("it is malformed");
  }
  ASN1_OCTET_STRING** content = CMS_get0_content(token.cms.get());
  if (content == nullptr || *content == nullptr) return Error("it is malformed");
  token.info = from_der<d2i_TS_TST_INFO, TS_TST_INFO_free>(view_of(*content));
  if (!token.info || TS_TST_INFO_get_version(token.info.get()) != 1) {
    return Error("it is malformed");
  }
  KEELSON_TRY(token.time, time_of(TS_TST_INFO_get_time(token.info.get())));
  return token;
}

Result<> check_imprint(TS_TST_INFO* info, std::string_view message) {
  TS_MSG_IMPRINT* imprint = TS_TST_INFO_get_msg_imprint(info);
  const int algorithm = OBJ_obj2nid(TS_MSG_IMPRINT_get_algo(imprint)->algorithm);
  for (const Hash hash : {Hash::sha256, Hash::sha384, Hash::sha512}) {
    if (EVP_MD_get_type(hash_method(hash)) != algorithm) continue;
    if (Digest::of(message, hash).bytes == view_of(TS_MSG_IMPRINT_get_msg(imprint))) return {};
    return Error("it is for another signature");
  }
  return Error("its hash is not SHA-256, SHA-384 or SHA-512");
}

// The certificate that the token names as its signer, if that is a trusted timestamp authority.
Result<Certificate> find_stamper(const TimestampToken& token, CMS_SignerInfo* signer,
                                 std::span<const Authority> authorities) {
  std::vector<Certificate> candidates;
  for (const Authority& authority : authorities) {
    const Certificate& first = authority.chain.front();
    if (CMS_SignerInfo_cert_cmp(signer, first.openssl()) == 0) candidates.push_back(first);
  }
  const Owned<STACK_OF(X509), free_certificates> stack(CMS_get1_certs(token.cms.get()));
  if (sk_X509_num(stack.get()) > static_cast<int>(kMaxChainLength)) {
    return fail("it has more than {} certificates", kMaxChainLength);
  }
  std::vector<std::string> embedded;
  for (int i = 0; i < sk_X509_num(stack.get()); ++i) {
    X509* x509 = sk_X509_value(stack.get(), i);
    embedded.push_back(to_der(i2d_X509, x509));
    if (!candidates.empty() || CMS_SignerInfo_cert_cmp(signer, x509) != 0) continue;
    KEELSON_TRY(Certificate certificate, Certificate::parse(embedded.back()));
    candidates.push_back(std::move(certificate));
  }
  Error fault("it is signed by an unknown authority");
  for (const Certificate& candidate : candidates) {
    const auto path = find_path(candidate, embedded, authorities, Usage::timestamping, token.time);
    if (!path) {
      fault = path.error();
    } else if (X509_get_extended_key_usage(candidate.openssl()) != XKU_TIMESTAMP) {
      fault = fail("{} is not for timestamping alone", candidate.describe());
    } else {
      return candidate.with_openssl_key();
    }
  }
  return fault;
}

Result<Timestamp> verify_token(std::string_view der, std::string_view message,
                               std::span<const Authority> authorities) {
  KEELSON_TRY(const TimestampToken token, parse_token(der));
  KEELSON_CHECK(check_imprint(token.info.get(), message));
  STACK_OF(CMS_SignerInfo)* signers = CMS_get0_SignerInfos(token.cms.get());
  if (sk_CMS_SignerInfo_num(signers) != 1) return Error("it does not have exactly one signer");
  CMS_SignerInfo* signer = sk_CMS_SignerInfo_value(signers, 0);
  const auto* signed_type = static_cast<const ASN1_OBJECT*>(
      CMS_signed_get0_data_by_OBJ(signer, OBJ_nid2obj(NID_pkcs9_contentType), -3, V_ASN1_OBJECT));
  if (OBJ_obj2nid(signed_type) != NID_id_smime_ct_TSTInfo) {
    return Error("what was signed is not a timestamp");
  }
  KEELSON_TRY(const Certificate stamper, find_stamper(token, signer, authorities));
  // With CMS_NOINTERN, the signature is checked with this certificate and never an embedded one.
  const Owned<STACK_OF(X509), free_stack_only> only(sk_X509_new_null());
  if (sk_X509_push(only.get(), stamper.openssl()) != 1 ||
      CMS_verify(token.cms.get(), only.get(), nullptr, nullptr, nullptr,
                 CMS_NOINTERN | CMS_NO_SIGNER_CERT_VERIFY | CMS_BINARY) != 1) {
    return Error("its signature is invalid");
  }
  return token.time;
}

}  // namespace

Result<Timestamp> verify_timestamp(std::string_view der, std::string_view message,
                                   std::span<const Authority> authorities) {
  const Result<Timestamp> time = verify_token(der, message, authorities);
  return time ? time : time.error().within("the RFC 3161 timestamp does not count");
}

Result<Timestamp> claimed_time(std::string_view der) {
  KEELSON_TRY(const TimestampToken token, parse_token(der));
  return token.time;
}

}  // namespace keelson::policy::sigstore
