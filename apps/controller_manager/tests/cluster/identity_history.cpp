#include <gtest/gtest.h>

#include "keelson/base/base64url.h"
#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"
#include "keelson/types/certificates_v1.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/history.h"
#include "src/server/tests/pki.h"

namespace keelson::controller_manager::test::identity {
namespace {

using types::certificates_v1::CertificateSigningRequest;
using types::rbac_v1::ClusterRole;
using types::rbac_v1::ClusterRoleBinding;

constexpr int kIdentityRounds = 4;
constexpr std::string_view kRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

// Both clusters get the same ones, so that their certificates can be compared byte for byte.
const std::string& key_of(const std::string& kind) {
  static const std::map<std::string, std::string> kKeys = {{"RSA", pki::make_key("RSA")},
                                                           {"P-256", pki::make_key("P-256")},
                                                           {"P-384", pki::make_key("P-384")},
                                                           {"ED25519", pki::make_key("ED25519")}};
  return kKeys.at(kind);
}

std::string decoded(const Value& field) { return required(decode_base64(field.as_string())); }

// A history whose objects are not in its namespace, where the harness looks for needless writes.
class ClusterWide : public History {
 public:
  using History::History;

 protected:
  std::string named(std::string_view suffix) const { return fmt::format("{}-{}", ns(), suffix); }
  std::vector<Object> own(std::string_view kind) const {
    std::vector<Object> found = cluster().objects().all(kind);
    std::erase_if(found, [&](const Object& each) { return !each.name().starts_with(named("")); });
    return found;
  }

  // Call it at the start of a round. It checks what the original has made of the first.
  void expect_a_silent_dry_run(int round) {
    if (round != 1 || cluster().program() != Program::original) return;
    const std::string printed = cluster().dry_run(controllers(), flags());
    for (const std::string_view line : split(printed, '\n'))
      EXPECT_TRUE(line.empty() || line.contains("-stale")) << line;
  }
};

struct RequestDetails {
  pki::Fields extensions;
  std::string key = "P-256";
  Value expiration_seconds;
  std::string user = "someone";
  std::string group = "strangers";
};

// The cluster's own CA signs for clients, so the API server can show that it accepts them.
class Certificates final : public ClusterWide {
 public:
  explicit Certificates(Stage stage) : ClusterWide(std::move(stage)) { write_serving_ca("RSA"); }

  std::vector<std::string> controllers() const override {
    return {"csrapproving", "csrsigning", "csrcleaner"};
  }
  std::vector<std::string> flags() const override {
    const testing::ControlPlane& plane = cluster().plane();
    const std::string key = plane.folder().write("cluster-ca.key", plane.authority().key());
    return {"--cluster-signing-duration=720h",
            "--cluster-signing-kubelet-client-cert-file=" + plane.authority_file(),
            "--cluster-signing-kubelet-client-key-file=" + key,
            "--cluster-signing-kube-apiserver-client-cert-file=" + plane.authority_file(),
            "--cluster-signing-kube-apiserver-client-key-file=" + key,
            "--cluster-signing-kubelet-serving-cert-file=" + plane.folder().path("serving.crt"),
            "--cluster-signing-kubelet-serving-key-file=" + plane.folder().path("serving.key")};
  }
  std::vector<Resource> resources() const override {
    return {CertificateSigningRequest::resource(), ClusterRoleBinding::resource()};
  }

  void play(int round) override {
    expect_a_silent_dry_run(round);
    if (round == 0) return play_kubelets();
    if (round == 1) {
      // The request of the first round that was not authorized now is.
      bind("strangers", "system:certificates.k8s.io:certificatesigningrequests:nodeclient");
      approvals_ = {"joining", "renewing", "stranger"};
      return write_serving_ca(one_of({"P-384", "ED25519"}));
    }
    if (round == 2) play_each_rule();
    for (int count = 0; count < 8; ++count) play_at_random(fmt::format("{}-{}", round, count));
    if (round == 3) {
      request("stale", "kube-apiserver-client", "[client auth]", {{"CN", "a"}});
      answer("stale", R"({type: Denied, status: "True", lastUpdateTime: "2025-01-01T00:00:00Z"})");
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& csr : own("CertificateSigningRequest")) {
      if (csr.name() == named("stale")) continue;
      for (const Value& condition : csr["status"]["conditions"].items()) {
        facts.insert(
            fmt::format("{} {} {}", csr.name(),
                        to_json(condition.without("lastUpdateTime").without("lastTransitionTime")),
                        condition.size()));
      }
      if (csr["status"].contains("certificate"))
        facts.insert(
            fmt::format("{} {}", csr.name(), fields_of(decoded(csr["status"]["certificate"]))));
    }
    return facts;
  }

  std::string awaited() const override {
    for (const std::string& name : approvals_) {
      const auto csr = cluster().objects().find("CertificateSigningRequest", "", named(name));
      if (!csr || !(*csr)["status"].contains("certificate")) return "the certificate of " + name;
      const Value user = user_with(decoded((*csr)["status"]["certificate"]));
      if (user["username"] != "system:node:a" || user["groups"][0] != "system:nodes")
        return "the API server to accept the certificate of " + name;
    }
    for (const Object& csr : own("CertificateSigningRequest")) {
      const bool is_handled =
          csr["status"].contains("certificate") || csr["status"]["conditions"].size() == 2;
      if (csr.name().starts_with(named("rule-")) && !is_handled)
        return fmt::format("the signer's answer to {}", csr.name());
    }
    // The original cleans up only once an hour.
    const bool is_left =
        cluster().objects().find("CertificateSigningRequest", "", named("stale")).has_value();
    return is_left && cluster().program() == Program::keelson ? "the cleaner" : "";
  }

 private:
  // It expires before the flag's duration ends.
  void write_serving_ca(const std::string& kind) {
    static const Timestamp kEnd = std::chrono::system_clock::now() + 240h;
    const testing::TemporaryFolder& folder = cluster().plane().folder();
    folder.write("serving.crt", pki::make_authority(key_of(kind), "serving", kEnd));
    folder.write("serving.key", key_of(kind));
  }

  // All but the serial number, the times and the signature is compared as bytes, and as text for
  // people.
  std::string fields_of(const std::string& pem) const {
    const auto certificate = pki::read_x509(pem);
    const Timestamp from = pki::time_of(X509_get0_notBefore(certificate.get()));
    const Timestamp until = pki::time_of(X509_get0_notAfter(certificate.get()));
    const bool ends_with_its_ca = until - from > 200h && until - from < 241h;
    const std::string life =
        ends_with_its_ca ? format_timestamp(until) : format_duration(until - from);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), 1);
    ASN1_TIME_set(X509_getm_notBefore(certificate.get()), 0);
    ASN1_TIME_set(X509_getm_notAfter(certificate.get()), 0);
    std::string der(static_cast<std::size_t>(i2d_re_X509_tbs(certificate.get(), nullptr)), '\0');
    auto* out = reinterpret_cast<unsigned char*>(der.data());
    i2d_re_X509_tbs(certificate.get(), &out);
    return fmt::format("{} {} {}", life, pki::describe(certificate.get()), encode_base64(der));
  }

  Value user_with(const std::string& certificate) const {
    const testing::ControlPlane& plane = cluster().plane();
    testing::HttpConnection connection(
        {.port = plane.port(),
         .authority_file = plane.authority_file(),
         .certificate_file = plane.folder().write("issued.crt", certificate),
         .key_file = plane.folder().write("issued.key", key_of("P-256"))});
    const auto reply = connection.send(
        {.method = "POST",
         .target = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
         .headers = {"Content-Type: application/json"},
         .body = R"({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})"});
    return reply ? parse_json(reply->body).value_or(Value())["status"]["userInfo"] : Value();
  }

  void bind(std::string_view group, std::string_view role) {
    const Value subject = Value::map({{"kind", "Group"}, {"name", named(group)}});
    cluster().create(
        Object::make(ClusterRoleBinding::resource(), "", named(fmt::format("{}-{}", group, role)))
            .with({"roleRef"}, Value::map({{"kind", "ClusterRole"}, {"name", role}}))
            .with({"subjects"}, Value::array({subject})));
  }

  void request(std::string_view name, std::string_view signer, std::string_view usages,
               const pki::Fields& subject, const RequestDetails& details = {}) {
    const std::string pem = pki::make_request(key_of(details.key), subject, details.extensions);
    const Object csr =
        Object::make(CertificateSigningRequest::resource(), "", named(name))
            .with({"spec"}, Value::map({{"request", encode_base64(pem)},
                                        {"signerName", fmt::format("kubernetes.io/{}", signer)},
                                        {"usages", yaml(usages)},
                                        {"expirationSeconds", details.expiration_seconds}}));
    const testing::RequestOptions as_user{.headers = {"Impersonate-User: " + details.user,
                                                      "Impersonate-Group: " + named(details.group),
                                                      "Impersonate-Extra-Scope: test"}};
    // A new binding takes a moment to reach the authorizer.
    EXPECT_TRUE(testing::eventually(
        [&] { return cluster().plane().request("POST", kRequests, csr.value(), as_user).ok(); },
        10s))
        << name;
  }

  void answer(std::string_view name,
              std::string_view condition = R"({type: Approved, status: "True"})") {
    cluster().patch(Object::make(CertificateSigningRequest::resource(), "", named(name)),
                    Value().with({"status", "conditions"}, Value::array({yaml(condition)})),
                    "approval");
  }

  void play_kubelets() {
    for (const char* group : {"bootstrappers", "nodes", "strangers", "outsiders"})
      bind(group, "system:node-bootstrapper");
    bind("bootstrappers", "system:certificates.k8s.io:certificatesigningrequests:nodeclient");
    bind("nodes", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient");
    const char* signer = "kube-apiserver-client-kubelet";
    request("joining", signer, kClient, node_, {.extensions = greedy_, .group = "bootstrappers"});
    request("renewing", signer, kClient, node_, {.user = "system:node:a", .group = "nodes"});
    request("neighbour", signer, kClient, node_, {.user = "system:node:b", .group = "nodes"});
    request("stranger", signer, kClient, node_);
    request("named", signer, kClient, node_, {.extensions = hosts_, .group = "bootstrappers"});
    request("client", "kube-apiserver-client", kClient, node_, {.group = "bootstrappers"});
    for (const char* name : {"serving", "unapproved"}) {
      request(name, "kubelet-serving", kServer, node_,
              {.extensions = hosts_, .user = "system:node:a", .group = "bootstrappers"});
    }
    answer("serving");
    approvals_ = {"joining", "renewing"};
  }

  void play_each_rule() {
    int count = 0;
    const auto approve = [&](std::string_view signer, std::string_view usages,
                             const pki::Fields& subject, const pki::Fields& extensions) {
      const std::string name = fmt::format("rule-{}", ++count);
      request(name, signer, usages, subject, {.extensions = extensions, .group = "outsiders"});
      answer(name);
    };
    for (const char* signer :
         {"kube-apiserver-client-kubelet", "kubelet-serving", "kube-apiserver-client"}) {
      const bool serves = signer == std::string_view("kubelet-serving");
      const pki::Fields right_names = serves ? hosts_ : pki::Fields();
      for (const char* names :
           {"DNS:a", "IP:10.0.0.1", "email:a@b", "URI:a:b", "DNS:a,email:a@b", "IP:::1,URI:a:b"})
        approve(signer, serves ? kServer : kClient, node_, {{"subjectAltName", names}});
      approve(signer, serves ? kServer : kClient, {node_[1]}, right_names);
      approve(signer, serves ? kServer : kClient, {node_[0], {"CN", "a"}}, right_names);
      approve(signer, "[digital signature]", node_, right_names);
      approve(signer, "[digital signature, client auth, server auth, cert sign]", node_,
              right_names);
    }
    approve("kube-apiserver-client", "[client auth]", {}, hosts_);
    approve("kube-apiserver-client", "[client auth]", unusual_, greedy_);
  }

  void play_at_random(const std::string& name) {
    const std::string_view signer = one_of<std::string_view>(
        {"kube-apiserver-client-kubelet", "kubelet-serving", "kube-apiserver-client", "other"});
    const bool serves = signer == "kubelet-serving";
    pki::Fields extensions = below(2) == 0 ? greedy_ : pki::Fields();
    if (serves || below(4) == 0) extensions.push_back(hosts_[0]);
    const std::string usages =
        fmt::format("[digital signature, {} auth{}]", serves ? "server" : "client",
                    one_of({"", ", key encipherment"}));
    const pki::Fields& subject = below(4) == 0 ? unusual_ : node_;
    request(name, signer, usages, subject,
            {.extensions = extensions,
             .key = one_of({"RSA", "P-256", "P-384", "ED25519"}),
             .expiration_seconds = one_of<Value>({nullptr, 600, 28'799, 28'800, 99'999'999}),
             .group = "outsiders"});
    if (below(6) > 0) return answer(name);
    answer(name, R"({type: Denied, status: "True"})");
  }

  static constexpr std::string_view kClient = "[digital signature, client auth]";
  static constexpr std::string_view kServer = "[digital signature, server auth]";
  pki::Fields node_ = {{"O", "system:nodes"}, {"CN", "system:node:a"}};
  pki::Fields unusual_ = {{"CN", "first"},
                          {"O", "zebra"},
                          {"O", "Müller & Söhne"},
                          {"OU", "a*"},
                          {"C", "DE"},
                          {"L", "l"},
                          {"ST", "st"},
                          {"street", "s"},
                          {"postalCode", "1"},
                          {"DC", "dc"},
                          {"serialNumber", "7"},
                          {"emailAddress", "a@b"},
                          {"O", ""},
                          {"CN", "system:node:" + std::string(100, 'x')}};
  pki::Fields hosts_ = {
      {"subjectAltName", "IP:::ffff:10.0.0.1,DNS:b,RID:1.2.3,IP:fd00::1,DNS:*.a"}};
  pki::Fields greedy_ = {{"basicConstraints", "critical,CA:TRUE"},
                         {"keyUsage", "keyCertSign"},
                         {"extendedKeyUsage", "codeSigning"},
                         {"1.2.3.4", "critical,DER:0500"}};
  std::vector<std::string> approvals_;
};

class Tokens final : public History {
 public:
  // The original's cleaner runs when it starts, and then once a day.
  explicit Tokens(Stage stage) : History(std::move(stage)) {
    const auto post = [&](std::string_view plural, const Object& made) {
      const std::string path = fmt::format("/api/v1/namespaces/{}/{}", ns(), plural);
      EXPECT_TRUE(cluster().plane().request("POST", path, made.value()).ok()) << plural;
    };
    cluster().plane().request("POST", "/api/v1/namespaces",
                              Object::make(resources::namespaces(), "", ns()).value());
    EXPECT_TRUE(testing::eventually([&] {
      const char* tracking =
          "/api/v1/namespaces/kube-system/configmaps/"
          "kube-apiserver-legacy-service-account-token-tracking";
      return cluster()
          .plane()
          .request("PATCH", tracking, yaml("{data: {since: '2020-01-01'}}"))
          .ok();
    }));
    post("serviceaccounts",
         patched(account("old"), R"({secrets: [{name: old-unused}, {name: old-used},
        {name: old-invalid}, {name: old-mounted}, {name: pull}]})"));
    post("pods", object(R"({apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [
        {name: a, image: a, envFrom: [{secretRef: {name: old-mounted}}]}]}})"));
    // They are whole, since a write of the token would race with that of the original's cleaner.
    const auto old = [&](std::string_view name) {
      return token(name, "old")
          .with(
              {"data"},
              Value::map({{"token", "b2xk"},
                          {"namespace", "b2xk"},
                          {"ca.crt", encode_base64(cluster().plane().authority().certificate())}}));
    };
    for (const char* name : {"old-unused", "old-mounted", "old-manual"}) post("secrets", old(name));
    post("secrets",
         old("old-used").with_label("kubernetes.io/legacy-token-last-used", "2099-01-01"));
    post("secrets", old("old-invalid").with_label(kInvalidSince, "2020-01-01"));
  }

  std::vector<std::string> controllers() const override {
    return {"serviceaccount-token", "legacy-service-account-token-cleaner"};
  }
  std::vector<std::string> flags() const override {
    return {"--legacy-service-account-token-clean-up-period=1ms",
            "--service-account-private-key-file=" +
                cluster().plane().folder().path("service-accounts.key")};
  }
  std::vector<Resource> resources() const override {
    return {resources::secrets(), resources::service_accounts()};
  }

  void play(int round) override {
    const auto name = [&](std::string_view stem, int back = 0) {
      return fmt::format("{}{}", stem, round - back);
    };
    cluster().create(account(name("kept")));
    cluster().create(account(name("doomed")));
    cluster().create(token(name("plain"), name("kept")));
    cluster().create(token(name("doomed"), name("doomed")));
    cluster().create(token(name("orphan"), "nobody"));
    cluster().create(token(name("odd"), "no/name"));
    cluster().create(token(name("opaque"), "nobody").with({"type"}, "Opaque"));
    cluster().create(token(name("namesake"), name("kept"))
                         .with_annotation("kubernetes.io/service-account.uid", "other"));
    cluster().create(patched(token(name("partial"), name("kept")),
                             one_of({"{data: {token: b2xk, note: aGk=}}", "{data: {ca.crt: b2xk}}",
                                     "{data: {namespace: b2xk, token: ''}}"})));
    if (round > 0) {
      cluster().remove(account(name("doomed", 1)));
      cluster().patch(token(name("plain", 1), ""),
                      yaml(one_of({"{data: {token: null}}", "{data: {ca.crt: b2xk}}"})));
    }
    if (round == 1) cluster().remove(token("old-used", "old"));
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& each : all("ServiceAccount"))
      facts.insert(fmt::format("{} lists {}", each.name(), to_json(each["secrets"])));
    for (const Object& secret : all("Secret")) {
      const bool has_root_ca =
          decoded(secret["data"]["ca.crt"]) == cluster().plane().authority().certificate();
      facts.insert(fmt::format("{} {} {} {} {} {}", secret.name(), has_root_ca,
                               to_json(secret["data"].without("ca.crt").without("token")),
                               secret.annotations().size(), secret.label(kInvalidSince).has_value(),
                               form_of(secret)));
    }
    return facts;
  }

  std::string awaited() const override {
    for (const Object& secret : all("Secret")) {
      if (secret.name() == "old-invalid") return "the deletion of the invalid token";
      if (secret.name() == "old-unused" && !secret.label(kInvalidSince)) return "the invalidation";
      if (!secret.name().starts_with("plain")) continue;
      const Value review = yaml("{apiVersion: authentication.k8s.io/v1, kind: TokenReview}")
                               .with({"spec", "token"}, decoded(secret["data"]["token"]));
      const Value user = cluster()
                             .plane()
                             .request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)
                             .body["status"]["user"];
      if (user["uid"] != secret.annotation("kubernetes.io/service-account.uid").value_or("none"))
        return fmt::format("the API server to accept {}", secret.name());
      // The review makes the API server write this, which must not pass for a controller's write.
      if (!secret.label("kubernetes.io/legacy-token-last-used")) return "the label of its use";
    }
    return {};
  }

 private:
  static constexpr std::string_view kInvalidSince = "kubernetes.io/legacy-token-invalid-since";

  Object account(std::string_view name) const {
    return Object::make(resources::service_accounts(), ns(), name);
  }
  Object token(std::string_view name, std::string_view of_account) const {
    return Object::make(resources::secrets(), ns(), name)
        .with({"type"}, "kubernetes.io/service-account-token")
        .with_annotation("kubernetes.io/service-account.name", of_account);
  }

  // The header and the claims, without what differs between clusters.
  static std::string form_of(const Object& secret) {
    std::string text = decoded(secret["data"]["token"]);
    const std::vector<std::string_view> parts = split(text, '.');
    if (parts.size() != 3) return text;
    const Value header = required(parse_json(required(decode_base64url(parts[0]))));
    const Value claims = required(parse_json(required(decode_base64url(parts[1]))));
    return to_json(header.with("kid", header["kid"].as_string().size())) +
           to_json(claims.without("kubernetes.io/serviceaccount/service-account.uid"));
  }
};

class BootstrapAndRoles final : public ClusterWide {
 public:
  using ClusterWide::ClusterWide;

  std::vector<std::string> controllers() const override {
    return {"bootstrapsigner", "tokencleaner", "clusterrole-aggregation"};
  }
  std::vector<Resource> resources() const override {
    return {resources::secrets(), resources::config_maps(), ClusterRole::resource()};
  }

  void play(int round) override {
    expect_a_silent_dry_run(round);
    play_tokens(round);
    if (round == 0) {
      cluster().create(
          aggregated("high", "{matchLabels: {level: low}}, {matchLabels: {level: high}}"));
      cluster().create(
          aggregated("low", "{matchExpressions: [{key: level, operator: In, values: [source]}]}")
              .with_label("level", "low"));
      cluster().create(aggregated("empty", "{matchLabels: {level: none}}")
                           .with({"rules"}, yaml("[{verbs: [get], nonResourceURLs: [/own]}]")));
    }
    for (int count = 0; count < 3; ++count) {
      const Object source =
          role(fmt::format("source-{}", below(4)))
              .with_label("level", one_of({"source", "source", "high", "other"}))
              .with_label("rbac.authorization.k8s.io/aggregate-to-view", one_of({"true", "false"}))
              .with({"rules"}, yaml(one_of({"[{verbs: [get], apiGroups: [''], resources: [a]}]",
                                            "[{verbs: [get], nonResourceURLs: [/b]}, "
                                            "{verbs: [get], apiGroups: [''], resources: [a]}]",
                                            "[{verbs: [list, get], apiGroups: [c], resources: [c], "
                                            "resourceNames: [c]}]"})));
      if (!cluster().create(source)) cluster().patch(source, source.value());
    }
    // Each program now has to take back what the other has granted.
    if (round == 2) {
      for (int number = 0; number < 4; ++number)
        cluster().remove(role(fmt::format("source-{}", number)));
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& each : cluster().objects().all("ClusterRole")) {
      if (!each.value().contains("aggregationRule")) continue;
      facts.insert(fmt::format("{} {}", each.name(), to_json(each["rules"])));
      const Value live = cluster().plane().get(
          fmt::format("/apis/rbac.authorization.k8s.io/v1/clusterroles/{}", each.name()));
      for (const Value& entry : live["metadata"]["managedFields"].items()) {
        if (entry["operation"] == "Apply")
          facts.insert(fmt::format("{} {}", each.name(), to_json(entry.without("time"))));
      }
    }
    for (const Object& secret : cluster().objects().all("Secret", "kube-system"))
      facts.emplace(secret.name());
    for (const Object& map : cluster().objects().all("ConfigMap", "kube-public"))
      if (map.name() == "cluster-info") facts.insert(to_json(map["data"]));
    return facts;
  }

  std::string awaited() const override {
    const auto info = cluster().objects().find("ConfigMap", "kube-public", "cluster-info");
    if (!info || !(*info)["data"].contains("jws-kubeconfig-" + lasting_id_)) return "a signature";
    if (cluster().objects().find("Secret", "kube-system", "bootstrap-token-expire"))
      return "the token's expiry";
    const auto admin = cluster().objects().find("ClusterRole", "", "admin");
    return admin && (*admin)["rules"].size() > 20 ? "" : "the rules of admin";
  }

 private:
  Object role(std::string_view name) const {
    return Object::make(ClusterRole::resource(), "", named(name));
  }
  Object aggregated(std::string_view name, std::string_view selectors) const {
    return role(name).with({"aggregationRule", "clusterRoleSelectors"},
                           yaml(fmt::format("[{}]", selectors)));
  }

  static Object bootstrap_token(const std::string& id) {
    return Object::make(resources::secrets(), "kube-system", "bootstrap-token-" + id)
        .with({"type"}, "bootstrap.kubernetes.io/token")
        .with({"stringData"}, Value::map({{"token-id", id},
                                          {"token-secret", "0123456789" + id},
                                          {"usage-bootstrap-signing", "true"}}));
  }

  void play_tokens(int round) {
    const Object info =
        Object::make(resources::config_maps(), "kube-public", "cluster-info")
            .with({"data"}, Value::map({{"kubeconfig", fmt::format("ü: {}\n", round)},
                                        {"jws-kubeconfig-absent", "stale"},
                                        {"other", "kept"}}));
    if (!cluster().create(info)) cluster().patch(info, info.value());
    cluster().remove(bootstrap_token(lasting_id_));
    lasting_id_ = fmt::format("last0{}", round);
    cluster().create(bootstrap_token(lasting_id_));
    int count = 0;
    for (const char* patch :
         {"{stringData: {expiration: '9999-12-31T23:59:59Z'}}",
          "{stringData: {expiration: '2020-01-01T00:00:00Z'}}",
          "{stringData: {usage-bootstrap-signing: 'false'}}", "{stringData: {token-id: zzzzzz}}",
          "{stringData: {token-secret: ''}}",
          "{type: Opaque, stringData: {expiration: '2020-01-01T00:00:00Z'}}"}) {
      cluster().create(patched(bootstrap_token(fmt::format("case{}{}", round, ++count)), patch));
    }
    cluster().create(bootstrap_token("toolong"));
    if (round % 2 == 1) return;
    cluster().create(bootstrap_token("expire").with(
        {"stringData", "expiration"}, format_timestamp(std::chrono::system_clock::now() + 2s)));
  }

  std::string lasting_id_ = "last00";
};

TEST(Differential, CertificatesTokensAndRoles) {
  expect_agreement(
      {make_history<Certificates>, make_history<Tokens>, make_history<BootstrapAndRoles>},
      kIdentityRounds);
}

}  // namespace
}  // namespace keelson::controller_manager::test::identity
