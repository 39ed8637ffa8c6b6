#include <deque>
#include <random>

#include "keelson/http/url.h"

#include "apps/proxy/tests/stored.h"

namespace keelson::proxy::store_test {
namespace {

void catch_up(Subscription& subscription, Versions& known) {
  while (const auto event = subscription.next()) {
    EXPECT_EQ(known.contains(event->entry->key()), event->type != "ADDED");
    known[event->entry->key()] = event->version;
    if (event->type == "DELETED") known.erase(event->entry->key());
  }
}

TEST_F(Stored, ListsPastListsAndWatchesAgreeWithAModel) {
  struct Case {
    Selection selection;
    bool (*holds)(const PodFacts&);
    std::vector<Versions> past = {{}, {}};
    Versions watched = {};
    std::unique_ptr<Subscription> watch = {};
  };
  std::array<Case, 7> cases = {{
      {select("", "", ""), [](const PodFacts&) { return true; }},
      {select("a", "", ""), [](const PodFacts& pod) { return pod.ns == "a"; }},
      {select("", "app=a", ""), [](const PodFacts& pod) { return pod.app == "a"; }},
      {select("", "", "spec.nodeName=a"), [](const PodFacts& pod) { return pod.node == "a"; }},
      {select("", "", "metadata.name=a"), [](const PodFacts& pod) { return pod.name == "a"; }},
      {select("b", "", "metadata.name=a"),
       [](const PodFacts& pod) { return pod.ns == "b" && pod.name == "a"; }},
      {select("a", "app!=b", "spec.nodeName=b"),
       [](const PodFacts& pod) { return pod.ns == "a" && pod.app != "b" && pod.node == "b"; }},
  }};
  for (Case& each : cases) {
    each.watch = std::make_unique<Subscription>(cacher, each.selection, std::nullopt, 1, &wake);
  }
  std::mt19937 random(1);
  const auto word = [&] { return std::array{"a", "a-b", "b"}.at(random() % 3); };
  std::map<Key, PodFacts> model;
  while (version < 600) {
    const PodFacts pod{word(), word(), version + 1, word(), word()};
    const Key key(pod.ns, pod.name);
    const bool deletes = model.contains(key) && random() % 3 == 0;
    write(pod, deletes);
    model[key] = pod;
    if (deletes) model.erase(key);
    for (Case& each : cases) {
      Versions& expected = each.past.emplace_back();
      for (const auto& [name, facts] : model) {
        if (each.holds(facts)) expected[name] = facts.version;
      }
      ASSERT_EQ(walk(store.snapshot().contents, each.selection), expected);
      if (random() % 4 != 0) continue;
      catch_up(*each.watch, each.watched);
      ASSERT_EQ(each.watched, expected);
      ASSERT_EQ(each.watch->position(), version);

      const auto then = static_cast<Version>(1 + (random() % static_cast<unsigned>(version)));
      Versions resumed = walk(store.snapshot().at(then).value().contents, each.selection);
      ASSERT_EQ(resumed, each.past.at(static_cast<std::size_t>(then)));
      Subscription late(cacher, each.selection, std::nullopt, then, &wake);
      catch_up(late, resumed);
      ASSERT_EQ(resumed, expected);
    }
  }
}

TEST_F(Stored, ASlowWatcherIsCutOffAndTheOthersGoOn) {
  Subscription slow(cacher, {}, std::nullopt, version, &wake);
  Subscription quick(cacher, {}, std::nullopt, version, &wake);
  for (int i = 0; i <= 10'000; ++i) {
    ASSERT_EQ(slow.ending(), Ending::none);
    write({});
    ASSERT_TRUE(quick.next());
  }
  EXPECT_FALSE(slow.next());
  EXPECT_EQ(slow.ending(), Ending::too_slow);
  EXPECT_EQ(slow.position(), 1);
  EXPECT_EQ(quick.ending(), Ending::none);

  loop.run(pass(3min));
  write({});
  const auto ending_from = [&](Version after) {
    return Subscription(cacher, {}, std::nullopt, after, &wake).ending();
  };
  EXPECT_EQ(ending_from(version - 1000), Ending::none);
  EXPECT_EQ(ending_from(version - 1001), Ending::expired);
  EXPECT_FALSE(store.snapshot().at(version - 1001));
}

TEST_F(Stored, AWatcherMayBe64MiBBehindAndHistoryHolds256) {
  const PodFacts large{.filler = std::string((1U << 20U) - 1000, 'x')};
  Subscription slow(cacher, {}, std::nullopt, version, &wake);
  while (version <= 64) write(large);
  EXPECT_EQ(slow.ending(), Ending::none);
  write(large);
  EXPECT_EQ(slow.ending(), Ending::too_slow);
  while (version <= 256) write(large);
  EXPECT_EQ(store.snapshot().oldest, 1);
  while (version <= 512) write(large);
  EXPECT_EQ(store.snapshot().oldest, version - 256);
  EXPECT_EQ(store.snapshot().history.size(), 256U);
}

TEST_F(Stored, HistoryHolds102400ChangesAndAListGoesBack4096) {
  while (version <= 102'400) write({});
  EXPECT_EQ(store.snapshot().oldest, 1);
  while (version <= 200'000) write({});
  EXPECT_EQ(store.snapshot().oldest, version - 102'400);
  EXPECT_EQ(store.snapshot().history.size(), 102'400U);
  EXPECT_EQ(walk(store.snapshot().at(version - 4096).value().contents, {}),
            (Versions{{Key("shop", "a"), version - 4096}}));
  EXPECT_FALSE(store.snapshot().at(version - 4097));
}

TEST_F(Stored, OldChangesAreForgottenPast16MiBWithoutANewOne) {
  while (version <= 40) write({.filler = std::string((1U << 20U) - 1000, 'x')});
  store.progressed(std::to_string(version));
  EXPECT_EQ(store.snapshot().history.size(), 40U);
  loop.run(pass(3min));
  store.progressed(std::to_string(version));
  EXPECT_EQ(store.snapshot().history.size(), 16U);
  EXPECT_EQ(store.snapshot().history_of({.node = "n1"}).size(), 16U);
}

TEST_F(Stored, AWatcherThatTheHistoryLeavesBehindHoldsNothingOfIt) {
  write({});
  const std::weak_ptr<const Entry> first = store.snapshot().contents.find(Key("shop", "a"));
  Subscription listing(cacher, {}, store.snapshot().contents, version, &wake);
  Subscription resuming(cacher, {}, std::nullopt, 1, &wake);
  Subscription queueing(cacher, {}, std::nullopt, version, &wake);
  Subscription idle(cacher, select("", "", "spec.nodeName=n2"), std::nullopt, version, &wake);
  for (int i = 0; i < 1010; ++i) write({});
  loop.run(pass(3min));
  write({});
  for (Subscription* each : {&listing, &resuming, &queueing}) {
    EXPECT_EQ(each->ending(), Ending::expired);
    EXPECT_FALSE(each->is_listing() || each->next());
  }
  EXPECT_EQ(idle.ending(), Ending::none);
  EXPECT_TRUE(first.expired());
}

TEST_F(Stored, SlowWatchersHaveAMillionChangesWaitingTogether) {
  std::deque<Subscription> slow;
  while (slow.size() < 1000) slow.emplace_back(cacher, Selection(), std::nullopt, version, &wake);
  Subscription other(cacher, select("", "", "metadata.name=b"), std::nullopt, version, &wake);
  const auto cut = [&] {
    return std::ranges::count(slow, Ending::too_slow, &Subscription::ending);
  };
  for (int i = 0; i < 1000; ++i) write({});
  EXPECT_EQ(cut(), 0);
  write({.name = "b"});
  EXPECT_EQ(cut(), 501);
  EXPECT_TRUE(other.next());
}

TEST_F(Stored, TheHistoryOfOneNameOrNodeHasOnlyItsOwnChanges) {
  for (int i = 0; i < 50; ++i) write({.name = "other", .node = "n2"});
  write({.node = ""});
  write({.node = "n1"});
  write({.node = "n1"}, true);
  EXPECT_EQ(store.snapshot().history_of({.node = "n1"}).size(), 2U);
  EXPECT_EQ(store.snapshot().history_of({.ns = "shop", .name = "a"}).size(), 3U);
}

class Proven : public Stored {
 protected:
  Proven() : Stored(Loop::Time::real) {}

  Task<> read_consistently(Range range = {}) {
    const Result<VersionedSnapshot> snapshot = co_await cacher->consistent(std::move(range));
    seen.push_back(snapshot ? snapshot->version : 0);
  }

  void read_at_once(int count, const Range& range = {}) {
    seen.clear();
    for (int i = 0; i < count; ++i) readings.spawn(read_consistently(range));
  }

  std::vector<Version> seen;
  Scope readings;
};

TEST_F(Proven, AStormOfReadsOfAQuietResourceSharesItsRequests) {
  write({});
  cluster->version = 90;
  cluster->items = {version};
  read_at_once(100);
  loop.run(readings.join());
  EXPECT_EQ(seen, std::vector<Version>(100, 90));
  EXPECT_EQ(cluster->requests, 2);
  EXPECT_TRUE(store.snapshot().at(90));
}

TEST_F(Proven, ANarrowProofHoldsOnlyForItsRange) {
  write({.name = "a", .node = "n1"});
  write({.name = "b", .node = "n2"});
  cluster->version = 90;
  cluster->items = {2};
  read_at_once(1, {.node = "n1"});
  loop.run(readings.join());
  EXPECT_EQ(seen, std::vector<Version>{90});
  EXPECT_EQ(cluster->requests, 1);
  EXPECT_EQ(store.snapshot().latest().version, version);
}

TEST_F(Proven, ALoneReadByLabelAsksOnlyForItsOwnObjects) {
  for (int i = 0; i < 100; ++i) write({.name = std::to_string(i), .app = i == 0 ? "db" : "web"});
  cluster->version = 900;
  cluster->items = {2};
  EXPECT_EQ(loop.run(cacher->consistent_within(select("", "app=db", ""))).value().version, 900);
  EXPECT_EQ(cluster->requests, 1);
  EXPECT_EQ(cluster->last_target, "/api/v1/pods?fieldSelector=&labelSelector=" +
                                      http::escape(select("", "app=db", "").labels().text()));
}

TEST_F(Proven, WatchesFromAVersionThatTheStoreHasNotSeenShareOneProbe) {
  cluster->version = 90;
  for (int i = 0; i < 100; ++i) Subscription(cacher, {}, std::nullopt, 80, &wake).next();
  for (int i = 0; i < 6000 && store.quiet_through() < 90; ++i) loop.run(pass(10ms));
  EXPECT_EQ(store.quiet_through(), 90);
  EXPECT_EQ(cluster->requests, 1);
}

TEST_F(Proven, AReadWaitsForTheUpdateAndTheDeletionThatTheWatchHasNotGiven) {
  write({.name = "a"});
  write({.name = "b"});
  for (const bool deletes : {false, true}) {
    cluster->version += 100;
    cluster->items = deletes ? std::vector<Version>{4} : std::vector<Version>{3, 4};
    read_at_once(1);
    loop.run(pass(100ms));
    EXPECT_TRUE(seen.empty());
    write({.name = deletes ? "b" : "a"}, deletes);
    loop.run(readings.join());
    EXPECT_EQ(seen, std::vector{cluster->version});
  }
}

TEST_F(Proven, ACacheThatIsCutOffProvesNothingOfAClusterAheadOrRestored) {
  write({});
  store.failed(Error("lost"));
  for (const auto& [latest, item] : {std::pair(90, 80), std::pair(90, 2), std::pair(1, 1)}) {
    cluster->version = latest;
    cluster->items = {item};
    read_at_once(1);
    loop.run(readings.join());
    EXPECT_EQ(seen, std::vector<Version>{0});
  }
}

TEST(ListDigest, IsReadFromPiecesOfAnySizeButNotFromAPart) {
  const std::string list = protobuf_list(90, {7, 81, 9});
  for (const std::size_t size : {1, 7, 300, 9000}) {
    ListDigestReader reader;
    for (std::size_t at = 0; at < list.size(); at += size) {
      EXPECT_EQ(reader.finish().has_value(), at >= list.size() - 2);
      ASSERT_TRUE(reader.feed(std::string_view(list).substr(at, size)));
    }
    const ListDigest digest = reader.finish().value();
    EXPECT_EQ(std::tuple(digest.version, digest.count, digest.newest), std::tuple(90, 3U, 81));
  }
  EXPECT_FALSE(ListDigestReader().feed(R"({"items":[]})"));
}

TEST(ListDigest, RefusesMalformedProtobuf) {
  const auto is_read = [](const std::string& item) {
    const auto field = [](char tag, const std::string& bytes) {
      return std::string{tag, static_cast<char>(bytes.size())} + bytes;
    };
    const std::string list = field('\x0A', field('\x12', "9")) + field('\x12', field('\x0A', item));
    ListDigestReader reader;
    return reader.feed(std::string("k8s\0", 4) + field('\x12', list)) && reader.finish();
  };
  const std::string version = "\x32\x01\x37";
  EXPECT_TRUE(is_read("\x28\x01" + version));
  // No version, a field that overruns its message, an unknown wire type and an endless number.
  for (const std::string& item : {std::string(), "\x0A\x7F" + version, "\x0F\x01" + version,
                                  std::string(11, '\xFF') + version}) {
    EXPECT_FALSE(is_read(item)) << item.size();
  }
}

}  // namespace
}  // namespace keelson::proxy::store_test
