#include "apps/policy/registry/client.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/registry/destinations.h"

namespace keelson::policy::registry {
namespace {

constexpr std::string_view kManifestTypes =
    "application/vnd.oci.image.index.v1+json,application/vnd.oci.image.manifest.v1+json,"
    "application/vnd.docker.distribution.manifest.list.v2+json,"
    "application/vnd.docker.distribution.manifest.v2+json";
// HTTPS has this long to answer before plain HTTP is tried beside it.
constexpr Duration kHttpsHeadStart = 300ms;

// A server's words go into messages and reports, so they must be short and plain. A long word may
// be a token that it repeats.
bool is_plain_phrase(std::string_view text) {
  const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return !text.empty() && text.size() <= 120 && std::ranges::all_of(text, is_printable) &&
         std::ranges::all_of(split(text, ' '), [](auto word) { return word.size() <= 24; });
}

// Such as "MANIFEST_UNKNOWN: manifest unknown".
Error refusal_in(const Fetched& fetched) {
  const Value reply = parse_json(fetched.body).value_or(Value());
  const Value& first = reply["errors"][std::size_t{0}];
  std::string text = fmt::format("unexpected status code {}", fetched.status);
  if (is_plain_phrase(first["code"].as_string())) {
    text = first["code"].as_string();
    const std::string_view message = first["message"].as_string();
    if (is_plain_phrase(message)) text.append(": ").append(message);
  }
  return Error(text, "", fetched.status);
}

Result<> check_hash(std::string_view bytes, const sigstore::Digest& expected) {
  const sigstore::Digest found = sigstore::Digest::of(bytes, expected.hash);
  if (found == expected) return {};
  return fail("digest mismatch: the registry sent {} in place of {}", found.text(),
              expected.text());
}

// A tag's manifest must hash to what the registry says of it, if it says anything.
Result<sigstore::Digest> checked_digest(const Fetched& fetched, std::string_view reference) {
  const std::string_view claimed =
      reference.contains(':') ? reference : fetched.headers.get("docker-content-digest");
  if (claimed.empty()) return sigstore::Digest::of(fetched.body);
  KEELSON_TRY(sigstore::Digest digest, sigstore::Digest::parse(claimed));
  KEELSON_CHECK(check_hash(fetched.body, digest));
  return digest;
}

// Registries without the API refuse it in several ways, or answer with their home page.
bool lacks_referrers_api(const Result<Fetched>& fetched) {
  if (fetched) return !trim(fetched->body).starts_with('{');
  const int code = fetched.error().code();
  return code == 400 || (code >= 404 && code <= 406) || code == 501;
}

Task<> note_answer(Task<Result<bool>> asking, std::optional<Result<bool>>* answer, Signal* done) {
  *answer = co_await asking;
  done->notify();
}

}  // namespace

std::string tag_for(const sigstore::Digest& digest) {
  return fmt::format("{}-{}", sigstore::hash_name(digest.hash), digest.hex());
}

Repository::Repository(const ImageName& image, std::vector<Login> logins, bool allows_insecure,
                       std::string hint) {
  std::string secrets;
  for (const Login& login : logins) {
    for (const std::string* part :
         {&login.user, &login.password, &login.identity_token, &login.registry_token}) {
      secrets += fmt::format("{}:{}", part->size(), *part);
    }
  }
  std::string key = fmt::format("{} {} {} ", image.repository(), allows_insecure,
                                logins.empty() ? "" : sigstore::Digest::of(secrets).hex());
  state_ = std::make_shared<const State>(State{image.registry, image.path, std::move(logins),
                                               allows_insecure, std::move(hint), std::move(key)});
}

Task<Result<bool>> RegistryClient::answers_at(http::Url url) {
  KEELSON_CO_TRY(const Fetched fetched,
                 co_await fetcher_->fetch({.url = std::move(url), .max_bytes = 64U << 10U}));
  // This is what an HTTPS server says to plain HTTP.
  co_return fetched.status != 400;
}

// The two attempts overlap, because some servers of plain HTTP never answer a TLS handshake.
Task<Result<std::string>> RegistryClient::find_scheme(std::string registry) {
  KEELSON_CO_TRY(const http::Url secure, url_below("https://" + registry, "/v2/"));
  KEELSON_CO_TRY(const http::Url plain, url_below("http://" + registry, "/v2/"));
  std::optional<Result<bool>> https;
  std::optional<Result<bool>> http;
  Signal done;
  Scope scope;
  scope.spawn(note_answer(answers_at(secure), &https, &done));
  co_await done.wait_until(now() + kHttpsHeadStart);
  const auto has_answered = [](const auto& answer) { return answer && answer->value_or(false); };
  if (!has_answered(https)) scope.spawn(note_answer(answers_at(plain), &http, &done));
  while (!has_answered(https) && !has_answered(http) && !(https && http)) co_await done.wait();
  if (!has_answered(http) && https && !*https) {
    co_return https->error().within(fmt::format("Get \"https://{}/v2/\"", registry));
  }
  const std::string scheme = !has_answered(https) && has_answered(http) ? "http" : "https";
  schemes_.put(registry, scheme, 10min);
  co_return scheme;
}

Task<Result<http::Url>> RegistryClient::base_url(Repository repository) {
  const std::string& registry = repository.registry();
  KEELSON_CO_TRY(http::Url url, http::Url::parse("https://" + registry));
  if (!repository.allows_insecure() && !is_local(url)) co_return url;
  std::string scheme;
  if (const auto* known = schemes_.find(registry)) {
    scheme = known->value;
  } else {
    KEELSON_CO_TRY(scheme, co_await finding_schemes_.run(
                               registry, with_timeout(timeout_, find_scheme(registry))));
  }
  co_return http::Url::parse(scheme + "://" + registry);
}

Task<Result<Fetched>> RegistryClient::get(Repository repository, std::string method,
                                          std::string target, std::size_t max_bytes) {
  Fetch request{.method = method,
                .headers = {{"accept", std::string(kManifestTypes) + ",*/*"}},
                .max_bytes = max_bytes,
                .allows_insecure = repository.allows_insecure()};
  KEELSON_CO_TRY(request.url, co_await base_url(repository));
  request.url.target = target;
  const std::string origin = origin_of(request.url);
  Result<Fetched> fetched = co_await get_with_login(repository, std::move(request));
  if (fetched && fetched->is_success()) co_return fetched;
  // The registry may have come back with the other scheme.
  if (!fetched && fetched.error().code() == 0) schemes_.erase(repository.registry());
  const Error cause = fetched ? refusal_in(*fetched) : fetched.error();
  const bool needs_hint =
      (cause.code() == 401 || cause.code() == 403) && !repository.hint().empty();
  co_return Error(fmt::format("{} {}{}: {}{}", method, origin, target.substr(0, target.find('?')),
                              cause.message(), needs_hint ? "; " + repository.hint() : ""),
                  cause.reason(), cause.code());
}

Task<Result<Manifest>> RegistryClient::manifest(Repository repository, std::string reference) {
  const std::string target = fmt::format("/v2/{}/manifests/{}", repository.path(), reference);
  KEELSON_CO_TRY(const Fetched fetched, co_await get(repository, "GET", target, kMaxManifestBytes));
  const Result<sigstore::Digest> digest = checked_digest(fetched, reference);
  if (!digest) co_return digest.error().within("the manifest " + reference);
  Result<Manifest> manifest = Manifest::parse(fetched.body, *digest);
  if (!manifest) co_return bad_content(manifest.error().within("the manifest " + reference));
  co_return manifest;
}

Task<Result<sigstore::Digest>> RegistryClient::resolve_now(Repository repository, std::string tag) {
  const std::string key = repository.key() + tag;
  if (const auto* entry = last_hashed_.find(key)) {
    const sigstore::Digest last = entry->value;
    const std::string target = fmt::format("/v2/{}/manifests/{}", repository.path(), tag);
    const Result<Fetched> head = co_await get(repository, "HEAD", target, 0);
    if (head && head->headers.get("docker-content-digest") == last.text()) co_return last;
    last_hashed_.erase(key);
  }
  KEELSON_CO_TRY(const Manifest found, co_await manifest(repository, tag));
  last_hashed_.put(key, found.digest, 24h);
  co_return found.digest;
}

Task<Result<sigstore::Digest>> RegistryClient::resolve(Repository repository, std::string tag) {
  return resolving_.run(repository.key() + tag,
                        with_timeout(timeout_, resolve_now(repository, tag)));
}

Task<Result<std::string>> RegistryClient::blob(Repository repository, Descriptor descriptor) {
  const std::string name = descriptor.digest.text();
  if (descriptor.size > kMaxBlobBytes) {
    co_return bad_content(
        fail("layer size {} exceeds {} for digest {}", descriptor.size, kMaxBlobBytes, name));
  }
  const std::string target = fmt::format("/v2/{}/blobs/{}", repository.path(), name);
  Result<Fetched> fetched = co_await get(repository, "GET", target, descriptor.size);
  if (!fetched) {
    // Registries do not compare a layer with the size that its manifest states.
    const Error& error = fetched.error();
    co_return error.reason() == "TooLarge" ? bad_content(error) : error;
  }
  KEELSON_CO_CHECK(check_hash(fetched->body, descriptor.digest));
  co_return std::move(fetched->body);
}

Task<Result<std::vector<Descriptor>>> RegistryClient::referrers(Repository repository,
                                                                sigstore::Digest subject) {
  std::vector<Descriptor> listed;
  std::string target = fmt::format("/v2/{}/referrers/{}", repository.path(), subject.text());
  for (std::size_t page = 0; !target.empty(); ++page) {
    if (page == kMaxReferrerPages) {
      co_return bad_content(fail("the referrers have more than {} pages", page));
    }
    const Result<Fetched> fetched = co_await get(repository, "GET", target, kMaxManifestBytes);
    const bool lacks_api = page == 0 && lacks_referrers_api(fetched);
    if (!fetched && !lacks_api) co_return fetched.error();
    Result<Manifest> index = Manifest();
    if (lacks_api) {
      index = co_await manifest(repository, tag_for(subject));
      if (!index && index.error().code() == 404) break;
    } else {
      index = Manifest::parse(fetched->body, {});
      if (!index) index = bad_content(index.error());
    }
    if (!index) co_return index.error().within("the referrers");
    if (index->is_index()) std::ranges::move(index->children, std::back_inserter(listed));
    if (listed.size() > kMaxListedReferrers) {
      co_return bad_content(fail("more than {} referrers are listed", kMaxListedReferrers));
    }
    const std::string link = lacks_api ? "" : next_link(fetched->headers);
    if (link.empty()) break;
    KEELSON_CO_TRY(const http::Url next, resolve_url(fetched->url, link));
    // Only the target is taken, so the next page too is asked of this registry.
    target = next.target;
  }
  co_return listed;
}

}  // namespace keelson::policy::registry
