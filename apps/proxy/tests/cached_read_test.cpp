#include "apps/proxy/serve/cached_read.h"

#include <gtest/gtest.h>

#include "keelson/api/protobuf_serving.h"
#include "keelson/async/loop.h"

#include "apps/proxy/serve/read_cost.h"
#include "apps/proxy/tests/pods.h"

namespace keelson::proxy::cached_read_test {
namespace {

constexpr std::string_view kEither = "application/vnd.kubernetes.protobuf, */*";

class CachedRead : public ::testing::Test {
 protected:
  CachedRead() {
    store.list_began();
    store.list_ended("1");
  }

  // `spec` has more members for the Pod's spec, each after a comma.
  Value write(std::string_view name, std::string_view spec = {},
              WatchSink::Event event = WatchSink::Event::modified) {
    const Object pod = from_wire(fmt::format(
        R"({{"kind":"Pod","apiVersion":"v1","metadata":{{"name":"{0}","namespace":"shop",)"
        R"("resourceVersion":"{1}","labels":{{"app":"{0}"}}}},)"
        R"("spec":{{"containers":null,"nodeName":"{0}"{2}}},"status":{{}}}})",
        name, ++version, spec));
    store.changed(event, pod);
    cacher->snapshot();
    return pod.value();
  }

  ReadRequest parse(std::string_view query, std::string_view accept = kEither) const {
    const std::string target = fmt::format("/api/v1/namespaces/shop/pods{}", query);
    const Call call{.request = {.target = target, .headers = {{"accept", std::string(accept)}}},
                    .attributes = Attributes::parse("GET", target).value()};
    return ReadRequest::parse(call, layout->resource(), layout->protobuf_part()).value();
  }

  std::optional<http::Response> ask(std::string_view query, std::string_view accept = kEither) {
    return loop.run(read_from_cache(cacher, parse(query, accept)));
  }

  std::string body_of(http::Response& reply) {
    return loop.run(reply.body.read_all(64U << 20U)).value();
  }

  // Each as {type, object}.
  std::vector<Value> protobuf_events(http::Response& reply) {
    EXPECT_EQ(reply.headers.get("content-type"), protobuf::kWatchContentType);
    protobuf::Splitter splitter(protobuf::Splitter::Shape::watch);
    splitter.feed(body_of(reply));
    std::vector<Value> events;
    for (std::string_view frame; !(frame = splitter.next().value()).empty();) {
      const protobuf::Event event = protobuf::read_event(frame).value();
      events.push_back(Value::array({event.type, protobuf::decode(event.object).value().value}));
    }
    EXPECT_FALSE(splitter.is_inside_frame());
    return events;
  }

  Loop loop{Loop::Time::simulated};
  std::shared_ptr<const Layout> layout = std::make_shared<const Layout>(
      resources::pods(), Value::map({{"kind", "PodList"}}), Encoding::protobuf);
  Store store{layout};
  Mailbox<BarrierRequest> barrier{1};
  Mailbox<StoreListener> listeners{1};
  std::shared_ptr<SerializationCache> shared = std::make_shared<SerializationCache>(1U << 20U);
  std::shared_ptr<Cacher> cacher =
      std::make_shared<Cacher>(std::make_shared<const ResourceHandle>(
                                   layout, store.published(), barrier.sender(), listeners.sender()),
                               shared);
  Version version = 1;
};

std::string large_spec(char letter, std::size_t size) {
  return fmt::format(R"(,"hostname":"{}")", std::string(size, letter));
}

TEST_F(CachedRead, AWatchInProtobufHasEveryKindOfEvent) {
  for (const std::string& spec : {std::string(), large_spec('x', 100'000)}) {
    auto watch = ask(
        fmt::format("?watch=1&timeoutSeconds=5&allowWatchBookmarks=1&resourceVersion={}", version));
    const std::vector<Value> expected = {
        Value::array({"ADDED", write("a", spec)}), Value::array({"MODIFIED", write("a", spec)}),
        Value::array({"DELETED", write("a", spec, WatchSink::Event::deleted)})};
    std::vector<Value> events = protobuf_events(watch.value());
    ASSERT_EQ(events.size(), 4U);
    EXPECT_EQ(events[3][0], "BOOKMARK");
    EXPECT_EQ(events[3][1].at({"metadata", "resourceVersion"}), std::to_string(version));
    events.pop_back();
    EXPECT_TRUE(events == expected);
  }
  auto watch = ask("?watch=1&resourceVersion=1&labelSelector=none");
  store.absent();
  cacher->snapshot();
  const Value status = protobuf_events(watch.value()).at(0)[1];
  EXPECT_EQ(status["code"], 410);
  EXPECT_EQ(status["reason"], "Expired");
}

TEST_F(CachedRead, OnlyRepliesWithAnUnknownFieldAreInJson) {
  write("known");
  auto open = ask("?watch=1&resourceVersion=2");
  write("newer", R"(,"fromTheFuture":7)");
  EXPECT_TRUE(protobuf_events(open.value()).empty());
  write("gone", R"(,"fromTheFuture":7)");
  write("gone", "", WatchSink::Event::deleted);
  for (const char* query :
       {"?resourceVersion=0", "/newer?resourceVersion=0",
        "?watch=1&timeoutSeconds=1&resourceVersion=0",
        "?watch=1&timeoutSeconds=1&resourceVersion=2",
        "?watch=1&timeoutSeconds=1&resourceVersion=2&labelSelector=app%3Dgone"}) {
    SCOPED_TRACE(query);
    http::Response reply = ask(query).value();
    EXPECT_EQ(reply.headers.get("content-type"), "application/json");
    EXPECT_TRUE(body_of(reply).contains(R"("fromTheFuture":7)"));
    EXPECT_FALSE(ask(query, protobuf::kContentType));
  }
  for (const char* query : {"?resourceVersion=0&labelSelector=app%3Dknown",
                            "/known?resourceVersion=0", "/missing?resourceVersion=0",
                            "?watch=1&resourceVersion=0&fieldSelector=spec.nodeName%3Dknown"}) {
    EXPECT_TRUE(ask(query).value().headers.get("content-type").starts_with(protobuf::kContentType))
        << query;
  }
  EXPECT_TRUE(
      ask("/newer?resourceVersion=0",
          "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"));
}

TEST_F(CachedRead, SlowWatchersShareLargeObjectsWithinALimitAndGiveThemBack) {
  struct Watcher {
    http::Response reply;
    Value expected;
    std::string received = {};
  };
  std::vector<Watcher> watchers;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    const Value pod = write(name, large_spec(name[0], 300'000));
    for (int i = 0; i < 4; ++i) {
      Watcher& watcher = watchers.emplace_back(
          ask(fmt::format("?watch=1&timeoutSeconds=1&resourceVersion=1&labelSelector=app%3D{}",
                          name),
              "application/json")
              .value(),
          pod);
      watcher.received = loop.run(watcher.reply.body.read()).value();
      EXPECT_LT(watcher.received.size(), 33'000U);
      EXPECT_EQ(shared->held_bytes() / 300'000, std::min<std::size_t>(name[0] - 'a' + 1, 3));
    }
  }
  for (Watcher& watcher : watchers) {
    EXPECT_TRUE(parse_json(watcher.received + body_of(watcher.reply)).value()["object"] ==
                watcher.expected);
  }
  EXPECT_EQ(shared->held_bytes(), 0U);
}

TEST_F(CachedRead, ACompressedListIsSentAgainUntilSomethingChanges) {
  for (int i = 0; i < 2000; ++i) write(std::to_string(i));
  const auto list = [&](std::string_view query, std::string_view accept = kEither) {
    ReadRequest read = parse(fmt::format("?resourceVersion=0{}", query), accept);
    read.accepts_gzip = true;
    return loop.run(read_from_cache(cacher, std::move(read))).value();
  };
  // Only a reply that was kept has a length before it is read.
  EXPECT_FALSE(list("", "application/json").body.length()) << "this reader leaves early";
  http::Response first = list("", "application/json");
  EXPECT_FALSE(first.body.length());
  const std::string bytes = body_of(first);
  http::Response again = list("", "application/json");
  EXPECT_EQ(again.body.length(), bytes.size());
  EXPECT_EQ(again.headers.get("content-encoding"), "gzip");
  http::Response selected = list("&labelSelector=app!%3D7", "application/json");
  EXPECT_NE(body_of(selected), bytes);
  EXPECT_EQ(list("").headers.get("content-type"), protobuf::kContentType);

  write("new");
  http::Response changed = list("", "application/json");
  EXPECT_NE(body_of(changed), bytes);
  EXPECT_EQ(body_of(again), bytes);
}

TEST_F(CachedRead, ObjectsThatComeFirstAreNoMoreLikelyToMatch) {
  for (int i = 1000; i < 3000; ++i) write(std::to_string(i));
  const LabelSelector first = LabelSelector::parse("app in (1000,1001,1002,1003)").value();
  const Cursor cursor(store.snapshot().contents, Selection::make(*layout, "", first, {}).value());
  EXPECT_LE(cursor.estimate_matches(), 8U);
}

TEST_F(CachedRead, AListIsCheaperForwardedWhenItsProofWouldCoverFarMore) {
  for (int i = 0; i < 1000; ++i) write(std::to_string(i));
  for (const char* query : {"?limit=1", "?labelSelector=app%3D7", "?limit=100&labelSelector=app",
                            "?resourceVersion=5000&fieldSelector=spec.nodeName%3D7"}) {
    EXPECT_TRUE(cheaper_forwarded(parse(query), store.snapshot())) << query;
  }
  for (const char* query : {"", "?limit=500", "?labelSelector=app", "?limit=1&resourceVersion=0",
                            "?labelSelector=app%3D7&resourceVersion=9", "?watch=1&labelSelector=a",
                            "?limit=500&fieldSelector=spec.nodeName%3D7"}) {
    EXPECT_FALSE(cheaper_forwarded(parse(query), store.snapshot())) << query;
  }
}

}  // namespace
}  // namespace keelson::proxy::cached_read_test
