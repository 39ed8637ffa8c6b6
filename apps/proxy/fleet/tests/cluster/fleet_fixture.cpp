#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::proxy::fleet {
namespace {

template <class T>
T sure(Result<T> result) {
  if (!result) fatal(result.error().message());
  return *std::move(result);
}

testing::ControlPlane furnished(const testing::ControlPlaneOptions& options,
                                std::string_view admins) {
  testing::ControlPlane plane = sure(testing::ControlPlane::start(options));
  write_to(plane, "POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
           fmt::format("{{metadata: {{name: admins}}, roleRef: {{kind: ClusterRole, name: "
                       "cluster-admin}}, subjects: [{}]}}",
                       admins));
  write_to(plane, "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", R"(
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.states[?(@.type=="Ready")].is'}
        - {name: Size, type: integer, jsonPath: .size, priority: 1})");
  for (const char* name : {"lists", "joins", "writes", "watches", "rights", "tables", "large"}) {
    write_to(plane, "POST", "/api/v1/namespaces", fmt::format("metadata: {{name: {}}}", name));
  }
  EXPECT_TRUE(
      testing::eventually([&] { return plane.request("GET", "/apis/example.com/v1").ok(); }));
  return plane;
}

std::vector<std::string> aggregator_flags() {
  static const testing::TemporaryFolder folder;
  const testing::Authority authority("front proxy");
  const testing::KeyPair client = authority.issue({.name = "front-proxy-client"});
  return {"--proxy-client-cert-file=" + folder.write("client.crt", client.certificate),
          "--proxy-client-key-file=" + folder.write("client.key", client.key),
          "--requestheader-client-ca-file=" + folder.write("ca.crt", authority.certificate()),
          "--requestheader-allowed-names=front-proxy-client",
          "--requestheader-username-headers=X-Remote-User",
          "--requestheader-group-headers=X-Remote-Group",
          "--requestheader-extra-headers-prefix=X-Remote-Extra-"};
}

}  // namespace

testing::ControlPlane& home() {
  static testing::ControlPlane plane =
      furnished({.api_server_flags = aggregator_flags(),
                 .users = {{"ann"}, {"bob"}, {"eve"}, {"keelson-proxy"}}},
                "{kind: User, name: ann}, {kind: User, name: bob}, {kind: User, name: eve}");
  return plane;
}

testing::ControlPlane& away() {
  static testing::ControlPlane plane = furnished(
      {.api_server_flags = {"--watch-cache-sizes=configmaps#0"}}, "{kind: User, name: ann}");
  return plane;
}

Value write_to(testing::ControlPlane& plane, std::string_view method, std::string_view path,
               std::string_view yaml) {
  const testing::ApiReply reply = plane.request(method, path, sure(parse_yaml(yaml)));
  EXPECT_TRUE(reply.ok()) << method << " " << path << ": " << reply.body;
  return reply.body;
}

Value add_pod(testing::ControlPlane& plane, std::string_view ns, std::string_view name) {
  return write_to(
      plane, "POST", fmt::format("/api/v1/namespaces/{}/pods", ns),
      fmt::format("{{metadata: {{name: '{}'}}, spec: {{containers: [{{name: c, image: i}}]}}}}",
                  name));
}

void join_karmada(std::string_view name, testing::ControlPlane& plane, const std::string& token) {
  const Value data =
      Value::map({{"token", token}, {"caBundle", read_file(plane.authority_file()).value()}});
  write_to(home(), "POST", "/api/v1/namespaces/default/secrets",
           fmt::format("{{metadata: {{name: {}}}, stringData: {}}}", name, to_json(data)));
  write_to(home(), "POST", "/apis/cluster.karmada.io/v1alpha1/clusters",
           fmt::format("{{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: "
                       "{{name: {0}}}, spec: "
                       "{{apiEndpoint: '{1}', secretRef: {{namespace: default, name: {0}}}}}}}",
                       name, plane.url()));
}

void define_kind(testing::ControlPlane& plane, std::string_view group, std::string_view plural,
                 std::string_view kind) {
  const auto is_served = [&] {
    return plane.request("GET", fmt::format("/apis/{}/v1alpha1/{}", group, plural)).ok();
  };
  if (is_served()) return;
  write_to(plane, "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
           fmt::format(R"(
metadata: {{name: {1}.{0}}}
spec:
  group: {0}
  scope: Cluster
  names: {{plural: {1}, kind: {2}}}
  versions: [{{name: v1alpha1, served: true, storage: true,
              schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}])",
                       group, plural, kind));
  EXPECT_TRUE(testing::eventually(is_served));
}

std::string_view origin_of(const Value& object) {
  return object["metadata"]["annotations"]["resource.karmada.io/cached-from-cluster"].as_string();
}

std::string Seen::names() const {
  if (status != 200) return to_json(json);
  std::vector<std::string> all;
  for (const Value& item : json["items"].items()) {
    all.push_back(fmt::format("{}/{}", origin_of(item), item["metadata"]["name"].as_string()));
  }
  return join(all, " ");
}

Gateway::Gateway(const std::vector<std::string>& flags) {
  std::vector<std::string> command = {KEELSON_BINARY, "proxy",
                                      "--kubeconfig=" + home().kubeconfig()};
  command.insert(command.end(), flags.begin(), flags.end());
  std::vector<std::string> printing = command;
  printing.insert(printing.end(), {"kubeconfig", "--server=" + url(), "--user=ann",
                                   "--certificate-authority=" + home().authority_file()});
  const testing::Outcome printed = sure(testing::run({printing}));
  EXPECT_EQ(printed.exit_code, 0) << printed.errors;
  kubeconfigs_ =
      folder_.write("fleet.yaml", printed.output) + ":" +
      folder_.write("own.yaml", fmt::format("users: [{{name: ann, user: {{token: '{}'}}}}]",
                                            home().token("ann")));

  const testing::KeyPair serving =
      home().authority().issue({.hosts = {"127.0.0.1", "karmada-search.karmada-system.svc"}});
  command.insert(command.end(),
                 {fmt::format("--listen=127.0.0.1:{}", port_),
                  fmt::format("--status-addr=127.0.0.1:{}", status_port_), "--serving-threads=1",
                  "--tls-cert-file=" + folder_.write("tls.crt", serving.certificate),
                  "--tls-private-key-file=" + folder_.write("tls.key", serving.key)});
  process_ = std::make_unique<testing::Process>(sure(testing::Process::start({command})));
  const auto has_settled = [&] { return !process_->running() || ask({"/readyz"}).status == 200; };
  if (!testing::eventually(has_settled) || !process_->running()) fatal(process_->last_errors());
}

Seen Gateway::ask(const Call& call) const {
  testing::HttpRequest request{call.method, call.target, call.headers, call.body};
  if (!call.user.empty())
    request.headers.push_back("Authorization: Bearer " + home().token(call.user));
  const auto reply = testing::HttpConnection({port_, home().authority_file()}).send(request);
  if (!reply) return {.json = reply.error().message()};
  Seen seen{.status = reply->status, .json = parse_json(reply->body).value_or(reply->body)};
  seen.location = reply->header("location");
  for (const std::string& header : reply->headers) {
    if (to_lower(header).starts_with("warning")) seen.warnings += header;
  }
  if (seen.status != 200 || !call.target.contains("watch=")) return seen;
  seen.json = Value::array();
  for (const std::string_view line : split(reply->body, '\n')) {
    if (!line.empty()) seen.json = seen.json.appended(sure(parse_json(line)));
  }
  return seen;
}

testing::ProcessOptions Gateway::options_for(std::string_view program,
                                             const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = {sure(testing::find_program(program))};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return {.command = command,
          .environment = {"KUBECONFIG=" + kubeconfigs_, "KUBERC=off", "HOME=" + folder_.path()}};
}

testing::Outcome Gateway::attempt(std::string_view program,
                                  const std::vector<std::string>& arguments) const {
  return sure(testing::run(options_for(program, arguments)));
}

std::string Gateway::metrics() const {
  return sure(testing::http_get(status_port_, "/metrics")).body;
}

std::string Gateway::kubectl(const std::vector<std::string>& arguments) const {
  const testing::Outcome outcome = attempt("kubectl", arguments);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
  return outcome.output;
}

testing::Process Gateway::follow(const std::string& target) const {
  return sure(testing::Process::start(
      options_for("kubectl", {"--server=" + url(), "get", "--raw", target})));
}

testing::Relay& way_to_b() {
  static testing::Relay relay(away().port());
  return relay;
}

const Gateway& gateway() {
  static const Gateway running(
      {"--member=a=" + home().kubeconfig(),
       "--member=b=" + away().kubeconfig("admin", way_to_b().port()),
       "--member-cache=configmaps,secrets,pods,services,nodes,deployments,jobs,cronjobs,daemonsets,"
       "endpoints,ingresses,pvc,widgets.example.com"});
  return running;
}

}  // namespace keelson::proxy::fleet
