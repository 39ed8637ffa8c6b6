#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "apps/policy/sigstore/tests/outcome.h"

namespace keelson::policy::sigstore {
namespace {

// Why each bundle that must fail does. One that is not listed may fail for any reason.
const std::map<std::string, std::string_view> kConformanceReasons = {
    {"bundle-empty-certificate-chain_fail", "certificate chain is empty"},
    {"bundle-invalid-base64-signature_fail", "signature is not base64"},
    {"bundle-malformed-json_fail", "is not JSON"},
    {"bundle-negative-log-index_fail", "logIndex is negative"},
    {"bundle-with-root-cert_fail", "holds a root certificate"},
    {"checkpoint-bad-keyhint_fail", "no signature from the entry's log"},
    {"checkpoint-wrong-roothash_fail", "for another tree"},
    {"dsse-mismatch-envelope_fail", "entry is for other content"},
    {"dsse-mismatch-sig_fail", "entry is for another signature"},
    {"inclusion-proof-corrupted-hash_fail", "does not lead to its root hash"},
    {"integrated-time-in-future_fail", "signing certificate was not valid"},
    {"intoto-expired-certificate_fail", "but only from 2030"},
    {"intoto-log-entry-mismatch_fail", "entry is for another signature"},
    {"intoto-set-outside-signing-cert-validity_fail", "certificate was not valid at 2023-02-02"},
    {"intoto-tsa-timestamp-outside-cert-validity_fail", "certificate was not valid at 2023-02-02"},
    {"invalid-checkpoint-signature_fail", "checkpoint's signature is invalid"},
    {"invalid-inclusion-proof_fail", "does not lead to its root hash"},
    {"managed-key-no-key_fail", "it was made with a key"},
    {"managed-key-wrong-key_fail", "public key is malformed"},
    {"message-digest-mismatch_fail", "the bundle is for"},
    {"rekor2-checkpoint-missing-origin_fail", "lacks its origin, size or root hash"},
    {"rekor2-checkpoint-missing-root-hash_fail", "lacks its origin, size or root hash"},
    {"rekor2-checkpoint-missing-size_fail", "lacks its origin, size or root hash"},
    {"rekor2-dsse-invalid-sig_fail", "invalid signature"},
    {"rekor2-dsse-mismatch-envelope_fail", "entry is for other content"},
    {"rekor2-dsse-mismatch-sig_fail", "entry is for another signature"},
    {"rekor2-no-timestamp_fail", "no RFC 3161 timestamp"},
    {"rekor2-timestamp-outside-trust-root-tsa-validity_fail",
     "entry for the authority was not valid"},
    {"rekor2-timestamp-outside-tsa-cert-validity_fail", "O=local\" was not valid"},
    {"rekor2-timestamp-untrusted-tsa-with-embedded-cert_fail", "unknown authority"},
    {"rekor2-timestamp-untrusted-tsa-without-embedded-cert_fail", "unknown authority"},
    {"rekor2-timestamp-with-incorrect-time_fail", "signing certificate was not valid"},
    {"signature-mismatch_fail", "invalid signature"},
    {"trust-root-tlog-missing-validity-start_fail", "validFor has no start"},
    {"wrong-hashedrekord-artifact_fail", "entry is for other content"},
    {"wrong-hashedrekord-entry_fail", "entry is for other content"},
    {"wrong-material_fail", "the bundle is for"},
};

// One case of sigstore-conformance: a folder, and defaults for the files that it lacks.
Result<Verified> verify_case(const std::filesystem::path& folder, bool by_digest) {
  const auto file = [&](std::string_view name) { return read_file(folder / name); };
  const auto own_or_shared = [&](std::string_view own, std::string_view shared) {
    return file(own).value_or(read_file(folder.parent_path() / shared).value());
  };
  Attestor attestor{.key = file("key.pub").value_or("")};
  if (attestor.key.empty()) {
    const std::string subject =
        file("identity")
            .value_or(
                "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/"
                ".github/"
                "workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main");
    const std::string issuer =
        file("issuer").value_or("https://token.actions.githubusercontent.com");
    attestor.identities = {
        {.subject = std::string(trim(subject)), .issuer = std::string(trim(issuer))}};
  }
  KEELSON_TRY(const TrustedRoot trust,
              TrustedRoot::parse(own_or_shared("trusted_root.json", "trusted_root.json")));
  KEELSON_TRY(const Verifier verifier, Verifier::make(attestor, trust));
  const std::string bundle = file("bundle.sigstore.json").value();
  const std::string artifact = own_or_shared("artifact", "a.txt");
  return by_digest ? verifier.verify_bundle(bundle, Digest::of(artifact), kNow)
                   : verifier.verify_bundle_of(bundle, artifact, kNow);
}

TEST(SigstoreConformance, EachBundleGetsTheRightAnswerForTheRightReason) {
  const char* data = secure_getenv("KEELSON_CONFORMANCE");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "KEELSON_CONFORMANCE is not set";
  std::size_t cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("{}/sigstore", data))) {
    if (!entry.is_directory()) continue;
    ++cases;
    const std::string name = entry.path().filename();
    SCOPED_TRACE(name);
    for (const bool by_digest : {false, true}) {
      const Result<Verified> verified = verify_case(entry.path(), by_digest);
      const auto reason = kConformanceReasons.find(name);
      if (name.ends_with("_fail")) {
        EXPECT_TRUE(refused(verified, reason == kConformanceReasons.end() ? "" : reason->second));
      } else {
        EXPECT_EQ(outcome(verified), "ok");
      }
    }
  }
  EXPECT_GT(cases, kConformanceReasons.size());
}

}  // namespace
}  // namespace keelson::policy::sigstore
