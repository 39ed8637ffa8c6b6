#include "apps/proxy/fleet/rewrite.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

#include "apps/proxy/fleet/paths.h"

namespace keelson::proxy::fleet {
namespace {

class PiecesSource final : public http::Body::Source {
 public:
  PiecesSource(std::string_view text, std::size_t size) : rest_(text), size_(size) {}

  Task<Result<std::string_view>> read() override {
    const std::string_view piece = rest_.substr(0, size_);
    rest_.remove_prefix(piece.size());
    co_return piece;
  }

 private:
  std::string_view rest_;
  std::size_t size_;
};

TEST(Rewrite, ReplacesWhereverTheBytesAreCut) {
  Loop loop;
  constexpr std::string_view kText = "aabab aaab-aab aa";
  for (std::size_t size = 1; size <= kText.size(); ++size) {
    http::Body body =
        replacing(http::Body(std::make_unique<PiecesSource>(kText, size)), "aab", "Xa");
    EXPECT_EQ(loop.run(body.read_all(100)).value(), "Xaab aXa-Xa aa") << size;
  }
}

TEST(Rewrite, KeepsRedirectsAndLinksInTheirCluster) {
  Loop loop;
  const std::string root = "/api/v1/namespaces/a/services/ui:80/proxy";
  const Call call{.prefix = "/clusters/eu", .attributes = Attributes::parse("GET", root).value()};
  for (const auto& [given, expected] : {std::pair("/api?a=b", "/clusters/eu/api?a=b"),
                                        {"https://eu:6443/k8s/api", "/clusters/eu/api"},
                                        {"/k8s/api", "/clusters/eu/api"},
                                        {"/k8s2/api", "/clusters/eu/k8s2/api"},
                                        {"https://login/api", "https://login/api"},
                                        {"//login/api", "//login/api"},
                                        {"next", "next"}}) {
    http::Response reply{.status = 302, .headers = {{"location", given}}};
    keep_prefix(reply, call, "https://eu:6443/k8s/");
    EXPECT_EQ(reply.headers.get("location"), expected);
  }
  http::Response page{.headers = {{"content-type", "text/html; charset=utf-8"}},
                      .body = fmt::format(R"(<a href="{0}/b">{0}</a>)", root)};
  keep_prefix(page, call);
  EXPECT_EQ(loop.run(page.body.read_all(1000)).value(),
            fmt::format(R"(<a href="/clusters/eu{0}/b">{0}</a>)", root));
}

TEST(Paths, EndAtAWholeSegment) {
  const std::string karmada(kKarmadaPath);
  for (const std::string& prefix :
       {std::string("/clusters/eu"), karmada + "/search/cache", karmada + "/proxying/any/proxy"}) {
    for (const char* rest : {"", "?a=/b", "/api"}) {
      EXPECT_EQ(prefix_length(prefix + rest), prefix.size()) << prefix << rest;
    }
  }
  for (const std::string& target :
       {std::string("/clusters"), std::string("/clusters/?a"), karmada, karmada + "/search/caches",
        karmada + "x/search/cache", karmada + "/proxying/\"/proxy"}) {
    EXPECT_EQ(prefix_length(target), 0U) << target;
  }
}

}  // namespace
}  // namespace keelson::proxy::fleet
