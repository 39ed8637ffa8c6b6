#include "apps/controller_manager/tests/cluster/identity_history.h"

#include "keelson/base/base64url.h"
#include "keelson/testing/wait.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

namespace keelson::controller_manager::test::identity {
namespace {

using types::rbac_v1::ClusterRole;

constexpr int kIdentityRounds = 4;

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
    cluster().create(account(name("deleted")));
    cluster().create(token(name("plain"), name("kept")));
    cluster().create(token(name("deleted"), name("deleted")));
    cluster().create(token(name("orphan"), "nobody"));
    cluster().create(token(name("odd"), "no/name"));
    cluster().create(token(name("opaque"), "nobody").with({"type"}, "Opaque"));
    cluster().create(token(name("namesake"), name("kept"))
                         .with_annotation("kubernetes.io/service-account.uid", "other"));
    cluster().create(patched(token(name("partial"), name("kept")),
                             one_of({"{data: {token: b2xk, note: aGk=}}", "{data: {ca.crt: b2xk}}",
                                     "{data: {namespace: b2xk, token: ''}}"})));
    if (round > 0) {
      cluster().remove(account(name("deleted", 1)));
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
      {make_certificates_history, make_history<Tokens>, make_history<BootstrapAndRoles>},
      kIdentityRounds);
}

}  // namespace
}  // namespace keelson::controller_manager::test::identity
