#include <gtest/gtest.h>

#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"

#include "apps/policy/sigstore/testing/signers.h"

namespace keelson::policy {
namespace {

// Every run names its trust, so that none asks the public TUF repository.
class VerifyBundleCommand : public ::testing::Test {
 protected:
  // The exit code, then standard output and standard error.
  std::string run(const sigstore::TestSigning& how, std::vector<std::string> arguments) const {
    const std::string bundle = folder_.write(
        "bundle.json", instance_.bundle(sigstore::Digest::of("app"), "scan", {}, how));
    arguments.insert(arguments.begin(), trust_.begin(), trust_.end());
    arguments.insert(arguments.begin(),
                     {KEELSON_BINARY, "policy", "verify-bundle", "--bundle", bundle});
    const auto outcome = testing::run({.command = std::move(arguments)}).value();
    return fmt::format("{} {}{}", outcome.exit_code, outcome.output, outcome.errors);
  }

  std::string run_keyless(const std::string& subject, const std::string& artifact) const {
    return run({.subject = "dev@example.com", .issuer = "https://id.test"},
               {"--certificate-identity", subject, "--certificate-oidc-issuer", "https://id.test",
                artifact});
  }

  static void expect_refusal(const std::string& outcome, std::string_view reason) {
    EXPECT_TRUE(outcome.starts_with("1 ") && outcome.contains(reason)) << outcome;
  }

  const Timestamp now_ = std::chrono::system_clock::now();
  const sigstore::TestSigstore instance_{now_};
  const testing::TemporaryFolder folder_;
  const std::string app_ = folder_.write("app", "app");
  std::vector<std::string> trust_ = {"--trusted-root",
                                     folder_.write("trust.json", instance_.trusted_root_json())};
};

TEST_F(VerifyBundleCommand, SaysWhoSignedOrWhyNot) {
  const std::string expected = fmt::format(
      "0 Verified OK\n  Subject:        dev@example.com\n  Issuer:         https://id.test\n"
      "  Predicate type: scan\n  Signed at:      {}\n  Log index:      1\n",
      format_timestamp(now_));
  EXPECT_EQ(run_keyless("dev@example.com", app_), expected);
  EXPECT_EQ(run_keyless("dev@example.com", sigstore::Digest::of("app").text()), expected);
  expect_refusal(run_keyless("*", app_), "subject mismatch: expected *, received dev@example.com");
  expect_refusal(run_keyless("dev@example.com", folder_.write("other", "")), "has no subject");
}

TEST_F(VerifyBundleCommand, NeedsAKeyOrAWholeIdentity) {
  const sigstore::TestSigning how{.key = sigstore::TestKey(), .log = false};
  const std::string key = folder_.write("cosign.pub", how.key->public_pem());
  EXPECT_EQ(run(how, {"--key", key, "--insecure-ignore-tlog", app_}),
            "0 Verified OK\n  Predicate type: scan\n");
  expect_refusal(run(how, {"--key", key, app_}), "not found in transparency log");
  expect_refusal(run({}, {"--key", folder_.write("empty.pub", ""), app_}), "is empty");
  expect_refusal(run({}, {app_}), "give either --key");
  expect_refusal(run({}, {"--certificate-identity", "a", app_}), "give either --key");
  expect_refusal(run(how, {"--key", key}), "give one file");
}

TEST_F(VerifyBundleCommand, GetsItsTrustFromTuf) {
  const sigstore::TestTufRepository repository(instance_.trusted_root_json(), now_);
  for (const auto& [path, content] : repository.files) folder_.write(path, content);
  trust_ = {"--tuf-mirror", "file://" + folder_.path()};
  // The built-in root is Sigstore's, which did not sign this repository.
  expect_refusal(run_keyless("dev@example.com", app_), "TUF: ");
  trust_.insert(trust_.end(), {"--tuf-root", folder_.path("1.root.json")});
  EXPECT_TRUE(run_keyless("dev@example.com", app_).starts_with("0 Verified OK"));
}

}  // namespace
}  // namespace keelson::policy
