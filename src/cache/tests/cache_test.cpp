#include "keelson/cache/cache.h"

#include <gtest/gtest.h>

#include <thread>

#include "keelson/async/loop.h"

#include "src/cache/tests/replies.h"

namespace keelson::scripted {
namespace {

// A cache of Nodes on a scripted server, which refuses to stream lists.
struct CacheRun {
  explicit CacheRun(const std::deque<Reply>& script, CacheOptions options = {},
                    Loop::Time time = Loop::Time::simulated)
      : loop(time) {
    server->replies = script;
    server->replies.push_front(refused(422, "Invalid"));
    options.query.resource = resources::nodes();
    cache.emplace(Client(server), std::move(options),
                  [this](std::span<const Change> changes) { note(changes); });
  }

  // Each call of the listener, such as "+a ~b -c current" or "stale".
  std::string calls() {
    loop.run(pass_time(2min));
    return join(told, ", ");
  }

  void note(std::span<const Change> changes) {
    std::string words;
    for (const Change& change : changes) {
      const char* sign = change.before ? "~" : "+";
      words += fmt::format("{}{} ", change.after ? sign : "-", change.latest().name());
    }
    told.push_back(words + (cache->is_current() ? "current" : "stale"));
    called.notify();
  }

  Object get(std::string_view name) const {
    const Snapshot snapshot = cache->snapshot();
    return *snapshot.get(Key("", name));
  }

  Loop loop;
  std::shared_ptr<Server> server = std::make_shared<Server>();
  std::vector<std::string> told;
  Signal called;
  std::optional<Cache> cache;
};

Reply expired() { return refused(410, "Expired"); }
Reply open_watch(std::string events = "") { return ok(std::move(events), Ending::silence); }
std::string items(const std::vector<std::string>& each) { return join(each, ","); }

TEST(Cache, ComparesALaterListByContentAndTellsARestore) {
  struct Case {
    std::string name;
    Reply list;
    std::string changes;
    std::size_t restores;
  };
  const std::string a = item("a", 3);
  const std::string b = item("b", 8);
  const std::vector<Case> cases = {
      {"nothing has changed", page(20, items({a, b})), "", 0},
      {"later writes", page(20, items({item("b", 15), item("c", 11)})), "-a ~b +c ", 0},
      {"other content under one version", page(20, items({a, item("b", 8, 2)})), "~b ", 0},
      {"a lower version", page(9, items({a, b})), "", 1},
      {"overtaken, with an older object", page(20, items({a, item("b", 5)})), "~b ", 1},
      {"overtaken, with an unseen object", page(20, items({a, b, item("c", 10)})), "+c ", 1},
      {"a deletion that took no version", page(10, a), "-b ", 1}};
  for (const Case& each : cases) {
    CacheRun run({page(10, items({a, b})), expired(), each.list, open_watch()});
    EXPECT_EQ(run.calls(), "+a +b current, stale, " + each.changes + "current") << each.name;
    EXPECT_EQ(run.cache->restores(), each.restores) << each.name;
    EXPECT_EQ(run.cache->lists(), 2U);
    EXPECT_EQ(run.cache->broken_for(), 0s);
  }
}

TEST(Cache, ForgetsTheVersionsOfALostHistory) {
  CacheRun run({page(10), expired(), page(4), open_watch()});
  run.calls();
  EXPECT_TRUE(run.cache->has_reached("4"));
  EXPECT_FALSE(run.cache->has_reached("5"));
}

TEST(Cache, KeepsTheObjectsThatAListLeavesUnchanged) {
  CacheRun run({page(10, item("a", 3)), expired(), page(20, item("a", 3)), open_watch()});
  run.loop.run(pass_time(1ms));
  const Object first = run.get("a");
  run.calls();
  EXPECT_EQ(run.cache->lists(), 2U);
  EXPECT_EQ(&run.get("a").value(), &first.value());
}

TEST(Cache, ReportsAChangeThatOnlyAnAttachmentMayShow) {
  const auto hide = [](const Object& object) {
    return identity_of(object).with_attachment(std::vector{object["data"]});
  };
  CacheRun run({page(10, item("a", 3)), expired(), page(10, item("a", 3, 2)), open_watch()},
               {.projection = hide});
  EXPECT_EQ(run.calls(), "+a current, stale, ~a current");
  EXPECT_EQ(run.get("a").attachment<std::vector<Value>>()->front(), Value(2));
}

TEST(Cache, StaysBrokenWhileItMayListButNotWatch) {
  std::deque<Reply> script;
  for (int i = 0; i < 3; ++i) script.insert(script.end(), {page(1), refused(403, "Forbidden")});
  CacheRun run(script);
  run.calls();
  EXPECT_EQ(run.cache->broken_for(), 2min);
}

TEST(Cache, PollsAResourceThatCannotBeWatched) {
  const auto listing = [](int data) {
    return ok(fmt::format(R"({{"items":[{{"metadata":{{"name":"a"}},"data":{}}}]}})", data));
  };
  CacheRun run({listing(1), listing(1), listing(2), listing(2)});
  EXPECT_EQ(run.calls(), "+a current, current, ~a current, current");
  EXPECT_EQ(run.cache->broken_for(), 0s);
}

TEST(Cache, SharesThePartsOfProjectedObjects) {
  const auto node = [](std::string_view name, int version, std::string_view spec) {
    return fmt::format(R"({{"metadata":{{"name":"{}","resourceVersion":"{}"}},"spec":{}}})", name,
                       version, spec);
  };
  const auto keep = [](const Object& object) { return object.with_attachment(7); };
  CacheRun run({page(10, items({node("a", 1, "[1]"), node("b", 2, "[1]"), node("c", 3, "[1.0]")})),
                open_watch(event("MODIFIED", node("a", 11, "[1]")))},
               {.projection = keep});
  EXPECT_EQ(run.calls(), "+a +b +c current, ~a current");
  EXPECT_TRUE(run.get("a")["spec"].shares_node_with(run.get("b")["spec"]));
  EXPECT_TRUE(run.get("c")["spec"][0].is_real());
  EXPECT_EQ(run.get("a").resource_version(), "11");
  EXPECT_EQ(*run.get("b").attachment<int>(), 7);
}

Task<> wait_for_calls(CacheRun* run, std::size_t count) {
  const Instant deadline = now() + 2min;
  while (run->told.size() < count && co_await run->called.wait_until(deadline)) {
  }
}

TEST(Cache, IndexesALargeListOnAnotherThreadAndThenGivesWhatFollowed) {
  std::vector<std::string> many;
  many.reserve(5000);
  for (int i = 0; i < 5000; ++i) many.push_back(item(std::to_string(i), 1));
  Reply list = page(10, items(many));
  list.piece_size = 1U << 20U;
  const auto by_thread = [](const Object& /*object*/, std::thread::id loop_thread) {
    return std::vector<std::string>{std::this_thread::get_id() == loop_thread ? "loop" : "pool"};
  };
  CacheRun run({list, ok(added("new", 11) + added("newer", 12))},
               {.indexes = {{"thread", {by_thread, std::this_thread::get_id()}}}},
               Loop::Time::real);
  run.loop.run(wait_for_calls(&run, 3));
  ASSERT_GE(run.told.size(), 3U);
  EXPECT_TRUE(run.told[1].starts_with("+new ")) << run.told[1];
  EXPECT_TRUE(run.told[2].starts_with("+newer ")) << run.told[2];
  EXPECT_EQ(run.cache->snapshot().find("thread", "pool").value().size(), 5000U);
  EXPECT_TRUE(run.cache->has_reached("12"));
}

}  // namespace
}  // namespace keelson::scripted
