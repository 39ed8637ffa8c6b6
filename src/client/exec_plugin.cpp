#include "src/client/exec_plugin.h"

#include <unistd.h>

#include "keelson/async/scope.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/client/kubeconfig_fields.h"

namespace keelson::detail {
namespace {

constexpr std::string_view kExecV1 = "client.authentication.k8s.io/v1";
constexpr std::string_view kExecV1Beta1 = "client.authentication.k8s.io/v1beta1";

Value cluster_info(const http::ClientOptions& cluster, const Value& config) {
  Value info = Value::map({{"server", cluster.url}, {"config", config}});
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) info = info.with(name, text);
  };
  add("tls-server-name", cluster.tls.server_name);
  add("certificate-authority-data", encode_base64(cluster.tls.authorities));
  add("proxy-url", cluster.proxy_url);
  return cluster.tls.skip_verification ? info.with("insecure-skip-tls-verify", true) : info;
}

Result<ExecCredential> parse_credential(std::string_view output, std::string_view api_version) {
  const Value printed = parse_json(output).value_or(Value());
  if (printed["kind"].as_string() != "ExecCredential") {
    return Error("it did not print an ExecCredential in JSON");
  }
  if (printed["apiVersion"].as_string() != api_version) {
    return fail("it printed the apiVersion {}, but the kubeconfig asks for {}",
                quote(printed["apiVersion"].as_string()), api_version);
  }
  const Value& status = printed["status"];
  ExecCredential credential{.token = std::string(status["token"].as_string()),
                            .certificate = std::string(status["clientCertificateData"].as_string()),
                            .key = std::string(status["clientKeyData"].as_string())};
  if (credential.certificate.empty() != credential.key.empty()) {
    return Error("it printed only one of clientCertificateData and clientKeyData");
  }
  if (credential.token.empty() && credential.key.empty()) {
    return Error("it printed neither a token nor a certificate");
  }
  if (const Value& expiry = status["expirationTimestamp"]; !expiry.is_null()) {
    const Result<Timestamp> time = parse_timestamp(expiry.as_string());
    // Programs write "never" as the year 1, or as one that is past what a Timestamp holds.
    const std::int64_t year = parse_integer(expiry.as_string().substr(0, 4)).value_or(0);
    if (time) {
      credential.expiry = *time;
    } else if (year != 1 && year <= 2261) {
      return Error("its expirationTimestamp is not an RFC 3339 time");
    }
  }
  return credential;
}

}  // namespace

Result<ExecPlugin> ExecPlugin::parse(const Value& stanza) {
  KubeconfigFields fields(stanza);
  ExecPlugin plugin;
  std::vector<std::string>& arguments = plugin.command_.arguments;
  arguments = fields.texts("args");
  arguments.insert(arguments.begin(), fields.text("command"));
  fields.require(!arguments.front().empty(), "command is missing");
  const Value variables = fields.list("env");
  for (const Value& variable : variables.items()) {
    const std::string_view name = variable["name"].as_string();
    const Value& value = variable["value"];
    fields.require(!name.empty() && (value.is_string() || value.is_null()),
                   "each entry of env needs a name, and a string as its value");
    plugin.command_.environment.push_back(fmt::format("{}={}", name, value.as_string()));
  }
  plugin.api_version_ = fields.text("apiVersion");
  fields.require(plugin.api_version_ == kExecV1 || plugin.api_version_ == kExecV1Beta1,
                 fmt::format("the apiVersion {} is not supported: use {} or v1beta1",
                             quote(plugin.api_version_), kExecV1));
  const std::string& mode = plugin.interactive_mode_ = fields.text("interactiveMode");
  fields.require(mode.empty() || mode == "Never" || mode == "IfAvailable" || mode == "Always",
                 "interactiveMode must be Never, IfAvailable or Always");
  plugin.install_hint_ = fields.text("installHint");
  plugin.wants_cluster_ = fields.flag("provideClusterInfo");
  plugin.cluster_config_ = fields.mapping("config");
  if (const Result<> read = fields.finish(); !read) return read.error().within("exec");
  return plugin;
}

Result<ChildCommand> ExecPlugin::command_for(const http::ClientOptions& cluster) const {
  ChildCommand command = command_;
  command.interactive = interactive_mode_ != "Never" && ::isatty(STDIN_FILENO) == 1;
  if (interactive_mode_ == "Always" && !command.interactive) {
    return Error("its interactiveMode is Always, but standard input is not a terminal");
  }
  Value spec = Value::map({{"interactive", command.interactive}});
  if (wants_cluster_) spec = spec.with("cluster", cluster_info(cluster, cluster_config_));
  const Value info =
      Value::map({{"apiVersion", api_version_}, {"kind", "ExecCredential"}, {"spec", spec}});
  command.environment.push_back("KUBERNETES_EXEC_INFO=" + to_json(info));
  return command;
}

Task<Result<ExecCredential>> ExecPlugin::obtain(http::ClientOptions cluster) const {
  KEELSON_CO_TRY(ChildCommand command, command_for(cluster));
  const Duration limit = command.interactive ? 10min : 1min;
  KEELSON_CO_TRY(const std::string output,
                 co_await with_timeout(limit, output_of(std::move(command))));
  co_return parse_credential(output, api_version_);
}

Task<Result<ExecCredential>> ExecPlugin::run(http::ClientOptions cluster) const {
  Result<ExecCredential> credential = co_await obtain(std::move(cluster));
  if (credential) co_return std::move(credential);
  const bool needs_hint = credential.error().reason() == "NotFound" && !install_hint_.empty();
  co_return fail("exec plugin {}: {}{}", quote(command_.arguments.front()),
                 credential.error().message(), needs_hint ? ". " + install_hint_ : "");
}

}  // namespace keelson::detail
