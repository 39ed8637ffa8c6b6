#include "keelson/http/url.h"

#include "src/http/proxy_choice.h"
#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

TEST(Url, SplitsIntoParts) {
  for (const auto& [text, parts] : std::vector<std::pair<std::string, std::string>>{
           {"HTTPS://Api.Example", "https|||api.example|443|"},
           {"http://a:/b%2F?c=d#e", "http|||a|80|/b%2F?c=d"},
           {"https://[::1]:6443/", "https|||::1|6443|/"},
           {"socks5://u%40:p@ss+@h", "socks5|u@|p@ss+|h|1080|"},
           {"http://a?b@c", "http|||a|80|?b@c"}}) {
    const Url url = Url::parse(text).value();
    EXPECT_EQ(fmt::format("{}|{}|{}|{}|{}|{}", url.scheme, url.user, url.password, url.host,
                          url.port, url.target),
              parts);
  }
}

TEST(Url, RefusesWithoutQuotingALogin) {
  for (const char* text :
       {"", "host:80", "https://", "https://a:65536", "https://a:-1", "https://[::1", "https://[a]",
        "https://[::1]x", "https://a b", "https://a\\b", "https://a/\r\n", "https://u:secret%zz@a",
        "https://u:secret/x@a", "u:secret@a://b"}) {
    const Result<Url> url = Url::parse(text);
    ASSERT_FALSE(url) << text;
    EXPECT_FALSE(url.error().message().contains("secret"));
  }
}

TEST(Target, DecodesWhatEscapeEncodes) {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += static_cast<char>(byte);
  const Target target =
      Target::parse("/+" + escape(all) + "?a=b+c&&e&a=2&k=" + escape(all)).value();
  EXPECT_EQ(target.path, "/+" + all);
  EXPECT_EQ(target.parameter("k"), all);
  EXPECT_EQ(target.parameter("a"), "b c");
  EXPECT_EQ(target.parameters.size(), 4);
  for (const char* text : {"", "a", "/%", "/%4", "/%-1", "/?a=%g0", "/?a=1;b=2"}) {
    EXPECT_FALSE(Target::parse(text)) << text;
  }
}

TEST(Headers, KeepOrderAndIgnoreCase) {
  Headers headers{{"A", "1"}, {"b", "2"}, {"a", "3"}};
  EXPECT_EQ(headers.all("A"), (std::vector<std::string_view>{"1", "3"}));
  headers.set("a", headers.get("a"));
  EXPECT_EQ(headers.all("a"), std::vector<std::string_view>{"1"});
  headers.remove("B");
  EXPECT_FALSE(headers.contains("b"));
}

TEST(ProxyChoice, FollowsNoProxyAsGoDoes) {
  const ProxyEnvironment environment{
      .https = "secure.test:3128",
      .http = "socks5://plain.test",
      .exceptions = "A.test, .b.test,*.c.test,d.test:8443,,192.0.2.0/25,203.0.113.7,2001:db8::/32"};
  for (const auto& [server, proxy] :
       std::vector<std::pair<std::string, std::string>>{{"https://other.test", "secure.test"},
                                                        {"http://other.test", "plain.test"},
                                                        {"https://localhost", ""},
                                                        {"https://127.0.0.2", ""},
                                                        {"https://[::1]", ""},
                                                        {"https://a.test", ""},
                                                        {"https://x.a.test", ""},
                                                        {"https://xa.test", "secure.test"},
                                                        {"https://b.test", "secure.test"},
                                                        {"https://x.b.test", ""},
                                                        {"https://x.c.test", ""},
                                                        {"https://d.test", "secure.test"},
                                                        {"https://d.test:8443", ""},
                                                        {"https://192.0.2.127", ""},
                                                        {"https://192.0.2.128", "secure.test"},
                                                        {"https://203.0.113.7", ""},
                                                        {"https://[2001:db8::1]", ""}}) {
    const auto chosen = choose_proxy(Url::parse(server).value(), "", environment).value();
    EXPECT_EQ(chosen.value_or(Url{}).host, proxy) << server;
  }
  const Url server = Url::parse("https://a.test").value();
  EXPECT_TRUE(choose_proxy(server, "http://own.test", environment).value());
  EXPECT_FALSE(choose_proxy(server, "", {.https = "p.test", .exceptions = "*"}).value());
  EXPECT_HAS(choose_proxy(server, "", {.https = "ftp://p.test"}).error().message(), "HTTPS_PROXY");
}

}  // namespace
}  // namespace keelson::http
