// The local authorizer beside the API server's, on seeded requests over random roles and Pods.
// KEELSON_REQUESTS says how many to play.

#include <cstdlib>
#include <iostream>
#include <random>

#include "keelson/async/threads.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/authorization/authorizer.h"
#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy::agreement {
namespace {

using Words = std::vector<std::string>;

constexpr int kRequestsPerWorld = 2000;
constexpr int kNames = 16;
constexpr std::string_view kRbac = "/apis/rbac.authorization.k8s.io/v1";
constexpr std::string_view kOurs = "?labelSelector=agreement&gracePeriodSeconds=0";

const Words kNamespaces = {"agree-a", "agree-b", "agree-c"};
const Words kNodes = {"o0", "o1", "o2", "o3"};
const Words kVerbs = {"get",    "list",  "watch",  "create",
                      "update", "patch", "delete", "deletecollection"};
const Words kSubresources = {"status", "token", "eviction", "log"};
const Words kUsers = {"ann",
                      "bob",
                      "system:serviceaccount:agree-a:o0",
                      "system:serviceaccount:agree-b:o0",
                      "system:serviceaccount:agree-b:o1",
                      "system:node:o0",
                      "system:node:"};
const Words kGroups = {"ann", "team-a", "team-b", "team-c"};
const Words kResources = {"/configmaps",
                          "/endpoints",
                          "/events",
                          "/nodes",
                          "/persistentvolumeclaims",
                          "/persistentvolumes",
                          "/pods",
                          "/secrets",
                          "/serviceaccounts",
                          "/services",
                          "apps/deployments",
                          "example.com/secrets",
                          "events.k8s.io/events",
                          "authentication.k8s.io/tokenreviews",
                          "authorization.k8s.io/localsubjectaccessreviews",
                          "authorization.k8s.io/subjectaccessreviews",
                          "certificates.k8s.io/certificatesigningrequests",
                          "certificates.k8s.io/clustertrustbundles",
                          "coordination.k8s.io/leases",
                          "node.k8s.io/runtimeclasses",
                          "resource.k8s.io/resourceclaims",
                          "resource.k8s.io/resourceslices",
                          "storage.k8s.io/csidrivers",
                          "storage.k8s.io/csinodes",
                          "storage.k8s.io/volumeattachments"};

// One way for a Pod to name an object, whose name stands in the place of "$".
struct Use {
  std::string resource;
  // "spec", "volume", or one of the lists of containers.
  std::string where;
  std::string yaml;
};

std::vector<Use> all_uses() {
  std::vector<Use> uses = {
      {"/serviceaccounts", "spec", "serviceAccountName: $"},
      {"/secrets", "spec", "imagePullSecrets: [{name: $}]"},
      {"resource.k8s.io/resourceclaims", "spec",
       "resourceClaims: [{name: c, resourceClaimName: $}]"},
      {"resource.k8s.io/resourceclaims", "spec",
       "resourceClaims: [{name: c, resourceClaimTemplateName: o0}]"},
      {"/configmaps", "volume", "configMap: {name: $}"},
      {"/configmaps", "volume", "projected: {sources: [{configMap: {name: $}}]}"},
      {"/persistentvolumeclaims", "volume",
       "ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: "
       "{requests: {storage: 1Gi}}}}}"}};
  for (const char* volume :
       {"secret: {secretName: $}", "projected: {sources: [{secret: {name: $}}]}",
        "azureFile: {shareName: s, secretName: $}", "cephfs: {monitors: [m], secretRef: {name: $}}",
        "cinder: {volumeID: v, secretRef: {name: $}}",
        "flexVolume: {driver: d, secretRef: {name: $}}",
        "rbd: {monitors: [m], image: i, secretRef: {name: $}}",
        "scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: $}}",
        "iscsi: {targetPortal: p, iqn: 'iqn.2001-04.com.example:a', lun: 0, secretRef: {name: $}}",
        "storageos: {volumeName: v, secretRef: {name: $}}",
        "csi: {driver: d, nodePublishSecretRef: {name: $}}"}) {
    uses.push_back({"/secrets", "volume", volume});
  }
  for (const char* list : {"containers", "initContainers", "ephemeralContainers"}) {
    uses.insert(
        uses.end(),
        {{"/secrets", list, "envFrom: [{secretRef: {name: $}}]"},
         {"/configmaps", list, "envFrom: [{configMapRef: {name: $}}]"},
         {"/secrets", list, "env: [{name: A, valueFrom: {secretKeyRef: {key: k, name: $}}}]"},
         {"/configmaps", list,
          "env: [{name: A, valueFrom: {configMapKeyRef: {key: k, name: $}}}]"}});
  }
  return uses;
}

// The sources of PersistentVolumes, with "$" for a Secret's name and "@" for its namespace.
const Words kVolumeSources = {
    "azureFile: {shareName: s, secretName: $}",
    "azureFile: {shareName: s, secretName: $, secretNamespace: @}",
    "cephfs: {monitors: [m], secretRef: {name: $}}",
    "cinder: {volumeID: v, secretRef: {name: $, namespace: @}}",
    "flexVolume: {driver: d, secretRef: {name: $, namespace: @}}",
    "flexVolume: {driver: d, secretRef: {name: $}}",
    "rbd: {monitors: [m], image: i, secretRef: {name: $}}",
    "scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: $, namespace: @}}",
    "iscsi: {targetPortal: p, iqn: 'iqn.2001-04.com.example:a', lun: 0, secretRef: {name: $}}",
    "storageos: {volumeName: v, secretRef: {name: $, namespace: @}}",
    "csi: {driver: d, volumeHandle: h, nodePublishSecretRef: {name: $, namespace: @}}",
    "csi: {driver: d, volumeHandle: h, nodeStageSecretRef: {name: $, namespace: @}}",
    "csi: {driver: d, volumeHandle: h, nodeExpandSecretRef: {name: $, namespace: @}}",
    "csi: {driver: d, volumeHandle: h, controllerPublishSecretRef: {name: $, namespace: @}}",
    "csi: {driver: d, volumeHandle: h, controllerExpandSecretRef: {name: $, namespace: @}}",
    "hostPath: {path: /data}"};

std::string filled(std::string text, char mark, std::string_view with) {
  if (const std::size_t at = text.find(mark); at != std::string::npos) text.replace(at, 1, with);
  return text;
}

// A request, which is written both as a URL for keelson and as a review for the server.
struct Request {
  std::string group() const { return resource.substr(0, resource.find('/')); }
  std::string plural() const { return resource.substr(resource.find('/') + 1); }
  bool is_of_collection() const {
    return verb == "list" || verb == "watch" || verb == "deletecollection";
  }

  std::string selector() const {
    if (!is_of_collection()) return {};
    return name.empty() ? fields : fmt::format("metadata.name={},{}", name, fields);
  }

  Attributes attributes() const {
    if (!url.empty()) return must(Attributes::parse(verb == "get" ? "GET" : "POST", url));
    const std::map<std::string, std::string> methods = {{"create", "POST"},
                                                        {"update", "PUT"},
                                                        {"patch", "PATCH"},
                                                        {"delete", "DELETE"},
                                                        {"deletecollection", "DELETE"}};
    std::string target = group().empty() ? "/api/v1" : "/apis/" + group() + "/v1";
    if (!ns.empty()) target += "/namespaces/" + ns;
    target += "/" + plural();
    if (!is_of_collection()) target += "/" + name + "/" + subresource;
    target += fmt::format("?watch={}&fieldSelector={}", verb == "watch", http::escape(selector()));
    return must(Attributes::parse(methods.contains(verb) ? methods.at(verb) : "GET", target));
  }

  Value review() const {
    const Value spec = user.to_value().without("username").with("user", user.name);
    if (!url.empty()) {
      return spec.with("nonResourceAttributes", Value::map({{"path", url}, {"verb", verb}}));
    }
    Value asked = Value::map({{"verb", verb},
                              {"group", group()},
                              {"resource", plural()},
                              {"subresource", subresource},
                              {"namespace", ns},
                              {"name", name}});
    if (!selector().empty()) asked = asked.with({"fieldSelector", "rawSelector"}, selector());
    return spec.with("resourceAttributes", asked);
  }

  // The first depends on a feature gate, and Leases have no subresources.
  bool is_left_to_server() const {
    return user.is_in("system:nodes") && url.empty() &&
           ((resource == "/serviceaccounts" && verb == "get" && subresource.empty()) ||
            (plural() == "leases" && !subresource.empty()));
  }

  UserInfo user;
  // Such as "apps/deployments".
  std::string resource;
  std::string ns;
  std::string name;
  std::string verb;
  std::string subresource;
  std::string fields;
  // For a request that is not of a resource.
  std::string url;
};

// Random objects in the cluster for as long as it lasts, and requests that are likely to hit or
// narrowly miss them.
class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    const std::vector<Use> uses = all_uses();
    std::size_t next_use = random_();
    for (int number = 0; number < kNames; ++number) {
      const std::string name = fmt::format("o{}", number);
      for (const std::string& ns : kNamespaces) add_pod(ns, name, uses[next_use++ % uses.size()]);
      add_volume(name, kVolumeSources[number]);
      if (number >= 4) continue;
      add_node_objects(name);
      add_role("", name);
      for (const std::string& ns : kNamespaces) add_role(ns, name);
    }
  }

  ~World() {
    const auto remove = [](const std::string& path) {
      change("DELETE", path + std::string(kOurs));
    };
    for (const std::string& ns : kNamespaces) {
      remove(fmt::format("/api/v1/namespaces/{}/pods", ns));
      remove(fmt::format("{}/namespaces/{}/roles", kRbac, ns));
      remove(fmt::format("{}/namespaces/{}/rolebindings", kRbac, ns));
    }
    for (int number = 0; number < kNames; ++number) {
      change("PATCH", fmt::format("/api/v1/persistentvolumes/o{}", number),
             "metadata: {finalizers: null}");
    }
    remove("/api/v1/persistentvolumes");
    remove("/apis/storage.k8s.io/v1/volumeattachments");
    remove("/apis/resource.k8s.io/v1/resourceslices");
    remove(fmt::format("{}/clusterroles", kRbac));
    remove(fmt::format("{}/clusterrolebindings", kRbac));
  }

  Request request() {
    Request asked = chance(45) ? pick(related_) : Request{.user = node(pick(kNodes))};
    const auto varies = [&](const std::string& field) { return field.empty() || chance(8); };
    if (asked.resource.empty()) {
      if (chance(55)) asked.user = {.name = pick(kUsers), .groups = {pick(kGroups)}};
      asked.ns = chance(50) ? pick(kNamespaces) : pick({"", "kube-node-lease"});
      asked.name = pick(kNodes);
    } else {
      asked.verb = chance(60) ? "get" : "";
    }
    if (chance(8)) asked.user = node(pick(kNodes));
    if (chance(4)) asked.user.groups = {pick({"system:authenticated", "system:nodes"})};
    if (varies(asked.resource)) asked.resource = pick(kResources);
    if (varies(asked.verb)) asked.verb = pick(kVerbs);
    if (chance(8)) asked.ns = chance(70) ? pick(kNamespaces) : "";
    if (chance(8)) asked.name = any_name();
    if (!asked.is_of_collection() && chance(25)) asked.subresource = pick(kSubresources);
    if (asked.verb == "deletecollection" || (asked.is_of_collection() && chance(40)) ||
        (asked.verb == "create" && asked.subresource.empty())) {
      asked.name.clear();
    }
    if (chance(50)) {
      asked.fields = pick({"spec.nodeName=", "spec.nodeName==", "spec.nodeName!=", "spec.host=",
                           "a=b,spec.nodeName=", "a,spec.nodeName="}) +
                     pick(kNodes);
      // A selector that does not parse names nothing.
      if (asked.fields.starts_with("a,") && asked.is_of_collection()) asked.name.clear();
    }
    if (chance(5)) {
      asked.url = pick({"/x", "/x/", "/x/y", "/xy", "/z", "/version", "/apis"});
      asked.verb = pick({"get", "post"});
    }
    return asked;
  }

 private:
  static UserInfo node(const std::string& name) {
    return {.name = "system:node:" + name, .groups = {"system:nodes", "system:authenticated"}};
  }

  bool chance(unsigned percent) { return random_() % 100 < percent; }
  template <class T = std::string>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }
  std::string any_name() { return fmt::format("o{}", random_() % kNames); }

  // A YAML list of one to three.
  std::string some(const Words& choices) {
    Words chosen;
    for (auto count = (random_() % 3) + 1; count > 0; --count) chosen.push_back(pick(choices));
    return to_json(Value::array(std::vector<Value>(chosen.begin(), chosen.end())));
  }

  static void create(const std::string& path, const std::string& name, const std::string& fields,
                     std::string_view annotations = {}) {
    change("POST", path,
           fmt::format("{{metadata: {{name: {}, labels: {{agreement: ''}}, annotations: {{{}}}}}, "
                       "{}}}",
                       name, annotations, fields));
  }

  void add_pod(const std::string& ns, const std::string& name, const Use& use) {
    const std::string on = chance(92) ? pick(kNodes) : "";
    const std::string used = use.yaml.starts_with("ephemeral") ? name + "-v" : any_name();
    const std::string claim = any_name();
    const auto part = [&](std::string_view where) {
      return use.where == where ? filled(use.yaml, '$', used) : "";
    };
    const bool is_mirror = !on.empty() && use.where != "ephemeralContainers" &&
                           !use.yaml.starts_with("resourceClaims") && chance(8);
    const std::string pods = fmt::format("/api/v1/namespaces/{}/pods", ns);
    create(pods, name,
           fmt::format("spec: {{nodeName: '{}', containers: [{{name: a, image: a, {}}}], "
                       "initContainers: [{{name: b, image: a, {}}}], volumes: [{{name: v, {}}}, "
                       "{{name: w, persistentVolumeClaim: {{claimName: {}}}}}], {}}}",
                       on, part("containers"), part("initContainers"), part("volume"), claim,
                       part("spec")),
           is_mirror ? "kubernetes.io/config.mirror: ''" : "");
    if (use.where == "ephemeralContainers") {
      change("PATCH", fmt::format("{}/{}/ephemeralcontainers", pods, name),
             fmt::format("spec: {{ephemeralContainers: [{{name: e, image: a, {}}}]}}",
                         part("ephemeralContainers")));
    }
    if (use.yaml.contains("resourceClaimTemplateName")) {
      change("PATCH", fmt::format("{}/{}/status", pods, name),
             fmt::format("status: {{resourceClaimStatuses: [{{name: c, resourceClaimName: {}}}]}}",
                         used));
    }
    related_.push_back({node(on), "/pods", ns, name});
    related_.push_back({node(on), use.resource, ns, used});
    related_.push_back({node(on), use.resource, ns, used});
    related_.push_back({node(on), "/persistentvolumeclaims", ns, claim});
    claims_.push_back(related_.back());
  }

  void add_volume(const std::string& name, const std::string& source) {
    const Request claim = pick(claims_);
    const std::string secret = any_name();
    const std::string secret_ns = source.contains('@') ? pick(kNamespaces) : claim.ns;
    create("/api/v1/persistentvolumes", name,
           fmt::format("spec: {{accessModes: [ReadWriteOnce], capacity: {{storage: 1Gi}}, {}, {}}}",
                       filled(filled(source, '$', secret), '@', secret_ns),
                       chance(90) ? fmt::format("claimRef: {{namespace: {}, name: {}}}", claim.ns,
                                                claim.name)
                                  : ""));
    related_.push_back({claim.user, "/persistentvolumes", "", name});
    related_.insert(related_.end(), 2, {claim.user, "/secrets", secret_ns, secret});
  }

  void add_node_objects(const std::string& name) {
    const std::string on = pick(kNodes);
    create("/apis/storage.k8s.io/v1/volumeattachments", name,
           fmt::format("spec: {{attacher: d, nodeName: {}, source: {{persistentVolumeName: v}}}}",
                       on));
    create(
        "/apis/resource.k8s.io/v1/resourceslices", name,
        fmt::format("spec: {{driver: d.example.com, pool: {{name: p, resourceSliceCount: 1}}, {}}}",
                    chance(75) ? "nodeName: " + on : "allNodes: true"));
    related_.push_back({node(on), "storage.k8s.io/volumeattachments", "", name});
    related_.insert(related_.end(), 3, {node(on), "resource.k8s.io/resourceslices", "", name});
    related_.push_back({node(name), "/nodes", "", name});
    related_.push_back({node(name), "storage.k8s.io/csinodes", "", name});
    related_.push_back({node(name), "coordination.k8s.io/leases", "kube-node-lease", name});
  }

  std::string any_rule(bool is_of_cluster) {
    if (is_of_cluster && chance(25)) {
      return fmt::format("{{verbs: {}, nonResourceURLs: {}}}", some({"get", "post", "*"}),
                         some({"/x", "/x/*", "/x*", "/x/y", "/z**"}));
    }
    return fmt::format("{{verbs: {}, apiGroups: {}, resources: {}, resourceNames: {}}}",
                       chance(30) ? "['*']" : some(kVerbs),
                       some({"", "", "*", "apps", "storage.k8s.io"}),
                       some({"*", "pods", "secrets", "nodes", "deployments", "csinodes", "pods/log",
                             "*/status", "pods/*", "serviceaccounts/token"}),
                       chance(30) ? some({"o0", "o1", "*", ""}) : "[]");
  }

  std::string any_subject(const std::string& ns) {
    if (chance(35)) return fmt::format("{{kind: User, name: '{}'}}", pick(kUsers));
    if (chance(50))
      return fmt::format("{{kind: Group, name: '{}'}}", chance(85) ? pick(kGroups) : "*");
    return fmt::format("{{kind: ServiceAccount, name: {}, namespace: '{}'}}", pick({"o0", "o1"}),
                       ns.empty() || chance(50) ? pick(kNamespaces) : "");
  }

  // With a binding of the same name, whose role may be another or may not exist.
  void add_role(const std::string& ns, const std::string& name) {
    const std::string path =
        ns.empty() ? fmt::format("{}/cluster", kRbac) : fmt::format("{}/namespaces/{}/", kRbac, ns);
    create(path + "roles", name,
           fmt::format("rules: [{}, {}]", any_rule(ns.empty()), any_rule(ns.empty())));
    create(path + "rolebindings", name,
           fmt::format("roleRef: {{kind: {}, name: {}}}, subjects: [{}, {}]",
                       ns.empty() || chance(40) ? "ClusterRole" : "Role",
                       pick({"o0", "o1", "o2", "o3", "o4"}), any_subject(ns), any_subject(ns)));
  }

  std::mt19937 random_;
  std::vector<Request> related_;
  std::vector<Request> claims_;
};

Task<> run_authorizer(authorization::Authorizer authorizer, std::string kubeconfig) {
  must(co_await authorizer.run(must(Client::make(must(ClusterConfig::load(kubeconfig))))));
}

TEST(LocalAuthorizer, AgreesWithTheServer) {
  const char* wanted = std::getenv("KEELSON_REQUESTS");  // NOLINT(concurrency-mt-unsafe)
  const std::int64_t requests = wanted != nullptr ? parse_integer(wanted).value_or(0) : 4000;
  for (const std::string& ns : kNamespaces) {
    change("POST", "/api/v1/namespaces", fmt::format("metadata: {{name: {}}}", ns));
  }
  const auto local = must(authorization::Authorizer::make({.modes = {"Node", "RBAC"}}));
  std::optional<LoopThread> thread;
  std::map<std::string, std::int64_t> counts;
  std::optional<World> world;
  for (std::int64_t number = 0; number < requests; ++number) {
    if (number % kRequestsPerWorld == 0) world.emplace(number / kRequestsPerWorld);
    ASSERT_FALSE(HasFailure());
    // The first world is listed, and the others come through the watches.
    if (!thread) thread.emplace(&run_authorizer, local, plane().kubeconfig());
    const Request asked = world->request();
    std::optional<Decision> ours;
    Value theirs;
    // Either side may not have seen the latest objects yet.
    ASSERT_TRUE(testing::eventually(
        [&] {
          ours = local(asked.user, asked.attributes());
          const testing::ApiReply reply =
              plane().request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                              Value::map({{"spec", asked.review()}}));
          if (!reply.ok()) fatal(to_json(reply.body));
          theirs = reply.body["status"];
          if (!theirs["allowed"].as_bool()) return !ours;
          return asked.is_left_to_server() ||
                 (ours && ours->reason.empty() == theirs["reason"].as_string().empty());
        },
        30s))
        << "request " << number << ": " << asked.review() << "\nthe server: " << theirs
        << "\nkeelson: " << (ours ? "allowed " + ours->reason : "passed on");
    if (!ours) {
      ++counts[theirs["allowed"].as_bool() ? "passed on and allowed" : "passed on and refused"];
    } else {
      ++counts[ours->reason.empty() ? "allowed by Node" : "allowed by RBAC"];
      if (ours->reason != theirs["reason"].as_string()) ++counts["with another reason"];
    }
  }
  for (const auto& [outcome, count] : counts) std::cout << count << " " << outcome << "\n";
  EXPECT_GT(counts["allowed by Node"], requests / 10);
  EXPECT_GT(counts["allowed by RBAC"], requests / 100);
  EXPECT_GT(counts["passed on and refused"], requests / 10);
  // Of several bindings that allow a request, the server names any one.
  EXPECT_LT(counts["with another reason"], counts["allowed by RBAC"] / 4);
}

}  // namespace
}  // namespace keelson::proxy::agreement
