#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

namespace keelson::proxy::fleet {
namespace {

// A kubeconfig that has just the rights of the manifest for members.
std::string shipped_kubeconfig(testing::ControlPlane& plane, std::uint16_t relay_port = 0) {
  const Result<std::string> applied =
      plane.kubectl({"apply", "--validate=false", "-f", "deploy/proxy/member-rbac.yaml"});
  EXPECT_TRUE(applied) << applied.error().message();
  const Value issued = write_to(
      plane, "POST", "/api/v1/namespaces/kube-system/serviceaccounts/keelson-proxy-member/token",
      "spec: {}");
  std::string text = read_file(plane.kubeconfig("admin", relay_port)).value();
  text.replace(text.find(plane.token()), plane.token().size(),
               issued["status"]["token"].as_string());
  return plane.folder().write(fmt::format("member-{}", relay_port), text);
}

// "NAME" for each ready member and "NAME:REASON" for each other, joined by spaces.
std::string health_in(const Gateway& proxy) {
  const Seen seen = proxy.ask({"/clusters"});
  std::vector<std::string> all;
  for (const Value& member : seen.json["items"].items()) {
    all.push_back(fmt::format("{}{}{}", member["name"].as_string(),
                              member["ready"].as_bool() ? "" : ":", member["reason"].as_string()));
  }
  return join(all, " ");
}

void add_event(testing::ControlPlane& plane, const std::string& ns, const Value& involved,
               std::string_view message) {
  write_to(plane, "POST", fmt::format("/api/v1/namespaces/{}/events", ns),
           fmt::format("{{metadata: {{generateName: e-}}, involvedObject: {}, message: {}}}",
                       to_json(involved), message));
}

Value reference_to(const Value& object) {
  return Value::map({{"apiVersion", object["apiVersion"]},
                     {"kind", object["kind"]},
                     {"name", object["metadata"]["name"]},
                     {"uid", object["metadata"]["uid"]}});
}

TEST(Members, OneThatIsDownIsReportedAndHidesNoOthersPods) {
  testing::Relay way(away().port());
  const Gateway proxy({"--member=a=" + shipped_kubeconfig(home()),
                       "--member=b=" + shipped_kubeconfig(away(), way.port()),
                       "--member=c=no-such-file", "--member-cache=pods"});
  const auto unready = [&](std::string_view name) {
    return testing::metric_sum(proxy.metrics(), "keelson_proxy_member_unready",
                               {fmt::format("\"{}\"", name)});
  };
  const auto becomes = [&](std::string_view health) {
    return testing::eventually([&] { return health_in(proxy) == health; });
  };
  ASSERT_TRUE(becomes("a b c:InvalidConfiguration")) << health_in(proxy);
  EXPECT_EQ(unready("b"), 0);
  EXPECT_EQ(unready("c"), 1);
  EXPECT_EQ(proxy.ask({"/clusters", "ann", {"Impersonate-User: nobody"}}).status, 403);
  EXPECT_EQ(proxy.ask({"/clusters/"}).json["items"].size(), 3U);
  const Seen self = proxy.ask({"/clusters/a/apis/authentication.k8s.io/v1/selfsubjectreviews",
                               "ann",
                               {"Content-Type: application/json"},
                               "POST",
                               "{}"});
  EXPECT_EQ(self.json["status"]["userInfo"]["uid"], "ann") << self.json;

  add_pod(home(), "default", "here");
  add_pod(away(), "default", "there");
  for (testing::ControlPlane* plane : {&home(), &away()}) add_pod(*plane, "default", "both");
  const std::string pods = "/clusters/-/api/v1/namespaces/default/pods/";
  ASSERT_EQ(proxy.ask({pods + "both"}).status, 409);
  way.refuse();
  ASSERT_TRUE(becomes("a b:Unreachable c:InvalidConfiguration")) << health_in(proxy);
  EXPECT_EQ(unready("b"), 1);
  const Seen seen = proxy.ask({pods + "here"});
  EXPECT_EQ(origin_of(seen.json), "a") << seen.json;
  EXPECT_TRUE(seen.warnings.contains("do not answer or are loading: b")) << seen.warnings;
  // The API server has no lines for a Pod that is not scheduled.
  EXPECT_EQ(proxy.ask({pods + "here/log"}).status, 204);
  EXPECT_EQ(proxy.kubectl({"logs", "here"}), "");
  for (const char* unsure : {"there", "both", "both/log", "nowhere", "here/exec"}) {
    EXPECT_EQ(proxy.ask({pods + unsure}).status, 503) << unsure;
  }
  EXPECT_EQ(proxy.ask({pods + "here", "ann", {}, "DELETE"}).status, 503);

  way.restore();
  ASSERT_TRUE(becomes("a b c:InvalidConfiguration")) << health_in(proxy);
  EXPECT_EQ(unready("b"), 0);
  EXPECT_GE(testing::metric_sum(proxy.metrics(), "keelson_proxy_member_objects", {"\"b\""}), 2);
}

TEST(Members, DescribeShowsTheEventsOfTheObjectsMember) {
  const Gateway& proxy = gateway();
  const Value pod =
      reference_to(add_pod(away(), "default", "described")).with("namespace", "default");
  add_event(away(), "default", pod, "from-the-member");
  add_event(home(), "default", pod.with("uid", "other"), "from-home");
  const std::string described = proxy.kubectl({"describe", "pod", "described"});
  EXPECT_TRUE(described.contains("from-the-member") && !described.contains("from-home"))
      << described;

  const Value node = write_to(away(), "POST", "/api/v1/nodes", "metadata: {name: described}");
  add_event(away(), "default", reference_to(node).with("uid", "described"), "from-the-kubelet");
  EXPECT_TRUE(proxy.kubectl({"describe", "node", "described"}).contains("from-the-kubelet"));
  const std::string events =
      "/clusters/-/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3Ddescribed";
  EXPECT_EQ(proxy.ask({events, "bob"}).json["items"][0]["message"], "from-home");
}

TEST(Members, AStarCachesAllThatEachMemberAllows) {
  const Gateway proxy({"--member=a=" + shipped_kubeconfig(home()),
                       "--member=b=" + away().kubeconfig(), "--member-cache=*"});
  EXPECT_EQ(proxy.ask({"/clusters/-/api/v1/namespaces/default/services"}).names(),
            "a/kubernetes b/kubernetes");
  EXPECT_EQ(proxy.ask({"/clusters/-/apis/scheduling.k8s.io/v1/priorityclasses"}).names(),
            "b/system-cluster-critical b/system-node-critical");
  EXPECT_TRUE(testing::eventually([&] { return health_in(proxy) == "a b"; })) << proxy.log();
  EXPECT_EQ(proxy.ask({"/clusters"}).json["items"][0]["resources"], 3);

  const Value pod =
      reference_to(add_pod(away(), "default", "starred")).with("namespace", "default");
  add_event(away(), "default", pod, "from-the-cache");
  EXPECT_TRUE(proxy.kubectl({"describe", "pod", "starred"}).contains("from-the-cache"));

  define_kind(away(), "example.net", "gadgets", "Gadget");
  const std::string gadgets = "/apis/example.net/v1alpha1/gadgets";
  write_to(away(), "POST", gadgets,
           "{apiVersion: example.net/v1alpha1, kind: Gadget, metadata: {name: new}}");
  EXPECT_TRUE(
      testing::eventually([&] { return proxy.ask({"/clusters/-" + gadgets}).names() == "b/new"; }));
}

// The labels of `terms`, each of which begins with "@" in place of Clusterpedia's prefix.
std::string clusterpedia_labels(std::string_view terms) {
  const std::vector<std::string_view> pieces = split(terms, '@');
  return join(std::vector<std::string>(pieces.begin(), pieces.end()), "search.clusterpedia.io/");
}

TEST(Members, TakeClusterpediasSearchLabels) {
  const Gateway& proxy = gateway();
  for (testing::ControlPlane* plane : {&home(), &away()}) {
    write_to(*plane, "POST", "/api/v1/namespaces", "metadata: {name: pedia}");
    for (const char* name : {"x", "y"}) add_pod(*plane, "pedia", name);
  }
  const auto search = [&](std::string_view terms, std::string_view query = "") {
    return proxy.ask({fmt::format(
        "/clusters/-/api/v1/pods?labelSelector={}{}",
        http::escape(clusterpedia_labels(fmt::format("@namespaces=pedia,{}", terms))), query)});
  };
  EXPECT_EQ(search("@clusters in (b),@names in (y,z)").names(), "b/y");
  EXPECT_EQ(search("@orderby in (name_desc,cluster_desc)").names(), "b/y a/y b/x a/x");
  EXPECT_EQ(search("@offset=3").names(), "b/y");
  EXPECT_EQ(search("@offset=9").names(), "");
  const Seen window = search("@orderby=name,@offset=1,@limit=2,@with-remaining-count=true");
  EXPECT_EQ(window.names(), "b/x a/y");
  EXPECT_EQ(window.json["metadata"]["remainingItemCount"], 1);
  EXPECT_TRUE(window.json["metadata"]["continue"].is_null());
  EXPECT_EQ(search("@limit=2,@with-continue=true").json["metadata"]["continue"], "2");
  EXPECT_EQ(search("@since=2020-01-01", "&limit=2&continue=1").names(), "a/y b/x");
  EXPECT_EQ(proxy.kubectl({"get", "pods", "-npedia", "-oname", "--chunk-size=1", "-l",
                           clusterpedia_labels("@orderby=name,@offset=1")}),
            "pod/x\npod/y\npod/y\n");

  const auto owned_by = [](const Value& owner) {
    return fmt::format("ownerReferences: [{}]",
                       to_json(reference_to(owner).with("controller", true)));
  };
  const std::string job =
      "{template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}";
  const Value cron_job = write_to(
      away(), "POST", "/apis/batch/v1/namespaces/pedia/cronjobs",
      "{metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {spec: " + job + "}}}");
  const std::string jobs = "/apis/batch/v1/namespaces/pedia/jobs";
  const Value run =
      write_to(away(), "POST", jobs,
               fmt::format("{{metadata: {{name: run, {}}}, spec: {}}}", owned_by(cron_job), job));
  write_to(away(), "PATCH", "/api/v1/namespaces/pedia/pods/x", "metadata: {" + owned_by(run) + "}");
  ASSERT_EQ(proxy.ask({"/clusters/-" + jobs}).names(), "b/run");
  EXPECT_EQ(search(fmt::format("@owner-uid={}", run["metadata"]["uid"].as_string())).names(),
            "b/x");
  EXPECT_EQ(search("@owner-name=nightly").names(), "");
  const std::string ancestor = "@owner-name=nightly,@owner-seniority=1";
  EXPECT_EQ(search(ancestor + ",@owner-gr=cronjobs.batch").names(), "b/x");
  EXPECT_EQ(search(ancestor + ",@owner-gr=deployments.apps").names(), "");

  // Eve may list Pods there but not Jobs, so she must not learn what owns a Job.
  const std::string rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/pedia/";
  write_to(
      away(), "POST", rbac + "roles",
      "{metadata: {name: pods}, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}");
  write_to(away(), "POST", rbac + "rolebindings",
           "{metadata: {name: pods}, roleRef: {kind: Role, name: pods}, subjects: [{kind: User, "
           "name: eve}]}");
  Seen seen;
  EXPECT_TRUE(testing::eventually([&] {
    seen = proxy.ask({"/clusters/-/api/v1/namespaces/pedia/pods?labelSelector=" +
                          http::escape(clusterpedia_labels(ancestor)),
                      "eve"});
    return seen.warnings.contains("were not followed");
  })) << seen.warnings;
  EXPECT_EQ(seen.names(), "");
  // She has seen b's Pod in a list, so a delete by its name must not take a's.
  EXPECT_EQ(proxy.ask({"/clusters/-/api/v1/namespaces/pedia/pods/x", "eve", {}, "DELETE"}).status,
            409);
}

}  // namespace
}  // namespace keelson::proxy::fleet
