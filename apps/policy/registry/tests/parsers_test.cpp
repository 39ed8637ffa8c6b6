#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"

#include "apps/policy/registry/challenge.h"
#include "apps/policy/registry/destinations.h"
#include "apps/policy/registry/docker_config.h"
#include "apps/policy/registry/expiring_cache.h"
#include "apps/policy/registry/manifest.h"
#include "apps/policy/registry/options.h"

namespace keelson::policy::registry {
namespace {

http::Url url(std::string_view text) { return http::Url::parse(text).value(); }

TEST(ImageName, IsAsDockerHubKnowsIt) {
  const ImageName name = ImageName::parse("nginx").value();
  EXPECT_EQ(name.repository() + ":" + name.tag, "index.docker.io/library/nginx:latest");
  EXPECT_EQ(ImageName::parse("docker.io/a/b:1")->repository(), "index.docker.io/a/b");
  EXPECT_EQ(ImageName::parse("r.example:5000/a:1@sha256:" + std::string(64, '0'))->tag, "");
  EXPECT_FALSE(ImageName::parse("r.example/a/../b"));
  EXPECT_FALSE(ImageName::parse("r.example/a?x=y"));
}

TEST(Challenge, PrefersBearerAndReadsQuotedParameters) {
  const auto found =
      find_challenge({{"www-authenticate", R"(Negotiate realm="n", Basic realm="b")"},
                      {"www-authenticate",
                       R"(bearer scope="a:b:pull,push", Realm = "https://t/\"x", service=s)"}});
  ASSERT_TRUE(found);
  EXPECT_EQ(found->scheme, Challenge::Scheme::bearer);
  EXPECT_EQ(found->realm, "https://t/\"x");
  EXPECT_EQ(found->service, "s");
  EXPECT_FALSE(find_challenge({{"www-authenticate", R"(Negotiate realm="Basic")"}}));
  EXPECT_EQ(next_link({{"link", R"(</a>; rel="prev", </b?n=1>; rel="next")"}}), "/b?n=1");
}

TEST(DockerConfig, GivesTheMostSpecificLogin) {
  const DockerConfig config = DockerConfig::parse(R"({"auths": {
      "https://index.docker.io/v1/": {"auth": "aHViOnA6dw"},
      "*.r.example": {"username": "any"}, "a.r.example": {"username": "host"},
      "a.r.example/team": {"username": "team"}, "b.example:5000": {"username": "port"},
      "empty.example": {}},
      "credHelpers": {"c.example": "cloud"}, "credsStore": "desktop"})")
                                  .value();
  const auto user = [&](std::string_view registry, std::string_view path) {
    return config.login_for(registry, path).value_or(Login{"nobody"}).user;
  };
  EXPECT_EQ(config.login_for(kDockerHub, "library/a"), (Login{"hub", "p:w"}));
  EXPECT_EQ(user("a.r.example", "team/app"), "team");
  EXPECT_EQ(user("a.r.example", "teammate/app"), "host");
  EXPECT_EQ(user("b.r.example", "app"), "any");
  for (const char* other : {"r.example", "x.a.r.example", "a.r.example.org", "a.r.example:1",
                            "b.example", "empty.example"}) {
    EXPECT_EQ(user(other, "app"), "nobody") << other;
  }
  EXPECT_EQ(config.helper_for("c.example"), "cloud");
  EXPECT_EQ(config.helper_for("d.example"), "desktop");
}

TEST(DockerConfig, OfASecretNamesNoHelper) {
  const auto secret = [](std::string_view type, std::string_view key, std::string_view json) {
    return DockerConfig::of_secret(
        Value::map({{"type", type}}).with({"data", key}, encode_base64(json)));
  };
  EXPECT_EQ(secret("kubernetes.io/dockerconfigjson", ".dockerconfigjson", R"({"credsStore":"x"})")
                ->helper_for("r.example"),
            "");
  EXPECT_TRUE(secret("kubernetes.io/dockercfg", ".dockercfg", R"({"r.example":{"username":"u"}})")
                  ->login_for("r.example", "app"));
  EXPECT_FALSE(secret("Opaque", ".dockerconfigjson", "{}"));
}

TEST(Manifest, RefusesWhatCouldBeReadInTwoWays) {
  for (const char* text : {R"({"manifests":[],"layers":[]})", R"({"schemaVersion":1})", "[]",
                           R"({"layers":[{"digest":"sha256:../../x","size":1}]})"}) {
    EXPECT_FALSE(Manifest::parse(text, {})) << text;
  }
}

// These only judge text, and connect to nothing.
TEST(Destinations, AServerCannotSendKeelsonInwardsOrToPlainHttp) {
  const http::Url outside = url("https://r.example");
  EXPECT_TRUE(check_onward(outside, url("https://cdn.example"), false));
  EXPECT_TRUE(check_onward(url("http://10.0.0.1"), url("http://10.0.0.2"), false));
  for (const char* only_if_insecure :
       {"http://r.example", "https://10.0.0.1", "https://[fd00::1]"}) {
    EXPECT_FALSE(check_onward(outside, url(only_if_insecure), false)) << only_if_insecure;
    EXPECT_TRUE(check_onward(outside, url(only_if_insecure), true)) << only_if_insecure;
  }
  for (const char* never : {"127.0.0.1", "localhost.", "0x7f.1", "2130706433", "0.0.0.0", "[::1]",
                            "[::ffff:127.0.0.1]", "169.254.0.1", "[fe80::1]"}) {
    EXPECT_FALSE(check_onward(outside, url(std::string("https://") + never), true)) << never;
  }
  EXPECT_FALSE(is_local(url("https://127.0.0.1.example")));
  EXPECT_TRUE(shares_domain(url("https://index.docker.io"), url("https://auth.docker.io")));
  EXPECT_FALSE(shares_domain(url("https://r.example"), url("https://r.example.org")));
  EXPECT_FALSE(shares_domain(url("https://10.0.0.1"), url("https://10.1.0.1")));
}

TEST(Destinations, ResolvesRelativeUrls) {
  const auto resolved = [](std::string_view reference) {
    const Result<http::Url> found = resolve_url(url("https://r.example/a/b?q"), reference);
    return found ? origin_of(*found) + found->target : "refused";
  };
  EXPECT_EQ(resolved("c?x=a:b"), "https://r.example/a/c?x=a:b");
  EXPECT_EQ(resolved("?n=2"), "https://r.example/a/b?n=2");
  EXPECT_EQ(resolved("//s.example:8443"), "https://s.example:8443/");
  EXPECT_EQ(resolved("file:///etc/passwd"), "refused");
  EXPECT_EQ(resolved("https://user:password@s.example/"), "refused");
}

TEST(ExpiringCache, KeepsWithinItsLimits) {
  Loop loop(Loop::Time::simulated);
  ExpiringCache<int> cache(2, 100);
  cache.put("a", 1, 1min);
  cache.put("b", 2, 1h);
  EXPECT_TRUE(cache.find("a"));
  cache.put("c", 3, 1h);
  EXPECT_FALSE(cache.find("b"));
  loop.run([]() -> Task<> { co_await sleep_for(2min); }());
  EXPECT_FALSE(cache.find("a"));
  cache.put("huge", 4, 1h, 100);
  EXPECT_FALSE(cache.find("huge"));
  EXPECT_TRUE(cache.find("c"));
  cache.put("d", 5, 1h, 99);
  EXPECT_FALSE(cache.find("c"));
}

TEST(Options, TakeKyvernosDefaultsAndRefuseTheRest) {
  const auto parsed = [](const std::vector<std::string>& words) {
    Options options;
    const Command command{.name = "serve", .flags = options.server_flags(), .run = [&](auto&&) {
                            return Result<int>(options.check() ? 0 : 3);
                          }};
    return run_command(command, words) == 0 ? std::optional(options) : std::nullopt;
  };
  const auto usual = parsed({"--registryCredentialHelpers=default,google,amazon,azure,github",
                             "--imagePullSecrets=a,team/b", "--imageVerifyCacheMaxSize=0",
                             "--enableTuf=false", "--tufMirror=https://tuf.example"});
  ASSERT_TRUE(usual);
  EXPECT_EQ(usual->pull_secrets, (std::vector<std::string>{"a", "team/b"}));
  EXPECT_EQ(usual->cache_entries, 1000);
  EXPECT_EQ(usual->tuf_mirror, "");
  for (const char* bad : {"--registryCredentialHelpers=oracle", "--imagePullSecrets=a/b/c",
                          "--tufMirror=tuf.example", "--tufRootRaw=?", "--trusted-root=missing"}) {
    EXPECT_FALSE(parsed({bad})) << bad;
  }
}

}  // namespace
}  // namespace keelson::policy::registry
