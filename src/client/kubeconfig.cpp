#include "src/client/kubeconfig.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/yaml.h"

#include "src/client/exec_plugin.h"
#include "src/client/kubeconfig_fields.h"
#include "src/client/signed_transport.h"

namespace keelson::detail {
namespace {

// Absolute, since the file is read again later, perhaps from another working directory.
std::string path_beside(const std::string& file, const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  std::string beside = file.substr(0, file.rfind('/') + 1) + path;
  std::array<char, PATH_MAX> here{};
  if (beside.starts_with('/') || ::getcwd(here.data(), here.size()) == nullptr) return beside;
  return fmt::format("{}/{}", here.data(), beside);
}

// Reads `name` as a file's path, or `name`-data as its contents.
void read_pem(KubeconfigFields& fields, const std::string& name, const std::string& kubeconfig,
              std::string& path, std::string& pem) {
  path = path_beside(kubeconfig, fields.text(name));
  pem = fields.bytes(name + "-data");
  fields.require(path.empty() || pem.empty(), fmt::format("set {0} or {0}-data, not both", name));
  fields.require(pem.empty() || pem.contains("-----BEGIN "),
                 fmt::format("{}-data is not base64 of PEM", name));
}

void require_url(KubeconfigFields& fields, std::string_view name, const std::string& text,
                 std::initializer_list<std::string_view> schemes) {
  const Result<http::Url> url = http::Url::parse(text);
  if (!url) {
    fields.require(false, url.error().within(name).message());
  } else if (std::ranges::find(schemes, url->scheme) == schemes.end()) {
    fields.require(false,
                   fmt::format("{}: the scheme {} is not supported", name, quote(url->scheme)));
  }
}

Result<> read_cluster(const Kubeconfig::Entry& entry, ClusterConfig& config) {
  KubeconfigFields fields(entry.fields);
  http::ClientOptions& connection = config.connection;
  connection.url = trim(fields.text("server"));
  fields.require(!connection.url.empty(), "server is missing");
  if (!connection.url.contains("://")) connection.url.insert(0, "https://");
  require_url(fields, "server", connection.url, {"https", "http"});
  connection.proxy_url = trim(fields.text("proxy-url"));
  if (!connection.proxy_url.empty()) {
    require_url(fields, "proxy-url", connection.proxy_url, {"http", "https", "socks5"});
  }
  http::ClientTls& tls = connection.tls;
  tls.server_name = fields.text("tls-server-name");
  tls.skip_verification = fields.flag("insecure-skip-tls-verify");
  read_pem(fields, "certificate-authority", entry.file, config.authorities_file, tls.authorities);
  fields.require(
      !tls.skip_verification || (config.authorities_file.empty() && tls.authorities.empty()),
      "set a certificate authority or insecure-skip-tls-verify, not both");
  // Compression is never asked for, and extensions are for other programs.
  fields.flag("disable-compression");
  fields.list("extensions");
  return fields.finish();
}

void read_impersonation(KubeconfigFields& fields, http::Headers& headers) {
  const auto add = [&](const std::string& name, std::string_view value) {
    fields.require(std::ranges::none_of(value, [](unsigned char byte) { return byte < ' '; }),
                   "a name to impersonate has a control character");
    fields.require(name == "user" || headers.contains("impersonate-user"),
                   "as-uid, as-groups and as-user-extra need a user in as");
    headers.add("impersonate-" + name, value);
  };
  if (const std::string user = fields.text("as"); !user.empty()) add("user", user);
  if (const std::string uid = fields.text("as-uid"); !uid.empty()) add("uid", uid);
  for (const std::string& group : fields.texts("as-groups")) add("group", group);
  const Value extras = fields.mapping("as-user-extra");
  for (const Member& extra : extras.members()) {
    const auto is_text = [](const Value& value) { return value.is_string(); };
    fields.require(extra.value.is_array() && std::ranges::all_of(extra.value.items(), is_text),
                   "as-user-extra must hold lists of strings");
    for (const Value& value : extra.value.items()) {
      add("extra-" + to_lower(http::escape(extra.name())), value.as_string());
    }
  }
}

void read_passwords(KubeconfigFields& fields, const std::string& kubeconfig,
                    ClusterConfig& config) {
  config.token_file = path_beside(kubeconfig, fields.text("tokenFile"));
  if (Result<std::string> token = checked_token(fields.text("token"))) {
    config.token = *std::move(token);
  } else {
    fields.require(false, token.error().message());
  }
  const std::string basic = fields.text("username") + ":" + fields.text("password");
  if (basic == ":") return;
  fields.require(config.token.empty() && config.token_file.empty(),
                 "set a token or a username and password, not both");
  config.headers.set("authorization", "Basic " + encode_base64(basic));
}

// A command with a slash is a path from the kubeconfig; any other is found on PATH.
Value located_exec(Value exec, const std::string& kubeconfig, const Value& cluster) {
  if (exec.is_null()) return exec;
  if (const std::string command(exec["command"].as_string()); command.contains('/')) {
    exec = exec.with("command", path_beside(kubeconfig, command));
  }
  for (const Value& extension : cluster["extensions"].items()) {
    if (extension["name"].as_string() == "client.authentication.k8s.io/exec") {
      exec = exec.with("config", extension["extension"]);
    }
  }
  return exec;
}

Result<> read_user(const Kubeconfig::Entry& entry, const Value& cluster, ClusterConfig& config) {
  KubeconfigFields fields(entry.fields);
  const Value provider = fields.mapping("auth-provider");
  fields.require(provider.is_null(),
                 fmt::format("the auth-provider {} is not supported: use an exec plugin",
                             quote(provider["name"].as_string())));
  http::ClientTls& tls = config.connection.tls;
  read_pem(fields, "client-certificate", entry.file, config.certificate_file, tls.certificate);
  read_pem(fields, "client-key", entry.file, config.key_file, tls.key);
  fields.require((config.certificate_file.empty() && tls.certificate.empty()) ==
                     (config.key_file.empty() && tls.key.empty()),
                 "client-certificate and client-key need each other");
  read_passwords(fields, entry.file, config);
  read_impersonation(fields, config.headers);
  config.exec = located_exec(fields.mapping("exec"), entry.file, cluster);
  fields.list("extensions");
  KEELSON_CHECK(fields.finish());
  if (!config.exec.is_null()) KEELSON_CHECK(ExecPlugin::parse(config.exec));
  return {};
}

template <class T>
Result<T> placed(std::string_view place, Result<T> result) {
  if (!result) return result.error().within(place);
  return result;
}

}  // namespace

Result<> Kubeconfig::add_file(const std::string& path) {
  KEELSON_TRY(const std::string text, read_file(path));
  KEELSON_TRY(const Value document, parse_yaml(text, path));
  files_.push_back(path);
  return placed(path, add_document(document, path));
}

Result<> Kubeconfig::add_document(const Value& document, const std::string& path) {
  KubeconfigFields fields(document);
  const std::string kind = fields.text("kind");
  if (!kind.empty() && kind != "Config") return fail("its kind is {}, not Config", quote(kind));
  const std::string version = fields.text("apiVersion");
  fields.require(version.empty() || version == "v1", "apiVersion must be v1");
  const std::string current = fields.text("current-context");
  if (current_context_.empty()) current_context_ = current;
  for (const std::string entry_kind : {"cluster", "user", "context"}) {
    KEELSON_CHECK(add_entries(fields.list(entry_kind + "s"), entry_kind, path));
  }
  fields.mapping("preferences");
  fields.list("extensions");
  return fields.finish();
}

Result<> Kubeconfig::add_entries(const Value& list, const std::string& kind,
                                 const std::string& path) {
  std::set<std::string> names;
  for (const Value& item : list.items()) {
    if (!item["name"].is_string()) return fail("each of the {}s needs a string as its name", kind);
    const std::string name(item["name"].as_string());
    if (!names.insert(name).second) return fail("the {} {} is defined twice", kind, quote(name));
    entries_.try_emplace(
        {kind, name}, Entry{item[kind], path, fmt::format("{}: {} {}", path, kind, quote(name))});
  }
  return {};
}

Result<Kubeconfig::Entry> Kubeconfig::find(const std::string& kind, const std::string& name) const {
  if (const auto found = entries_.find({kind, name}); found != entries_.end()) return found->second;
  return fail("there is no {} named {}", kind, quote(name));
}

bool Kubeconfig::selects_no_server() const {
  if (current_context_.empty()) return true;
  const Result<Entry> context = find("context", current_context_);
  if (!context) return false;
  const Result<Entry> cluster =
      find("cluster", std::string(context->fields["cluster"].as_string()));
  return !cluster || cluster->fields["server"].is_null() || cluster->fields["server"] == Value("");
}

Result<ClusterConfig> Kubeconfig::select(std::string_view context) const {
  const std::string files = join(files_, ", ");
  if (context.empty()) context = current_context_;
  if (entries_.empty()) return fail("{}: no cluster is defined", files);
  if (context.empty()) return fail("{}: current-context is not set: choose a context", files);
  KEELSON_TRY(const Entry chosen, placed(files, find("context", std::string(context))));
  KubeconfigFields fields(chosen.fields);
  const std::string cluster_name = fields.text("cluster");
  const std::string user_name = fields.text("user");
  ClusterConfig config;
  if (std::string ns = fields.text("namespace"); !ns.empty()) {
    config.default_namespace = std::move(ns);
  }
  fields.list("extensions");
  KEELSON_CHECK(placed(chosen.place, fields.finish()));

  KEELSON_TRY(const Entry cluster, placed(chosen.place, find("cluster", cluster_name)));
  KEELSON_CHECK(placed(cluster.place, read_cluster(cluster, config)));
  if (user_name.empty()) return config;
  KEELSON_TRY(const Entry user, placed(chosen.place, find("user", user_name)));
  KEELSON_CHECK(placed(user.place, read_user(user, cluster.fields, config)));
  return config;
}

}  // namespace keelson::detail
