#include "tests/simulation/tests/runtime_fixture.h"

// No write may drop what its reconciler did not read.
namespace keelson::simulation {
namespace {

class Edits : public SimulatedRuntime {
 protected:
  Edits() {
    create(named(resources::pods(), "p")
               .with({"metadata", "finalizers"}, Value::array({"other.io/keep"}))
               .with({"spec"}, yaml(R"({nodeName: node, tolerations: [{key: a}, {key: b}],
                   containers: [{name: c, image: old, args: [x]}, {name: d, image: old}]})")));
    set(resources::pods(), "p", {"status", "conditions"},
        yaml(R"([{type: Ready, status: "True"}])"));
  }

  static CacheOptions pods_with(FieldMask fields) {
    return {.query = {.resource = resources::pods()}, .fields = std::move(fields)};
  }
  Value pod() { return stored(resources::pods(), "p"); }
  // Runs a controller of Pods that are cut down to `fields`, and gives its warnings.
  std::string warnings_of(ObjectReconciler reconcile, FieldMask fields) {
    log::configure(log::Level::warning, log::Format::plain);
    ::testing::internal::CaptureStderr();
    start(resources::pods(), std::move(reconcile), {pods_with(std::move(fields))});
    return ::testing::internal::GetCapturedStderr();
  }
};

Result<Plan> hold_while_owner_exists(const Object& pod, View& view) {
  return view.get(resources::services(), "a", "owner")
             ? Plan().add_finalizer(pod, "example.com/mine")
             : Plan().remove_finalizer(pod, "example.com/mine");
}

TEST_F(Edits, KeepTheFinalizersOfOthers) {
  start(resources::pods(), hold_while_owner_exists,
        {{.query = {.resource = resources::pods()}, .projection = identity_of},
         {.query = {.resource = resources::services()}}});
  EXPECT_EQ(pod()["metadata"]["finalizers"], Value::array({"other.io/keep", "example.com/mine"}));
  ASSERT_TRUE(store_.remove(Actor::user, Object(owner())));
  pass(1s);
  EXPECT_EQ(pod()["metadata"]["finalizers"], Value::array({"other.io/keep"}));
}

TEST_F(Edits, SetAConditionOnceBesideThoseOfOthers) {
  start(resources::pods(),
        [](const Object& /*pod*/, View& /*view*/) -> Result<Plan> {
          return Plan().set_condition("Mine", true, "Because");
        },
        {pods_with({"spec.nodeName"})});
  pass(1min);
  const Value conditions = pod()["status"]["conditions"];
  ASSERT_EQ(conditions.size(), 2U);
  EXPECT_EQ(conditions[0], yaml(R"({type: Ready, status: "True"})"));
  EXPECT_EQ(conditions[1]["type"], "Mine");
  EXPECT_EQ(conditions[1]["observedGeneration"], 1);
  EXPECT_EQ(count("PATCH", "/pods/p"), 1U);
  EXPECT_EQ(count("GET", "/pods/p"), 1U);
}

Object with_new_image(const Object& pod) {
  const Value& containers = pod["spec"]["containers"];
  return pod.with({"spec", "containers"},
                  Value::array({containers[0].with("image", "new"), containers[1]}));
}

Result<Plan> update_image(const Object& pod, View& /*view*/) {
  return Plan().update(pod, with_new_image(pod));
}

Value containers_with_new_image() {
  return yaml("[{name: c, image: new, args: [x]}, {name: d, image: old}]");
}

TEST_F(Edits, MergeTheItemsOfAListByTheirKey) {
  start(resources::pods(), update_image,
        {pods_with({"spec.containers.name", "spec.containers.image"})});
  EXPECT_EQ(pod()["spec"]["containers"], containers_with_new_image());
}

TEST_F(Edits, RefuseItemsThatWereReadWithoutTheirKey) {
  EXPECT_TRUE(warnings_of(update_image, {"spec.containers.image"}).contains("spec.containers"));
  EXPECT_EQ(count("PATCH", "/pods/p"), 0U);
}

TEST_F(Edits, RefuseItemsThatShareAKey) {
  set(resources::pods(), "p", {"spec", "containers"},
      yaml("[{name: c, image: old, args: [x]}, {name: c, image: old}]"));
  EXPECT_TRUE(warnings_of(update_image, {"spec.containers.name", "spec.containers.image"})
                  .contains("spec.containers"));
  EXPECT_EQ(count("PATCH", "/pods/p"), 0U);
}

TEST_F(Edits, RefuseByNameAListWithoutKeysThatWasNotRead) {
  const auto tolerate = [](const Object& pod, View& /*view*/) -> Result<Plan> {
    return Plan().update(pod, pod.with({"spec", "tolerations"}, yaml("[{key: mine}]")));
  };
  EXPECT_TRUE(warnings_of(tolerate, {"spec.nodeName"}).contains("spec.tolerations"));
  EXPECT_EQ(count("POST", "/events"), 1U);
  EXPECT_EQ(pod()["spec"]["tolerations"], yaml("[{key: a}, {key: b}]"));
}

TEST_F(Edits, OfOneListInOnePlanAddUp) {
  const auto finalizers_after = [&](Plan (*plan_for)(const Object&)) {
    EXPECT_TRUE(loop_.run(runtime_->execute(plan_for(Object(pod())), {})));
    return pod()["metadata"]["finalizers"];
  };
  EXPECT_EQ(finalizers_after([](const Object& pod) {
              return Plan().add_finalizer(pod, "x.io/a").add_finalizer(pod, "x.io/b");
            }),
            Value::array({"other.io/keep", "x.io/a", "x.io/b"}));
  EXPECT_EQ(finalizers_after([](const Object& pod) {
              return Plan().remove_finalizer(pod, "x.io/a").remove_finalizer(pod, "x.io/b");
            }),
            Value::array({"other.io/keep"}));
}

TEST_F(Edits, OfOneListWithoutKeysLeaveTheLast) {
  const Object read(pod());
  const auto tolerating = [&](std::string_view list) {
    return read.with({"spec", "tolerations"}, yaml(list));
  };
  ASSERT_TRUE(loop_.run(runtime_->execute(
      Plan().update(read, tolerating("[{key: c}]")).update(read, tolerating("[{key: d}]")), {})));
  EXPECT_EQ(pod()["spec"]["tolerations"], yaml("[{key: d}]"));
}

TEST_F(Edits, ReplaceAnObjectOfWhichOnlyTheMetadataWasListed) {
  const Object read = identity_of(Object(pod()));
  const Value spec = pod()["spec"];
  ASSERT_TRUE(loop_.run(runtime_->execute(Plan().replace(read, read.with_label("k", "v")), {})));
  EXPECT_EQ(pod()["metadata"]["labels"]["k"], "v");
  EXPECT_EQ(pod()["spec"], spec);
}

// Its cache is ended or widened between the plan's first write and its edit.
class EditsOfALostCache : public Edits {
 protected:
  void check_after(const std::function<void()>& change_the_cache) {
    runtime_->add(
        {.name = "test",
         .resource = resources::pods(),
         .reconcile = ObjectReconciler([](const Object& pod, View& /*view*/) -> Result<Plan> {
           return Plan()
               .apply(named(resources::secrets(), "first"))
               .update(pod, with_new_image(pod));
         }),
         .caches = {pods_with({"spec.containers.name", "spec.containers.image"})}});
    runtime_->start();
    for (int i = 0; i < 1000 && count("PATCH", "/secrets/first") == 0; ++i) pass(1ms);
    ASSERT_EQ(count("PATCH", "/secrets/first"), 1U);
    change_the_cache();
    pass(1s);
    EXPECT_EQ(pod()["spec"]["containers"], containers_with_new_image());
  }
};

TEST_F(EditsOfALostCache, DropNothingWhenTheControllerIsRemoved) {
  check_after([&] { runtime_->remove("test"); });
}

TEST_F(EditsOfALostCache, DropNothingWhenTheCacheIsWidened) {
  check_after([&] { runtime_->watch(pods_with({})); });
}

}  // namespace
}  // namespace keelson::simulation
