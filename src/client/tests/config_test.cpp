#include <gtest/gtest.h>

#include "keelson/base/text.h"
#include "keelson/client/client.h"
#include "keelson/testing/folder.h"

#include "src/client/loading_rules.h"

namespace keelson {
namespace {

std::string kubeconfig_of(std::string_view cluster, std::string_view user) {
  return fmt::format(R"(current-context: x
contexts: [{{name: x, context: {{cluster: c, user: u}}}}]
clusters:
- name: c
  cluster: {{{}}}
users:
- name: u
  user: {{{}}}
)",
                     cluster, user);
}

class ConfigTest : public ::testing::Test {
 public:
  Result<ClusterConfig> load(std::string_view text) const {
    return ClusterConfig::load(folder.write("config", text));
  }

  testing::TemporaryFolder folder;
  std::string server = "server: 'https://127.0.0.1:1'";
};

TEST_F(ConfigTest, ReadsEveryField) {
  const std::string pem = "-----BEGIN CERTIFICATE-----";
  const ClusterConfig config =
      load(kubeconfig_of(
               "server: '127.0.0.1:1/prefix', tls-server-name: api, proxy-url: 'socks5://[::1]:2', "
               "extensions: [{name: client.authentication.k8s.io/exec, extension: {a: b}}], "
               "certificate-authority-data: " +
                   encode_base64(pem),
               "token: ' t ', tokenFile: sub/token, client-certificate: /c.pem, client-key: k.pem, "
               "as: ann, as-uid: '1', as-groups: [g, h], as-user-extra: {a/b: [v]}, "
               "exec: {command: ./login, apiVersion: client.authentication.k8s.io/v1}"))
          .value();
  EXPECT_EQ(config.connection.url, "https://127.0.0.1:1/prefix");
  EXPECT_EQ(config.connection.proxy_url, "socks5://[::1]:2");
  EXPECT_EQ(config.connection.tls, (http::ClientTls{.authorities = pem, .server_name = "api"}));
  EXPECT_EQ(config.token, "t");
  EXPECT_EQ(config.token_file, folder.path("sub/token"));
  EXPECT_EQ(config.certificate_file, "/c.pem");
  EXPECT_EQ(config.key_file, folder.path("k.pem"));
  EXPECT_EQ(config.exec["command"], Value(folder.path("./login")));
  EXPECT_EQ(config.exec.at({"config", "a"}), Value("b"));
  EXPECT_EQ(config.headers.get("impersonate-user"), "ann");
  EXPECT_EQ(config.headers.get("impersonate-uid"), "1");
  EXPECT_EQ(config.headers.all("impersonate-group").size(), 2U);
  EXPECT_EQ(config.headers.get("impersonate-extra-a%2fb"), "v");
  EXPECT_EQ(config.default_namespace, "default");
}

TEST_F(ConfigTest, ReadsAFileAsWindowsSavesIt) {
  std::string text = "\xEF\xBB\xBF---\r\n";
  for (const char byte : kubeconfig_of(server, "username: a, password: b") + "---\n") {
    text += byte == '\n' ? "\r\n" : std::string(1, byte);
  }
  EXPECT_EQ(load(text).value().headers.get("authorization"), "Basic YTpi");
}

TEST_F(ConfigTest, ErrorsNameTheFileAndTheCauseButNoCredential) {
  const auto with_user = [&](std::string_view user) { return kubeconfig_of(server, user); };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no cluster is defined"},
      {"hunter2", "must be a mapping"},
      {"users: [{token: hunter2", "config:"},
      {"kind: Secret", R"(its kind is "Secret")"},
      {"users: [{name: u}, {name: u}]", R"(user "u" is defined twice)"},
      {"users: [{name: u}]", "current-context is not set"},
      {"current-context: z\nusers: [{name: u}]", R"(no context named "z")"},
      {"current-context: x\ncontexts: [{name: x, context: {cluster: c}}]",
       R"(no cluster named "c")"},
      {kubeconfig_of("", ""), R"(cluster "c": server is missing)"},
      {kubeconfig_of(server + ", proxy-url: 'ftp://u:hunter2@127.0.0.1:1'", ""), "proxy-url"},
      {kubeconfig_of(server + ", certificate-authority: a, insecure-skip-tls-verify: true", ""),
       "not both"},
      {kubeconfig_of(server + ", insecure-skip-tls-verify: 'false'", ""), "true or false"},
      {with_user("auth-provider: {name: oidc}"), R"(user "u": the auth-provider "oidc")"},
      {with_user("token: [hunter2]"), "token must be a string"},
      {with_user(R"(token: "hunter2\nx: y")"), "line break"},
      {with_user("client-key-data: 'hunter2!'"), "client-key-data is not base64"},
      {with_user("client-key: k"), "need each other"},
      {with_user("as-groups: [admins]"), "need a user"},
      {with_user("exec: {command: c, apiVersion: client.authentication.k8s.io/v1alpha1}"),
       "v1alpha1\" is not supported"},
  };
  for (const auto& [text, cause] : cases) {
    const Result<ClusterConfig> config = load(text);
    ASSERT_FALSE(config) << text;
    const std::string& message = config.error().message();
    EXPECT_TRUE(message.starts_with(folder.path("config")) && message.contains(cause)) << message;
    EXPECT_FALSE(message.contains("hunter2")) << message;
  }
}

TEST_F(ConfigTest, AClientNamesTheFileThatItCannotUse) {
  folder.write("empty", "\n");
  folder.write("text", "hunter2");
  folder.write("cut", "-----BEGIN CERTIFICATE-----\nMIIB");
  for (const auto& [user, cause] : std::vector<std::pair<std::string, std::string>>{
           {"tokenFile: missing", "missing: No such file"},
           {"client-certificate: cut, client-key: cut", "cut"},
           {"tokenFile: empty", "empty is empty"},
           {"client-certificate: text, client-key: text", "text is not in PEM format"}}) {
    const Result<Client> client = Client::make(load(kubeconfig_of(server, user)).value());
    ASSERT_FALSE(client);
    EXPECT_TRUE(client.error().message().contains(folder.path(cause))) << client.error().message();
  }
}

TEST_F(ConfigTest, TheFirstDefinitionWinsWholeAndPathsFollowTheirOwnFile) {
  const std::string first = folder.write("a/config", R"(
current-context: other
contexts: [{name: other, context: {cluster: c, user: u, namespace: team}}]
users: [{name: u, user: {tokenFile: token}}, {name: unused, user: {auth-provider: {name: gcp}}}])");
  const std::string second = folder.write(
      "b/config", kubeconfig_of(server + ", certificate-authority: ca", "token: second"));
  const detail::LoadingRules rules{.kubeconfigs =
                                       folder.path("missing") + "::" + first + ":" + second};
  const ClusterConfig config = rules.load("", "").value();
  EXPECT_EQ(config.default_namespace, "team");
  EXPECT_EQ(config.token, "");
  EXPECT_EQ(config.token_file, folder.path("a/token"));
  EXPECT_EQ(config.authorities_file, folder.path("b/ca"));
  EXPECT_EQ(rules.load("", "x").value().default_namespace, "default");
  EXPECT_EQ(rules.load(second, "").value().token, "second");
  EXPECT_FALSE(rules.load(folder.path("missing"), ""));
}

TEST_F(ConfigTest, LooksAtKubeconfigThenThePodThenHome) {
  detail::LoadingRules rules{.home = folder.path(),
                             .service_host = "::1",
                             .service_port = "2",
                             .service_account = folder.path("pod")};
  EXPECT_TRUE(rules.load("", "").error().message().contains("automountServiceAccountToken"));
  folder.write(".kube/config", kubeconfig_of(server, "token: home"));
  EXPECT_EQ(rules.load("", "").value().token, "home");

  folder.write("pod/token", "t");
  folder.write("pod/namespace", "team\n");
  const ClusterConfig config = rules.load("", "").value();
  EXPECT_EQ(config.connection.url, "https://[::1]:2");
  EXPECT_EQ(config.token_file, folder.path("pod/token"));
  EXPECT_EQ(config.authorities_file, folder.path("pod/ca.crt"));
  EXPECT_EQ(config.default_namespace, "team");
  EXPECT_EQ(rules.load("", "x").value().token, "home");

  rules.kubeconfigs = folder.path("mistyped");
  EXPECT_TRUE(rules.load("", "").error().message().contains("mistyped"));
}

// Each cluster is the one that kubectl 1.34 reaches.
TEST_F(ConfigTest, ACommandInAPodPrefersTheKubeconfigIfThatSelectsAServer) {
  detail::LoadingRules rules{.home = folder.path(),
                             .service_host = "127.0.0.1",
                             .service_port = "2",
                             .service_account = folder.path("pod")};
  const auto reached = [&](const std::string& path = "", std::string_view context = "") {
    const Result<ClusterConfig> config = rules.load_as_kubectl(path, context);
    return config ? config->connection.url : "an error";
  };
  const std::string own = "https://127.0.0.1:1";
  const std::string pod = "https://127.0.0.1:2";
  const std::string whole = kubeconfig_of(server, "token: t");
  const std::string without_current = whole.substr(whole.find('\n'));
  folder.write("pod/token", "t");
  EXPECT_EQ(reached(), pod);
  EXPECT_EQ(reached("", "x"), "an error");
  EXPECT_EQ(reached(folder.path("missing")), "an error");
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {whole, own},
           {"", pod},
           {"a: [", "an error"},
           {"current-context: x", "an error"},
           {"current-context: x\ncontexts: [{name: x, context: {namespace: a}}]", pod},
           {kubeconfig_of("", "token: t"), pod},
           {without_current, pod}}) {
    const std::string path = folder.write(".kube/config", text);
    EXPECT_EQ(reached(), expected) << text;
    EXPECT_EQ(reached(path), expected) << text;
  }
  EXPECT_EQ(reached("", "x"), own);
  folder.write(".kube/config", whole);
  rules.kubeconfigs = folder.path("missing");
  EXPECT_EQ(reached(), pod);
}

}  // namespace
}  // namespace keelson
