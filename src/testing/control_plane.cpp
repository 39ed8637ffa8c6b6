#include "keelson/testing/control_plane.h"

#include <csignal>
#include <filesystem>
#include <optional>
#include <random>

#include "keelson/base/text.h"
#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

namespace keelson::testing {
namespace {

using Words = std::vector<std::string>;

Result<bool> serves_streaming_lists(const std::string& etcd) {
  KEELSON_TRY(const Outcome outcome, run({.command = {etcd, "--version"}}));
  const std::string_view line = split(outcome.output, '\n').front();
  std::vector<std::int64_t> version;
  for (const std::string_view part : split(line.substr(line.rfind(' ') + 1), '.')) {
    version.push_back(parse_integer(part).value_or(0));
  }
  return version >= std::vector<std::int64_t>{3, 5, 13};
}

Result<std::string> find_etcd(Etcd wanted) {
  if (wanted != Etcd::old) {
    if (Result<std::string> current = find_program("etcd-current")) return current;
  }
  KEELSON_TRY(std::string etcd, find_program("etcd"));
  if (wanted == Etcd::any) return etcd;
  KEELSON_TRY(const bool current, serves_streaming_lists(etcd));
  if (current == (wanted == Etcd::current)) return etcd;
  return Error(fmt::format("this test needs an etcd {} than 3.5.13, which {} is not",
                           current ? "older" : "no older", etcd),
               "EtcdUnavailable");
}

std::string random_word() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}", device(), device(), device());
}

Result<Process> start_server(const std::string& program, Words flags, const Words& more_flags,
                             const std::function<bool()>& ready) {
  flags.insert(flags.begin(), program);
  flags.insert(flags.end(), more_flags.begin(), more_flags.end());
  // Collecting garbage less often leaves the CPU to the tests.
  KEELSON_TRY(Process process,
              Process::start({.command = std::move(flags), .environment = {"GOGC=300"}}));
  if (!eventually([&] { return !process.running() || ready(); }, 5min) || !process.running()) {
    return fail("{} did not become ready; its log ends:\n{}", program, process.last_errors());
  }
  return process;
}

bool answers(HttpConnection& connection, const HttpRequest& request) {
  const Result<HttpReply> reply = connection.send(request);
  return reply && reply->status == 200;
}

Result<> copy_folder(const std::string& from, const std::string& to) {
  std::error_code error;
  std::filesystem::remove_all(to, error);
  if (!error) std::filesystem::copy(from, to, std::filesystem::copy_options::recursive, error);
  if (error) return fail("cannot copy {} to {}: {}", from, to, error.message());
  return {};
}

}  // namespace

struct ControlPlane::State {
  ControlPlaneOptions options;
  std::string etcd_program;
  TemporaryFolder folder;
  Authority authority;
  std::string secret = random_word();
  std::uint16_t port = free_port();
  std::uint16_t etcd_port = free_port();
  std::uint16_t etcd_peer_port = free_port();
  HttpConnection connection{{.port = port, .authority_file = folder.path("ca.crt")}};
  std::optional<Process> etcd;
  std::optional<Process> api_server;
  std::optional<Process> controller_manager;
};

ControlPlane::ControlPlane(std::unique_ptr<State> state) : state_(std::move(state)) {}
ControlPlane::ControlPlane(ControlPlane&&) noexcept = default;
ControlPlane& ControlPlane::operator=(ControlPlane&&) noexcept = default;
ControlPlane::~ControlPlane() = default;

Result<ControlPlane> ControlPlane::start(const ControlPlaneOptions& options) {
  KEELSON_TRY(std::string etcd, find_etcd(options.etcd));
  ControlPlane plane(std::make_unique<State>(State{options, std::move(etcd)}));
  plane.write_credentials();
  KEELSON_CHECK(plane.restart_etcd());
  KEELSON_CHECK(plane.start_api_server());
  if (!options.controllers.empty()) KEELSON_CHECK(plane.start_controller_manager());
  return plane;
}

void ControlPlane::write_credentials() const {
  const KeyPair server = authority().issue();
  folder().write("ca.crt", authority().certificate());
  folder().write("server.crt", server.certificate);
  folder().write("server.key", server.key);
  const KeyPair signer = authority().issue();
  folder().write("service-accounts.key", signer.key + signer.certificate);
  std::string tokens = token() + ",admin,admin,system:masters\n";
  for (const User& user : state_->options.users) {
    tokens += fmt::format("{0},{1},{1}", token(user.name), user.name);
    tokens += user.groups.empty() ? "\n" : fmt::format(",\"{}\"\n", join(user.groups, ","));
  }
  folder().write("tokens.csv", tokens);
}

Result<> ControlPlane::restart_etcd() {
  // Without fsync, only a graceful stop is sure to keep the data.
  if (state_->etcd) KEELSON_CHECK(state_->etcd->stop());
  const std::string clients = fmt::format("http://127.0.0.1:{}", state_->etcd_port);
  const std::string peers = fmt::format("http://127.0.0.1:{}", state_->etcd_peer_port);
  const Words flags = {"--data-dir=" + folder().path("etcd"),
                       "--listen-client-urls=" + clients,
                       "--advertise-client-urls=" + clients,
                       "--listen-peer-urls=" + peers,
                       "--initial-advertise-peer-urls=" + peers,
                       "--initial-cluster=default=" + peers,
                       "--heartbeat-interval=50",
                       "--election-timeout=250",
                       "--unsafe-no-fsync"};
  HttpConnection probe({.port = state_->etcd_port});
  KEELSON_TRY(state_->etcd, start_server(state_->etcd_program, flags, {},
                                         [&] { return answers(probe, {.target = "/health"}); }));
  return {};
}

Result<> ControlPlane::back_up_etcd() {
  if (!state_->etcd) return Error("etcd is not running");
  state_->etcd->signal(SIGSTOP);
  Result<> copied = copy_folder(folder().path("etcd"), folder().path("etcd-backup"));
  state_->etcd->signal(SIGCONT);
  return copied;
}

Result<> ControlPlane::restore_etcd() {
  stop_api_server();
  state_->etcd.reset();
  KEELSON_CHECK(copy_folder(folder().path("etcd-backup"), folder().path("etcd")));
  return restart_etcd();
}

Result<> ControlPlane::start_api_server() {
  stop_api_server();
  KEELSON_TRY(const std::string program, find_program("kube-apiserver"));
  Words flags = {fmt::format("--etcd-servers=http://127.0.0.1:{}", state_->etcd_port),
                 fmt::format("--secure-port={}", port()),
                 "--bind-address=127.0.0.1",
                 "--advertise-address=127.0.0.1",
                 "--endpoint-reconciler-type=none",
                 "--tls-cert-file=" + folder().path("server.crt"),
                 "--tls-private-key-file=" + folder().path("server.key"),
                 "--client-ca-file=" + authority_file(),
                 "--token-auth-file=" + folder().path("tokens.csv"),
                 "--authorization-mode=RBAC",
                 "--service-account-issuer=https://kubernetes.default.svc",
                 "--service-account-key-file=" + folder().path("service-accounts.key"),
                 "--service-account-signing-key-file=" + folder().path("service-accounts.key"),
                 "--service-cluster-ip-range=10.96.0.0/16",
                 "--disable-admission-plugins=ServiceAccount",
                 "--allow-privileged=true"};
  // The server joins the values of this flag, and refuses a mode that is named twice.
  for (const std::string& flag : state_->options.api_server_flags) {
    if (flag.starts_with("--authorization-mode=") && flag.contains("RBAC")) {
      std::erase(flags, "--authorization-mode=RBAC");
    }
  }
  const auto ready = [this] {
    return request("GET", "/readyz").ok() && request("GET", "/api/v1/namespaces/default").ok();
  };
  KEELSON_TRY(state_->api_server,
              start_server(program, flags, state_->options.api_server_flags, ready));
  return {};
}

Result<> ControlPlane::start_controller_manager() {
  KEELSON_TRY(const std::string program, find_program("kube-controller-manager"));
  const std::uint16_t health_port = free_port();
  const Words flags = {
      "--kubeconfig=" + kubeconfig(),
      "--controllers=" + join(state_->options.controllers, ","),
      "--leader-elect=false",
      "--bind-address=127.0.0.1",
      fmt::format("--secure-port={}", health_port),
      "--tls-cert-file=" + folder().path("server.crt"),
      "--tls-private-key-file=" + folder().path("server.key"),
      "--root-ca-file=" + authority_file(),
      "--service-account-private-key-file=" + folder().path("service-accounts.key"),
      "--kube-api-qps=1000",
      "--kube-api-burst=2000"};
  HttpConnection probe({.port = health_port, .authority_file = authority_file()});
  KEELSON_TRY(state_->controller_manager,
              start_server(program, flags, state_->options.controller_manager_flags,
                           [&] { return answers(probe, {.target = "/healthz"}); }));
  return {};
}

void ControlPlane::stop_api_server() { state_->api_server.reset(); }

Process& ControlPlane::api_server() {
  if (!state_->api_server) fatal("api_server() was called while the API server is stopped");
  return *state_->api_server;
}

std::uint16_t ControlPlane::port() const { return state_->port; }
std::string ControlPlane::url() const { return fmt::format("https://127.0.0.1:{}", port()); }
const Authority& ControlPlane::authority() const { return state_->authority; }
std::string ControlPlane::authority_file() const { return folder().path("ca.crt"); }
const TemporaryFolder& ControlPlane::folder() const { return state_->folder; }

std::string ControlPlane::token(std::string_view user) const {
  return fmt::format("{}-{}", state_->secret, user);
}

std::string ControlPlane::kubeconfig(std::string_view user, std::uint16_t relay_port) const {
  const std::uint16_t server_port = relay_port == 0 ? port() : relay_port;
  const auto named = [](std::string_view field, const Value& value) {
    return Value::array({Value::map({{"name", "test"}, {field, value}})});
  };
  const Value cluster =
      Value::map({{"server", fmt::format("https://127.0.0.1:{}", server_port)},
                  {"certificate-authority-data", encode_base64(authority().certificate())}});
  const Value config = Value::map(
      {{"apiVersion", "v1"},
       {"kind", "Config"},
       {"clusters", named("cluster", cluster)},
       {"users", named("user", Value::map({{"token", token(user)}}))},
       {"contexts", named("context", Value::map({{"cluster", "test"}, {"user", "test"}}))},
       {"current-context", "test"}});
  // A colon would split the path in KUBECONFIG.
  const std::string name = fmt::format("kubeconfig-{:x}-{}", TextHash()(user), server_port);
  return folder().write(name, to_pretty_json(config));
}

ApiReply ControlPlane::request(std::string_view method, std::string_view path, const Value& body,
                               const RequestOptions& options) {
  HttpRequest request{std::string(method), std::string(path), options.headers};
  request.headers.push_back("Authorization: Bearer " + token(options.user));
  if (!body.is_null()) {
    const char* usual = method == "PATCH" ? "application/merge-patch+json" : "application/json";
    request.headers.push_back("Content-Type: " +
                              (options.content_type.empty() ? usual : options.content_type));
    request.body = body.is_string() ? std::string(body.as_string()) : to_json(body);
  }
  const Result<HttpReply> reply = state_->connection.send(request);
  if (!reply) return {.body = reply.error().message()};
  Result<Value> parsed = parse_json(reply->body);
  return {reply->status, parsed ? *std::move(parsed) : Value(reply->body)};
}

Value ControlPlane::get(std::string_view path) {
  const ApiReply reply = request("GET", path);
  return reply.status == 200 ? reply.body : Value();
}

Result<std::string> ControlPlane::kubectl(const std::vector<std::string>& arguments,
                                          std::string_view input) const {
  KEELSON_TRY(const std::string program, find_program("kubectl"));
  ProcessOptions options{.command = {program, "--cache-dir=" + folder().path("kubectl")},
                         .input = std::string(input),
                         .environment = {"KUBECONFIG=" + kubeconfig(), "KUBERC=off"}};
  options.command.insert(options.command.end(), arguments.begin(), arguments.end());
  KEELSON_TRY(Outcome outcome, run(options, 3min));
  if (outcome.exit_code != 0) return fail("kubectl {}: {}", join(arguments, " "), outcome.errors);
  return std::move(outcome.output);
}

std::int64_t ControlPlane::request_count(const std::vector<std::string>& labels) {
  const ApiReply reply = request("GET", "/metrics");
  // Answering 0 would let a test of "no writes" pass unseen.
  if (!reply.ok()) fatal("reading the API server's metrics: " + to_json(reply.body));
  return static_cast<std::int64_t>(
      metric_sum(reply.body.as_string(), "apiserver_request_total", labels));
}

}  // namespace keelson::testing
