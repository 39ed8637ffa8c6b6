// The same request goes to the API server and to the proxy, and the answers must be the same.

#include <algorithm>
#include <future>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy {
namespace {

constexpr std::string_view kShopPods = "/api/v1/namespaces/shop/pods";
constexpr std::string_view kShopWidgets = "/apis/example.com/v1/namespaces/shop/widgets";

std::string accept_view(std::string_view kind) {
  return fmt::format("Accept: application/json;as={};g=meta.k8s.io;v=v1,application/json", kind);
}

Value create_pod(std::string_view ns, std::string_view name, std::string_view labels,
                 std::string_view spec = {}) {
  return change(
      "POST", fmt::format("/api/v1/namespaces/{}/pods", ns),
      fmt::format("{{metadata: {{name: {}, labels: {{{}}}, annotations: {{note: '<é\"}}'}}}},"
                  " spec: {{containers: [{{name: a, image: a}}], {}}}}}",
                  name, labels, spec));
}

// The version once everything is there, and both caches have it.
const std::string& stocked_version() {
  static const std::string version = [] {
    shared_proxy();
    create_pod("shop", "a", "app: web, rank: '1'", "nodeName: n1");
    create_pod("shop", "b", "app: web, rank: '5'", "nodeName: n2, hostNetwork: true");
    create_pod("shop", "c", "app: db", "nodeName: n1, restartPolicy: Never");
    create_pod("shop", "d", "");
    create_pod("shop-eu", "a", "app: web", "nodeName: n1");
    change("POST", "/api/v1/namespaces/shop/secrets",
           "{metadata: {name: key}, type: example.com/key, stringData: {a: b}}");
    for (const char* name : {"one", "two"}) {
      change("POST", kShopWidgets,
             fmt::format("{{apiVersion: example.com/v1, kind: Widget, metadata: {{name: {0}, "
                         "annotations: {{a: b}}}}, colour: {0}}}",
                         name));
    }
    const Value last = create_pod("shop-eu", "z", "app: db");
    for (const char* list : {"/api/v1/pods", "/api/v1/secrets", "/apis/example.com/v1/widgets"}) {
      plane().get(list);
      shared_proxy().ask({list});
    }
    return version_of(last);
  }();
  return version;
}

// Leaves out a list's resourceVersion, also within its continue token, since it depends on when the
// list was made.
Value timeless(const Value& body) {
  if (!body.contains("items") && !body.contains("rows")) return body;
  Value list = body.without({"metadata", "resourceVersion"});
  std::string token(list.at({"metadata", "continue"}).as_string());
  if (token.empty()) return list;
  token.append((4 - (token.size() % 4)) % 4, '=');
  std::ranges::replace(token, '-', '+');
  std::ranges::replace(token, '_', '/');
  const Value fields = must(parse_json(must(decode_base64(token))));
  // The server writes a leading slash only at times.
  const std::string_view start = fields["start"].as_string();
  return list.with(
      {"metadata", "continue"},
      fields.without("rv").with("start", start.substr(start.starts_with('/') ? 1 : 0)));
}

void expect_same(const ApiRequest& request, bool is_from_cache) {
  SCOPED_TRACE(request.target + " " + join(request.headers, ", "));
  const double hits = shared_proxy().cache_hits();
  const Answer real = ask(plane().port(), request);
  const Answer ours = shared_proxy().ask(request);
  ASSERT_NE(real.reply.status, 0) << real.json;
  EXPECT_EQ(ours.reply.status, real.reply.status);
  EXPECT_EQ(timeless(ours.json), timeless(real.json));
  for (const char* header : {"content-type", "cache-control", "retry-after", "etag", "warning"}) {
    EXPECT_EQ(ours.reply.header(header), real.reply.header(header)) << header;
  }
  EXPECT_EQ(shared_proxy().cache_hits() - hits, is_from_cache ? 1 : 0);
}

TEST(Differential, ReadsFromTheCache) {
  const std::string& at = stocked_version();
  const std::string pods(kShopPods);
  const std::string widgets(kShopWidgets);
  const std::vector<ApiRequest> askings = {
      {"/api/v1/pods"},
      {"/api/v1/pods?resourceVersion=0&limit=1"},
      {"/api/v1/pods?limit=2"},
      {"/api/v1/pods?limit=6"},
      {"/api/v1/pods?limit=1&labelSelector=app%3Dweb"},
      {"/api/v1/pods?resourceVersion=" + at},
      {"/api/v1/pods?limit=3&resourceVersion=" + at},
      {"/api/v1/pods?resourceVersionMatch=Exact&resourceVersion=" + at},
      {"/api/v1/pods?resourceVersionMatch=NotOlderThan&resourceVersion=1&limit=2"},
      {"/api/v1/pods?labelSelector=app!%3Dweb"},
      {"/api/v1/pods?labelSelector=app+notin+(db),!gone,app"},
      {"/api/v1/pods?labelSelector=rank%3E2"},
      {"/api/v1/pods?fieldSelector=spec.nodeName%3Dn1"},
      {"/api/v1/pods?fieldSelector=spec.nodeName%3D"},
      {"/api/v1/pods?fieldSelector=spec.hostNetwork%3Dfalse,spec.restartPolicy!%3DNever"},
      {"/api/v1/pods?fieldSelector=status.phase%3DPending,metadata.namespace%3Dshop-eu"},
      {"/api/v1/pods?fieldSelector=metadata.name%3Da"},
      {pods + "?fieldSelector=metadata.name%3Da"},
      {pods + "?fieldSelector=spec.nodeName%3Dn1&timeout=30s"},
      {pods + "?fieldSelector=metadata.namespace%3Dshop-eu"},
      {pods + "?limit=3"},
      {pods, {accept_view("PartialObjectMetadataList")}},
      {pods + "?labelSelector=none", {accept_view("PartialObjectMetadataList")}},
      {pods, {"Accept: */*"}, "reader"},
      {pods, {"Impersonate-User: reader"}},
      {pods + "/a?resourceVersion=0"},
      {pods + "/a?resourceVersion=" + at},
      {pods + "/a?resourceVersion=0", {accept_view("PartialObjectMetadata")}},
      {pods + "/missing?resourceVersion=0"},
      {"/api/v1/namespaces/missing/pods"},
      // Other tests add Namespaces, so a consistent page of them may be cheaper forwarded.
      {"/api/v1/namespaces?resourceVersionMatch=NotOlderThan&resourceVersion=1&limit=2"},
      {"/api/v1/namespaces?fieldSelector=status.phase%3DActive&labelSelector=tier"},
      {"/api/v1/namespaces/shop?resourceVersion=0"},
      {"/api/v1/secrets?fieldSelector=type%3Dexample.com/key"},
      {"/apis/apps/v1/namespaces/shop/deployments/missing?resourceVersion=0"},
      {widgets},
      {widgets + "?limit=1"},
      {widgets + "?labelSelector=none"},
      {widgets, {accept_view("PartialObjectMetadataList")}},
      {widgets + "/one?resourceVersion=0"},
      {widgets + "/missing?resourceVersion=0"},
  };
  for (const ApiRequest& request : askings) expect_same(request, true);
}

TEST(Differential, WhatTheCacheLeavesToTheServer) {
  const std::string& at = stocked_version();
  const std::string pods(kShopPods);
  const std::vector<ApiRequest> askings = {
      {pods + "/a"},
      {pods + "/a/status?resourceVersion=0"},
      {std::string(kShopWidgets) + "/one?resourceVersion=0",
       {"Accept: application/vnd.kubernetes.protobuf"}},
      {pods + "/a?resourceVersion=0", {"Accept: application/yaml"}},
      {pods + "/a?resourceVersion=0&pretty=true"},
      {pods + "?labelSelector=none", {accept_view("Table")}},
      {pods, {accept_view("PartialObjectMetadata")}},
      {pods, {"Accept: text/html"}},
      {pods + "?labelSelector=a%3D%3D%3Db"},
      {pods + "?fieldSelector=spec.unknown%3Da"},
      {pods + "?limit=many"},
      {pods + "?continue=junk"},
      {pods + "?resourceVersion=junk"},
      {pods + "?resourceVersionMatch=Exact"},
      {pods + "?resourceVersionMatch=Exact&resourceVersion=0"},
      {pods + "?resourceVersionMatch=Newest&resourceVersion=" + at},
      {pods + "?sendInitialEvents=true"},
      {pods + "?watch=1&sendInitialEvents=true"},
      {pods + "?watch=1&resourceVersionMatch=NotOlderThan&resourceVersion=" + at},
      {"/api/v1/pods/a?resourceVersion=0"},
      {"/api/v1/namespaces?fieldSelector=metadata.namespace%3Dshop"},
      {std::string(kShopWidgets) + "?fieldSelector=colour%3Done"},
      {"/api/v1/namespaces/shop/serviceaccounts"},
      {"/version"},
      {"/api/v1"},
      {"/apis", {"Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}},
      {"/openapi/v3/apis/example.com/v1"},
      {.target = pods, .method = "POST", .body = R"({"metadata":{"name":"Bad_Name"}})"},
      // A right in one namespace must not reach what has none.
      {"/api/v1/namespaces/shop/namespaces?resourceVersion=0", {}, "reader"},
      {"/api/v1/namespaces/shop/namespaces/shop-eu?resourceVersion=0", {}, "reader"},
      {"/api/v1/pods?resourceVersion=0", {}, "reader"},
      {"/api/v1/namespaces/shop-eu/pods/missing?resourceVersion=0", {}, "reader"},
      {pods + "?resourceVersion=0", {}, "nobody"},
      {pods + "?resourceVersion=0", {}, "a-stranger"},
      {pods + "?resourceVersion=0", {}, ""},
      {pods + "?resourceVersion=0", {"Impersonate-User: admin"}, "reader"},
  };
  for (const ApiRequest& request : askings) expect_same(request, false);
}

TEST(Differential, AVersionFromTheFutureTimesOut) {
  const Answer ours = shared_proxy().ask({"/api/v1/pods?resourceVersion=99999999"});
  EXPECT_EQ(ours.reply.status, 504);
  EXPECT_EQ(ours.json.at({"details", "causes"})[0]["reason"], "ResourceVersionTooLarge");
}

TEST(Differential, PagesStayOnOneSnapshotWhoeverServesThem) {
  stocked_version();
  for (const std::string list : {"/api/v1/pods?", "/api/v1/namespaces/shop/pods?",
                                 "/api/v1/pods?fieldSelector=spec.nodeName%3Dn1&"}) {
    const Value whole = plane().get(list)["items"];
    const double hits = shared_proxy().cache_hits();
    std::vector<Value> items;
    std::string token;
    int page = 0;
    do {
      const std::uint16_t port = page % 3 == 1 ? plane().port() : shared_proxy().port;
      const Answer answer = ask(port, {list + "limit=1&continue=" + token});
      ASSERT_EQ(answer.reply.status, 200) << answer.json;
      for (const Value& item : answer.json["items"].items()) items.push_back(item);
      token = answer.json.at({"metadata", "continue"}).as_string();
      change("PATCH", fmt::format("{}/c", kShopPods),
             fmt::format("metadata: {{annotations: {{page: '{}'}}}}", ++page));
      shared_proxy().ask({"/api/v1/pods?labelSelector=none"});
    } while (!token.empty() && page < 20);
    EXPECT_EQ(Value::array(items), whole) << list;
    EXPECT_EQ(shared_proxy().cache_hits() - hits, page + page - ((page + 1) / 3));
  }
}

// The server's bookmarks come at other moments, and have the empty fields of their kind.
Value without_bookmarks(const Value& events) {
  std::vector<Value> kept;
  for (const Value& event : events.items()) {
    const Value& marks = event.at({"object", "metadata", "annotations"});
    if (event["type"] != "BOOKMARK") {
      kept.push_back(event);
    } else if (!marks.is_null()) {
      kept.push_back(Value::array({event["object"]["kind"], marks}));
    }
  }
  return Value::array(std::move(kept));
}

std::vector<std::future<Answer>> ask_at_once(std::uint16_t port,
                                             const std::vector<ApiRequest>& all) {
  std::vector<std::future<Answer>> answers;
  for (const ApiRequest& request : all)
    answers.push_back(std::async(std::launch::async, ask, port, request));
  return answers;
}

TEST(Differential, WatchesBeginAlike) {
  if (!testing::find_program("etcd-current")) GTEST_SKIP() << "streaming lists need a current etcd";
  const std::string& at = stocked_version();
  shared_proxy().ask({"/api/v1/pods"});
  const std::string watch = fmt::format("{}?watch=1&timeoutSeconds=4", kShopPods);
  const std::string streamed = watch + "&resourceVersionMatch=NotOlderThan&sendInitialEvents=";
  const std::vector<ApiRequest> askings = {
      {watch},
      {watch + "&allowWatchBookmarks=true"},
      {watch + "&allowWatchBookmarks=true&resourceVersion=0"},
      {watch + "&resourceVersion=0&labelSelector=app%3Dweb"},
      {watch + "&resourceVersion=99999999"},
      {watch, {accept_view("PartialObjectMetadata")}},
      {streamed + "true"},
      {streamed + "true&allowWatchBookmarks=true"},
      {streamed + "true&allowWatchBookmarks=true&resourceVersion=" + at},
      {streamed + "true&allowWatchBookmarks=true&fieldSelector=metadata.name%3Dmissing"},
      {streamed + "true&allowWatchBookmarks=true", {accept_view("PartialObjectMetadata")}},
      {streamed + "false&allowWatchBookmarks=true"},
      {fmt::format("{}?watch=1&timeoutSeconds=4&resourceVersion=0", kShopWidgets)},
  };
  const double hits = shared_proxy().cache_hits();
  auto real = ask_at_once(plane().port(), askings);
  auto ours = ask_at_once(shared_proxy().port, askings);
  for (std::size_t i = 0; i < askings.size(); ++i) {
    const Answer answer = ours[i].get();
    EXPECT_EQ(answer.reply.status, 200) << askings[i].target;
    EXPECT_EQ(without_bookmarks(answer.json), without_bookmarks(real[i].get().json))
        << askings[i].target;
    const bool has_bookmark = answer.reply.body.contains("BOOKMARK");
    EXPECT_EQ(has_bookmark, askings[i].target.contains("Bookmarks")) << askings[i].target;
  }
  EXPECT_EQ(shared_proxy().cache_hits() - hits, askings.size());
}

TEST(Differential, LiveAndResumedWatchesSeeEveryTransition) {
  stocked_version();
  RunningProxy live;
  const std::string since = version_of(live.ask({"/api/v1/pods"}).json);
  std::vector<ApiRequest> askings;
  for (const char* scope :
       {"pods?", "namespaces/shop-eu/pods?", "pods?labelSelector=app%3Dweb&",
        "pods?labelSelector=app!%3Dweb&", "pods?fieldSelector=spec.nodeName%3Dn9&",
        "pods?fieldSelector=spec.nodeName%3D&", "pods?fieldSelector=metadata.name%3Dm&",
        "namespaces/shop-eu/pods?fieldSelector=metadata.name%3Dm&"}) {
    askings.push_back({fmt::format("/api/v1/{}watch=1&resourceVersion={}", scope, since)});
  }
  auto followed = ask_at_once(live.port, askings);
  EXPECT_TRUE(testing::eventually([&] {
    return live.metric("keelson_proxy_watchers") == static_cast<double>(askings.size());
  }));

  for (const char* ns : {"shop-eu", "default"}) {
    const std::string pod = fmt::format("/api/v1/namespaces/{}/pods/m", ns);
    create_pod(ns, "m", "app: db");
    change("PATCH", pod, "metadata: {labels: {app: web}}");
    change("POST", pod + "/binding", "{metadata: {name: m}, target: {name: n9}}");
    change("PATCH", pod, "metadata: {labels: {app: null}, finalizers: [example.com/hold]}");
    change("DELETE", pod + "?gracePeriodSeconds=0");
    change("PATCH", pod, "metadata: {finalizers: null}");
  }
  // A list digest cannot reveal an object that was created and deleted again, so the last one is
  // left in place.
  create_pod("default", "last", "");
  live.ask({"/api/v1/pods"});
  for (ApiRequest& request : askings) request.target += "&timeoutSeconds=3";
  auto real = ask_at_once(plane().port(), askings);
  auto resumed = ask_at_once(live.port, askings);
  for (const auto& answer : resumed) answer.wait();
  EXPECT_EQ(must(live.process->stop()).exit_code, 0);
  for (std::size_t i = 0; i < askings.size(); ++i) {
    const Value expected = real[i].get().json;
    EXPECT_GE(expected.size(), 4U) << askings[i].target;
    EXPECT_EQ(followed[i].get().json, expected) << askings[i].target;
    EXPECT_EQ(resumed[i].get().json, expected) << askings[i].target;
  }
  change("DELETE", "/api/v1/namespaces/default/pods/last");
}

TEST(Differential, AWatchFromBeforeTheCacheBeganIsForwarded) {
  const std::string since = version_of(plane().get("/api/v1/pods"));
  create_pod("default", "early", "");
  change("DELETE", "/api/v1/namespaces/default/pods/early");
  const RunningProxy late;
  const ApiRequest request{"/api/v1/pods?watch=1&timeoutSeconds=2&resourceVersion=" + since};
  auto real = ask_at_once(plane().port(), {request});
  const Value events = late.ask(request).json;
  EXPECT_GE(events.size(), 2U);
  EXPECT_EQ(events, real.front().get().json);
}

TEST(Differential, AReadWithoutAVersionIsNeverStale) {
  const std::string maps = "/api/v1/namespaces/shop-eu/configmaps";
  const std::vector<std::string> lists = {"/api/v1/configmaps?labelSelector=probe", maps,
                                          maps + "?fieldSelector=metadata.name%3Dprobe"};
  const double hits = shared_proxy().cache_hits();
  constexpr std::size_t kRounds = 45;
  for (std::size_t round = 0; round < kRounds; ++round) {
    const bool exists = round % 5 != 4;
    Value written;
    if (round % 5 == 0) {
      written = change("POST", maps, "metadata: {name: probe, labels: {probe: ''}}");
    } else {
      written = change(exists ? "PATCH" : "DELETE", maps + "/probe",
                       exists ? fmt::format("data: {{round: '{}'}}", round) : "");
    }
    // A write to another resource takes the cluster to a version that this watch never sees.
    if (round % 2 == 0) {
      change("POST", "/api/v1/namespaces/default/serviceaccounts", "metadata: {generateName: a}");
    }
    const Value items = shared_proxy().ask({lists[round % lists.size()]}).json["items"];
    ASSERT_EQ(items.size(), exists ? 1U : 0U) << round;
    if (exists) ASSERT_EQ(version_of(items[0]), version_of(written)) << round;
  }
  EXPECT_EQ(shared_proxy().cache_hits() - hits, kRounds);
}

}  // namespace
}  // namespace keelson::proxy
