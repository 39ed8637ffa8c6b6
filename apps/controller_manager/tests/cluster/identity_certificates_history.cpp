#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"
#include "keelson/types/certificates_v1.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/identity_history.h"
#include "src/server/tests/pki.h"

namespace keelson::controller_manager::test::identity {
namespace {

using types::certificates_v1::CertificateSigningRequest;
using types::rbac_v1::ClusterRoleBinding;

constexpr std::string_view kRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

// Both clusters get the same ones, so that their certificates can be compared byte for byte.
const std::string& key_of(const std::string& kind) {
  static const std::map<std::string, std::string> kKeys = {{"RSA", pki::make_key("RSA")},
                                                           {"P-256", pki::make_key("P-256")},
                                                           {"P-384", pki::make_key("P-384")},
                                                           {"ED25519", pki::make_key("ED25519")}};
  return kKeys.at(kind);
}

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

}  // namespace

std::unique_ptr<History> make_certificates_history(History::Stage stage) {
  return make_history<Certificates>(std::move(stage));
}

}  // namespace keelson::controller_manager::test::identity
