#include "apps/policy/registry/trust.h"

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/policy/registry/keychain.h"

namespace keelson::policy::registry {
namespace {

constexpr std::size_t kMaxRootBytes = 1U << 20U;
constexpr Duration kRefreshRetry = 1min;

sigstore::Attestor as_cosign_attestor(const Attestor& attestor) {
  sigstore::Attestor made{.key = attestor.key,
                          .signature_algorithm = attestor.hash,
                          .certificate = attestor.certificate,
                          .certificate_chain = attestor.chain,
                          .roots = attestor.roots,
                          .rekor_keys = attestor.rekor_key,
                          .ct_log_keys = attestor.ct_log_key,
                          .tsa_chain = attestor.tsa_chain,
                          .ignore_tlog = attestor.ignores_log,
                          .ignore_sct = attestor.ignores_sct};
  std::vector<Attestor::Identity> identities = attestor.identities;
  if (identities.empty() && !attestor.extensions.empty()) identities.emplace_back();
  for (const Attestor::Identity& identity : identities) {
    made.identities.push_back({.subject = identity.subject,
                               .subject_regexp = identity.subject_regexp,
                               .issuer = identity.issuer,
                               .issuer_regexp = identity.issuer_regexp,
                               .extensions = attestor.extensions,
                               .wildcards = attestor.format == Attestor::Format::cosign});
  }
  return made;
}

Result<AnyVerifier> parse_attestor(const Attestor& attestor, const sigstore::TrustedRoot& root) {
  AnyVerifier verifier;
  if (attestor.format == Attestor::Format::notary) {
    KEELSON_TRY(verifier.notary,
                sigstore::NotaryVerifier::make(attestor.certificate + "\n" + attestor.chain,
                                               attestor.tsa_chain));
  } else {
    KEELSON_TRY(verifier.cosign, sigstore::Verifier::make(as_cosign_attestor(attestor), root));
  }
  return verifier;
}

Result<sigstore::TrustedRoot> parse_root(const std::string& json) {
  return sigstore::TrustedRoot::parse(json);
}

Result<sigstore::TrustedRoot> parse_root_file(const std::string& path) {
  KEELSON_TRY(const std::string json, read_file(path, kMaxRootBytes));
  const Result<sigstore::TrustedRoot> root = parse_root(json);
  return root ? root : root.error().within(path);
}

}  // namespace

Task<Result<AnyVerifier>> Trust::verifier_for(Attestor attestor) {
  const std::string key =
      ImageQuery{.want = ImageQuery::Want::signatures, .attestor = attestor}.name();
  if (const auto* known = verifiers_.find(key)) co_return known->value;
  co_return co_await making_.run(key, make_verifier(key, std::move(attestor)));
}

Task<Result<AnyVerifier>> Trust::make_verifier(std::string key, Attestor attestor) {
  sigstore::TrustedRoot root;
  if (attestor.format != Attestor::Format::notary &&
      as_cosign_attestor(attestor).needs_trusted_root()) {
    KEELSON_CO_TRY(root, co_await root_for(&attestor));
  }
  const Result<AnyVerifier> verifier = co_await pool_->run(&parse_attestor, attestor, root);
  if (!verifier) co_return Error(verifier.error().message(), kBadAttestor);
  verifiers_.put(std::move(key), *verifier, kVerifierLife);
  co_return verifier;
}

Task<Result<sigstore::TrustedRoot>> Trust::root_for(const Attestor* attestor) {
  if (!attestor->trusted_root.empty()) {
    const auto root = co_await pool_->run(&parse_root, attestor->trusted_root);
    if (!root) co_return Error("trustedRoot: " + root.error().message(), kBadAttestor);
    co_return root;
  }
  const auto mirror_at = [](const std::string& url) {
    return std::make_shared<Mirror>(
        Mirror{.url = url.empty() ? std::string(sigstore::kPublicTufMirror) : url});
  };
  if (!attestor->tuf_mirror.empty() || !attestor->tuf_root.empty()) {
    const std::string key = sigstore::Digest::of(attestor->tuf_root).hex() + attestor->tuf_mirror;
    const auto* known = mirrors_.find(key);
    const auto mirror = known != nullptr ? known->value : mirror_at(attestor->tuf_mirror);
    mirror->first_root = attestor->tuf_root;
    mirrors_.put(key, mirror, 24h, attestor->tuf_root.size());
    co_return co_await root_from_tuf(key, mirror);
  }
  if (!options_->trusted_root_file.empty()) {
    co_return co_await pool_->run(&parse_root_file, options_->trusted_root_file);
  }
  if (!own_mirror_) own_mirror_ = mirror_at(options_->tuf_mirror);
  own_mirror_->is_from_flags = true;
  co_return co_await root_from_tuf("", own_mirror_);
}

// A root that has not expired is used at once, so that no review waits for a refresh.
Task<Result<sigstore::TrustedRoot>> Trust::root_from_tuf(std::string key,
                                                         std::shared_ptr<Mirror> mirror) {
  if (!mirror->root || std::chrono::system_clock::now() >= mirror->expires) {
    KEELSON_CO_CHECK(co_await update_once(key, mirror));
    if (!mirror->root) co_return fail("too many TUF repositories are in use");
  } else if (now() >= mirror->next_refresh) {
    mirror->next_refresh = now() + kRefreshRetry;
    refreshing_.spawn(refresh(key, mirror));
  }
  co_return *mirror->root;
}

Task<Result<>> Trust::update_once(std::string key, std::shared_ptr<Mirror> mirror) {
  const Result<> updated =
      co_await updating_.run(std::move(key), with_timeout(options_->timeout, update(mirror)));
  if (updated) co_return updated;
  co_return fail("cannot get the trusted root from the TUF repository {}: {}", quote(mirror->url),
                 updated.error().message());
}

Task<> Trust::refresh(std::string key, std::shared_ptr<Mirror> mirror) {
  const Result<> updated = co_await update_once(std::move(key), mirror);
  if (updated) co_return;
  log::warning(
      "the trusted root was not refreshed, and stays in use until it expires",
      {{"expires", format_timestamp(mirror->expires)}, {"cause", updated.error().message()}});
}

Task<Result<>> Trust::update(std::shared_ptr<Mirror> mirror) {
  if (!mirror->client) {
    std::string root = mirror->first_root;
    if (mirror->is_from_flags) {
      KEELSON_CO_TRY(root, co_await root_from_flags());
    }
    if (root.empty()) {
      mirror->client.emplace(sigstore::kPublicTufRoot);
    } else {
      KEELSON_CO_TRY(mirror->client, sigstore::TufClient::make(root));
    }
  }
  sigstore::TufClient& client = *mirror->client;
  client.begin(std::chrono::system_clock::now());
  while (const std::optional<sigstore::TufRequest> wanted = client.next()) {
    KEELSON_CO_TRY(const std::optional<std::string> file, co_await read(mirror.get(), *wanted));
    KEELSON_CO_CHECK(client.receive(file));
  }
  mirror->root = client.trusted_root();
  mirror->expires = client.expires();
  mirror->next_refresh = now() + kRefreshAfter;
  co_return {};
}

Task<Result<std::string>> Trust::root_from_flags() {
  const std::string& source = options_->tuf_root;
  if (source.empty()) co_return decode_base64(options_->tuf_root_base64);
  Result<std::string> root;
  if (source.starts_with("env://")) {
    root = environment_variable(source.substr(6));
  } else if (!source.contains("://")) {
    root = read_file(source, kMaxRootBytes);
  } else {
    KEELSON_CO_TRY(const http::Url url, url_below(source, ""));
    KEELSON_CO_TRY(const Fetched fetched,
                   co_await fetcher_->fetch({.url = url, .max_bytes = kMaxRootBytes}));
    if (!fetched.is_success()) co_return fail("--tuf-root answered {}", fetched.status);
    root = fetched.body;
  }
  // An empty root must not be taken to mean Sigstore's.
  if (root && root->empty()) co_return fail("--tuf-root is empty");
  co_return root;
}

Task<Result<std::optional<std::string>>> Trust::read(const Mirror* mirror,
                                                     sigstore::TufRequest file) {
  if (mirror->is_from_flags && mirror->url.starts_with("file://")) {
    const Result<std::string> text =
        read_file(mirror->url.substr(7) + "/" + file.path, file.max_bytes);
    if (!text && text.error().reason() != "NotFound") co_return text.error();
    co_return text ? std::optional(*text) : std::nullopt;
  }
  KEELSON_CO_TRY(const http::Url url, url_below(mirror->url, "/" + file.path));
  Result<Fetched> fetched = co_await fetcher_->fetch({.url = url, .max_bytes = file.max_bytes});
  if (!fetched) co_return fetched.error().within(file.path);
  if (fetched->is_success()) co_return std::optional(std::move(fetched->body));
  if (fetched->status == 403 || fetched->status == 404) co_return std::optional<std::string>();
  co_return fail("{}: unexpected status code {}", file.path, fetched->status);
}

}  // namespace keelson::policy::registry
