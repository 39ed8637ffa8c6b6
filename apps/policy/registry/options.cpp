#include "apps/policy/registry/options.h"

#include <algorithm>
#include <array>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "apps/policy/registry/fetcher.h"
#include "apps/policy/registry/keychain.h"

namespace keelson::policy::registry {
namespace {

constexpr auto kProviders =
    std::to_array<std::string_view>({"default", "google", "amazon", "azure", "github"});

constexpr auto kKyvernoFlagNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"image-pull-secrets", "imagePullSecrets"},
    {"registry-credential-helpers", "registryCredentialHelpers"},
    {"allow-insecure-registry", "allowInsecureRegistry"},
    {"image-verify-cache-enabled", "imageVerifyCacheEnabled"},
    {"image-verify-cache-max-size", "imageVerifyCacheMaxSize"},
    {"image-verify-cache-ttl-duration", "imageVerifyCacheTTLDuration"},
    {"enable-tuf", "enableTuf"},
    {"tuf-mirror", "tufMirror"},
    {"tuf-root", "tufRoot"},
    {"tuf-root-raw", "tufRootRaw"},
});

Result<> check_readable(std::string_view flag, const std::string& path) {
  if (path.empty()) return {};
  const Result<std::string> text = read_file(path);
  return text ? Result<>() : text.error().within(flag);
}

Result<> check_trust_flags(const Options& options) {
  if (!options.tuf_mirror.empty() && !options.tuf_mirror.starts_with("file://")) {
    const Result<http::Url> url = url_below(options.tuf_mirror, "/");
    if (!url) return url.error().within("--tuf-mirror");
  }
  if (!decode_base64(options.tuf_root_base64)) return fail("--tuf-root-raw is not base64");
  if (!options.tuf_root.contains("://")) {
    KEELSON_CHECK(check_readable("--tuf-root", options.tuf_root));
  }
  const bool names_tuf = !(options.tuf_mirror + options.tuf_root + options.tuf_root_base64).empty();
  if (names_tuf && !options.trusted_root_file.empty()) {
    return fail("--trusted-root takes the place of TUF, so it cannot go with the --tuf flags");
  }
  return check_readable("--trusted-root", options.trusted_root_file);
}

}  // namespace

std::vector<Flag> Options::common_flags() {
  return {
      {"allow-insecure-registry", &allows_insecure,
       "Let any registry speak plain HTTP; else only those at loopback and private addresses"},
      {"registry-ca-file", &authorities_file,
       "Authorities to trust beside the system's, for registries, TUF and Rekor"},
      {"registry-timeout", &timeout, "How long one question about an image may take"},
      {"trusted-root", &trusted_root_file, "A Sigstore trusted_root.json, in place of TUF"},
      {"tuf-mirror", &tuf_mirror, "The URL of a TUF repository, in place of Sigstore's"},
      {"tuf-root", &tuf_root, "Its first root.json: a file, a URL or env://NAME"},
  };
}

std::vector<Flag> Options::server_flags() {
  std::vector<Flag> flags = common_flags();
  flags.insert(
      flags.end(),
      {{"tuf-root-raw", &tuf_root_base64, "That root.json itself, in base64"},
       {"enable-tuf", &uses_own_tuf, "When false, the three --tuf flags are ignored"},
       {"image-pull-secrets", &pull_secrets,
        "Pull Secrets for cluster-wide policies, as NAME in --namespace or NAMESPACE/NAME", 0,
        true},
       {"registry-credential-helpers", &providers,
        "Of default (Docker's config) and github; google, amazon and azure give no login", 0, true},
       {"image-verify-cache-enabled", &caches,
        "Remember what was verified, by digest and attestor"},
       {"image-verify-cache-max-size", &cache_entries, "How many verifications are remembered"},
       {"image-verify-cache-ttl-duration", &cache_lifetime, "For how long"}});
  for (const auto& [own, kyvernos] : kKyvernoFlagNames) {
    Flag alias = *std::ranges::find(flags, own, &Flag::name);
    alias.name = kyvernos;
    alias.help = fmt::format("Kyverno's name for --{}", own);
    flags.push_back(std::move(alias));
  }
  return flags;
}

Result<> Options::check() {
  std::erase(pull_secrets, "");
  for (const std::string& secret : pull_secrets) {
    if (secret_key(secret, "default")) continue;
    return fail("--image-pull-secrets: {} is neither NAME nor NAMESPACE/NAME", quote(secret));
  }
  std::erase(providers, "");
  for (const std::string& provider : providers) {
    if (std::ranges::count(kProviders, provider) > 0) continue;
    return fail("--registry-credential-helpers: {} is not default, google, amazon, azure or github",
                quote(provider));
  }
  if (timeout <= 0s) return fail("--registry-timeout must be more than 0s");
  if (cache_entries < 0 || cache_lifetime < 0s) {
    return fail("the size and the duration of the image cache cannot be negative");
  }
  // As in Kyverno, 0 stands for the default.
  if (cache_entries == 0) cache_entries = Options().cache_entries;
  if (cache_lifetime == 0s) cache_lifetime = Options().cache_lifetime;
  if (!uses_own_tuf) tuf_mirror = tuf_root = tuf_root_base64 = "";
  KEELSON_CHECK(check_readable("--registry-ca-file", authorities_file));
  return check_trust_flags(*this);
}

}  // namespace keelson::policy::registry
