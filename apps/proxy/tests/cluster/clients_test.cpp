// Real clients, and a stand-in for a kubelet, work through the proxy.

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/http/client.h"
#include "keelson/http/server.h"

#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy {
namespace {

TEST(Clients, Kubectl) {
  const auto kubectl = [](std::vector<std::string> words, std::string input = {}) {
    words.insert(words.begin(), {"kubectl", "--namespace=default"});
    const Result<std::string> output = shared_proxy().run(std::move(words), std::move(input));
    EXPECT_TRUE(output) << output.error().message();
    return output.value_or("");
  };
  // Large enough to come back in gzip.
  const std::string text = std::string(300'000, 'a') + "z";
  kubectl({"apply", "--server-side", "-f", "-"},
          "{apiVersion: v1, kind: ConfigMap, metadata: {name: large, labels: {by: kubectl}}, "
          "data: {text: " +
              text + "}}");
  EXPECT_TRUE(kubectl({"get", "configmaps"}).contains("DATA"));
  const double hits = shared_proxy().cache_hits();
  EXPECT_TRUE(kubectl({"get", "configmaps", "-lby=kubectl", "-ojsonpath={..text}"}) == text);
  EXPECT_GT(shared_proxy().cache_hits(), hits);
  const Answer packed = shared_proxy().ask({"/api/v1/configmaps", {"Accept-Encoding: gzip"}});
  EXPECT_EQ(packed.reply.header("content-encoding"), "gzip");
  EXPECT_LT(packed.reply.body.size(), text.size() / 4);
  kubectl({"wait", "configmap/large", "--for=jsonpath={.metadata.labels.by}=kubectl"});
  EXPECT_TRUE(kubectl({"delete", "configmap", "large"}).contains("deleted"));
}

TEST(Clients, Helm) {
  if (!testing::find_program("helm")) GTEST_SKIP() << "helm is not installed";
  const testing::TemporaryFolder chart;
  chart.write("Chart.yaml", "{apiVersion: v2, name: note, version: 1.0.0}");
  chart.write("templates/note.yaml",
              "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: note\ndata:\n"
              "  revision: '{{ .Release.Revision }}'\n");
  const std::string note = "/api/v1/namespaces/default/configmaps/note";
  const double hits = shared_proxy().cache_hits();
  for (const char* revision : {"1", "2"}) {
    must(shared_proxy().run({"helm", "upgrade", "--install", "note", chart.path()}));
    EXPECT_EQ(plane().get(note)["data"]["revision"], revision);
  }
  must(shared_proxy().run({"helm", "uninstall", "note"}));
  EXPECT_TRUE(plane().get(note).is_null());
  EXPECT_GT(shared_proxy().cache_hits(), hits);
}

// The path of the Go program. The error has the reason "Skip" when this machine cannot build it.
Result<std::string> build_informer() {
  const Result<std::string> go = testing::find_program("go");
  if (!go) return Error("Go is not installed", "Skip");
  std::string path = plane().folder().path("informer");
  KEELSON_TRY(const testing::Outcome built,
              testing::run({.command = {*go, "build", "-o", path, "."},
                            .environment = {"GOPROXY=off"},
                            .folder = "apps/proxy/tests/cluster/informer"},
                           12min));
  if (built.errors.contains("GOPROXY=off") || built.errors.contains("go.mod")) {
    return Error("run `go mod download` in the informer's folder: " + built.errors, "Skip");
  }
  if (built.exit_code != 0) return Error(built.errors);
  return path;
}

class ClientGo : public ::testing::Test {
 protected:
  void SetUp() override {
    static const Result<std::string> built = build_informer();
    if (!built && built.error().reason() == "Skip") GTEST_SKIP() << built.error().message();
    ASSERT_TRUE(built) << built.error().message();
    informer = *built;
  }

  std::string informer;
};

TEST_F(ClientGo, DecodesEveryStableKindFromProtobufAsFromTheServer) {
  if (!testing::find_program("etcd-current")) GTEST_SKIP() << "streaming lists need a current etcd";
  // Random objects would disturb the other tests' server, and this one's flow control.
  testing::ControlPlane own = must(
      testing::ControlPlane::start({.api_server_flags = {"--enable-priority-and-fairness=false"}}));
  const auto run = [&](std::vector<std::string> command) {
    const testing::Outcome outcome = must(testing::run(
        {.command = std::move(command), .environment = {"KUBECONFIG=" + own.kubeconfig()}}, 5min));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
    return std::string(trim(outcome.output));
  };
  const std::string flags =
      must(read_file(fmt::format("/proc/{}/cmdline", own.api_server().pid())));
  const std::string_view etcd = split(split(flags, '\0').at(1), '=').at(1);
  std::string resources = run({informer, "fill", std::string(etcd)});
  std::ranges::replace(resources, '\n', ',');
  const RunningProxy proxy({"--kubeconfig=" + own.kubeconfig()}, resources);
  const std::string kinds =
      run({informer, "compare", fmt::format("https://127.0.0.1:{}", proxy.port),
           plane().authority_file()});
  EXPECT_GE(parse_integer(kinds), 45);
  EXPECT_EQ(proxy.metric("keelson_proxy_answers_total", {R"(source="upstream")"}), 0)
      << proxy.process->last_errors();
}

TEST_F(ClientGo, Informer) {
  for (const char* streams : {"false", "true"}) {
    const double hits = shared_proxy().cache_hits();
    EXPECT_EQ(must(shared_proxy().run(
                  {"env", std::string("KUBE_FEATURE_WatchListClient=") + streams, informer})),
              "add first 1\nadd second 1\nupdate second 2\ndelete second 2\ndelete first 1\n");
    // A list and a watch, or one watch that begins with the list.
    EXPECT_EQ(shared_proxy().cache_hits() - hits, streams == std::string("true") ? 1 : 2);
  }
}

TEST(Clients, ControllerManager) {
  const double hits = shared_proxy().cache_hits();
  const testing::Process manager = must(testing::Process::start(
      {{must(testing::find_program("kube-controller-manager")),
        "--kubeconfig=" + plane().kubeconfig("admin", shared_proxy().port),
        "--controllers=deployment,replicaset,garbagecollector", "--leader-elect=false",
        "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000"}}));
  const std::string deployments = "/apis/apps/v1/namespaces/default/deployments";
  const auto comes_to = [](std::size_t count) {
    return testing::eventually(
        [&] { return plane().get("/api/v1/namespaces/default/pods")["items"].size() == count; },
        3min);
  };
  change("POST", deployments, R"(
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
)");
  ASSERT_TRUE(comes_to(3)) << manager.last_errors();
  change("PATCH", deployments + "/web", "spec: {replicas: 1}");
  ASSERT_TRUE(comes_to(1)) << manager.last_errors();
  change("DELETE", deployments + "/web");
  ASSERT_TRUE(comes_to(0)) << manager.last_errors();
  EXPECT_GE(shared_proxy().cache_hits() - hits, 6);
}

class EchoTunnel final : public http::Tunnel {
 public:
  explicit EchoTunnel(std::string greeting) : waiting_(std::move(greeting)) {}

  Task<Result<std::string_view>> read() override {
    while (waiting_.empty()) co_await written_.wait();
    given_ = std::exchange(waiting_, {});
    co_return std::string_view(given_);
  }
  Task<Result<>> write(std::string_view bytes) override {
    waiting_ += bytes;
    written_.notify();
    co_return Result<>();
  }

 private:
  std::string waiting_;
  std::string given_;
  Signal written_;
};

// A log that has one line, and never ends.
class OpenLog final : public http::Body::Source {
 public:
  Task<Result<std::string_view>> read() override {
    if (std::exchange(is_given_, true)) co_await sleep_for(1h);
    co_return std::string_view("a line\n");
  }

 private:
  bool is_given_ = false;
};

// Its tunnels tell the first word of their path, and then echo.
Task<http::Response> answer_as_kubelet(http::Incoming incoming) {
  if (!incoming.headers.contains("upgrade")) {
    co_return http::Response{.body = http::Body(std::make_unique<OpenLog>())};
  }
  co_return http::Response{.status = 101,
                           .headers = {{"upgrade", std::string(incoming.headers.get("upgrade"))}},
                           .tunnel = std::make_unique<EchoTunnel>(
                               incoming.target.substr(0, incoming.target.find('/', 1)))};
}

Task<Result<std::string>> converse(http::Client* client, http::Request request, std::string words) {
  KEELSON_CO_TRY(http::Response response, co_await client->send(std::move(request)));
  if (!response.tunnel) {
    KEELSON_CO_TRY(const std::string_view start, co_await response.body.read());
    co_return fmt::format("{} {}", response.status, start);
  }
  KEELSON_CO_CHECK(co_await response.tunnel->write(words));
  std::string heard;
  while (!heard.ends_with(words)) {
    KEELSON_CO_TRY(const std::string_view piece, co_await response.tunnel->read());
    if (piece.empty()) break;
    heard += piece;
  }
  co_return heard;
}

TEST(Clients, ExecPortForwardAndLogsReachTheKubelet) {
  Loop loop;
  const testing::KeyPair serving = plane().authority().issue();
  const http::Listener listener = must(http::Listener::bind("127.0.0.1:0"));
  const auto kubelet = must(http::Server::start(
      listener, {.tls = http::ServerTls{serving.certificate, serving.key}}, answer_as_kubelet));
  change("POST", "/api/v1/nodes",
         fmt::format("{{metadata: {{name: here}}, status: {{daemonEndpoints: {{kubeletEndpoint: "
                     "{{Port: {}}}}}, addresses: [{{type: InternalIP, address: 127.0.0.1}}]}}}}",
                     listener.port()));
  const std::string pod = "/api/v1/namespaces/default/pods/shell";
  change("POST", "/api/v1/namespaces/default/pods",
         "{metadata: {name: shell}, spec: {nodeName: here, containers: [{name: a, image: a}]}}");

  const testing::KeyPair root =
      plane().authority().issue({.name = "root", .groups = {"system:masters"}});
  for (const bool has_certificate : {false, true}) {
    const auto client = must(http::Client::make(
        {.url = fmt::format("https://127.0.0.1:{}", shared_proxy().port),
         .tls = {plane().authority().certificate(), has_certificate ? root.certificate : "",
                 has_certificate ? root.key : ""}}));
    const auto call = [&](const std::string& action, const char* user = "admin") {
      http::Request request{.target = pod + action};
      if (!has_certificate) request.headers.add("authorization", "Bearer " + plane().token(user));
      if (!action.starts_with("/log")) {
        request.method = "POST";
        request.headers.add("upgrade", "SPDY/3.1");
      }
      const auto heard = loop.run(with_timeout(60s, converse(client.get(), request, " hello")));
      return heard ? *heard : heard.error().message();
    };
    EXPECT_EQ(call("/exec?command=sh&stdout=true"), "/exec hello");
    EXPECT_EQ(call("/portforward"), "/portForward hello");
    EXPECT_EQ(call("/log?follow=true"), "200 a line\n");
    if (!has_certificate) EXPECT_TRUE(call("/exec?command=sh", "reader").starts_with("403 "));
  }
  change("DELETE", pod + "?gracePeriodSeconds=0");
}

}  // namespace
}  // namespace keelson::proxy
