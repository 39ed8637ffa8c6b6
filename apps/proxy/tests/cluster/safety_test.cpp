// Whose rights a request has, and what happens when the cluster or a caller misbehaves.

#include <future>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy {
namespace {

ApiRequest who_am_i(std::string user, std::vector<std::string> headers,
                    std::optional<testing::KeyPair> certificate = {}) {
  return {.target = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
          .headers = std::move(headers),
          .user = std::move(user),
          .method = "POST",
          .body = "{}",
          .certificate = std::move(certificate)};
}

TEST(Identity, TheServerSeesTheCallerAndNeverTheProxy) {
  const testing::KeyPair kubelet = plane().authority().issue({.name = "kim", .groups = {"team"}});
  const testing::KeyPair root =
      plane().authority().issue({.name = "root", .groups = {"system:masters"}});
  const std::string hop = "Connection: Authorization, Impersonate-User, Impersonate-Group";
  const std::vector<std::pair<ApiRequest, std::string>> cases = {
      {who_am_i("reader", {}), "reader"},
      {who_am_i("reader", {hop}), "reader"},
      {who_am_i("reader", {"X-Remote-User: admin", "X-Remote-Group: system:masters"}), "reader"},
      {who_am_i("admin", {"Impersonate-User: pat", "Impersonate-Extra-A%2fb: c", hop}), "pat"},
      {who_am_i("", {}, kubelet), "kim"},
      {who_am_i("", {hop, "X-Remote-User: admin", "Impersonate-User: "}, kubelet), "kim"},
      {who_am_i("admin", {}, kubelet), "kim"},
      {who_am_i("", {"Impersonate-User: pat", "Impersonate-Uid: 7", "Impersonate-Extra-A%2fb: c"},
                root),
       "pat"},
      {who_am_i("", {"Impersonate-User: admin"}, kubelet), ""},
      {who_am_i("", {"Impersonate-Group: system:masters"}, kubelet), ""},
      {who_am_i("", {}, testing::Authority("stranger").issue({.name = "admin"})), ""},
      {who_am_i("", {}), ""},
  };
  const auto identity = [](const Answer& answer) {
    return answer.json.at({"status", "userInfo"})
        .without({"extra", "authentication.kubernetes.io/credential-id"});
  };
  for (const auto& [request, name] : cases) {
    SCOPED_TRACE(request.user + " " + join(request.headers, ", "));
    const Answer answer = shared_proxy().ask(request);
    const Value ours = identity(answer);
    EXPECT_EQ(ours["username"].as_string(), name) << answer.json;
    if (name.empty()) {
      EXPECT_GE(answer.reply.status, 401);
      continue;
    }
    const Value real = identity(ask(plane().port(), request));
    for (const char* field : {"uid", "groups"}) EXPECT_EQ(ours[field], real[field]);
    EXPECT_EQ(ours["extra"]["a/b"], real["extra"]["a/b"]);
  }
}

TEST(Identity, AnAnonymousCallerIsForwardedEvenWhenAllowed) {
  const std::string bindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings";
  change("POST", bindings,
         "{metadata: {name: open}, roleRef: {kind: Role, name: reader}, subjects: [{kind: User, "
         "name: 'system:anonymous'}]}");
  const ApiRequest request{"/api/v1/namespaces/shop/configmaps?resourceVersion=0", {}, ""};
  ASSERT_TRUE(
      testing::eventually([&] { return ask(plane().port(), request).reply.status == 200; }));
  const double hits = shared_proxy().cache_hits();
  EXPECT_EQ(shared_proxy().ask(request).reply.status, 200);
  EXPECT_EQ(shared_proxy().cache_hits(), hits);
  change("DELETE", bindings + "/open");
}

TEST(Identity, ThePublishedRightsAreEnough) {
  must(plane().kubectl({"create", "-f", "deploy/proxy/rbac.yaml"}));
  const std::string token(
      change("POST", "/api/v1/namespaces/kube-system/serviceaccounts/keelson-proxy/token", "{}")
          .at({"status", "token"})
          .as_string());
  const Value config = must(parse_json(must(read_file(plane().kubeconfig()))));
  const Value user = config["users"][0].with({"user", "token"}, token);
  RunningProxy proxy(
      {"--kubeconfig=" +
       plane().folder().write("least", to_json(config.with("users", Value::array({user}))))},
      "pods,secrets,configmaps,namespaces");
  EXPECT_EQ(proxy.ask({"/api/v1/namespaces/shop/secrets", {}, "reader"}).reply.status, 200);
  EXPECT_EQ(proxy.cache_hits(), 1);
  EXPECT_EQ(proxy.ask(who_am_i("reader", {})).reply.status, 201);

  const ApiRequest certified = who_am_i("", {}, plane().authority().issue({.name = "kim"}));
  EXPECT_EQ(proxy.ask(certified).reply.status, 403);
  change("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
         "{metadata: {name: impersonator}, roleRef: {kind: ClusterRole, name: "
         "keelson-proxy-impersonator}, subjects: [{kind: ServiceAccount, name: keelson-proxy, "
         "namespace: kube-system}]}");
  EXPECT_TRUE(testing::eventually([&] { return proxy.ask(certified).reply.status == 201; }));
}

TEST(Outage, KnownCallersReadOnWithAWarningAndOthersAreRefused) {
  RunningProxy proxy({"--serving-threads=1", "--authentication-token-webhook-cache-ttl=1h",
                      "--authorization-webhook-cache-authorized-ttl=1h"});
  const std::string secrets = "/api/v1/namespaces/shop/secrets";
  const ApiRequest any{secrets + "?resourceVersion=0", {}, "reader"};
  const Answer before = proxy.ask(any);
  ASSERT_EQ(before.reply.status, 200);
  EXPECT_EQ(before.reply.header("warning"), "");
  auto watch = std::async(std::launch::async, [&] {
    return proxy.ask({secrets + "?watch=1&resourceVersion=" + version_of(before.json)});
  });
  EXPECT_TRUE(testing::eventually([&] { return proxy.metric("keelson_proxy_watchers") == 1; }));

  proxy.relay.refuse();
  change("POST", secrets, "metadata: {name: meanwhile}");
  EXPECT_TRUE(testing::eventually(
      [&] { return proxy.ask(any).reply.header("warning").contains("cannot be reached"); }));
  EXPECT_EQ(proxy.ask(any).json["items"], before.json["items"]);
  EXPECT_EQ(proxy.ask({secrets, {}, "reader"}).reply.status, 503);
  EXPECT_EQ(proxy.ask({any.target, {}, "nobody"}).reply.status, 503);
  EXPECT_EQ(
      proxy.ask({"/api/v1/namespaces/shop/pods?resourceVersion=0", {}, "reader"}).reply.status,
      503);
  EXPECT_EQ(proxy.ask({.target = "/readyz", .user = ""}).reply.status, 200);

  proxy.relay.restore();
  EXPECT_EQ(proxy.ask({secrets}).json["items"].size(), before.json["items"].size() + 1);
  EXPECT_TRUE(testing::eventually([&] {
    const Answer answer = proxy.ask(any);
    return answer.reply.body.contains("meanwhile") && answer.reply.header("warning").empty();
  }));
  EXPECT_EQ(must(proxy.process->stop()).exit_code, 0);
  const Value events = watch.get().json;
  ASSERT_EQ(events.size(), 1U) << events;
  EXPECT_EQ(events[0].at({"object", "metadata", "name"}), "meanwhile");
  change("DELETE", secrets + "/meanwhile");
}

TEST(Outage, WatchesWritesAndReviewsMoveToAnotherServer) {
  testing::Relay first(plane().port());
  testing::Relay second(plane().port());
  RunningProxy proxy({fmt::format("--server=https://127.0.0.1:{},https://127.0.0.1:{}",
                                  testing::free_port(), first.port()),
                      fmt::format("--server=https://127.0.0.1:{}", second.port()),
                      "--authorization-webhook-cache-authorized-ttl=0"},
                     "configmaps");
  const std::string maps = "/api/v1/namespaces/shop/configmaps";
  const std::string since = version_of(proxy.ask({maps}).json);
  auto watch = std::async(std::launch::async, [&] {
    return proxy.ask({maps + "?watch=1&resourceVersion=" + since, {}, "reader"});
  });
  EXPECT_TRUE(testing::eventually([&] { return proxy.metric("keelson_proxy_watchers") == 1; }));
  const auto expect_to_work = [&](std::string_view name) {
    change("POST", maps, fmt::format("metadata: {{name: {}}}", name));
    const std::string path = fmt::format("{}/{}", maps, name);
    EXPECT_EQ(proxy.ask({path, {}, "reader"}).reply.status, 200);
    EXPECT_EQ(proxy.ask({.target = path, .method = "DELETE"}).reply.status, 200);
  };
  first.refuse();
  second.refuse();
  EXPECT_TRUE(testing::eventually([&] { return proxy.ask({"/version"}).reply.status == 503; }));
  first.restore();
  expect_to_work("returned");
  second.restore();
  first.refuse();
  expect_to_work("crashed");
  first.restore();
  second.stall_all();
  expect_to_work("hung");
  EXPECT_EQ(proxy.relay.connections(), 0U);
  EXPECT_GE(proxy.metric("keelson_proxy_failovers_total"), 3);

  const std::string last = version_of(change("POST", maps, "metadata: {name: last}"));
  EXPECT_TRUE(testing::eventually(
      [&] { return proxy.ask({maps + "/last?resourceVersion=0"}).reply.status == 200; }));
  EXPECT_EQ(must(proxy.process->stop()).exit_code, 0);
  const Value events = watch.get().json;
  ASSERT_EQ(events.size(), 7U) << events;
  EXPECT_EQ(version_of(events[6]["object"]), last);
  change("DELETE", maps + "/last");
}

// A second API server for plane(), which reaches etcd by way of `etcd`.
struct SecondServer {
  SecondServer() {
    const std::string words =
        must(read_file(fmt::format("/proc/{}/cmdline", plane().api_server().pid())));
    std::vector<std::string> command;
    for (const std::string_view word : split(words, '\0')) {
      if (word.starts_with("--etcd-servers=")) {
        etcd.emplace(
            static_cast<std::uint16_t>(parse_integer(split(word, ':').back()).value_or(0)));
        command.push_back(fmt::format("--etcd-servers=http://127.0.0.1:{}", etcd->port()));
      } else if (!word.empty()) {
        command.emplace_back(word);
      }
    }
    command.push_back(fmt::format("--secure-port={}", port));
    command.emplace_back("--etcd-readycheck-timeout=500ms");
    process.emplace(must(testing::Process::start({command})));
  }

  std::uint16_t port = testing::free_port();
  std::optional<testing::Relay> etcd;
  std::optional<testing::Process> process;
};

TEST(Outage, AMoveToAServerThatLagsNeverGoesBackInTime) {
  const std::string maps = "/api/v1/namespaces/shop/configmaps";
  const std::string secrets = "/api/v1/namespaces/shop/secrets";
  SecondServer second;
  const auto is_ready = [&] {
    return std::ranges::all_of(std::vector<std::string>{"/readyz", maps, secrets}, [&](auto path) {
      return ask(second.port, {path + "?resourceVersion=0"}).reply.status == 200;
    });
  };
  ASSERT_TRUE(testing::eventually(is_ready, 5min)) << second.process->last_errors();
  testing::Relay first(plane().port());
  RunningProxy proxy({fmt::format("--server=https://127.0.0.1:{},https://127.0.0.1:{}",
                                  first.port(), second.port)},
                     "configmaps");
  const std::string since = version_of(proxy.ask({maps}).json);
  auto watch = std::async(std::launch::async,
                          [&] { return proxy.ask({maps + "?watch=1&resourceVersion=" + since}); });
  EXPECT_TRUE(testing::eventually([&] { return proxy.metric("keelson_proxy_watchers") == 1; }));
  const auto status_of = [](std::uint16_t port, const std::string& path) {
    return ask(port, {path + "?resourceVersion=0&timeout=1s"}).reply.status;
  };
  std::vector<std::string> written;
  const auto create = [&](std::string_view name) {
    written.push_back(
        version_of(change("POST", maps, fmt::format("metadata: {{name: {}}}", name))));
  };

  second.etcd->stall_all();
  change("POST", secrets, "metadata: {name: seen}");
  create("seen");
  EXPECT_TRUE(testing::eventually([&] { return status_of(proxy.port, maps + "/seen") == 200; }));
  first.refuse();
  create("missed");
  EXPECT_TRUE(
      testing::eventually([&] { return proxy.metric("keelson_proxy_failovers_total") == 1; }));
  EXPECT_EQ(status_of(second.port, secrets + "/seen"), 404);
  EXPECT_EQ(status_of(proxy.port, secrets + "/seen"), 504);
  EXPECT_EQ(status_of(proxy.port, maps + "/seen"), 200);

  second.etcd->restore();
  create("last");
  EXPECT_TRUE(testing::eventually([&] { return status_of(proxy.port, maps + "/last") == 200; }));
  EXPECT_EQ(must(proxy.process->stop()).exit_code, 0);
  const Value events = watch.get().json;
  std::vector<std::string> seen;
  for (const Value& event : events.items()) seen.push_back(version_of(event["object"]));
  EXPECT_EQ(seen, written) << events;
  for (const std::string& path :
       {secrets + "/seen", maps + "/seen", maps + "/missed", maps + "/last"}) {
    change("DELETE", path);
  }
}

TEST(BadInput, IsRefusedAndHarmsNoOne) {
  const std::string maps = "/api/v1/namespaces/shop/configmaps";
  const auto status = [](const ApiRequest& request) {
    return shared_proxy().ask(request).reply.status;
  };
  EXPECT_EQ(status({.target = maps, .method = "POST", .body = std::string((3U << 20U) + 1, ' ')}),
            413);
  EXPECT_EQ(status({maps, {"X-Large: " + std::string(70'000, 'a')}}), 431);
  EXPECT_EQ(status({"/api/v1/namespaces/shop/../shop-eu/pods", {}, "reader"}), 400);
  EXPECT_EQ(status({"/api/v1/namespaces/shop/pods/%2e%2e/%2e%2e/shop-eu/pods", {}, "reader"}), 400);
  EXPECT_EQ(status({"/healthz/../api/v1/secrets", {}, ""}), 400);
  EXPECT_EQ(status({maps + "?limit=9223372036854775807&timeoutSeconds=9223372036854775807"}), 200);
  EXPECT_EQ(status({maps + "?resourceVersion=0"}), 200);
}

TEST(BadInput, FlagsAreRefusedByName) {
  const std::string& folder = shared_proxy().folder.path();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--tls-cert-file=", "--tls-cert-file"},
      {"--tls-private-key-file=" + folder + "/missing", "/missing"},
      {"--client-ca-file=" + folder + "/kubeconfig", "PEM"},
      {"--cache=pods,,secrets", "--cache"},
      {"--server=https://127.0.0.1:1,http://127.0.0.1:2", "--server"},
      {"--serving-threads=-1", "--serving-threads"},
      {"--request-timeout=0", "--request-timeout"},
      {fmt::format("--listen=127.0.0.1:{}", shared_proxy().port), "in use"},
  };
  for (const auto& [flag, words] : cases) {
    const auto outcome =
        shared_proxy().run({KEELSON_BINARY, "proxy", "--status-addr=", "--listen=127.0.0.1:0",
                            "--tls-cert-file=" + folder + "/tls.crt",
                            "--tls-private-key-file=" + folder + "/tls.key", flag});
    ASSERT_FALSE(outcome) << flag;
    const std::string& message = outcome.error().message();
    EXPECT_TRUE(message.substr(message.rfind(flag) + flag.size()).contains(words)) << message;
  }
}

TEST(Running, AuditsCacheHitsAndTheWatchesThatAStopEnds) {
  const testing::TemporaryFolder folder;
  RunningProxy proxy(
      {"--audit-log-path=" + folder.path("log"),
       "--audit-policy-file=" +
           folder.write("policy",
                        "{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived, "
                        "ResponseStarted], rules: [{level: Metadata, users: [reader]}]}")});
  const Answer list = proxy.ask({"/api/v1/namespaces/shop/secrets", {}, "reader"});
  const auto watch = [&](const std::string& resource) {
    return proxy.ask({"/api/v1/namespaces/shop/" + resource + "?watch=1", {}, "reader"});
  };
  const auto cached = std::async(std::launch::async, watch, "pods");
  const auto forwarded = std::async(std::launch::async, watch, "services");
  EXPECT_TRUE(testing::eventually(
      [&] { return proxy.metric("keelson_requests_total", {R"(verb="watch")"}) == 2; }));
  const testing::Outcome outcome = must(proxy.process->stop());
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_FALSE(outcome.errors.contains(plane().token("reader")));

  const std::string log = must(read_file(folder.path("log")));
  const std::vector<std::string_view> lines = split(trim(log), '\n');
  ASSERT_EQ(lines.size(), 3U) << log;
  const Value event = must(parse_json(lines[0]));
  EXPECT_EQ(event["auditID"], list.reply.header("audit-id"));
  EXPECT_EQ(event.at({"objectRef", "resource"}), "secrets");
  EXPECT_EQ(event.at({"annotations", "keelson.dev/source"}), "cache");
}

TEST(Running, TakesUpANewCertificateAndAResourceThatComesLater) {
  RunningProxy proxy({}, "gadgets.example.org");
  const std::string definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
  const ApiRequest gadgets{"/apis/example.org/v1/gadgets?resourceVersion=0"};
  EXPECT_EQ(proxy.ask(gadgets).reply.status, 404);
  change("POST", definitions, R"(
metadata: {name: gadgets.example.org}
spec:
  group: example.org
  scope: Cluster
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
)");
  EXPECT_TRUE(testing::eventually(
      [&] { return proxy.ask(gadgets).reply.status == 200 && proxy.cache_hits() > 0; }));
  change("DELETE", definitions + "/gadgets.example.org");
  EXPECT_TRUE(testing::eventually([&] { return proxy.ask(gadgets).reply.status == 404; }));

  const testing::Authority next("next");
  const testing::KeyPair serving = next.issue();
  proxy.folder.write("tls.crt", serving.certificate);
  proxy.folder.write("tls.key", serving.key);
  const std::string authority = proxy.folder.write("next.crt", next.certificate());
  EXPECT_TRUE(testing::eventually([&] {
    return testing::HttpConnection({proxy.port, authority}).send({.target = "/livez"}).has_value();
  }));
}

TEST(Cache, ForwardsAResourceThatHasNoVersions) {
  const RunningProxy proxy({}, "componentstatuses,tokenreviews");
  const Answer answer = proxy.ask({"/api/v1/componentstatuses"});
  EXPECT_EQ(answer.reply.status, 200);
  EXPECT_GT(answer.json["items"].size(), 0U);
  EXPECT_TRUE(proxy.process->errors().contains("its requests are forwarded"));
}

// These come last, since they disturb the shared proxy too.
TEST(Restart, EndsOnlyTheWatchesThatMissedSomething) {
  RunningProxy proxy({}, "secrets");
  const std::string secrets = "/api/v1/namespaces/shop/secrets";
  const auto named = [&](std::string_view name) {
    return fmt::format("{}?fieldSelector=metadata.name%3D{}", secrets, name);
  };
  change("POST", "/api/v1/namespaces/default/configmaps", "metadata: {generateName: x-}");
  const std::string since = version_of(proxy.ask({named("later")}).json);
  const auto watch = [&](std::string_view name, std::string_view more = {}) {
    return proxy.ask({fmt::format("{}&watch=1&resourceVersion={}{}", named(name), since, more)})
        .json;
  };
  auto missing = std::async(std::launch::async, watch, "unseen");
  auto lasting = std::async(std::launch::async, watch, "later");
  EXPECT_TRUE(testing::eventually([&] { return proxy.metric("keelson_proxy_watchers") == 2; }));
  proxy.relay.refuse();
  change("POST", secrets, "metadata: {name: unseen}");
  must(plane().start_api_server());
  // The server's history of Secrets begins once it has loaded them, which this list waits for.
  ASSERT_TRUE(testing::eventually(
      [&] { return plane().request("GET", secrets + "?resourceVersion=0").ok(); }));
  change("POST", secrets, "metadata: {name: later}");
  proxy.relay.restore();
  for (const Value& events : {missing.get(), watch("unseen")}) {
    ASSERT_EQ(events.size(), 1U) << events;
    EXPECT_EQ(events[0]["type"], "ERROR");
    EXPECT_EQ(events[0]["object"]["code"], 410);
  }
  EXPECT_EQ(proxy.ask({secrets + "/unseen?resourceVersion=0"}).reply.status, 200);

  const Value resumed = watch("later", "&timeoutSeconds=1");
  EXPECT_EQ(must(proxy.process->stop()).exit_code, 0);
  for (const Value& events : {lasting.get(), resumed}) {
    ASSERT_EQ(events.size(), 1U) << events;
    EXPECT_EQ(events[0]["type"], "ADDED");
  }
}

TEST(Restart, NothingOfALostHistoryIsServedOrResumedAfterEtcdIsRestored) {
  RunningProxy proxy({}, "secrets");
  const std::string secrets = "/api/v1/namespaces/shop/secrets";
  const auto has_cached = [&](std::string_view name) {
    return proxy.ask({fmt::format("{}/{}?resourceVersion=0", secrets, name)}).reply.status == 200;
  };
  const auto write_filler = [] {
    const Value made =
        change("POST", "/api/v1/namespaces/default/configmaps", "metadata: {generateName: x-}");
    return std::stoll(version_of(made));
  };
  change("POST", secrets, "metadata: {name: rescued}");
  must(plane().back_up_etcd());
  // These keep the lost version above all that the API server writes as it starts.
  for (int i = 0; i < 30; ++i) write_filler();
  change("DELETE", secrets + "/rescued");
  const std::string lost = version_of(change("POST", secrets, "metadata: {name: lost}"));
  ASSERT_TRUE(testing::eventually([&] { return has_cached("lost"); }));
  const ApiRequest resume{secrets + "?watch=1&timeoutSeconds=120&resourceVersion=" + lost};
  auto watch = std::async(std::launch::async, [&] { return proxy.ask(resume); });
  EXPECT_TRUE(testing::eventually([&] { return proxy.metric("keelson_proxy_watchers") == 1; }));

  proxy.relay.refuse();
  must(plane().restore_etcd());
  must(plane().start_api_server());
  ASSERT_TRUE(testing::eventually([&] { return write_filler() > std::stoll(lost); }));
  proxy.relay.restore();
  for (const Value& events : {watch.get().json, proxy.ask(resume).json}) {
    ASSERT_EQ(events.size(), 1U) << events;
    EXPECT_EQ(events[0]["object"]["code"], 410);
  }
  EXPECT_TRUE(has_cached("rescued"));
  EXPECT_FALSE(has_cached("lost"));
}

}  // namespace
}  // namespace keelson::proxy
