#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/client/api_resources.h"
#include "keelson/client/streams.h"
#include "keelson/http/url.h"
#include "keelson/testing/control_plane.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "apps/endpoints/names.h"
#include "examples/operator/site.h"
#include "tests/simulation/fake_server.h"

// What the simulation takes an API server to do. Each test runs against the fake and the real one.
namespace keelson::simulation {
namespace {

Value yaml(std::string_view text) { return parse_yaml(text).value(); }

template <class T>
std::string result_of(const Result<T>& result) {
  return result ? "ok" : fmt::format("{} {}", result.error().code(), result.error().reason());
}

testing::ControlPlane start_real_server() {
  auto plane =
      testing::ControlPlane::start({.controllers = {"namespace", "garbagecollector"}}).value();
  plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                yaml(read_file("examples/operator/crd.yaml").value()));
  return plane;
}

ClusterConfig real_server() {
  static const testing::ControlPlane kPlane = start_real_server();
  return ClusterConfig::load(kPlane.kubeconfig()).value();
}

class Contract : public ::testing::TestWithParam<std::string> {
 protected:
  Contract() {
    const std::string_view test = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    ns_ = to_lower(test.substr(0, std::min<std::size_t>(test.find('/'), 60)));
    run(client_.create(resources::namespaces(), Object::make(resources::namespaces(), "", ns_)))
        .value();
    store_.compact();
    background_.spawn(store_.keep_house([] { return 1ms; }));
  }

  template <class T>
  T run(Task<T> task) {
    return loop_.run(std::move(task));
  }

  Object object(const Resource& resource, std::string_view name, std::string_view text = "{}") {
    const Object blank = Object::make(resource, ns_, name);
    return Object(apply_merge_patch(blank.value(), yaml(text)));
  }
  Result<Object> create(const Resource& resource, std::string_view name,
                        std::string_view text = "{}") {
    return run(client_.create(resource, object(resource, name, text)));
  }
  Result<Object> patch(const Resource& resource, std::string_view name, std::string_view text,
                       std::string subresource = {}) {
    return run(client_.patch(resource, Key(ns_, name), PatchType::merge, yaml(text),
                             {std::move(subresource)}));
  }
  Result<Object> get(const Resource& resource, std::string_view name) {
    return run(client_.get(resource, Key(ns_, name)));
  }
  std::string remove(const Resource& resource, std::string_view name, DeleteOptions options = {}) {
    return result_of(run(client_.remove(resource, Key(ns_, name), std::move(options))));
  }

  static Task<> pause() { co_await sleep_for(50ms); }
  bool eventually(const std::function<bool()>& holds) {
    for (const Instant end = now() + 120s; now() < end; loop_.run(pause())) {
      if (holds()) return true;
    }
    return false;
  }
  bool serves_sites() {
    return eventually([&] {
      return run(client_.find_kind("example.com/v1", "Site")).value_or(Resource()) == kSites;
    });
  }
  bool goes(const Resource& resource, const Key& key) {
    return eventually([&] { return result_of(run(client_.get(resource, key))) == "404 NotFound"; });
  }

  // The next event but a plain bookmark, as "added a", or the error.
  std::string next(EventStream& stream) {
    const auto event = run(stream.next(60s));
    if (!event || !*event) return event ? "end" : result_of(event);
    const auto& [type, about] = **event;
    if (type == WatchEvent::Type::bookmark) return next(stream);
    latest_ = about;
    constexpr std::array kTypes{"added ", "modified ", "deleted ", "", "listed"};
    return kTypes[static_cast<int>(type)] + std::string(about.name());
  }

  const Resource& maps_ = resources::config_maps();
  Loop loop_;
  Store store_;
  Client client_ = GetParam() == "real" ? Client::make(real_server()).value()
                                        : Client(std::make_shared<FakeServer>(&store_));
  Scope background_;
  std::string ns_;
  Object latest_{Value()};
};

TEST_P(Contract, CreatesOnceAndOnlyInANamespace) {
  const Object made =
      create(resources::secrets(), "a", "{data: {}, metadata: {labels: {}}}").value();
  EXPECT_FALSE(made.uid().empty());
  EXPECT_TRUE(parse_timestamp(made.metadata()["creationTimestamp"].as_string()));
  EXPECT_EQ(made["type"], "Opaque");
  EXPECT_FALSE(made.value().contains("data") || made.metadata().contains("labels"));
  EXPECT_EQ(get(resources::secrets(), "a").value(), made);
  EXPECT_EQ(result_of(create(resources::secrets(), "a")), "409 AlreadyExists");
  EXPECT_EQ(result_of(create(maps_, "a", "{metadata: {namespace: missing}}")), "404 NotFound");
  EXPECT_EQ(create(maps_, "a", "{metadata: {resourceVersion: '5'}}").error().code(), 500);
  const Object named = create(maps_, "", "{metadata: {generateName: b-}}").value();
  EXPECT_TRUE(named.name().starts_with("b-") && named.name().size() == 7);
}

TEST_P(Contract, VersionsGuardUpdatesAndDeletes) {
  const Object first = create(maps_, "a", "{data: {x: '1', z: '1'}}").value();
  const auto at_first = [&](std::string_view data) {
    return patch(maps_, "a",
                 fmt::format("{{data: {}, metadata: {{resourceVersion: '{}'}}}}", data,
                             first.resource_version()));
  };
  EXPECT_EQ(at_first("{x: '1'}").value().resource_version(), first.resource_version());
  const Object second = at_first("{x: null, w: '2'}").value();
  EXPECT_EQ(second["data"], yaml("{w: '2', z: '1'}"));
  EXPECT_GT(parse_integer(second.resource_version()), parse_integer(first.resource_version()));
  EXPECT_EQ(result_of(at_first("{w: '2'}")), "409 Conflict");
  EXPECT_EQ(result_of(run(client_.update(maps_, first))), "409 Conflict");

  const std::string uid(first.uid());
  EXPECT_EQ(remove(maps_, "a", {uid, std::string(first.resource_version())}), "409 Conflict");
  EXPECT_EQ(remove(maps_, "a", {.uid = "another"}), "409 Conflict");
  EXPECT_EQ(remove(maps_, "a", {uid, std::string(second.resource_version())}), "ok");
  EXPECT_EQ(remove(maps_, "a"), "404 NotFound");
  EXPECT_EQ(result_of(at_first("{}")), "404 NotFound");
  EXPECT_NE(create(maps_, "a").value().uid(), uid);
}

TEST_P(Contract, SomeFieldsCannotChange) {
  const auto refuses = [&](const Resource& resource, std::string_view made, std::string_view edit) {
    create(resource, "a", made).value();
    return result_of(patch(resource, "a", edit)) == "422 Invalid" &&
           patch(resource, "a", "{metadata: {labels: {still: editable}}}");
  };
  EXPECT_TRUE(refuses(resources::secrets(), "{}", "{type: example.com/other}"));
  EXPECT_TRUE(refuses(maps_, "{immutable: true}", "{data: {x: '1'}}"));
  EXPECT_EQ(result_of(patch(maps_, "a", "{immutable: false}")), "422 Invalid");
  EXPECT_TRUE(refuses(resources::role_bindings(), "{roleRef: {kind: ClusterRole, name: view}}",
                      "{roleRef: {name: edit}}"));
  EXPECT_TRUE(refuses(endpoints::slices_resource(), "{addressType: IPv4}", "{addressType: IPv6}"));
}

TEST_P(Contract, ApplyRemovesOnlyWhatItAppliedBefore) {
  const auto apply = [&](std::string_view text) {
    return run(client_.apply(maps_, object(maps_, "a", text))).value();
  };
  apply("{data: {x: '1', z: '1'}}");
  const Value edit = yaml("{data: {theirs: '1', x: '2'}}");
  run(client_.patch(maps_, Key(ns_, "a"), PatchType::merge, edit)).value();
  const Object applied = apply("{data: {x: '1'}}");
  EXPECT_EQ(applied["data"], yaml("{theirs: '1', x: '1'}"));
  EXPECT_EQ(apply("{data: {x: '1'}}").resource_version(), applied.resource_version());
}

TEST_P(Contract, AVersionGuardsAnApplyOnlyOnceTheObjectExists) {
  const auto apply = [&](std::string_view version, std::string_view text) {
    return run(client_.apply(
        maps_, object(maps_, "a", text).with({"metadata", "resourceVersion"}, version)));
  };
  const Result<Object> made = apply("1", "{data: {x: '1'}}");
  ASSERT_EQ(result_of(made), "ok");
  EXPECT_EQ(result_of(apply("1", "{data: {x: '2'}}")), "409 Conflict");
  EXPECT_EQ(result_of(apply(made->resource_version(), "{data: {x: '2'}}")), "ok");
}

TEST_P(Contract, StatusIsApartAndSpecCountsGenerations) {
  ASSERT_TRUE(serves_sites());
  EXPECT_FALSE(run(client_.find_kind("example.com/v1", "Missing")));
  const Object made =
      create(kSites, "a", "{spec: {template: t, title: a}, status: {n: 1}}").value();
  EXPECT_TRUE(made["status"].is_null());
  const Object told = patch(kSites, "a", "{spec: {title: b}, status: {k: 2}}", "status").value();
  EXPECT_EQ(told["spec"], made["spec"]);
  EXPECT_EQ(told.metadata()["generation"], 1);
  const Object edited = patch(kSites, "a", "{spec: {title: c}, status: {k: 3}}").value();
  EXPECT_EQ(edited["status"], yaml("{k: 2}"));
  EXPECT_EQ(edited.metadata()["generation"], 2);
}

TEST_P(Contract, DiscoveryNamesEveryKindAtOnce) {
  const auto served = run(discover_resources(client_)).value();
  EXPECT_EQ(served.require("v1", "Namespace").value(), resources::namespaces());
  EXPECT_EQ(served.require("", "RoleBinding").value(), resources::role_bindings());
}

TEST_P(Contract, PagesShowOneVersionOfWhatIsSelected) {
  for (const char* name : {"d", "a", "c", "e"}) {
    create(maps_, name, "{data: {x: '1'}, metadata: {labels: {app: web}}}").value();
  }
  create(maps_, "b").value();
  const std::string path =
      fmt::format("/api/v1/namespaces/{}/configmaps?labelSelector=app&limit=3", ns_);
  const Value first = run(client_.call({.target = path})).value();
  ASSERT_EQ(first["items"].size(), 3U);
  EXPECT_EQ(Object(first["items"][2]).name(), "d");
  remove(maps_, "e");
  const std::string token = http::escape(first["metadata"]["continue"].as_string());
  const Value second = run(client_.call({.target = path + "&continue=" + token})).value();
  EXPECT_EQ(Object(second["items"][0]).name(), "e");
  EXPECT_EQ(second["metadata"], first["metadata"].without("continue"));

  const auto cut = run(client_.list({.resource = maps_,
                                     .ns = ns_,
                                     .fields = FieldSelector::parse("metadata.name=c").value(),
                                     .metadata_only = true}));
  ASSERT_EQ(cut.value().size(), 1U);
  EXPECT_EQ(cut->front().label("app"), "web");
  EXPECT_TRUE(cut->front()["data"].is_null());
}

TEST_P(Contract, AWatchTellsOfEnteringAndLeavingItsSelection) {
  const Query query{.resource = maps_, .ns = ns_, .labels = LabelSelector::parse("app").value()};
  const std::string start(create(maps_, "a").value().resource_version());
  patch(maps_, "a", "{metadata: {labels: {app: web}}}").value();
  EventStream stream = run(EventStream::open(client_, query, {.after_version = start})).value();
  EXPECT_EQ(next(stream), "added a");
  const Object changed = patch(maps_, "a", "{data: {x: '1'}}").value();
  EXPECT_EQ(next(stream), "modified a");
  EXPECT_EQ(latest_, changed.without({"metadata", "managedFields"}));
  const Object left = patch(maps_, "a", "{metadata: {labels: null}}").value();
  EXPECT_EQ(next(stream), "deleted a");
  EXPECT_EQ(latest_.resource_version(), left.resource_version());
  EXPECT_EQ(latest_.label("app"), "web");
}

TEST_P(Contract, AStreamedListEndsWithABookmarkAndGoesOn) {
  const Object made = create(maps_, "a", "{data: {x: '1'}}").value();
  const Query query{.resource = maps_, .ns = ns_, .metadata_only = true};
  EventStream stream = run(EventStream::open(client_, query, {.initial_events = true})).value();
  const std::string first = next(stream);
  if (first.starts_with("500") && GetParam() == "real") GTEST_SKIP() << "this etcd is too old";
  EXPECT_EQ(first, "added a");
  EXPECT_EQ(next(stream), "listed");
  EXPECT_GE(parse_integer(latest_.resource_version()), parse_integer(made.resource_version()));
  remove(maps_, "a");
  EXPECT_EQ(next(stream), "deleted a");
  EXPECT_GT(parse_integer(latest_.resource_version()), parse_integer(made.resource_version()));
}

TEST_P(Contract, AWatchEndsInTimeOrAtALostVersion) {
  const Query query{.resource = maps_, .ns = ns_};
  const std::string start(create(maps_, "a").value().resource_version());
  auto brief = run(EventStream::open(client_, query, {.after_version = start, .lifetime = 1s}));
  EXPECT_EQ(next(brief.value()), "end");
  // The real server's history of a kind begins when the kind is installed.
  ASSERT_TRUE(serves_sites());
  auto lost = run(EventStream::open(client_, {kSites}, {.after_version = "1"}));
  EXPECT_EQ(next(lost.value()), "410 Expired");
}

// A client that saw a history which a restore has undone asks for such versions.
TEST_P(Contract, AVersionFromTheFutureIsRefusedForAListAndAwaitedByAWatch) {
  const Query query{.resource = maps_, .ns = ns_};
  const std::string future = std::to_string(
      parse_integer(create(maps_, "a").value().resource_version()).value() + 1'000'000);
  auto waiting = run(EventStream::open(client_, query, {.after_version = future, .lifetime = 1s}));
  create(maps_, "b").value();
  EXPECT_EQ(next(waiting.value()), "end");
  // The short timeout leaves no time for the retries that the refusal invites.
  const Listing listing{.query = query, .not_older_than = future, .begin = [] {}};
  const Client impatient = client_.with({.timeout = 3900ms});
  EXPECT_TRUE(eventually([&] {
    return result_of(run(list_in_pages(impatient, listing))) == "504 ResourceVersionTooLarge";
  }));
}

TEST_P(Contract, AFinalizerHoldsAnObject) {
  create(maps_, "a", "{metadata: {finalizers: [example.com/a]}}").value();
  EXPECT_EQ(remove(maps_, "a"), "ok");
  const Object held = get(maps_, "a").value();
  EXPECT_TRUE(held.is_deleting());
  EXPECT_EQ(remove(maps_, "a"), "ok");
  EXPECT_EQ(result_of(patch(maps_, "a", "{metadata: {finalizers: [example.com/b]}}")),
            "422 Invalid");
  const Object last = patch(maps_, "a", "{metadata: {finalizers: null}}").value();
  EXPECT_EQ(last.resource_version(), held.resource_version());
  EXPECT_EQ(result_of(get(maps_, "a")), "404 NotFound");
}

TEST_P(Contract, ATerminatingNamespaceIsEmptiedAndTakesNothingNew) {
  const Key ns("", ns_);
  create(maps_, "held", "{metadata: {finalizers: [example.com/a]}}").value();
  create(maps_, "plain").value();
  run(client_.remove(resources::namespaces(), ns)).value();
  EXPECT_TRUE(goes(maps_, Key(ns_, "plain")));
  EXPECT_EQ(result_of(create(maps_, "new")), "403 NamespaceTerminating");
  const Object terminating = run(client_.get(resources::namespaces(), ns)).value();
  EXPECT_TRUE(terminating.is_deleting());
  EXPECT_EQ(terminating.label("kubernetes.io/metadata.name"), ns_);
  patch(maps_, "held", "{metadata: {finalizers: null}}").value();
  EXPECT_TRUE(goes(resources::namespaces(), ns));
}

TEST_P(Contract, DependentsGoWithTheirOwner) {
  const Resource& endpoints = endpoints::endpoints_resource();
  const Object owner = create(resources::services(), "a", "{spec: {ports: [{port: 80}]}}").value();
  create(endpoints, "a").value();
  run(client_.create(maps_, object(maps_, "early").controlled_by(owner))).value();
  create(maps_, "free").value();
  remove(resources::services(), "a");
  EXPECT_EQ(result_of(get(endpoints, "a")), "404 NotFound");
  run(client_.create(maps_, object(maps_, "late").controlled_by(owner))).value();
  EXPECT_TRUE(goes(maps_, Key(ns_, "early")) && goes(maps_, Key(ns_, "late")));
  EXPECT_TRUE(get(maps_, "free"));
}

INSTANTIATE_TEST_SUITE_P(Servers, Contract, ::testing::Values("fake", "real"),
                         [](const auto& tested) { return tested.param; });

}  // namespace
}  // namespace keelson::simulation
