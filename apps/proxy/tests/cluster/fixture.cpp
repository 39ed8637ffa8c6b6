#include "apps/proxy/tests/cluster/fixture.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::proxy {
namespace {

constexpr std::string_view kWidgets = R"(
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget, listKind: WidgetCollection}
  versions:
    - name: v1
      served: true
      storage: true
      selectableFields: [{jsonPath: .colour}]
      schema: {openAPIV3Schema: {type: object, properties: {colour: {type: string}}}}
)";

void furnish(testing::ControlPlane& cluster) {
  const auto create = [&](std::string_view path, std::string_view yaml) {
    const testing::ApiReply reply = cluster.request("POST", path, must(parse_yaml(yaml)));
    if (!reply.ok()) fatal(to_json(reply.body));
  };
  create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", kWidgets);
  create("/api/v1/namespaces", "metadata: {name: shop, labels: {tier: front}}");
  create("/api/v1/namespaces", "metadata: {name: shop-eu}");
  const std::string rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/";
  create(rbac + "roles",
         "{metadata: {name: reader}, rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, "
         "list, watch]}]}");
  create(rbac + "rolebindings",
         "{metadata: {name: reader}, roleRef: {kind: Role, name: reader}, subjects: [{kind: User, "
         "name: reader}]}");
  const auto is_furnished = [&] {
    return cluster.request("GET", "/apis/example.com/v1/namespaces/shop/widgets", {}, {"reader"})
               .ok() &&
           cluster.request("GET", "/apis/example.com/v1").ok();
  };
  if (!testing::eventually(is_furnished)) fatal("the cluster does not serve widgets to its reader");
}

std::string write_own_kubeconfig(const testing::TemporaryFolder& folder, std::uint16_t port) {
  const testing::KeyPair own =
      plane().authority().issue({.name = "the-proxy", .groups = {"system:masters"}});
  return folder.write("kubeconfig",
                      fmt::format(R"(
clusters: [{{name: a, cluster: {{server: "https://127.0.0.1:{}", certificate-authority: "{}"}}}}]
users: [{{name: a, user: {{client-certificate-data: "{}", client-key-data: "{}"}}}}]
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
current-context: a
)",
                                  port, plane().authority_file(), encode_base64(own.certificate),
                                  encode_base64(own.key)));
}

}  // namespace

testing::ControlPlane& plane() {
  static testing::ControlPlane cluster = [] {
    auto started = must(
        testing::ControlPlane::start({.api_server_flags = {"--authorization-mode=Node,RBAC"},
                                      .users = {{"reader"}, {"nobody"}, {"earlier-release"}}}));
    furnish(started);
    return started;
  }();
  return cluster;
}

Value change(std::string_view method, std::string_view path, std::string_view yaml) {
  const testing::ApiReply reply = plane().request(method, path, must(parse_yaml(yaml)));
  EXPECT_TRUE(reply.ok()) << method << " " << path << ": " << reply.body;
  return reply.body;
}

std::string version_of(const Value& object) {
  return std::string(object.at({"metadata", "resourceVersion"}).as_string());
}

Answer ask(std::uint16_t port, const ApiRequest& request) {
  testing::HttpConnection::Options options{.port = port,
                                           .authority_file = plane().authority_file()};
  const testing::TemporaryFolder folder;
  if (request.certificate) {
    options.certificate_file = folder.write("crt", request.certificate->certificate);
    options.key_file = folder.write("key", request.certificate->key);
  }
  testing::HttpRequest sent{request.method, request.target, request.headers, request.body};
  if (!request.user.empty()) {
    sent.headers.push_back("Authorization: Bearer " + plane().token(request.user));
  }
  if (!request.body.empty()) sent.headers.emplace_back("Content-Type: application/json");
  Result<testing::HttpReply> reply = testing::HttpConnection(options).send(sent);
  if (!reply) return {.json = reply.error().message()};
  if (reply->status != 200 || !request.target.contains("watch=")) {
    const Value json = parse_json(reply->body).value_or(reply->body);
    return {*std::move(reply), json};
  }
  std::vector<Value> events;
  for (const std::string_view line : split(reply->body, '\n')) {
    if (!line.empty()) events.push_back(parse_json(line).value_or(line));
  }
  return {*std::move(reply), Value::array(std::move(events))};
}

RunningProxy::RunningProxy(const std::vector<std::string>& flags, std::string_view cached)
    : relay(plane().port()) {
  const testing::KeyPair serving = plane().authority().issue();
  std::vector<std::string> command = {
      KEELSON_BINARY,
      "proxy",
      "--kubeconfig=" + write_own_kubeconfig(folder, relay.port()),
      fmt::format("--listen=127.0.0.1:{}", port),
      fmt::format("--status-addr=127.0.0.1:{}", status_port),
      "--tls-cert-file=" + folder.write("tls.crt", serving.certificate),
      "--tls-private-key-file=" + folder.write("tls.key", serving.key),
      "--client-ca-file=" + plane().authority_file(),
      "--serving-threads=2",
      fmt::format("--cache={}", cached)};
  command.insert(command.end(), flags.begin(), flags.end());
  process = std::make_unique<testing::Process>(must(testing::Process::start({command})));
  const auto is_ready = [&] { return ask({.target = "/readyz", .user = ""}).reply.status == 200; };
  if (!testing::eventually([&] { return !process->running() || is_ready(); }) ||
      !process->running()) {
    fatal("the proxy did not become ready:\n" + process->last_errors());
  }
}

double RunningProxy::metric(std::string_view name, const std::vector<std::string>& labels) const {
  return testing::metric_sum(must(testing::http_get(status_port, "/metrics")).body, name, labels);
}

double RunningProxy::cache_hits() const {
  return metric("keelson_proxy_answers_total", {R"(source="cache")"});
}

Result<std::string> RunningProxy::run(std::vector<std::string> command, std::string input) const {
  if (!command.front().contains('/')) {
    KEELSON_TRY(command.front(), testing::find_program(command.front()));
  }
  const testing::ProcessOptions options{
      .command = std::move(command),
      .input = std::move(input),
      .environment = {"KUBECONFIG=" + plane().kubeconfig("admin", port), "KUBERC=off",
                      "HOME=" + folder.path()}};
  KEELSON_TRY(testing::Outcome outcome, testing::run(options, 3min));
  if (outcome.exit_code != 0) return fail("{}: {}", join(options.command, " "), outcome.errors);
  return std::move(outcome.output);
}

RunningProxy& shared_proxy() {
  plane();
  static RunningProxy running;
  return running;
}

}  // namespace keelson::proxy
