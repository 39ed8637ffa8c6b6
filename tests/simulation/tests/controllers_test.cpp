#include "tests/simulation/tests/runtime_fixture.h"

// Many controllers on one runtime: what they share, and how they come and go.
namespace keelson::simulation {
namespace {

Result<Plan> remember_object(const Object& object, View& /*view*/) {
  return Plan().remember(object.value());
}

Controller pod_reader(std::string name, FieldMask fields) {
  return {.name = std::move(name),
          .resource = resources::pods(),
          .reconcile = ObjectReconciler(remember_object),
          .caches = {{.query = {.resource = resources::pods()}, .fields = std::move(fields)}}};
}

std::vector<Key> the_owner(const Change& /*change*/, View& /*view*/) { return {Key("a", "owner")}; }

class Controllers : public SimulatedRuntime {
 protected:
  Controllers() {
    create(named(resources::pods(), "p")
               .with({"spec"}, yaml("{nodeName: node, hostname: host, priority: 1}")));
  }

  Value seen_by(std::string_view controller, std::string_view name = "p") {
    return runtime_->remembered(controller, Key("a", name));
  }
  std::function<void()> edit_of(std::string_view field) {
    return [this, field] { set(resources::pods(), "p", {"spec", field}, store_.version()); };
  }
};

TEST_F(Controllers, ShareOneWatchThatEndsWithItsLastUser) {
  runtime_->add(pod_reader("nodes", {"spec.nodeName"}));
  start(pod_reader("hosts", {"spec.hostname"}));
  EXPECT_EQ(server_->open_watches, 1U);
  EXPECT_EQ(seen_by("nodes")["spec"], yaml("{nodeName: node, hostname: host}"));

  const std::size_t requests = server_->received.size();
  runtime_->remove("nodes");
  EXPECT_EQ(runs_after("hosts", edit_of("hostname")), 1);
  EXPECT_EQ(server_->received.size(), requests);
  runtime_->remove("hosts");
  pass(1s);
  EXPECT_EQ(server_->open_watches, 0U);
  EXPECT_EQ(runtime_->cache(resources::pods()), nullptr);
}

TEST_F(Controllers, AreWokenOnlyByTheFieldsThatTheyDeclared) {
  Controller triggered = pod_reader("triggered", {"spec.nodeName"});
  triggered.resource = resources::services();
  triggered.triggers = {{.resource = resources::pods(), .keys = the_owner}};
  runtime_->add(triggered);
  runtime_->add(pod_reader("hosts", {"spec.hostname"}));
  start(pod_reader("nodes", {"spec.nodeName"}));
  for (const char* controller : {"nodes", "triggered"}) {
    EXPECT_EQ(runs_after(controller, edit_of("priority")), 0) << controller;
    EXPECT_EQ(runs_after(controller, edit_of("hostname")), 0) << controller;
    EXPECT_EQ(runs_after(controller, edit_of("nodeName")), 1) << controller;
  }
}

TEST_F(Controllers, AreNotWokenByWhatTheirOwnSelectorLeavesOut) {
  for (const auto& [name, selector] :
       {std::pair("all", "status.phase!=Failed"),
        std::pair("running", "status.phase!=Failed,status.phase!=")}) {
    Controller controller = pod_reader(name, {"spec.hostname", "status.phase"});
    controller.caches[0].query.fields = FieldSelector::parse(selector).value();
    controller.caches[0].may_widen = true;
    start(controller);
  }
  EXPECT_EQ(runtime_->cache(resources::pods())->options().query.fields.text(),
            "status.phase!=Failed");
  EXPECT_EQ(runs_after("all", edit_of("hostname")), 1);
  EXPECT_EQ(runs_after("running", edit_of("hostname")), 0);
  for (const char* phase : {"Running", ""}) {
    const auto enter_phase = [&] { set(resources::pods(), "p", {"status", "phase"}, phase); };
    EXPECT_EQ(runs_after("running", enter_phase), 1) << phase;
  }
}

TEST_F(Controllers, WidenARunningWatchAndStayReady) {
  start(pod_reader("nodes", {"spec.nodeName"}));
  runtime_->add(pod_reader("hosts", {"spec.hostname"}));
  EXPECT_TRUE(runtime_->unready(0s).empty());
  pass(1ms);
  EXPECT_TRUE(seen_by("hosts").is_null());
  pass(1s);
  EXPECT_EQ(seen_by("hosts")["spec"]["hostname"], "host");
  EXPECT_EQ(server_->open_watches, 1U);
}

TEST_F(Controllers, NoticeARestoreWhileAWatchIsWidened) {
  Store backup;
  for (const Object& object :
       {Object::make(resources::namespaces(), "", "a"), named(resources::pods(), "p")})
    ASSERT_TRUE(backup.create(Actor::user, object));
  int restores = 0;
  runtime_->on_restore([&] { ++restores; });
  start(pod_reader("nodes", {"spec.nodeName"}));
  edit_of("nodeName")();
  runtime_->add(pod_reader("hosts", {"spec.hostname"}));
  pass(1s);
  EXPECT_EQ(restores, 0);

  server_->store = &backup;
  runtime_->add(pod_reader("priorities", {"spec.priority"}));
  pass(1s);
  EXPECT_EQ(restores, 1);
  runtime_.reset();
}

TEST_F(Controllers, RepairWhatWasDeletedWhileItsWatchWasWidened) {
  start(
      resources::services(),
      [](const Object& /*owner*/, View& /*view*/) -> Result<Plan> {
        return Plan().apply(named(resources::pods(), "child"));
      },
      pod_reader("", {"spec.nodeName"}).caches);
  runtime_->add(pod_reader("hosts", {"spec.hostname"}));
  ASSERT_TRUE(store_.remove(Actor::user, named(resources::pods(), "child")));
  pass(1s);
  EXPECT_FALSE(stored(resources::pods(), "child").is_null());
}

TEST_F(Controllers, ThatConflictAreRefusedAndChangeNothing) {
  start(pod_reader("nodes", {"spec.nodeName"}));
  Controller narrow = pod_reader("narrow", {});
  narrow.caches[0].query.ns = "b";
  narrow.caches.push_back({.query = {.resource = resources::secrets()}});
  EXPECT_TRUE(runtime_->try_add(narrow).error().message().contains("two caches of pods"));
  EXPECT_FALSE(runtime_->add_cache(narrow.caches[0]));
  EXPECT_FALSE(runtime_->try_add(pod_reader("nodes", {})));
  EXPECT_FALSE(runtime_->set_controllers("group", {pod_reader("fine", {}), narrow}));
  EXPECT_EQ(runtime_->cache(resources::secrets()), nullptr);
  EXPECT_EQ(runtime_->cache(resources::pods())->options().fields, FieldMask{"spec.nodeName"});
  EXPECT_EQ(runs_after("nodes", edit_of("nodeName")), 1);
}

TEST_F(Controllers, OfAGroupComeAndGo) {
  runtime_->start();
  ASSERT_TRUE(
      runtime_->set_controllers("group", {pod_reader("stays", {}), pod_reader("goes", {})}));
  pass(1s);
  EXPECT_EQ(runs_after("stays",
                       [&] {
                         ASSERT_TRUE(runtime_->set_controllers(
                             "group", {pod_reader("stays", {}), pod_reader("comes", {})}));
                       }),
            0);
  EXPECT_FALSE(seen_by("comes").is_null());
  EXPECT_EQ(runs_after("goes", edit_of("nodeName")), 0);

  Controller moved{.name = "stays",
                   .resource = resources::services(),
                   .reconcile = ObjectReconciler(remember_object)};
  ASSERT_TRUE(runtime_->set_controllers("group", {moved}));
  pass(1s);
  EXPECT_EQ(seen_by("stays", "owner")["kind"], "Service");
  EXPECT_EQ(runtime_->cache(resources::pods()), nullptr);
}

Task<Result<Plan>> create_in_a_minute(Key /*key*/, View /*view*/, Client /*client*/) {
  co_await sleep_for(1min);
  co_return Plan().create(named(resources::secrets(), "late"));
}

TEST_F(Controllers, FinishTheirKeysBeforeASuccessorStarts) {
  start({.name = "one",
         .resource = resources::pods(),
         .reconcile = AsyncReconciler(create_in_a_minute)});
  runtime_->remove("one");
  start(pod_reader("one", {}));
  EXPECT_TRUE(seen_by("one").is_null());
  pass(1min);
  EXPECT_EQ(count("POST", "/secrets"), 1U);
  EXPECT_FALSE(seen_by("one").is_null());
}

TEST_F(Controllers, TellTheKeysOfManyResourcesApart) {
  create(named(resources::secrets(), "p"));
  const auto label_with_kind = [](const Key& key, View& view) -> Result<Plan> {
    const auto object = view.get(view.resource(), key);
    return object ? Plan().update(*object, object->with_label("is", view.resource().kind)) : Plan();
  };
  Controller all{.name = "all",
                 .reconcile = KeyReconciler(label_with_kind),
                 .more_resources = {resources::pods(), resources::secrets()}};
  runtime_->start();
  ASSERT_TRUE(runtime_->set_controllers("group", {all}));
  pass(1s);
  EXPECT_EQ(stored(resources::pods(), "p")["metadata"]["labels"]["is"], "Pod");
  EXPECT_EQ(stored(resources::secrets(), "p")["metadata"]["labels"]["is"], "Secret");

  all.more_resources = {resources::secrets(), resources::services()};
  ASSERT_TRUE(runtime_->set_controllers("group", {all}));
  pass(1s);
  EXPECT_EQ(owner()["metadata"]["labels"]["is"], "Service");
  EXPECT_EQ(server_->open_watches, 2U);
  EXPECT_EQ(loop_.run(runtime_->settled()), 0U);
}

TEST_F(Controllers, ForgetAKeyThatAskedAboutAResourceThatIsNotWatched) {
  start({.name = "test",
         .resource = resources::pods(),
         .reconcile = KeyReconciler([](const Key& /*key*/, View& view) -> Result<Plan> {
           return Plan().remember(view.state(resources::nodes()).has_value());
         })});
  EXPECT_EQ(seen_by("test"), false);
  ASSERT_TRUE(store_.remove(Actor::user, named(resources::pods(), "p")));
  pass(1s);
  EXPECT_TRUE(seen_by("test").is_null());
}

TEST_F(Controllers, SeeWholeCrdsBesideDiscovery) {
  const Resource& crds = resources::custom_resource_definitions();
  create(Object::make(crds, "", "things").with({"spec", "group"}, "example.com"));
  const Published<ApiResources> discovered = runtime_->discovery();
  start(crds, remember_object);
  EXPECT_EQ(runtime_->remembered("test", Key("", "things"))["spec"]["group"], "example.com");
  EXPECT_NE(discovered.latest()->find("v1", "Pod"), nullptr);
}

// Some settings, in which each key has a part of its own.
struct Colours {
  std::size_t revision_of(std::string_view key) const {
    return std::hash<std::string_view>{}(by_key[key].as_string());
  }

  Value by_key;
};

TEST_F(Controllers, FollowAPublishedValueOrAPartOfIt) {
  const Published<Colours> colours({yaml("{p: red}")});
  const auto read_whole = [](const Object& pod, View& view,
                             const Published<Colours>& input) -> Result<Plan> {
    return Plan().remember(view.read(input)->by_key[pod.name()]);
  };
  const auto read_part = [](const Object& pod, View& view,
                            const Published<Colours>& input) -> Result<Plan> {
    return Plan().remember(view.read(input, pod.name())->by_key[pod.name()]);
  };
  start({.name = "whole",
         .resource = resources::pods(),
         .reconcile = ObjectReconciler(read_whole, colours)});
  start({.name = "part",
         .resource = resources::pods(),
         .reconcile = ObjectReconciler(read_part, colours)});
  const auto change_another = [&] { colours.publish({yaml("{p: red, q: blue}")}); };
  EXPECT_EQ(runs_after("whole", change_another), 1);
  EXPECT_EQ(runs_after("part", change_another), 0);
  runtime_->remove("whole");
  EXPECT_EQ(runs_after("part", [&] { colours.publish({yaml("{p: green}")}); }), 1);
  EXPECT_EQ(seen_by("part"), "green");
}

std::vector<Key> new_colours(const Colours* before, const Colours& after, View& /*view*/) {
  std::vector<Key> keys;
  for (const Member& member : after.by_key.members()) {
    if (before == nullptr || !before->by_key.contains(member.name()))
      keys.emplace_back("a", member.name());
  }
  return keys;
}

TEST_F(Controllers, GetKeysFromAPublishedValue) {
  const Published<Colours> colours({yaml("{first: red}")});
  start({.name = "test",
         .reconcile = KeyReconciler([](const Key& key, View& /*view*/) -> Result<Plan> {
           return Plan().create(named(resources::secrets(), key.name()));
         }),
         .input_triggers = {InputTrigger(colours, new_colours)}});
  colours.publish({yaml("{first: red, second: blue}")});
  pass(1s);
  EXPECT_EQ(store_.all(resources::secrets()).size(), 2U);
  EXPECT_EQ(count("POST", "/secrets"), 2U);
}

TEST_F(Controllers, HaveAFieldManagerAndALimitOfTheirOwn) {
  const auto label = [](const Object& object, View& /*view*/) -> Result<Plan> {
    return Plan().update(object, object.with_label("k", "v"));
  };
  create(named(resources::pods(), "q"));
  runtime_->add(
      {.name = "shared", .resource = resources::services(), .reconcile = ObjectReconciler(label)});
  start({.name = "own",
         .resource = resources::pods(),
         .reconcile = ObjectReconciler(label),
         .client = ClientOptions{.name = "pod-labeller", .max_in_flight = 1}});
  const auto patches = server_->requests("PATCH", "/pods/");
  ASSERT_EQ(patches.size(), 2U);
  EXPECT_EQ(patches[0].parameter("fieldManager"), "pod-labeller");
  EXPECT_GE(patches[1].time - patches[0].time, 10ms);
  EXPECT_EQ(server_->requests("PATCH", "/services/").at(0).parameter("fieldManager"), "keelson");
}

TEST_F(Controllers, WaitForTheirBatchPeriodButNotWithANewGeneration) {
  start({.name = "test",
         .resource = resources::pods(),
         .reconcile = ObjectReconciler([](const Object& pod, View&) -> Result<Plan> {
           return Plan().update_status(
               pod, pod.labels().with("generation", pod.metadata()["generation"]));
         }),
         .batch_period = 1min,
         .caches = {{.query = {.resource = resources::pods()},
                     .fields = {"metadata.generation", "metadata.labels", "status"}}}});
  const auto status_after = [&](Duration time) {
    pass(time);
    return stored(resources::pods(), "p")["status"];
  };
  EXPECT_EQ(status_after(1s), yaml("{generation: 1}"));
  set(resources::pods(), "p", {"spec", "nodeName"}, "n");
  EXPECT_EQ(status_after(1s), yaml("{generation: 2}"));
  set(resources::pods(), "p", {"metadata", "labels", "a"}, "b");
  EXPECT_EQ(status_after(50s), yaml("{generation: 2}"));
  EXPECT_EQ(status_after(20s), yaml("{generation: 2, a: b}"));
}

TEST_F(Controllers, WriteNothingWhileAWatchIsBrokenAndCatchUpAfter) {
  start(pod_reader("test", {}));
  server_->refuse = [](const scripted::Received& /*call*/) { return 500; };
  server_->cut.notify();
  pass(5s);
  EXPECT_EQ(runs_after("test", [&] { runtime_->enqueue("test", Key("a", "p")); }), 0);
  server_->refuse = nullptr;
  EXPECT_EQ(runs_after("test", [&] { pass(2min); }), 1);
}

TEST_F(Controllers, LoseTheirMemoryOnceWhenTheClusterIsRestored) {
  Store backup;
  for (const Object& object :
       {Object::make(resources::namespaces(), "", "a"), named(resources::pods(), "p")})
    ASSERT_TRUE(backup.create(Actor::user, object));
  int restores = 0;
  runtime_->on_restore([&] { ++restores; });
  start(resources::pods(),
        [](const Object& pod, View& view) -> Result<Plan> {
          return view.remembered().is_null() ? Plan().remember(pod.uid()) : Plan();
        },
        {{.query = {.resource = resources::services()}}});
  ASSERT_EQ(seen_by("test"), stored(resources::pods(), "p")["metadata"]["uid"]);

  server_->store = &backup;
  server_->refuse = [&](const scripted::Received& call) {
    return call.parameter("resourceVersion") == std::to_string(store_.version()) &&
                   call.parameter("watch") == "true" && call.parameter("sendInitialEvents").empty()
               ? 410
               : 0;
  };
  server_->cut.notify();
  pass(1min);
  EXPECT_EQ(restores, 1);
  EXPECT_EQ(seen_by("test"), stored(resources::pods(), "p")["metadata"]["uid"]);
  // Its watches must end before the store that they read.
  runtime_.reset();
}

}  // namespace
}  // namespace keelson::simulation
