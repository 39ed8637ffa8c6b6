// The limits of `keelson proxy`, just under and far over.

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/client/client.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"

namespace keelson {
namespace {

using testing::HttpRequest;

constexpr std::string_view kMaps = "/api/v1/namespaces/default/configmaps";

struct Limit {
  std::string_view name;
  std::size_t just_under;
  int accepted;
  std::size_t far_over;
  int past_it;
  HttpRequest (*make)(std::size_t);
};

HttpRequest with_body(std::size_t bytes) {
  std::string body = R"({"metadata": {"name": "padded"}})";
  body.resize(bytes, ' ');
  return {"POST", fmt::format("{}?dryRun=All", kMaps), {"Content-Type: application/json"}, body};
}

HttpRequest with_header(std::size_t bytes) {
  return {.target = std::string(kMaps), .headers = {"X-Large: " + std::string(bytes, 'a')}};
}

HttpRequest with_terms(std::size_t count) {
  std::string target = fmt::format("{}?resourceVersion=0&labelSelector=a", kMaps);
  for (std::size_t i = 1; i < count; ++i) target += fmt::format(",k{}", i);
  return {.target = target};
}

HttpRequest with_groups(std::size_t count) {
  HttpRequest request{.target = std::string(kMaps), .headers = {"Impersonate-User: a"}};
  request.headers.resize(count, "Impersonate-Group: a");
  return request;
}

constexpr Limit kLimits[] = {
    {"3 MiB of body", (3U << 20U) - 1, 201, 200U << 20U, 413, with_body},
    {"64 KiB of headers", 65'000, 200, 200U << 20U, 431, with_header},
    {"terms of a selector", 64, 200, 8'000, 200, with_terms},
    {"impersonation headers", 512, 403, 2'500, 500, with_groups},
};

// The API server takes 64 at a time, and the rest are sent back to their list.
void try_watches_from_before_the_cache(const std::string& kubeconfig, std::string_view version) {
  Loop loop;
  const Client client = Client::make(ClusterConfig::load(kubeconfig).value()).value();
  const std::string target = fmt::format("{}?watch=1&resourceVersion={}", kMaps, version);
  std::vector<http::Response> watches;
  while (watches.size() < 200) {
    watches.push_back(loop.run(client.send({.target = target})).value());
    const std::string_view events = loop.run(watches.back().body.read()).value();
    ASSERT_TRUE(events.contains(watches.size() <= 64 ? "ADDED" : R"("code":410)"))
        << watches.size() << ": " << events;
  }
}

TEST(ProxyLimits, CostLittleOnEitherSide) {
  testing::ControlPlane plane = testing::ControlPlane::start().value();
  const auto create = [&](std::string_view name) {
    const Value map = Value::map({{"metadata", Value::map({{"name", name}})}});
    return plane.request("POST", kMaps, map).body.at({"metadata", "resourceVersion"});
  };
  ASSERT_TRUE(testing::eventually([&] { return create("first").is_string(); }));
  const Value early = create("early");
  create("late");
  const testing::KeyPair pair = plane.authority().issue();
  const std::uint16_t port = testing::free_port();
  testing::Process proxy =
      testing::Process::start(
          {.command = {KEELSON_BINARY, "proxy", "--cache=configmaps", "--serving-threads=1",
                       "--status-addr=", "--kubeconfig=" + plane.kubeconfig(),
                       fmt::format("--listen=127.0.0.1:{}", port),
                       "--tls-cert-file=" + plane.folder().write("tls.crt", pair.certificate),
                       "--tls-private-key-file=" + plane.folder().write("tls.key", pair.key)}})
          .value();
  // 0 when it is cut off.
  const auto status_of = [&](HttpRequest request) {
    request.headers.push_back("Authorization: Bearer " + plane.token());
    const auto reply =
        testing::HttpConnection({.port = port, .authority_file = plane.authority_file()})
            .send(request);
    return reply ? reply->status : 0;
  };
  ASSERT_TRUE(testing::eventually([&] { return status_of(with_terms(1)) == 200; }));

  for (const Limit& limit : kLimits) {
    SCOPED_TRACE(limit.name);
    const testing::Usage before = proxy.usage();
    const int status = status_of(limit.make(limit.far_over));
    // A caller who is still sending may meet the closed connection before the refusal.
    const bool may_be_cut_off = limit.far_over > 1U << 20U;
    EXPECT_TRUE(status == limit.past_it || (status == 0 && may_be_cut_off)) << status;
    EXPECT_LT(proxy.usage().peak_resident_bytes, before.peak_resident_bytes + (64U << 20U));
    EXPECT_LT(proxy.usage().cpu - before.cpu, 5s);
    EXPECT_EQ(status_of(limit.make(limit.just_under)), limit.accepted);
  }
  try_watches_from_before_the_cache(plane.kubeconfig("admin", port), early.as_string());
  EXPECT_EQ(proxy.stop().value().exit_code, 0) << proxy.last_errors();
}

}  // namespace
}  // namespace keelson
