#include "apps/controller_manager/identity/settings.h"

#include "keelson/base/file.h"

namespace keelson::controller_manager {
namespace identity {
namespace {

struct BuiltInSigner {
  std::string_view name;
  // Its two flags end in "-cert-file" and "-key-file".
  std::string_view flag;
};

constexpr std::string_view kGeneralSigningFlag = "cluster-signing";
constexpr std::array<BuiltInSigner, 4> kBuiltInSigners = {{
    {"kubernetes.io/kube-apiserver-client", "cluster-signing-kube-apiserver-client"},
    {"kubernetes.io/kube-apiserver-client-kubelet", "cluster-signing-kubelet-client"},
    {"kubernetes.io/kubelet-serving", "cluster-signing-kubelet-serving"},
    {"kubernetes.io/legacy-unknown", "cluster-signing-legacy-unknown"},
}};

Result<> check_signing_flags(const IdentitySettings& settings) {
  const auto& [general_certificate, general_key] = settings.signing_files;
  for (std::size_t at = 0; at < kBuiltInSigners.size(); ++at) {
    const auto& [certificate, key] = settings.own_signing_files[at];
    const std::string_view flag = kBuiltInSigners[at].flag;
    if (certificate.empty() != key.empty())
      return fail("--{0}-cert-file and --{0}-key-file must be given together", flag);
    if (!key.empty() && !(general_certificate.empty() && general_key.empty())) {
      return fail("--{}-cert-file cannot be given with --cluster-signing-cert-file or -key-file",
                  flag);
    }
  }
  return {};
}

// Emptying one flag of the general pair is a way to turn signing off, so that is no error.
Result<Authorities> read_authorities(const IdentitySettings& settings) {
  Authorities authorities;
  for (std::size_t at = 0; at < kBuiltInSigners.size(); ++at) {
    const bool has_own = !settings.own_signing_files[at].key.empty();
    const auto& [certificate, key] =
        has_own ? settings.own_signing_files[at] : settings.signing_files;
    if (certificate.empty() || key.empty()) continue;
    const Result<AuthoritySource> source = authority_in_files(certificate, key);
    if (!source) {
      return source.error().within(
          fmt::format("--{}-cert-file and -key-file",
                      has_own ? kBuiltInSigners[at].flag : kGeneralSigningFlag));
    }
    authorities.emplace(kBuiltInSigners[at].name, *source);
  }
  return authorities;
}

Result<std::optional<TokenSigner>> read_token_signer(const std::string& path) {
  if (path.empty()) return std::nullopt;
  const Result<std::string> text = read_file(path);
  const Result<TokenSigner> signer = text ? TokenSigner::parse(*text) : text.error();
  if (!signer) return signer.error().within("--service-account-private-key-file");
  return *signer;
}

}  // namespace
}  // namespace identity

std::vector<Flag> IdentitySettings::flags() {
  std::vector<Flag> all = {
      {"cluster-signing-duration", &signing_duration, "The longest life of a signed certificate"},
      {"service-account-private-key-file", &service_account_key_file,
       "The RSA or ECDSA key that signs the tokens in Secrets; without it they stay empty"},
      {"legacy-service-account-token-clean-up-period", &legacy_token_clean_up_period,
       "How long a generated token Secret is unused before it is invalid, and then deleted"}};
  const auto add_pair = [&](std::string_view flag, SigningFiles& files, std::string_view signer) {
    all.push_back({fmt::format("{}-cert-file", flag), &files.certificate,
                   fmt::format("The CA certificate for {}", signer)});
    all.push_back({fmt::format("{}-key-file", flag), &files.key,
                   fmt::format("The CA's private key for {}", signer)});
  };
  add_pair(identity::kGeneralSigningFlag, signing_files, "all four built-in signers");
  for (std::size_t at = 0; at < own_signing_files.size(); ++at) {
    add_pair(identity::kBuiltInSigners[at].flag, own_signing_files[at],
             identity::kBuiltInSigners[at].name);
  }
  return all;
}

Result<> IdentitySettings::complete() {
  KEELSON_CHECK(identity::check_signing_flags(*this));
  authorities = identity::read_authorities(*this);
  token_signer = identity::read_token_signer(service_account_key_file);
  return {};
}

}  // namespace keelson::controller_manager
