#include <gtest/gtest.h>

#include <algorithm>
#include <optional>

#include "keelson/async/loop.h"
#include "keelson/http/server.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

using testing::eventually;

constexpr std::string_view kSitesPath = "/apis/example.com/v1/namespaces/shop/sites";

class Examples : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    auto started = testing::ControlPlane::start();
    ASSERT_TRUE(started) << started.error().message();
    cluster_.emplace(*std::move(started));
    cluster().request("POST", "/api/v1/namespaces", *parse_yaml("metadata: {name: shop}"));
    ASSERT_TRUE(cluster().kubectl({"create", "-f", "examples/operator/crd.yaml"}));
    ASSERT_TRUE(eventually([] { return !cluster().get(kSitesPath).is_null(); }));
  }
  static void TearDownTestSuite() { cluster_.reset(); }

  static testing::ControlPlane& cluster() { return cluster_.value(); }

  static testing::Process start(std::vector<std::string> command) {
    command.front().insert(0, EXAMPLES);
    return testing::Process::start(
               {.command = command, .environment = {"KUBECONFIG=" + cluster().kubeconfig()}})
        .value();
  }

  static std::string path_of(std::string_view site) {
    return fmt::format("{}/{}", kSitesPath, site);
  }

  static testing::ApiReply create_site(std::string_view name, const Value& host = {},
                                       std::string_view query = {}) {
    const Value site =
        *parse_yaml("{apiVersion: example.com/v1, kind: Site, spec: {template: t, title: t}}");
    return cluster().request("POST", fmt::format("{}{}", kSitesPath, query),
                             site.with({"metadata", "name"}, name).with({"spec", "host"}, host));
  }

  static bool has_reason(std::string_view site, std::string_view reason) {
    return cluster().get(path_of(site))["status"]["conditions"][0]["reason"] == Value(reason);
  }

 private:
  static inline std::optional<testing::ControlPlane> cluster_;
};

TEST_F(Examples, TheWatchPrintsEachChange) {
  ASSERT_TRUE(create_site("watched").ok());
  testing::Process watch = start({"watch", "sites"});
  ASSERT_TRUE(eventually([&] { return !watch.output().empty(); })) << watch.last_errors();
  cluster().request("PATCH", path_of("watched"), *parse_yaml("spec: {title: other}"));
  cluster().request("DELETE", path_of("watched"));
  ASSERT_TRUE(eventually([&] { return watch.output().contains("deleted"); }));
  EXPECT_EQ(watch.output(), "added shop/watched\nchanged shop/watched\ndeleted shop/watched\n");
  EXPECT_EQ(watch.stop().value().exit_code, 0);
}

TEST_F(Examples, TheWebhookSetsAndGuardsTheHost) {
  const std::string address = fmt::format("127.0.0.1:{}", testing::free_port());
  const testing::Process webhook =
      start({"webhook", "--status-addr=", "--listen=" + address, "--url=https://" + address});
  ASSERT_TRUE(eventually([] {
    return create_site("tried", {}, "?dryRun=All").body["spec"]["host"].is_string();
  })) << webhook.last_errors();

  EXPECT_EQ(create_site("news").body["spec"]["host"], "news.example.com");
  const auto refused = cluster().request("PATCH", path_of("news"), *parse_yaml("spec: {host: h}"));
  EXPECT_TRUE(refused.body["message"].as_string().contains("spec.host cannot change"));

  cluster().request("DELETE",
                    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations");
  EXPECT_TRUE(eventually([] { return create_site("tried", {}, "?dryRun=All").ok(); }));
  cluster().request("DELETE", kSitesPath);
}

Task<http::Response> record(std::vector<std::string>* requests, http::Incoming request) {
  const auto body = co_await request.body.read_all(1024);
  requests->push_back(fmt::format("{} {} {}", request.method, request.target, body.value_or("")));
  co_return http::Response();
}

Task<> serve_briefly() { co_await sleep_for(20ms); }

TEST_F(Examples, TheAnnouncerCallsOutAndCleansUp) {
  Loop loop;
  std::vector<std::string> requests;
  const auto listener = http::Listener::bind("127.0.0.1:0").value();
  const auto directory = http::Server::start(
      listener, {}, [&](http::Incoming request) { return record(&requests, std::move(request)); });
  const auto serve_until = [&](const auto& condition) {
    return eventually([&] {
      loop.run(serve_briefly());
      return condition();
    });
  };
  const testing::Process announcer =
      start({"announcer", "--status-addr=", "--refresh=200ms",
             fmt::format("--directory=http://127.0.0.1:{}", listener.port())});

  ASSERT_TRUE(create_site("first", "one").ok());
  ASSERT_TRUE(serve_until([&] {
    return std::ranges::count(requests, "PUT /sites/shop%2Ffirst one") > 5;
  })) << announcer.last_errors();
  EXPECT_TRUE(has_reason("first", "Sent"));

  ASSERT_TRUE(create_site("second", "one").ok());
  ASSERT_TRUE(serve_until([] { return has_reason("second", "HostShared"); }));

  cluster().request("DELETE", path_of("first"));
  ASSERT_TRUE(serve_until([] { return has_reason("second", "Sent"); }));
  EXPECT_GE(std::ranges::count(requests, "DELETE /sites/shop%2Ffirst one"), 1);
  EXPECT_TRUE(cluster().get(path_of("first")).is_null());
}

}  // namespace
}  // namespace keelson
