#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

namespace keelson::proxy::fleet {
namespace {

std::string maps_in(std::string_view ns) {
  return fmt::format("/api/v1/namespaces/{}/configmaps", ns);
}

void add_map(testing::ControlPlane& plane, std::string_view ns, std::string_view name,
             int rank = 0) {
  write_to(plane, "POST", maps_in(ns),
           fmt::format("{{metadata: {{name: {}}}, data: {{rank: '{}'}}}}", name, rank));
}

TEST(Fleet, ListsPagesAndSearches) {
  const Gateway& proxy = gateway();
  add_map(home(), "lists", "one", 3);
  add_map(home(), "lists", "two", 1);
  add_map(away(), "lists", "one", 2);
  add_map(away(), "lists", "three", 4);
  const std::string path = "/clusters/-" + maps_in("lists");
  const std::string all = "a/one a/two b/one b/three";
  EXPECT_EQ(proxy.ask({path}).names(), all);
  EXPECT_EQ(proxy.ask({"/clusters/b" + maps_in("lists")}).names(), "/one /three");
  const std::string karmada = "/apis/search.karmada.io/v1alpha1/";
  EXPECT_EQ(proxy.ask({karmada + "proxying/karmada/proxy" + maps_in("lists")}).names(), all);
  EXPECT_EQ(proxy.ask({karmada + "search/cache" + maps_in("lists") + "/one"}).names(),
            "a/one b/one");

  const auto search = [&](std::string_view terms) {
    std::string selector;
    for (const std::string_view term : split(terms, ','))
      selector += fmt::format(",search.keelson.dev/{}", term);
    return proxy.ask({path + "?labelSelector=" + http::escape(selector.substr(1))});
  };
  EXPECT_EQ(search("name=t,cluster=b").names(), "b/three");
  EXPECT_EQ(search("order-by=data.rank,order=desc,limit=3").names(), "b/three a/one b/one");
  EXPECT_EQ(search("count,newer-than=1h").json["metadata"]["remainingItemCount"], 4);
  EXPECT_EQ(proxy.ask({path + "?fieldSelector=data.rank%3D2"}).names(), "b/one");
  EXPECT_TRUE(search("cluster=z").says("no member named \"z\""));
  const std::string counts =
      proxy.kubectl({"get", "cm", "-n", "lists", "-l", "search.keelson.dev/count"});
  EXPECT_EQ(counts, "CLUSTER   COUNT\na         2\nb         2\n");

  // Later pages show the first one's moment.
  Seen page = proxy.ask({path + "?limit=1"});
  const std::string version = page.version();
  std::string paged = page.names();
  add_map(away(), "lists", "late");
  for (int left = 3; left > 0; --left) {
    page = proxy.ask({fmt::format("{}?limit=1&continue={}", path,
                                  page.json["metadata"]["continue"].as_string())});
    paged += " " + page.names();
    EXPECT_EQ(page.version(), version);
  }
  EXPECT_EQ(paged, all);
  EXPECT_TRUE(page.json["metadata"]["continue"].is_null());

  for (const auto& [query, fault] : std::vector<std::pair<std::string, std::string>>{
           {"resourceVersion=12", "resourceVersion"},
           {"continue=junk", "continue"},
           {"limit=x", "limit"},
           {"colour=red", "colour"},
           {"watch=1&fieldSelector=data.rank%3D1", "watch"}}) {
    const Seen seen = proxy.ask({fmt::format("{}?{}", path, query)});
    EXPECT_TRUE(seen.status == 400 && seen.says(fault)) << seen.json;
  }
}

TEST(Fleet, AWatchCannotResumeAmongTheObjectsThatItLists) {
  const Gateway& proxy = gateway();
  for (const char* name : {"second", "first"}) add_map(away(), "joins", name);
  const std::string path = "/clusters/-" + maps_in("joins");
  const auto watch_from = [&](const Value& version) {
    return proxy
        .ask({fmt::format("{}?watch=1&allowWatchBookmarks=1&timeoutSeconds=1&resourceVersion={}",
                          path, version.as_string())})
        .json;
  };
  const Value events =
      watch_from(proxy.ask({path + "?labelSelector=search.keelson.dev/cluster%3Da"}).version());
  ASSERT_GE(events.size(), 3U) << events;
  const Value& last = events[events.size() - 1];
  EXPECT_EQ(last["type"], "BOOKMARK");
  EXPECT_EQ(watch_from(last["object"]["metadata"]["resourceVersion"]), Value::array());
  const Value& listed = events[0]["object"];
  EXPECT_EQ(watch_from(listed["metadata"]["resourceVersion"])[0]["object"]["code"], 410);
  EXPECT_EQ(proxy
                .ask({fmt::format("{}/{}", path, listed["metadata"]["name"].as_string()),
                      "ann",
                      {"Content-Type: application/json"},
                      "PUT",
                      to_json(listed)})
                .status,
            200);
}

// Such an object is sent in slices.
TEST(Fleet, AWatchGivesLargeObjectsWhole) {
  const std::string text(100'000, 'x');
  for (testing::ControlPlane* plane : {&home(), &away()}) {
    write_to(*plane, "POST", maps_in("large"),
             fmt::format("{{metadata: {{name: bundle}}, data: {{text: {}}}}}", text));
  }
  const Value events =
      gateway().ask({"/clusters/-" + maps_in("large") + "?watch=1&timeoutSeconds=1"}).json;
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(origin_of(events[0]["object"]), "a");
  EXPECT_EQ(origin_of(events[1]["object"]), "b");
  for (const Value& event : events.items()) EXPECT_TRUE(event["object"]["data"]["text"] == text);
}

TEST(Fleet, RoutesByNameAndSendsNoMarks) {
  const Gateway& proxy = gateway();
  const std::string direct = maps_in("writes") + "/only";
  const std::string path = "/clusters/-" + direct;
  add_map(away(), "writes", "only");
  const auto send = [&](std::string method, const std::string& type, const Value& body) {
    return proxy
        .ask({path, "ann", {"Content-Type: application/" + type}, std::move(method), to_json(body)})
        .status;
  };
  for (const std::string type :
       {"json", "merge-patch+json", "strategic-merge-patch+json", "json-patch+json"}) {
    const Value read = proxy.ask({path}).json.with({"data", "by"}, type);
    ASSERT_EQ(origin_of(read), "b") << read;
    const Value body =
        type != "json-patch+json"
            ? read
            : Value::array({Value::map({{"op", "replace"}, {"path", ""}, {"value", read}})});
    EXPECT_EQ(send(type == "json" ? "PUT" : "PATCH", type, body), 200) << type;
    EXPECT_EQ(away().get(direct)["data"]["by"], type);
    EXPECT_EQ(origin_of(away().get(direct)), "");
    EXPECT_EQ(send("PUT", "json", read), 409) << "the version must still guard the write";
  }
  const std::string saved = home().folder().write(
      "only.yaml", to_yaml(proxy.ask({path}).json.with({"data", "by"}, "apply")));
  proxy.kubectl({"apply", "--validate=false", "-f", saved});
  EXPECT_EQ(away().get(direct)["data"]["by"], "apply");
  EXPECT_FALSE(to_json(away().get(direct)).contains("karmada")) << away().get(direct);
  EXPECT_EQ(send("DELETE", "json",
                 Value().with({"preconditions", "resourceVersion"}, proxy.ask({path}).version())),
            200);
  EXPECT_EQ(proxy.ask({path}).status, 404);

  add_map(home(), "writes", "only");
  add_map(away(), "writes", "only");
  EXPECT_TRUE(proxy.ask({path}).says("is in the clusters a, b"));
  EXPECT_EQ(send("DELETE", "json", Value::map()), 409);
  EXPECT_EQ(origin_of(proxy.ask({path, "bob"}).json), "a") << "bob must not learn of the other";
  EXPECT_EQ(proxy.ask({"/clusters/-" + maps_in("writes"), "ann", {}, "DELETE"}).status, 405);

  write_to(away(), "POST", "/api/v1/namespaces/writes/pods",
           "{metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}");
  EXPECT_EQ(proxy.ask({"/clusters/-/api/v1/namespaces/writes/pods/p/status"}).json["kind"], "Pod");
}

TEST(Fleet, EachMemberDecides) {
  const Gateway& proxy = gateway();
  add_map(home(), "rights", "x");
  add_map(away(), "rights", "w");
  const std::string merged = "/clusters/-" + maps_in("rights");
  const std::string only_b = "/clusters/b" + maps_in("rights");
  const std::vector<std::pair<std::string, std::vector<std::string>>> refused = {
      {"bob", {}},
      {"admin", {}},
      {"eve", {"Impersonate-User: ann"}},
      {"admin", {"Impersonate-User: ann"}}};
  for (const auto& [user, headers] : refused) {
    const Seen seen = proxy.ask({merged, user, headers});
    EXPECT_EQ(seen.names(), "a/x") << user;
    EXPECT_TRUE(seen.warnings.contains("forbid this request: b")) << seen.warnings;
    EXPECT_EQ(proxy.ask({only_b + "?resourceVersion=0", user, headers}).status, 403) << user;
    EXPECT_EQ(proxy.ask({merged + "/w", user, headers, "DELETE"}).status, 404) << user;
  }
  EXPECT_EQ(proxy.ask({merged, "ann", {"Impersonate-User: ann"}}).names(), "a/x b/w");
  EXPECT_EQ(proxy.ask({merged, "ann", {"Impersonate-User: nobody"}}).status, 403);
  EXPECT_EQ(
      proxy.ask({"/clusters/-/api/v1/namespaces", "ann", {"Impersonate-User: nobody"}}).status,
      403);
  EXPECT_EQ(proxy.ask({merged, ""}).status, 401);
  EXPECT_EQ(proxy.ask({"/clusters/-/api/v1/namespaces/rights/nodes/n/status"}).status, 400);
  EXPECT_EQ(proxy.ask({"/clusters/z/api"}).status, 404);
  // The member has no token for ann, so it knows her by impersonation.
  const Seen self = proxy.ask({"/clusters/b/apis/authentication.k8s.io/v1/selfsubjectreviews",
                               "ann",
                               {"Content-Type: application/json"},
                               "POST",
                               "{}"});
  EXPECT_EQ(self.json["status"]["userInfo"]["username"], "ann") << self.json;
}

// Its headings and cells, but for those that move with the clock.
std::string lasting_cells(const Value& table) {
  std::string text;
  const std::span<const Value> columns = table["columnDefinitions"].items();
  for (std::size_t place = 0; place < columns.size(); ++place) {
    const Value& name = columns[place]["name"];
    if (name == "Cluster") continue;
    text += fmt::format("\n{} {}:", name.as_string(), columns[place]["priority"].as_integer());
    for (const Value& row : table["rows"].items())
      text += name == "Age" ? "" : to_json(row["cells"][place]);
  }
  return text;
}

TEST(Fleet, TablesAreTheApiServersWithACluster) {
  const Gateway& proxy = gateway();
  const std::string pod =
      "{restartPolicy: Never, initContainers: [{name: i, image: i}], containers: [{name: c, image: "
      "c}, {name: d, image: d}]}";
  const std::string job = "{template: {spec: " + pod + "}}";
  const std::string set =
      "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: "
      "{containers: [{name: c, image: c}]}}}";
  const std::vector<std::array<std::string, 3>> kinds = {
      {"/api/v1", "pods", "spec: " + pod},
      {"/api/v1", "configmaps", "data: {a: b}"},
      {"/api/v1", "secrets", "stringData: {a: b}"},
      {"/api/v1", "services", "spec: {type: LoadBalancer, selector: {a: b}, ports: [{port: 80}]}"},
      {"/api/v1", "endpoints", "subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]"},
      {"/api/v1", "persistentvolumeclaims",
       "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"},
      {"/apis/apps/v1", "deployments", set},
      {"/apis/apps/v1", "daemonsets", set},
      {"/apis/batch/v1", "jobs", "spec: " + job},
      {"/apis/batch/v1", "cronjobs",
       "spec: {schedule: '@daily', jobTemplate: {spec: " + job + "}}"},
      {"/apis/networking.k8s.io/v1", "ingresses", "spec: {rules: [{host: a.example}]}"},
      {"/apis/example.com/v1", "widgets",
       "apiVersion: example.com/v1, kind: Widget, size: 3, states: [{type: Ready, is: 'yes'}]"}};
  const auto compare = [&](const std::string& path) {
    const std::vector<std::string> accept = {
        "Accept: application/json;as=Table;v=v1;g=meta.k8s.io"};
    EXPECT_EQ(lasting_cells(proxy.ask({"/clusters/-" + path, "ann", accept}).json),
              lasting_cells(away().request("GET", path, {}, {.headers = accept}).body))
        << path;
  };
  for (const auto& [group, plural, rest] : kinds) {
    const std::string path = fmt::format("{}/namespaces/tables/{}", group, plural);
    write_to(away(), "POST", path, "{metadata: {name: t}, " + rest + "}");
    compare(path);
  }
  write_to(away(), "POST", "/api/v1/nodes",
           "{metadata: {name: t, labels: {node-role.kubernetes.io/edge: ''}}, spec: "
           "{unschedulable: true}}");
  compare("/api/v1/nodes");
  for (const char* status : {"initContainerStatuses: [{name: i, state: {running: {}}}]",
                             "initContainerStatuses: [{name: i, restartCount: 2, state: {waiting: "
                             "{reason: CrashLoopBackOff}}}]",
                             "initContainerStatuses: [{name: i, state: {terminated: {exitCode: "
                             "0}}}], containerStatuses: "
                             "[{name: c, ready: true, state: {running: {}}}, {name: d, state: "
                             "{terminated: {exitCode: 0, reason: Completed}}}]"}) {
    write_to(away(), "PATCH", "/api/v1/namespaces/tables/pods/t/status",
             fmt::format("status: {{{}}}", status));
    compare("/api/v1/namespaces/tables/pods");
  }
  EXPECT_TRUE(
      proxy.kubectl({"get", "secret", "t", "-n", "tables"})
          .starts_with("NAME   CLUSTER   TYPE     DATA   AGE\nt      b         Opaque   1"));
  EXPECT_EQ(proxy.kubectl({"--context=fleet-b", "get", "secret", "-n", "tables", "-o", "name"}),
            "secret/t\n");
}

}  // namespace
}  // namespace keelson::proxy::fleet
