// What becomes of watches when the store lists again.

#include "apps/proxy/tests/stored.h"

namespace keelson::proxy::store_test {
namespace {

class Relisted : public Stored {
 protected:
  // `replay` has the server's events between the store's version and the list's.
  void list_again(const std::vector<PodFacts>& pods, Version at,
                  std::optional<std::vector<WatchEvent>> replay) {
    store.interrupted();
    store.list_began();
    for (const PodFacts& pod : pods) store.listed(wire_pod(pod));
    if (replay) store.replayed(*std::move(replay));
    store.list_ended(std::to_string(version = at));
    cacher->snapshot();
  }

  bool resumes_from(Version seen, const Selection& selection = {}) {
    return Subscription(cacher, selection, std::nullopt, seen, &wake).ending() == Ending::none;
  }
};

TEST_F(Relisted, WatchesGoOnWhenTheServersHistoryLeadsToTheList) {
  write({.name = "a"});
  const EntryPtr held = store.snapshot().contents.find(Key("shop", "a"));
  Subscription watch(cacher, {}, std::nullopt, version, &wake);
  list_again({{.name = "a", .version = 2}}, 9,
             {{{WatchEvent::Type::added, wire_pod({.name = "brief", .version = 4})},
               {WatchEvent::Type::deleted, wire_pod({.name = "brief", .version = 5})}}});
  EXPECT_EQ(watch.next().value().type, "ADDED");
  EXPECT_EQ(watch.next().value().type, "DELETED");
  EXPECT_FALSE(watch.next());
  EXPECT_EQ(watch.ending(), Ending::none);
  EXPECT_EQ(watch.position(), 9);
  EXPECT_EQ(store.snapshot().contents.find(Key("shop", "a")), held);
  EXPECT_FALSE(store.snapshot().is_interrupted);
}

TEST_F(Relisted, OtherContentUnderTheSameVersionEndsEveryWatch) {
  write({.name = "a"});
  Subscription watch(cacher, {}, std::nullopt, version, &wake);
  list_again({{.name = "a", .version = 2, .app = "other"}}, 9, std::vector<WatchEvent>());
  EXPECT_EQ(watch.ending(), Ending::expired);
  EXPECT_EQ(store.snapshot().contents.find(Key("shop", "a"))->labels()["app"], "other");
}

TEST_F(Relisted, WithoutTheServersHistoryOnlyTheWatchesThatMissedSomethingEnd) {
  for (const char* name : {"same", "changed", "deleted"}) write({.name = name, .node = name});
  std::map<std::string, Subscription> watches;
  for (const std::string node : {"same", "changed", "deleted", "created", "empty"}) {
    watches.try_emplace(node, cacher, select("", "", "spec.nodeName=" + node), std::nullopt, 4,
                        &wake);
  }
  list_again({{.name = "same", .version = 2, .node = "same"},
              {.name = "changed", .version = 6, .node = "changed"},
              {.name = "created", .version = 7, .node = "created"}},
             9, std::nullopt);
  for (auto& [node, watch] : watches) {
    SCOPED_TRACE(node);
    const bool goes_on = node == "same" || node == "empty";
    EXPECT_FALSE(watch.next());
    EXPECT_EQ(watch.ending(), goes_on ? Ending::none : Ending::expired);
    EXPECT_EQ(watch.position(), goes_on ? 9 : 4);
    for (const Selection& selection :
         {select("", "", "spec.nodeName=" + node), select("", "", "metadata.name=" + node)}) {
      EXPECT_EQ(resumes_from(3, selection), goes_on);
      EXPECT_TRUE(resumes_from(9, selection));
    }
  }
  EXPECT_EQ(walk(store.snapshot().at(3).value().contents, {}),
            (Versions{{Key("shop", "same"), 2}, {Key("shop", "changed"), 3}}));
  write({.name = "same", .node = "same"});
  EXPECT_EQ(watches.at("same").next().value().version, 10);
}

TEST_F(Relisted, WritesSinceTheServersRestartEndNoWatch) {
  using Type = WatchEvent::Type;
  for (const char* name : {"changed", "deleted", "replaced"}) write({.name = name});
  std::map<std::string, Subscription> watches;
  for (const std::string name : {"changed", "deleted", "created", "replaced", "unseen"}) {
    watches.try_emplace(name, cacher, select("shop", "", "metadata.name=" + name), std::nullopt, 4,
                        &wake);
  }
  const std::vector<PodFacts> pods = {{.name = "changed", .version = 11},
                                      {.name = "created", .version = 12},
                                      {.name = "replaced", .version = 13},
                                      {.name = "unseen", .version = 14}};
  store.replayed_in_part({{Type::deleted, wire_pod({.name = "deleted", .version = 10})},
                          {Type::modified, wire_pod(pods[0])},
                          {Type::added, wire_pod(pods[1])},
                          {Type::added, wire_pod(pods[2])},
                          {Type::modified, wire_pod(pods[3])}});
  list_again(pods, 14, std::nullopt);
  for (const auto& [name, type] :
       {std::pair("changed", "MODIFIED"), std::pair("deleted", "DELETED"),
        std::pair("created", "ADDED")}) {
    EXPECT_EQ(watches.at(name).next().value().type, type);
    EXPECT_EQ(watches.at(name).ending(), Ending::none);
    EXPECT_TRUE(resumes_from(4, select("shop", "", std::string("metadata.name=") + name)));
  }
  for (const std::string name : {"replaced", "unseen"}) {
    EXPECT_FALSE(watches.at(name).next());
    EXPECT_EQ(watches.at(name).ending(), Ending::expired);
    EXPECT_FALSE(resumes_from(4, select("shop", "", "metadata.name=" + name)));
  }
  EXPECT_EQ(store.snapshot().contents.size(), pods.size());
}

TEST_F(Relisted, AnObjectThatWasReplacedUnseenIsNotPassedOnAsModified) {
  write({});
  Subscription watch(cacher, {}, std::nullopt, version, &wake);
  const PodFacts successor{.version = 8, .uid = "u2"};
  store.replayed_in_part({{WatchEvent::Type::modified, wire_pod(successor)}});
  list_again({successor}, 9, std::nullopt);
  EXPECT_FALSE(watch.next());
  EXPECT_EQ(watch.ending(), Ending::expired);
}

TEST_F(Relisted, AReplayThatIsCutShortEndsOnlyTheWatchesOfWhatItLacks) {
  Subscription told(cacher, select("", "", "metadata.name=told"), std::nullopt, version, &wake);
  Subscription cut(cacher, select("", "", "metadata.name=cut"), std::nullopt, version, &wake);
  const std::vector<PodFacts> pods = {{.name = "told", .version = 4},
                                      {.name = "cut", .version = 5}};
  list_again(pods, 9, {{{WatchEvent::Type::added, wire_pod(pods[0])}}});
  EXPECT_EQ(told.next().value().version, 4);
  EXPECT_FALSE(told.next() || cut.next());
  EXPECT_EQ(told.ending(), Ending::none);
  EXPECT_EQ(cut.ending(), Ending::expired);
}

// A client at such a version may have seen an object that was deleted again before the list.
TEST_F(Relisted, AVersionWithinTheGapGoesOnOnlyIfTheWatchWasQuietThroughIt) {
  write({});
  Subscription confirmed(cacher, {}, std::nullopt, 5, &wake);
  Subscription unconfirmed(cacher, {}, std::nullopt, 6, &wake);
  store.note_quiet_through(5);
  list_again({{.version = 2}}, 9, std::nullopt);
  EXPECT_EQ(confirmed.ending(), Ending::none);
  EXPECT_EQ(unconfirmed.ending(), Ending::expired);
  EXPECT_TRUE(resumes_from(5));
  EXPECT_FALSE(resumes_from(8));
  EXPECT_FALSE(store.snapshot().at(8));

  // An object from before the version shows that the watch had only been slow.
  store.note_quiet_through(15);
  list_again({{.version = 12}}, 19, std::nullopt);
  EXPECT_FALSE(resumes_from(14, select("", "", "metadata.name=other")));
}

TEST_F(Relisted, AnObjectThatTheWatchShouldHaveShownEndsEveryWatch) {
  for (int i = 0; i < 3; ++i) write({});
  Subscription watch(cacher, select("other", "", ""), std::nullopt, version, &wake);
  list_again({{.version = 3}}, 90, std::nullopt);
  EXPECT_EQ(watch.ending(), Ending::expired);
  EXPECT_FALSE(resumes_from(4));
}

TEST_F(Relisted, TheHistoryReachesBackOver64Gaps) {
  for (int i = 0; i < 64; ++i) list_again({}, version + 10, std::nullopt);
  EXPECT_TRUE(resumes_from(1));
  list_again({}, version + 10, std::nullopt);
  EXPECT_FALSE(resumes_from(1) || resumes_from(5));
  EXPECT_TRUE(resumes_from(11));
}

TEST_F(Relisted, AfterARestoreOnlyVersionsOfTheNewHistoryAreResumed) {
  for (int i = 0; i < 9; ++i) write({});
  list_again({{.version = 2}}, 3, std::nullopt);
  EXPECT_TRUE(resumes_from(3));
  EXPECT_FALSE(resumes_from(8));
  version = 5;
  write({});
  version = 20;
  write({});
  EXPECT_TRUE(resumes_from(6));
  EXPECT_FALSE(resumes_from(8));
  EXPECT_TRUE(resumes_from(15));
}

// These tests use Mailboxes, which do not work in simulated time.
}  // namespace
}  // namespace keelson::proxy::store_test
