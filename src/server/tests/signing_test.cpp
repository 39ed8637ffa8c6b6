#include "keelson/server/signing.h"

#include <gtest/gtest.h>

#include "keelson/base/base64url.h"
#include "keelson/value/json.h"

#include "src/server/tests/pki.h"

namespace keelson::pki {
namespace {

constexpr Timestamp kMidnight(1'800'000'000s - 8h);

const std::string& requester_key() {
  static const std::string kKey = make_key("P-256");
  return kKey;
}

std::string refusal_of(std::string_view pem) {
  const Result<CertificateRequest> request = CertificateRequest::parse(pem);
  return request ? "" : request.error().message();
}

Result<std::string> issued(const std::string& authority, const std::string& key,
                           const std::string& request, std::vector<std::string> usages) {
  KEELSON_TRY(const auto signer, CertificateAuthority::parse(authority, key));
  KEELSON_TRY(const auto parsed, CertificateRequest::parse(request));
  return signer.issue(parsed, {std::move(usages), kMidnight, kMidnight + 1h});
}

TEST(CertificateAuthority, SignsWithEachKindOfKeyAsGoDoes) {
  for (const auto& [kind, algorithm] : Fields{{"RSA", "sha256WithRSAEncryption"},
                                              {"P-224", "ecdsa-with-SHA256"},
                                              {"P-256", "ecdsa-with-SHA256"},
                                              {"P-384", "ecdsa-with-SHA384"},
                                              {"P-521", "ecdsa-with-SHA512"},
                                              {"ED25519", "ED25519"}}) {
    const std::string key = make_key(kind, 1024);
    const std::string authority = make_authority(key, "ca", kMidnight + 24h);
    const auto certificate = issued(authority, key, make_request(key, {{"CN", "a"}}), {"any"});
    ASSERT_TRUE(certificate) << kind << ": " << certificate.error().message();
    EXPECT_TRUE(is_signed_by(*certificate, authority)) << kind;
    EXPECT_TRUE(describe(read_x509(*certificate).get()).contains(algorithm + " Issuer")) << kind;
    EXPECT_EQ(certificate_validity(*certificate)->not_after, kMidnight + 1h);
  }
}

TEST(CertificateAuthority, TakesNamesFromTheRequestAndNoOtherExtension) {
  const std::string authority = make_authority(requester_key(), "ca", kMidnight + 24h);
  const std::string request = make_request(
      requester_key(), {{"CN", "first"}, {"CN", "last"}, {"O", "b"}, {"O", "a"}, {"title", "boss"}},
      {{"basicConstraints", "critical,CA:TRUE"},
       {"keyUsage", "keyCertSign"},
       {"1.2.3.4", "DER:0500"},
       {"subjectAltName", "URI:spiffe://a/b,IP:::ffff:10.0.0.1,RID:1.2.3,email:a@b,DNS:a"}});
  const auto certificate =
      issued(authority, requester_key(), request, {"s/mime", "client auth", "signing"});
  EXPECT_EQ(describe(read_x509(certificate.value()).get()),
            "Signature Algorithm: ecdsa-with-SHA256 Issuer: CN = ca "
            "Subject: O = a + O = b, CN = last X509v3 extensions: "
            "X509v3 Key Usage: critical Digital Signature "
            "X509v3 Extended Key Usage: TLS Web Client Authentication, E-mail Protection "
            "X509v3 Basic Constraints: critical CA:FALSE "
            "X509v3 Authority Key Identifier: 0A:0B:0C:0D "
            "X509v3 Subject Alternative Name: DNS:a, email:a@b, IP Address:10.0.0.1, "
            "URI:spiffe://a/b");
  const auto again = issued(authority, requester_key(), request, {});
  EXPECT_NE(ASN1_INTEGER_cmp(X509_get0_serialNumber(read_x509(*certificate).get()),
                             X509_get0_serialNumber(read_x509(again.value()).get())),
            0);
  EXPECT_EQ(issued(authority, requester_key(), request, {"flying"}).error().reason(), "Invalid");
}

TEST(CertificateAuthority, ReadsFilesAsPeopleSaveThemAndRefusesWrongOnes) {
  const std::string& key = requester_key();
  const std::string authority = make_authority(key, "ca", kMidnight);
  const auto from_windows = [](std::string_view text) {
    std::string saved = "\xEF\xBB\xBF";
    for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
    return saved;
  };
  EXPECT_EQ(CertificateAuthority::parse(from_windows(authority), from_windows(key))->not_after(),
            kMidnight);
  EXPECT_TRUE(CertificateAuthority::parse(key + authority, authority + key));
  EXPECT_EQ(refusal_of(from_windows(make_request(key, {{"CN", "a"}}))), "");
  const auto refusal = [](const std::string& certificate, const std::string& its_key) {
    return CertificateAuthority::parse(certificate, its_key).error().message();
  };
  EXPECT_EQ(refusal(authority, make_key("P-256")), "the key does not belong to the certificate");
  EXPECT_EQ(refusal(authority + authority, key), "there must be one certificate, not a chain");
  EXPECT_EQ(refusal(key, key), "there is no certificate in PEM");
  EXPECT_EQ(refusal(authority, key.substr(0, 100)), "there is no unencrypted key in PEM");
}

TEST(CertificateRequest, NamesWhatIsMalformed) {
  const std::string& key = requester_key();
  const std::string good = make_request(key, {{"CN", "a"}});
  EXPECT_EQ(refusal_of(key), "there is no PEM block of the type CERTIFICATE REQUEST");
  EXPECT_EQ(refusal_of(good + good), "there are several PEM blocks");
  const auto forged = from_pem<X509_REQ, X509_REQ_free>(good, PEM_read_bio_X509_REQ);
  X509_REQ_set_pubkey(forged.get(), read_key(make_key("P-256")).get());
  EXPECT_EQ(
      refusal_of(text_of([&](BIO* out) { return PEM_write_bio_X509_REQ(out, forged.get()); })),
      "its signature does not match its key");
  EXPECT_TRUE(refusal_of(make_request(make_key("secp256k1"), {})).starts_with("the key is none"));
  EXPECT_EQ(refusal_of(make_request(key, {}, {{"subjectAltName", "DER:3003870101"}})),
            "subjectAltName has an IP address of 1 bytes");
  EXPECT_TRUE(refusal_of(make_request(key, {}, {{"subjectAltName", "DNS:é"}})).ends_with("ASCII"));
  EXPECT_EQ(
      refusal_of(make_request(key, {}, {{"subjectAltName", "DNS:a"}, {"subjectAltName", "DNS:b"}})),
      "subjectAltName is requested twice");
}

TEST(CertificateRequest, GivesNoNameThatGoWouldNotShowToAnApprover) {
  const std::string& key = requester_key();
  const auto add_universal_string = [](X509_REQ* request) {
    add_attribute(X509_REQ_get_subject_name(request), "O", std::string_view("\0\0\0x", 4),
                  V_ASN1_UNIVERSALSTRING);
  };
  EXPECT_EQ(CertificateRequest::parse(make_request(key, {{"O", "a"}}, {}, add_universal_string))
                ->subject.organizations,
            std::vector<std::string>{"a"});
  EXPECT_TRUE(CertificateRequest::parse(
                  make_request(key, {}, {{"subjectAltName", "DNS:a"}}, nullptr, NID_ms_ext_req))
                  ->dns_names.empty());

  // In BER, a string may be constructed from pieces.
  const auto set_constructed_name = [](X509_REQ* request) {
    const std::string der = decode_base64("MA4xDDAKBgNVBAosAwwBeA==").value();
    const auto* at = reinterpret_cast<const unsigned char*>(der.data());
    const Owned<X509_NAME, X509_NAME_free> name(d2i_X509_NAME(nullptr, &at, std::ssize(der)));
    require(name && X509_REQ_set_subject_name(request, name.get()) == 1);
  };
  EXPECT_EQ(refusal_of(make_request(key, {}, {}, set_constructed_name)),
            "the subject is not in DER");
  EXPECT_EQ(refusal_of(make_request(key, {}, {{"subjectAltName", "DER:3005A203160161"}})),
            "subjectAltName is malformed");
}

bool is_jose_signature(const std::string& key_pem, const char* digest, std::string_view text,
                       std::string signature) {
  const auto key = read_key(key_pem);
  if (EVP_PKEY_get_base_id(key.get()) == EVP_PKEY_EC) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(signature.data());
    const int half = static_cast<int>(signature.size() / 2);
    const Owned<ECDSA_SIG, ECDSA_SIG_free> numbers(ECDSA_SIG_new());
    ECDSA_SIG_set0(numbers.get(), BN_bin2bn(bytes, half, nullptr),
                   BN_bin2bn(bytes + half, half, nullptr));
    signature.resize(static_cast<std::size_t>(i2d_ECDSA_SIG(numbers.get(), nullptr)));
    auto* out = reinterpret_cast<unsigned char*>(signature.data());
    i2d_ECDSA_SIG(numbers.get(), &out);
  }
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_DigestVerifyInit(context.get(), nullptr, EVP_get_digestbyname(digest), nullptr, key.get());
  return EVP_DigestVerify(context.get(), reinterpret_cast<const unsigned char*>(signature.data()),
                          signature.size(), reinterpret_cast<const unsigned char*>(text.data()),
                          text.size()) == 1;
}

TEST(TokenSigner, SignsWithEachKindOfKeyThatTheApiServerTakes) {
  for (const auto& [kind, name, digest, size] :
       {std::tuple("RSA", "RS256", "SHA256", 128U), std::tuple("P-256", "ES256", "SHA256", 64U),
        std::tuple("P-384", "ES384", "SHA384", 96U),
        std::tuple("P-521", "ES512", "SHA512", 132U)}) {
    const std::string key = make_key(kind, 1024);
    const std::string token = TokenSigner::parse(key)->sign(Value::map({{"sub", "a"}})).value();
    const std::vector<std::string_view> parts = split(token, '.');
    ASSERT_EQ(parts.size(), 3U);
    EXPECT_EQ(parse_json(decode_base64url(parts[0]).value()).value()["alg"], name);
    EXPECT_EQ(decode_base64url(parts[1]).value(), R"({"sub":"a"})");
    const std::string signature = decode_base64url(parts[2]).value();
    EXPECT_EQ(signature.size(), size);
    EXPECT_TRUE(is_jose_signature(key, digest, token.substr(0, token.rfind('.')), signature))
        << kind;
  }
  EXPECT_FALSE(TokenSigner::parse(make_key("ED25519")));
}

}  // namespace
}  // namespace keelson::pki
