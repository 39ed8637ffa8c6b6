#include "apps/policy/verify_bundle_command.h"

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "apps/policy/offline/terminal.h"
#include "apps/policy/registry/authorities.h"
#include "apps/policy/registry/trust.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxArtifactBytes = 1U << 30U;

struct VerifyBundleOptions {
  std::string bundle;
  std::string key;
  Attestor::Identity identity;
  bool ignores_log = false;
  registry::Options trust;
};

Result<Attestor> attestor_from_flags(const VerifyBundleOptions& options) {
  const Attestor::Identity& identity = options.identity;
  const bool is_keyless = options.key.empty();
  if (identity.subject.empty() == is_keyless || identity.issuer.empty() == is_keyless) {
    return Error("give either --key, or both --certificate-identity and --certificate-oidc-issuer");
  }
  Attestor attestor{.format = Attestor::Format::bundle, .ignores_log = options.ignores_log};
  if (is_keyless) {
    attestor.identities = {identity};
    return attestor;
  }
  KEELSON_TRY(attestor.key, read_file(options.key));
  // An attestor with no key would accept any keyless signer.
  if (attestor.key.empty()) return fail("the key {} is empty", quote(options.key));
  return attestor;
}

Result<sigstore::Verifier> load_bundle_verifier(Attestor attestor,
                                                const registry::Options& options) {
  Loop loop;
  const Pool pool(1);
  registry::Fetcher fetcher(registry::authorities_with(options.authorities_file));
  registry::Trust trust(&options, &fetcher, &pool);
  KEELSON_TRY(const registry::AnyVerifier verifier,
              loop.run(trust.verifier_for(std::move(attestor))));
  return *verifier.cosign;
}

std::string describe_verified(const sigstore::Verified& verified) {
  std::string text = "Verified OK\n";
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) text += fmt::format("  {:<16}{}\n", label, printable(value));
  };
  add("Subject:", join(verified.subjects, ", "));
  add("Issuer:", verified.issuer);
  add("Predicate type:", verified.predicate_type());
  if (verified.signed_at) add("Signed at:", format_timestamp(*verified.signed_at));
  if (verified.log_index) add("Log index:", std::to_string(*verified.log_index));
  return text;
}

Result<int> run_verify_bundle(const std::vector<std::string>& arguments,
                              VerifyBundleOptions options) {
  if (options.bundle.empty()) return Error("--bundle is required");
  if (arguments.size() != 1) return Error("give one file, or one digest such as sha256:...");
  KEELSON_CHECK(options.trust.check());
  KEELSON_TRY(Attestor attestor, attestor_from_flags(options));
  KEELSON_TRY(const std::string bundle, read_file(options.bundle, sigstore::kMaxSignedBytes));
  const Result<sigstore::Digest> digest = sigstore::Digest::parse(arguments[0]);
  std::string content;
  if (!digest) {
    KEELSON_TRY(content, read_file(arguments[0], kMaxArtifactBytes));
  }
  KEELSON_TRY(const sigstore::Verifier verifier,
              load_bundle_verifier(std::move(attestor), options.trust));
  const Timestamp time = std::chrono::system_clock::now();
  const Result<sigstore::Verified> verified =
      digest ? verifier.verify_bundle(bundle, *digest, time)
             : verifier.verify_bundle_of(bundle, content, time);
  if (!verified) return fail("not verified: {}", printable(verified.error().message()));
  print(describe_verified(*verified));
  return 0;
}

}  // namespace

Command verify_bundle_command() {
  const auto options = std::make_shared<VerifyBundleOptions>();
  std::vector<Flag> flags = {
      {"bundle", &options->bundle, "The Sigstore bundle, v0.1 to v0.3"},
      {"key", &options->key, "The file of the signer's public key, in PEM"},
      {"certificate-identity", &options->identity.subject,
       "The exact name in a keyless signer's certificate"},
      {"certificate-oidc-issuer", &options->identity.issuer, "The exact OIDC issuer of that name"},
      {"insecure-ignore-tlog", &options->ignores_log,
       "Accept a signature that is in no transparency log"}};
  for (const Flag& flag : options->trust.common_flags()) {
    if (flag.name != "allow-insecure-registry") flags.push_back(flag);
  }
  return {.name = "verify-bundle",
          .summary = "Verify a Sigstore bundle for a file or a digest",
          .examples =
              "keelson policy verify-bundle --bundle app.sigstore.json --key cosign.pub app.tar\n"
              "keelson policy verify-bundle --bundle app.sigstore.json \\\n"
              "  --certificate-identity dev@example.com \\\n"
              "  --certificate-oidc-issuer https://accounts.google.com app.tar",
          .arguments = "FILE_OR_DIGEST",
          .flags = std::move(flags),
          .run = [options](const std::vector<std::string>& arguments) {
            return run_verify_bundle(arguments, *options);
          }};
}

}  // namespace keelson::policy
