// Certificate paths, timestamps and Notary's signatures.

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/cose.h"
#include "apps/policy/sigstore/testing/parts.h"
#include "apps/policy/sigstore/tests/outcome.h"
#include "apps/policy/sigstore/timestamp.h"
#include "apps/policy/sigstore/trust.h"

namespace keelson::policy::sigstore {
namespace {

TestCertificate issue_for_a_day(std::string name, TestExtensions extensions,
                                const TestCertificate* issuer = nullptr, TestExtensions more = {}) {
  more.merge(extensions);
  return TestCertificate::issue(TestKey(), {std::move(name), kNow, kNow + 24h, more}, issuer);
}

Result<CertificatePath> code_signing_path(const TestCertificate& leaf,
                                          const std::vector<std::string>& untrusted,
                                          const std::string& roots, Timestamp time = kNow) {
  return find_path(Certificate::parse(leaf.der).value(), untrusted, roots_from_pem(roots).value(),
                   Usage::code_signing, time);
}

TEST(CertificatePath, ObeysWhatEachCertificateAllows) {
  struct Case {
    TestExtensions root, middle, leaf;
    std::string_view expected;
  };
  for (const Case& each : std::vector<Case>{
           {{}, {}, {}, "ok"},
           {{}, {{"basicConstraints", "CA:FALSE"}}, {}, "may not issue certificates"},
           {{}, {{"keyUsage", "digitalSignature"}}, {}, "may not issue certificates"},
           {{{"basicConstraints", "CA:TRUE,pathlen:0"}}, {}, {}, "allows only 0 authorities"},
           {{}, {{"extendedKeyUsage", "serverAuth"}}, {}, "is not for code signing"},
           {{}, {}, {{"extendedKeyUsage", "serverAuth"}}, "is not for code signing"},
           {{}, {}, {{"keyUsage", "keyAgreement"}}, "is not for digital signatures"},
           {{}, {}, {{"1.2.3.4", "critical,DER:0500"}}, "unknown critical extension"},
           {{{"nameConstraints", "permitted;email:a.test"}},
            {},
            {{"subjectAltName", "email:me@b.test"}},
            "has name constraints"}}) {
    const auto root = issue_for_a_day("root", authority_extensions(), nullptr, each.root);
    const auto middle = issue_for_a_day("middle", authority_extensions(), &root, each.middle);
    const auto leaf = issue_for_a_day("leaf", leaf_extensions("codeSigning"), &middle, each.leaf);
    const std::string found = outcome(code_signing_path(leaf, {middle.der}, root.pem()));
    EXPECT_TRUE(found.contains(each.expected)) << each.expected << ": " << found;
  }
}

// CVE-2026-24122.
TEST(CertificatePath, RefusesAnIntermediateThatExpiredBeforeTheSignature) {
  const auto root = issue_for_a_day("root", authority_extensions());
  const TestKey key;
  const auto until = [&](Timestamp end) {
    return TestCertificate::issue(key, {"middle", kNow, end, authority_extensions()}, &root);
  };
  const TestCertificate expired = until(kNow + 1h);
  const auto leaf = issue_for_a_day("leaf", leaf_extensions("codeSigning"), &expired);
  EXPECT_TRUE(refused(code_signing_path(leaf, {expired.der}, root.pem(), kNow + 2h),
                      R"("CN=middle" was not valid)"));
  // Neither it nor a root of the same name hides a path that holds.
  const std::string roots = issue_for_a_day("root", authority_extensions()).pem() + root.pem();
  EXPECT_EQ(outcome(code_signing_path(leaf, {expired.der, until(kNow + 3h).der}, roots, kNow + 2h)),
            "ok");
}

TEST(CertificatePath, EndsAmongCertificatesThatAllIssueEachOther) {
  const TestKey key;
  const auto looping = [&](int hours) {
    return TestCertificate::issue(key, {"loop", kNow, kNow + (hours * 1h), authority_extensions()});
  };
  std::vector<std::string> untrusted;
  for (int i = 1; i <= 12; ++i) untrusted.push_back(looping(i).der);
  const TestCertificate issuer = looping(1);
  EXPECT_TRUE(
      refused(code_signing_path(issue_for_a_day("leaf", leaf_extensions("codeSigning"), &issuer),
                                untrusted, issue_for_a_day("root", authority_extensions()).pem()),
              "unknown authority"));
}

// CVE-2026-39984.
TEST(Timestamp, CountsOnlyWhenItsOwnSignerIsATrustedTimestampAuthority) {
  const auto root = issue_for_a_day("root", authority_extensions());
  const TestExtensions stamping = leaf_extensions("critical,timeStamping");
  const auto tsa = issue_for_a_day("tsa", stamping, &root);
  const auto verify = [&](const std::string& stamp, const std::string& pem) {
    return verify_timestamp(stamp, "signature", timestamp_authorities_from_pem(pem).value());
  };
  const std::string chain = root.pem() + tsa.pem();
  EXPECT_EQ(verify(tsa.stamp("signature", kNow + 1h), chain).value(), kNow + 1h);
  EXPECT_EQ(outcome(verify(tsa.stamp("signature", kNow, std::array{tsa}), root.pem())), "ok");
  EXPECT_TRUE(refused(verify(tsa.stamp("signature", kNow), root.pem()), "unknown authority"));
  EXPECT_TRUE(refused(verify(tsa.stamp("signature", kNow + 25h), chain), "was not valid"));

  const auto stranger = issue_for_a_day("tsa", stamping);
  EXPECT_TRUE(refused(verify(stranger.stamp("signature", kNow, std::array{tsa, stranger}), chain),
                      "unknown authority"));
  for (const std::string_view usage : {"codeSigning", "codeSigning,timeStamping"}) {
    const auto sibling = issue_for_a_day("other", leaf_extensions(usage), &root);
    EXPECT_TRUE(refused(verify(sibling.stamp("signature", kNow, std::array{tsa, sibling}), chain),
                        "is not for timestamping"));
  }
  std::string backdated = tsa.stamp("signature", kNow + 1h);
  backdated.replace(backdated.find("20270115090000Z"), 10, "2027011508");
  EXPECT_TRUE(refused(verify(backdated, chain), "its signature is invalid"));
}

class Notary : public ::testing::TestWithParam<std::string_view> {
 protected:
  Result<Verified> verify(const TestNotary& signer, const Value& headers = {},
                          Timestamp now = kNow) const {
    return NotaryVerifier::make(signer.certificate())
        .value()
        .verify(GetParam(), signer.sign(GetParam(), target_, headers), digest_, now);
  }

  const Digest digest_ = Digest::of("manifest");
  const Value target_ = Value().with("digest", digest_.text()).with({"annotations", "team"}, "a");
};

TEST_P(Notary, AcceptsEachKindOfKeyWhileItsCertificateIsValid) {
  for (const auto type : {TestKey::Type::p256, TestKey::Type::p384, TestKey::Type::rsa}) {
    const TestNotary signer(kNow, type);
    const Result<Verified> verified = verify(signer);
    ASSERT_EQ(outcome(verified), "ok");
    EXPECT_EQ(verified->subjects, std::vector<std::string>{"CN=test signer"});
    EXPECT_EQ(verified->annotations["team"], "a");
    EXPECT_EQ(verified->valid_until, kNow + 8760h);
    EXPECT_TRUE(refused(verify(signer, {}, kNow + 8761h), "was not valid"));
  }
}

// CVE-2023-33959.
TEST_P(Notary, RefusesAnotherSignerImageOrPayload) {
  const TestNotary signer(kNow);
  const NotaryVerifier verifier = NotaryVerifier::make(signer.certificate()).value();
  std::string signature = signer.sign(GetParam(), target_);
  EXPECT_TRUE(
      refused(verifier.verify(GetParam(), signature, Digest::of(""), kNow), "another image"));
  EXPECT_TRUE(refused(verifier.verify("text/plain", signature, digest_, kNow), "not JWS or COSE"));
  EXPECT_TRUE(refused(
      verifier.verify(GetParam(), TestNotary(kNow).sign(GetParam(), target_), digest_, kNow),
      "not produced by a trusted signer"));
  char& late = signature[signature.size() - 10];
  late = late == 'A' ? 'B' : 'A';
  EXPECT_TRUE(refused(verifier.verify(GetParam(), signature, digest_, kNow), "invalid signature"));
}

TEST_P(Notary, ObeysItsHeaders) {
  const TestNotary signer(kNow);
  const std::string_view scheme = "io.cncf.notary.signingScheme";
  const std::string_view expiry = "io.cncf.notary.expiry";
  const Value expiring =
      Value::map({{expiry, format_timestamp(kNow + 1h)}, {"crit", Value::array({scheme, expiry})}});
  EXPECT_EQ(verify(signer, expiring).value().valid_until, kNow + 1h);
  EXPECT_TRUE(refused(verify(signer, expiring, kNow + 1h), "the signature expired"));
  for (const auto& [headers, reason] : std::vector<std::pair<Value, std::string_view>>{
           {expiring.without("crit"), "not marked as critical"},
           {Value::map({{"plugin", "a"}, {"crit", Value::array({scheme, "plugin"})}}),
            "\"plugin\""},
           {Value().with(scheme, "notary.x509.signingAuthority"), "signing scheme"},
           {Value().with("io.cncf.notary.signingTime", "soon"), "is not a time"},
           {Value().with("cty", "text/plain"), "payload's type"},
           {Value().with("alg", "PS256"), "algorithm is not ES256"}}) {
    EXPECT_TRUE(refused(verify(signer, headers), reason)) << reason;
  }
}

TEST_P(Notary, RefusesACertificateForOtherUsesOrOneThatCanBeRevoked) {
  const TestExtensions ocsp = {{"authorityInfoAccess", "OCSP;URI:http://ocsp.test"}};
  for (const auto& [extensions, reason] : std::vector<std::pair<TestExtensions, std::string_view>>{
           {{{"basicConstraints", "CA:TRUE"}}, "is an authority's"},
           {{{"keyUsage", "digitalSignature"}}, "no critical key usage"},
           {{{"keyUsage", "critical,digitalSignature,keyAgreement"}}, "signatures alone"},
           {{{"extendedKeyUsage", "serverAuth"}}, "another purpose"},
           {{{"crlDistributionPoints", "URI:http://crl.test"}}, "revocation is not supported"},
           {ocsp, "revocation is not supported"}}) {
    EXPECT_TRUE(refused(verify(TestNotary(kNow, TestKey::Type::p256, extensions)), reason))
        << reason;
  }
  const TestNotary signer(kNow, TestKey::Type::p256, ocsp);
  EXPECT_EQ(outcome(NotaryVerifier::make(signer.signing_certificate())
                        ->verify(GetParam(), signer.sign(GetParam(), target_), digest_, kNow)),
            "ok");
}

TEST_P(Notary, OutlivesItsCertificateWithATimestamp) {
  const TestNotary signer(kNow);
  const TestSigstore tsa(kNow);
  const auto verifier = NotaryVerifier::make(signer.certificate(), tsa.services().root.pem());
  const auto stamped_by = [&](const TestSigstore* authority) {
    return verifier->verify(GetParam(), signer.sign(GetParam(), target_, {}, authority), digest_,
                            kNow + 9000h);
  };
  EXPECT_EQ(stamped_by(&tsa).value().signed_at, kNow);
  EXPECT_TRUE(refused(stamped_by(nullptr), "no RFC 3161 timestamp"));
  const TestSigstore stranger(kNow);
  EXPECT_TRUE(refused(stamped_by(&stranger), "unknown authority"));
}

INSTANTIATE_TEST_SUITE_P(Formats, Notary, ::testing::Values(kNotaryJws, kNotaryCose));

TEST(NotaryChain, RefusesATrustedRootThatDidNotIssueTheSigner) {
  const TestNotary trusted(kNow);
  const Digest digest = Digest::of("");
  const Value target = Value().with("digest", digest.text());
  const Value own = parse_json(TestNotary(kNow).sign(kNotaryJws, target)).value();
  const Value root = encode_base64(certificates_in_pem(trusted.certificate(), 1)->front());
  const Value forged = own.with({"header", "x5c"}, Value::array({own["header"]["x5c"][0UZ], root}));
  EXPECT_TRUE(refused(NotaryVerifier::make(trusted.certificate())
                          ->verify(kNotaryJws, to_json(forged), digest, kNow),
                      "does not follow it in the chain"));
}

TEST(Cbor, RefusesWhatIsEndlessOrAmbiguous) {
  EXPECT_EQ(to_json(parse_cbor("\xa2\x01\x26\x61k\xc1\x02").value()), R"({"#1":-7,"k":2})");
  EXPECT_TRUE(refused(parse_cbor("\x9b\x7f\xff\xff\xff\xff\xff\xff\xff"), "cut short"));
  EXPECT_TRUE(refused(parse_cbor("\x5b\xff\xff\xff\xff\xff\xff\xff\xff"), "malformed"));
  EXPECT_TRUE(refused(parse_cbor(std::string(100'000, '\x81')), "too complex"));
  EXPECT_TRUE(refused(parse_cbor("\xa2\x01\x01\x01\x02"), "one key twice"));
  EXPECT_TRUE(refused(parse_cbor("\x9f\xff"), "not supported"));
  EXPECT_TRUE(refused(parse_cbor("\x01\x01"), "after its end"));
}

}  // namespace
}  // namespace keelson::policy::sigstore
