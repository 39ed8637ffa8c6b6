#include <algorithm>

#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/registry/client.h"
#include "apps/policy/registry/destinations.h"

// The part of RegistryClient that answers a 401.
namespace keelson::policy::registry {
namespace {

constexpr std::size_t kMaxTokenReplyBytes = 64U << 10U;
constexpr Duration kLongestTokenLife = 1h;

bool is_denied(int status) { return status == 401 || status == 403; }

std::string basic_header(const Login& login) {
  return "Basic " + encode_base64(login.user + ":" + login.password);
}

// The scope is always keelson's own, so that no registry can have it ask for more than to pull.
Fetch token_request(http::Url realm, const Challenge& challenge, std::string_view path,
                    const Login& login) {
  std::string parameters = "scope=" + percent_encode(fmt::format("repository:{}:pull", path));
  if (!challenge.service.empty()) parameters += "&service=" + percent_encode(challenge.service);
  Fetch request{.url = std::move(realm), .max_bytes = kMaxTokenReplyBytes};
  if (!login.identity_token.empty()) {
    request.method = "POST";
    request.headers.set("content-type", "application/x-www-form-urlencoded");
    request.body = parameters + "&grant_type=refresh_token&client_id=keelson&refresh_token=" +
                   percent_encode(login.identity_token);
    return request;
  }
  request.url.target += (request.url.target.contains('?') ? "&" : "?") + parameters;
  if (login != Login()) request.headers.set("authorization", basic_header(login));
  return request;
}

}  // namespace

Task<Result<RegistryClient::Token>> RegistryClient::log_in(Repository repository, http::Url base,
                                                           Challenge challenge, Login login) {
  if (!login.registry_token.empty()) {
    co_return Token{"Bearer " + login.registry_token, kLongestTokenLife};
  }
  if (challenge.scheme == Challenge::Scheme::basic) {
    co_return Token{basic_header(login), kLongestTokenLife};
  }
  const Result<http::Url> realm = resolve_url(base, challenge.realm);
  const Result<> allowed =
      realm ? check_onward(base, *realm, repository.allows_insecure()) : realm.error();
  if (!allowed) co_return allowed.error().within("the registry's token service is not asked");
  const std::string service = "the token service " + origin_of(*realm);
  // A token service elsewhere may still give a token for a public image.
  const bool withholds = login != Login() && !shares_domain(base, *realm);
  Fetch request = token_request(*realm, challenge, repository.path(), withholds ? Login() : login);
  request.allows_insecure = repository.allows_insecure();
  const Result<Fetched> fetched = co_await fetcher_->fetch(std::move(request));
  if (!fetched) co_return fetched.error().within(service);
  const std::string withheld =
      withholds ? service + " is outside the registry's domain, so it was sent no login" : "";
  if (!fetched->is_success()) {
    const bool denied = is_denied(fetched->status);
    co_return Error(fmt::format("{}{} answered {}{}", denied ? "UNAUTHORIZED: " : "", service,
                                fetched->status, withholds ? "; " + withheld : ""),
                    "", denied ? fetched->status : 0);
  }
  const Value reply = parse_json(fetched->body).value_or(Value());
  const Value& token = reply[reply["token"].as_string().empty() ? "access_token" : "token"];
  if (token.as_string().empty()) co_return fail("{} gave no token", service);
  const std::chrono::seconds life(
      std::clamp<std::int64_t>(reply["expires_in"].as_integer(60), 1, kLongestTokenLife / 1s));
  co_return Token{"Bearer " + std::string(token.as_string()), Duration(life) * 9 / 10, withheld};
}

// No login is sent until the registry has asked for one. A challenge from the far end of a redirect
// is not the registry's, and is not answered.
Task<Result<Fetched>> RegistryClient::get_with_login(Repository repository, Fetch request) {
  const std::string key = repository.key() + request.url.scheme;
  if (const auto* known = tokens_.find(key)) request.headers.set("authorization", known->value);
  Result<Fetched> fetched = co_await fetcher_->fetch(request);
  if (!fetched || fetched->status != 401 || fetched->is_from_elsewhere) co_return fetched;
  tokens_.erase(key);
  const std::optional<Challenge> challenge = find_challenge(fetched->headers);
  if (!challenge) co_return fetched;
  std::vector<Login> logins = repository.logins();
  if (logins.empty() && challenge->scheme == Challenge::Scheme::bearer) logins.emplace_back();
  for (std::size_t i = 0; i < logins.size(); ++i) {
    const Result<Token> token = co_await logging_in_.run(
        fmt::format("{} {}", key, i),
        with_timeout(timeout_, log_in(repository, request.url, *challenge, logins[i])));
    if (!token) {
      fetched = token.error();
      if (is_denied(token.error().code())) continue;
      break;
    }
    request.headers.set("authorization", token->header);
    fetched = co_await fetcher_->fetch(request);
    if (!fetched) break;
    if (!is_denied(fetched->status)) {
      tokens_.put(key, token->header, token->lifetime, token->header.size());
      break;
    }
    if (!token->caveat.empty()) fetched = Error("UNAUTHORIZED: " + token->caveat, "", 401);
  }
  co_return fetched;
}

}  // namespace keelson::policy::registry
