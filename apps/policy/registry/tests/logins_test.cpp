#include <cstdlib>

#include "keelson/testing/certificates.h"

#include "apps/policy/registry/tests/service_fixture.h"

namespace keelson::policy::registry {
namespace {

class Logins : public ImageServiceTest {
 protected:
  ImageQuery with_secret(Want want = Want::digest) const {
    ImageQuery query = by_tag(want);
    query.credentials.secrets = {"pull"};
    return query;
  }

  // The registry takes the token "granted", which /token gives to whoever `may` allows.
  void require_token(const std::string& realm, std::function<bool(const Seen&)> may) {
    registry_.intercept = [=, this](const Seen& seen) -> Reply {
      if (seen.target.starts_with("/token")) {
        if (!may(seen)) return http::Response{.status = 401};
        return http::Response{.body = std::string(R"({"access_token":"granted"})")};
      }
      if (seen.authorization == "Bearer " + valid_token_) return std::nullopt;
      return challenge(
          fmt::format(R"(Bearer realm="{}",service="a b",scope="repository:other:push")", realm));
    };
  }

  std::string valid_token_ = "granted";
};

TEST_F(Logins, BasicIsSentOnlyOnceItIsAskedFor) {
  put_secret("keelson", "pull", password("right"));
  EXPECT_EQ(outcome(with_secret()), "pass");
  EXPECT_FALSE(registry_.has_seen_login());
  require_password();
  EXPECT_EQ(outcome(with_secret()), "pass");
  EXPECT_HAS(outcome(by_tag()),
             "fail: GET " + registry_.url() + "/v2/app/manifests/v1: UNAUTHORIZED");
}

TEST_F(Logins, ATokenIsAskedForOnceAndAgainWhenItIsRefused) {
  put_secret("keelson", "pull", password("right"));
  require_token(registry_.url() + "/token",
                [](const Seen& seen) { return seen.authorization == basic("right"); });
  EXPECT_EQ(outcome(with_secret(Want::metadata)), "pass");
  EXPECT_EQ(outcome(with_secret()), "pass");
  EXPECT_EQ(registry_.count("/token"), 1);
  EXPECT_EQ(registry_.count("/token?scope=repository%3Aapp%3Apull&service=a%20b"), 1);
  EXPECT_HAS(outcome(by_tag()), "fail: ");

  registry_.seen.clear();
  valid_token_ = "another";
  EXPECT_HAS(outcome(with_secret()), "UNAUTHORIZED");
  EXPECT_GE(registry_.count("/token"), 1);
}

TEST_F(Logins, AnonymousAndRefreshTokensWork) {
  require_token("/token", [](const Seen& seen) { return seen.authorization.empty(); });
  EXPECT_EQ(outcome(by_tag()), "pass");
  put_secret("keelson", "pull", Value::map({{"identitytoken", "a&b"}}));
  require_token("/token",
                [](const Seen& seen) { return seen.body.ends_with("&refresh_token=a%26b"); });
  EXPECT_EQ(outcome(with_secret()), "pass");
  EXPECT_EQ(registry_.count("/token"), 2);
}

TEST_F(Logins, ARealmElsewhereIsSentNoLogin) {
  MockRegistry stranger;
  stranger.intercept = [](const Seen&) -> Reply {
    return http::Response{.body = std::string(R"({"token":"useless"})")};
  };
  put_secret("keelson", "pull", password("right").with("identitytoken", "refresh"));
  require_token(stranger.url() + "/token", [](const Seen&) { return true; });
  EXPECT_HAS(outcome(with_secret()), "is outside the registry's domain");
  ASSERT_EQ(stranger.count("/token"), 1);
  EXPECT_FALSE(stranger.has_seen_login());
  EXPECT_EQ(stranger.seen.front().body, "");
}

TEST_F(Logins, ARedirectCarriesNoLoginAndItsChallengeIsNotAnswered) {
  MockRegistry storage;
  storage.blobs = registry_.blobs;
  put_secret("keelson", "pull", password("right"));
  require_password();
  registry_.intercept = [&, guard = registry_.intercept](const Seen& seen) -> Reply {
    if (Reply refused = guard(seen); refused || !seen.target.contains("/blobs/")) return refused;
    return http::Response{.status = 307, .headers = {{"location", storage.url() + seen.target}}};
  };
  ImageQuery query = with_secret(Want::metadata);
  query.uses_cache = false;
  EXPECT_EQ(outcome(query), "pass");
  storage.intercept = [&](const Seen&) -> Reply {
    return challenge(fmt::format(R"(Bearer realm="{}/token")", storage.url()));
  };
  EXPECT_HAS(outcome(query), "fail: ");
  EXPECT_EQ(storage.count("/blobs/"), 2);
  EXPECT_EQ(storage.count("/token"), 0);
  EXPECT_FALSE(storage.has_seen_login());
}

TEST_F(Logins, EachIsTriedAndWhatWasMissingIsNamed) {
  require_password();
  put_secret("keelson", "pull", password("wrong"));
  put_secret("shop", "own", password("right"));
  ImageQuery query = with_secret();
  query.credentials.pod_secrets = {"shop/gone"};
  const std::string refused = outcome(query);
  EXPECT_HAS(refused, "the Secret shop/gone: it does not exist");
  EXPECT_FALSE(refused.contains("wrong"));
  query.credentials.pod_secrets.emplace_back("shop/own");
  EXPECT_EQ(outcome(query), "pass");
}

TEST_F(Logins, ANamespacedPolicyHasOnlyItsOwnAndLearnsNothingFromTheCache) {
  require_password();
  sign();
  put_secret("keelson", "pull", password("right"));
  options_.pull_secrets = {"pull"};
  for (ImageQuery query : {signed_query(), by_tag(Want::metadata)}) {
    query.image = pinned(image_);
    EXPECT_EQ(outcome(query), "pass");
    query.policy_ns = "shop";
    query.credentials = {.secrets = {"pull"}, .pod_secrets = {"keelson/pull", "shop/keelson/pull"}};
    EXPECT_HAS(outcome(query), "UNAUTHORIZED");
    query.credentials.secrets = {"keelson/pull"};
    EXPECT_EQ(outcome(query), "error: a policy in shop cannot use the Secret keelson/pull");
  }
  put_secret("shop", "pull", password("right"));
  ImageQuery own = with_secret();
  own.policy_ns = "shop";
  EXPECT_EQ(outcome(own), "pass");
}

// The environment is set while the test program has one thread.
// NOLINTBEGIN(concurrency-mt-unsafe)
class WithVariable {
 public:
  WithVariable(std::string name, const std::string& value)
      : name_(std::move(name)), earlier_(environment_variable(name_)) {
    ::setenv(name_.c_str(), value.c_str(), 1);
  }
  WithVariable(const WithVariable&) = delete;
  WithVariable& operator=(const WithVariable&) = delete;
  ~WithVariable() { ::setenv(name_.c_str(), earlier_.c_str(), 1); }

 private:
  std::string name_;
  std::string earlier_;
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Logins, ACredentialHelperIsAskedOnce) {
  require_password();
  folder_.write("config.json", R"({"credsStore":"test"})");
  folder_.write("docker-credential-test",
                fmt::format("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && mkdir \"$0.ran\" 2>&- &&\n"
                            "echo '{{\"Username\":\"ci\",\"Secret\":\"right\"}}'\n",
                            registry_.host()),
                0700);
  const WithVariable config("DOCKER_CONFIG", folder_.path());
  const WithVariable path("PATH", folder_.path() + ":" + environment_variable("PATH"));
  options_.reads_docker_config = true;
  EXPECT_EQ(outcome(by_tag()), "pass");
  EXPECT_EQ(outcome(by_tag()), "pass");
  service_.reset();
  EXPECT_HAS(outcome(by_tag()), "docker-credential-test: it printed no login");
}

// Only the proxy, which is the mock and refuses, ever sees the registry's name.
TEST_F(Logins, AnOutboundProxyIsUsed) {
  const WithVariable proxy("HTTPS_PROXY", registry_.url());
  const WithVariable exceptions("NO_PROXY", "localhost");
  EXPECT_HAS(outcome({.image = "registry.test/app:v1"}),
             fmt::format("the proxy {}: it answered CONNECT registry.test:443", registry_.host()));
}

// A keychain connects to no registry.
TEST_F(Logins, GithubsTokenIsUsedAndACloudsLoginIsRefusedByName) {
  const WithVariable config("DOCKER_CONFIG", folder_.path());
  const WithVariable token("GITHUB_TOKEN", "token");
  options_.providers = {"default", "google", "amazon", "azure", "github"};
  options_.reads_docker_config = true;
  Keychain keychain(&options_, std::nullopt);
  const ImageQuery query;
  const auto open = [&](std::string_view image) {
    return loop_.run(keychain.open(ImageName::parse(image).value(), &query)).value();
  };
  EXPECT_HAS(open("1.dkr.ecr.test/app").hint(), "the credential provider amazon is not supported");
  EXPECT_EQ(open("ghcr.io/team/app").logins().size(), 1);
  EXPECT_EQ(open("registry.test/app").logins().size(), 0);
}

TEST_F(Logins, HttpsNeedsItsAuthorityAndNeverFallsBackToPlainHttp) {
  const testing::Authority authority;
  const testing::KeyPair pair = authority.issue();
  MockRegistry secure({.tls = http::ServerTls{pair.certificate, pair.key}});
  secure.put_image("v1", "first");
  const ImageQuery query{.want = Want::metadata, .image = secure.host() + "/app:v1"};
  EXPECT_HAS(outcome(query), "TLS handshake");

  service_.reset();
  options_.authorities_file = folder_.write("ca.crt", authority.certificate());
  EXPECT_EQ(outcome(query), "pass");
  secure.intercept = [&](const Seen&) -> Reply {
    return challenge(fmt::format(R"(Bearer realm="{}/token")", registry_.url()));
  };
  EXPECT_HAS(outcome(query), "is not HTTPS");
  secure.intercept = [&](const Seen& seen) -> Reply {
    return http::Response{.status = 302, .headers = {{"location", registry_.url() + seen.target}}};
  };
  EXPECT_HAS(outcome(query), "is not HTTPS");
  EXPECT_TRUE(registry_.seen.empty());
}

}  // namespace
}  // namespace keelson::policy::registry
