#include <array>

#include "keelson/base/metrics.h"
#include "keelson/manager/program.h"
#include "keelson/testing/http.h"
#include "keelson/value/yaml.h"

#include "src/controller/tests/cluster/runtime_fixture.h"

// What only the real server can judge: verbs, roles, subresources and discovery.
namespace keelson {
namespace {

class Verbs : public RuntimeTest {
 protected:
  void apply(std::string_view yaml) {
    const Result<std::string> done = cluster().kubectl({"-n", ns_, "create", "-f", "-"}, yaml);
    ASSERT_TRUE(done) << done.error().message();
  }
  Object create_pod(std::string_view name) {
    const Object pod = Object::make(resources::pods(), ns_, name)
                           .with({"spec"}, parse_yaml("containers: [{name: c, image: i}]").value());
    return Object(cluster().request("POST", path("pods"), pod.value()).body);
  }
  // Gives the error's message, which is empty after a success.
  std::string execute(const Plan& plan) {
    const Result<Executed> done = loop_.run(runtime_->execute(plan, {}));
    return done ? "" : done.error().message();
  }
};

TEST_F(Verbs, ReplaceFromAProjectionNeedsOnlyUpdate) {
  const Resource gadgets{"example.com", "v1", "gadgets", "Gadget"};
  ASSERT_TRUE(define(gadgets));
  apply(R"(
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: updater},
 rules: [{apiGroups: ["", example.com], resources: [configmaps, gadgets, gadgets/status],
          verbs: [list, watch, update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: updater},
 roleRef: {kind: Role, name: updater}, subjects: [{kind: User, name: updater}]}
)");
  const std::string all = fmt::format("/apis/example.com/v1/namespaces/{}/gadgets", ns_);
  const Value spec = parse_yaml("{size: 1, unknown: {list: [a, b]}}").value();
  const Object made = Object::make(gadgets, ns_, "g").with({"spec"}, spec).with_label("k", "v");
  ASSERT_TRUE(runs_until([&] { return cluster().request("POST", all, made.value()).ok(); }));

  connect({}, "updater")
      .add({.name = "test",
            .resource = gadgets,
            .reconcile = ObjectReconciler([](const Object& gadget, View& /*view*/) -> Result<Plan> {
              return Plan()
                  .replace(gadget, gadget.with({"spec", "size"}, 2))
                  .replace_status(gadget, Value::map({{"size", 2}}));
            }),
            .caches = {
                {.query = {.resource = gadgets, .ns = ns_}, .fields = {"spec.size", "status"}}}});
  runtime_->start();
  ASSERT_TRUE(runs_until([&] { return cluster().get(all + "/g")["status"]["size"] == 2; }));
  const Object gadget(cluster().get(all + "/g"));
  EXPECT_EQ(gadget["spec"], spec.with("size", 2));
  EXPECT_EQ(gadget.label("k"), "v");
}

TEST_F(Verbs, PostEvicts) {
  connect();
  const Object pod = create_pod("p");
  const Value eviction = Value::map({{"apiVersion", "policy/v1"}, {"kind", "Eviction"}})
                             .with({"deleteOptions", "preconditions", "uid"}, pod.uid());
  EXPECT_EQ(execute(Plan().post(pod, "eviction", eviction)), "");
  EXPECT_TRUE(read("pods", "p").is_null());
}

TEST_F(Verbs, PutScales) {
  connect();
  apply(R"(
{apiVersion: v1, kind: ReplicationController, metadata: {name: r},
 spec: {template: {metadata: {labels: {k: v}}, spec: {containers: [{name: c, image: i}]}}}}
)");
  const Value scale =
      parse_yaml("{apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: 3}}").value();
  EXPECT_EQ(execute(Plan().put(Object(read("replicationcontrollers", "r")), "scale", scale)), "");
  EXPECT_EQ(read("replicationcontrollers", "r")["spec"]["replicas"], 3);
}

TEST_F(Verbs, RemoveTakesAUidAndAPropagation) {
  connect();
  create(resources::secrets(), "s");
  const Object secret(read("secrets", "s"));
  set("secrets", "s", "b25l");
  EXPECT_EQ(execute(Plan().remove(
                secret, {.precondition = Precondition::uid, .propagation = "Foreground"})),
            "");
  EXPECT_EQ(read("secrets", "s")["metadata"]["finalizers"], Value::array({"foregroundDeletion"}));
}

TEST_F(Verbs, RemoveAllDeletesWhatMatchesOnce) {
  connect();
  watch_secrets();
  create(resources::config_maps(), "a");
  for (const char* name : {"kept", "one", "two"}) create(resources::secrets(), name);
  start([](const Object& map, View& view) -> Result<Plan> {
    if (view.list(resources::secrets()).size() == 1) return Plan();
    return Plan().remove_all({.resource = resources::secrets(),
                              .ns = std::string(map.ns()),
                              .fields = FieldSelector::parse("metadata.name!=kept").value()});
  });
  EXPECT_EQ(settle(), 0U);
  const Value left = read("secrets")["items"];
  ASSERT_EQ(left.size(), 1U);
  EXPECT_EQ(left[0]["metadata"]["name"], "kept");
  EXPECT_EQ(testing::metric_sum(metrics::render(), "keelson_writes_total",
                                {R"(verb="deletecollection")"}),
            1);
}

TEST_F(Verbs, AControllerHasOnlyTheRightsOfItsServiceAccount) {
  create(resources::config_maps(), "a");
  connect().add({.name = "test",
                 .resource = resources::config_maps(),
                 .reconcile = ObjectReconciler([](const Object& map, View& view) -> Result<Plan> {
                   if (const auto failure = view.last_failure())
                     return Plan().remember(failure->error.message());
                   return Plan().update(map, map.with({"data", "k"}, "written"));
                 }),
                 .client = ClientOptions{.name = "test", .service_account = Key(ns_, "robot")}});
  runtime_->start();
  const auto failure = [&] { return runtime_->remembered("test", Key(ns_, "a")); };
  ASSERT_TRUE(runs_until([&] { return !failure().is_null(); }));
  EXPECT_TRUE(failure().as_string().contains(fmt::format("system:serviceaccount:{}:robot", ns_)));
}

TEST_F(Verbs, DiscoveryFollowsACrdThatComesAndGoes) {
  const Published<ApiResources> served = connect().discovery();
  const auto serves = [&](std::string_view kind) {
    return served.latest()->find("", kind) != nullptr;
  };
  ASSERT_TRUE(runs_until([&] { return serves("Pod"); }));
  EXPECT_FALSE(serves("Widget"));
  ASSERT_TRUE(define({"example.com", "v1", "widgets", "Widget"}));
  ASSERT_TRUE(runs_until([&] { return serves("Widget"); }));
  cluster().request("DELETE",
                    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com");
  EXPECT_TRUE(runs_until([&] { return !serves("Widget"); }));
}

TEST(Program, DoesNotStartWithCachesThatConflict) {
  std::array<std::string, 4> arguments{"test", "--once",
                                       "--status-addr=", "--kubeconfig=" + cluster().kubeconfig()};
  std::array argv{arguments[0].data(), arguments[1].data(), arguments[2].data(),
                  arguments[3].data()};
  const Program program{.name = "test",
                        .caches = {{.query = {.resource = resources::pods(), .ns = "a"}},
                                   {.query = {.resource = resources::pods(), .ns = "b"}}}};
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(run_program(program, argv.size(), argv.data()), 1);
  EXPECT_TRUE(::testing::internal::GetCapturedStderr().contains("two caches of pods"));
}

}  // namespace
}  // namespace keelson
