#include "keelson/server/access.h"

#include <openssl/evp.h>

#include "keelson/api/paths.h"
#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/server/chain/review_cache.h"

namespace keelson {
namespace {

using KnownUser = std::shared_ptr<const UserInfo>;

template <class T>
Task<Result<T>> at_once(T value) {
  co_return std::move(value);
}

Value without_empty(std::initializer_list<Member> members) {
  std::vector<Member> kept;
  for (const Member& member : members) {
    if (!member.value.as_string().empty()) kept.push_back(member);
  }
  return Value::map(std::move(kept));
}

Value review_of(const UserInfo& user, const Attributes& asked) {
  const Value spec = user.to_value().without("username").with("user", user.name);
  if (!asked.is_resource) {
    return spec.with("nonResourceAttributes",
                     Value::map({{"path", asked.target.path}, {"verb", asked.verb}}));
  }
  Value attributes = without_empty({{"verb", asked.verb},
                                    {"group", asked.group},
                                    {"version", asked.version},
                                    {"namespace", asked.ns},
                                    {"resource", asked.resource},
                                    {"subresource", asked.subresource},
                                    {"name", asked.name}});
  // A selector that does not parse is left out, so the review asks for the wider right.
  const std::string_view labels = asked.selector("labelSelector");
  if (!labels.empty() && LabelSelector::parse(labels)) {
    attributes = attributes.with({"labelSelector", "rawSelector"}, labels);
  }
  const std::string_view fields = asked.selector("fieldSelector");
  if (!fields.empty() && FieldSelector::parse(fields)) {
    attributes = attributes.with({"fieldSelector", "rawSelector"}, fields);
  }
  return spec.with("resourceAttributes", attributes);
}

// The text that the cache key is a digest of: everything that review_of() sends. Each part follows
// its length, so that no two reviews have the same text.
std::string cache_key_text(const UserInfo& user, const Attributes& asked) {
  std::string text;
  text.reserve(512);
  const auto add = [&](std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      text.append(std::to_string(part.size())).append(":").append(part);
    }
  };
  add({user.name, user.uid, asked.verb, asked.is_resource ? std::string_view() : asked.target.path,
       asked.group, asked.version, asked.ns, asked.resource, asked.subresource, asked.name,
       asked.selector("labelSelector"), asked.selector("fieldSelector")});
  for (const std::string& group : user.groups) add({group});
  append_json(text, user.extra);
  return text;
}

// Gives the review's status.
Task<Result<Value>> review(Client client, std::string group, std::string kind, Value spec) {
  const Value document =
      Value::map({{"apiVersion", group + "/v1"}, {"kind", kind}, {"spec", spec}});
  KEELSON_CO_TRY(
      std::string path,
      api_path(
          {.group = group, .version = "v1", .plural = to_lower(kind) + "s", .namespaced = false}));
  http::Request request{.method = "POST",
                        .target = std::move(path),
                        .headers = {{"content-type", "application/json"}},
                        .body = to_json(document)};
  KEELSON_CO_TRY(const Value reply, co_await client.call(std::move(request)));
  if (reply["kind"] != document["kind"]) co_return fail("the cluster's answer is not a {}", kind);
  co_return reply["status"];
}

std::string without_markup(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (letter == '&') {
      safe += "&amp;";
    } else if (letter == '<' || letter == '>') {
      safe += letter == '<' ? "&lt;" : "&gt;";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string in_quotes(std::string_view text) {
  std::string quoted;
  append_quoted(quoted, text);
  return quoted;
}

}  // namespace

struct Access::State {
  server::ReviewKey digest(std::string_view text) const {
    owner.check();
    server::ReviewKey key{};
    if (EVP_Digest(text.data(), text.size(), key.data(), nullptr, sha256.get(), nullptr) != 1) {
      fatal("SHA-256 is not available");
    }
    return key;
  }

  Task<Result<server::ReviewCache<KnownUser>::Answer>> review_token(Value spec) const {
    KEELSON_CO_TRY(const Value status,
                   co_await review(client, "authentication.k8s.io", "TokenReview", spec));
    const UserInfo user = UserInfo::from_value(status["user"]);
    const bool is_known = status["authenticated"].as_bool() && !user.name.empty();
    // Any other error may be that of an authenticator that is down, so it is not remembered.
    const std::string_view error = status["error"].as_string();
    const bool is_certain = is_known || error.empty() || error == "invalid bearer token";
    co_return server::ReviewCache<KnownUser>::Answer{
        .value = is_known ? std::make_shared<const UserInfo>(user) : nullptr,
        .lifetime = is_certain ? options.token_lifetime : Duration(),
        .is_refusal = !is_known};
  }

  Task<Result<server::ReviewCache<Decision>::Answer>> review_access(Value spec) const {
    KEELSON_CO_TRY(const Value status,
                   co_await review(client, "authorization.k8s.io", "SubjectAccessReview", spec));
    const bool is_allowed = status["allowed"].as_bool() && !status["denied"].as_bool();
    if (const std::string_view failure = status["evaluationError"].as_string();
        !is_allowed && !failure.empty()) {
      co_return Error(std::string(failure), kEvaluationError, 500);
    }
    co_return server::ReviewCache<Decision>::Answer{
        .value = {.is_allowed = is_allowed, .reason = std::string(status["reason"].as_string())},
        .lifetime = is_allowed ? options.allow_lifetime : options.deny_lifetime,
        .is_refusal = !is_allowed};
  }

  template <class T>
  static Task<T> keeping(std::shared_ptr<State> /*state*/, Task<T> task) {
    Task<T> running = std::move(task);
    co_return co_await running;
  }

  Client client;
  AccessOptions options;
  LocalAuthorizer local;
  OwnerThread owner;
  std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> sha256{EVP_MD_fetch(nullptr, "SHA256", nullptr),
                                                         EVP_MD_free};
  server::ReviewCache<KnownUser> users;
  server::ReviewCache<Decision> decisions;
};

Access::Access(Client client, AccessOptions options, LocalAuthorizer local)
    : state_(std::make_shared<State>(std::move(client), options, std::move(local))) {}

Task<Result<KnownUser>> Access::authenticate(std::string_view token) const {
  const server::ReviewKey key = state_->digest(token);
  if (const KnownUser* known = state_->users.find(key)) return at_once(*known);
  return State::keeping(
      state_, state_->users.ask(key, state_->review_token(Value::map({{"token", token}}))));
}

Task<Result<Decision>> Access::authorize(const UserInfo& user, const Attributes& asked) const {
  if (state_->local) {
    if (auto decision = state_->local(user, asked)) return at_once(*std::move(decision));
  }
  const server::ReviewKey key = state_->digest(cache_key_text(user, asked));
  if (const Decision* known = state_->decisions.find(key)) return at_once(*known);
  return State::keeping(state_,
                        state_->decisions.ask(key, state_->review_access(review_of(user, asked))));
}

http::Response forbidden_reply(const UserInfo& user, const Attributes& asked,
                               std::string_view reason) {
  std::string why = fmt::format("User {} cannot {} ", in_quotes(user.name), asked.verb);
  std::string what = "forbidden";
  if (asked.is_resource) {
    why += fmt::format(
        "resource {} in API group {} {}",
        in_quotes(asked.subresource.empty() ? asked.resource
                                            : asked.resource + "/" + asked.subresource),
        in_quotes(asked.group),
        asked.ns.empty() ? "at the cluster scope" : "in the namespace " + in_quotes(asked.ns));
    what = fmt::format("{}{}{}{} is forbidden", asked.resource, asked.group.empty() ? "" : ".",
                       asked.group, asked.name.empty() ? "" : " " + in_quotes(asked.name));
  } else {
    why += "path " + in_quotes(asked.target.path);
  }
  http::Response reply = status_reply(
      403, "Forbidden",
      fmt::format("{}: {}{}{}", what, without_markup(why), reason.empty() ? "" : ": ", reason),
      without_empty({{"name", asked.name}, {"group", asked.group}, {"kind", asked.resource}}));
  reply.headers.add("x-content-type-options", "nosniff");
  return reply;
}

http::Response evaluation_error_reply(std::string_view target, const Error& error) {
  return {.status = 500,
          .headers = {{"content-type", "text/plain; charset=utf-8"},
                      {"x-content-type-options", "nosniff"}},
          .body = without_markup(
              fmt::format("Internal Server Error: {}: {}\n", in_quotes(target), error.message()))};
}

}  // namespace keelson
