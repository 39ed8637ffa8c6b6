#include "keelson/cache/watcher.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"

#include "src/cache/tests/replies.h"

namespace keelson::scripted {
namespace {

// Writes down what it is told, a word a call.
class Transcript final : public WatchSink {
 public:
  void list_began() override { words.emplace_back("begin"); }
  void listed(Object object) override { note("", std::move(object)); }
  void list_ended(std::string_view version) override {
    words.push_back(fmt::format("end@{}", version));
  }
  void changed(Event event, Object object) override {
    note(std::string_view("+~-").substr(static_cast<std::size_t>(event), 1), std::move(object));
  }
  void progressed(std::string_view version) override {
    words.push_back(fmt::format("@{}", version));
  }
  void absent() override { words.emplace_back("absent"); }
  void failed(const Error& error) override {
    words.emplace_back("failed");
    failure = error.message();
  }
  void connected() override { words.emplace_back("connected"); }
  void interrupted() override { words.emplace_back("interrupted"); }
  void cannot_watch() override { words.emplace_back("unwatchable"); }
  void replayed(std::vector<WatchEvent>&& events) override {
    words.emplace_back("replay");
    for (WatchEvent& each : std::vector(std::move(events))) note("*", std::move(each.object));
  }
  void replayed_in_part(std::vector<WatchEvent>&& events) override {
    words.emplace_back("partial");
    replayed(std::move(events));
  }

  std::vector<std::string> words;
  std::vector<Object> objects;
  std::string failure;

 private:
  void note(std::string_view sign, Object object) {
    words.push_back(fmt::format("{}{}", sign, object.name()));
    objects.push_back(std::move(object));
  }
};

// Such as "stream", "list@5", "next", "unpaged" or "watch@7".
std::string summary(const Received& received) {
  std::string word = "list";
  if (received.parameter("limit").empty()) word = "unpaged";
  if (!received.parameter("continue").empty()) word = "next";
  if (received.parameter("watch") == "true") word = "watch";
  if (received.parameter("sendInitialEvents") == "true") word = "stream";
  if (received.request.target == "/api") word = "probe";
  if (received.request.target == "/readyz") word = "readyz";
  const std::string version = received.parameter("resourceVersion");
  return version.empty() ? word : word + "@" + version;
}

struct WatchRun {
  // Until the first request that the script has no reply for.
  explicit WatchRun(const std::deque<Reply>& script, WatchOptions options = {},
                    bool metadata_only = false) {
    Loop loop(Loop::Time::simulated);
    server->replies = script;
    Scope scope;
    scope.spawn(watch(Client(server),
                      {.resource = resources::nodes(), .metadata_only = metadata_only}, &sink,
                      options));
    for (int seconds = 0; seconds < 3600 && server->received.size() <= script.size(); ++seconds) {
      loop.run(pass_time(1s));
    }
  }

  std::string requests() const {
    std::vector<std::string> words;
    for (const Received& received : server->received) words.push_back(summary(received));
    return join(words, " ");
  }
  Duration pause_before(std::size_t request) const {
    return server->received.at(request).time - server->received.at(request - 1).time;
  }

  std::shared_ptr<Server> server = std::make_shared<Server>();
  Transcript sink;
};

struct Story {
  std::string name;
  std::deque<Reply> script;
  std::string requests;
  std::string told;
};

void expect_stories(const std::vector<Story>& stories, WatchOptions options) {
  for (const Story& story : stories) {
    const WatchRun run(story.script, options);
    EXPECT_EQ(run.requests(), story.requests) << story.name;
    EXPECT_EQ(join(run.sink.words, " "), story.told) << story.name;
  }
}

Reply gone_event() { return ok(event("ERROR", status(410, "Expired"))); }

Reply too_large() {
  return {.status = 504,
          .body = status(504, "Timeout", "late", R"({"reason":"ResourceVersionTooLarge"})")};
}

Reply ready() { return ok("ok"); }

// A watch that the server ends after as long as was asked for, and `late` more.
Reply timed_out(std::string events, Duration late = 0s) {
  return {.body = std::move(events), .ending = Ending::timeout, .overtime = late};
}

TEST(Watcher, StreamsAListOrFallsBackToPages) {
  expect_stories(
      {{"goes on with the same stream",
        {timed_out(added("a", 9) + added("b", 2) + list_end(10) + event("MODIFIED", item("a", 11)) +
                   event("DELETED", item("b", 12)) + bookmark(15))},
        "stream watch@15",
        "begin a b end@10 connected ~a -b @15"},
       {"never resumes from an initial object",
        {ok(added("a", 9), Ending::reset), ready(), page(10, item("b", 2)), gone_event()},
        "stream readyz list watch@10 stream",
        "begin a failed begin b end@10 interrupted"},
       {"remembers an old etcd's refusal",
        {ok(event("ERROR", status(500, "InternalError"))), page(5), gone_event()},
        "stream list watch@5 list",
        "begin end@5 interrupted"},
       {"an old server refuses", {refused(422, "Invalid")}, "stream list", ""},
       {"the end never comes", {ok(added("a", 1), Ending::silence)}, "stream list", "begin a"},
       {"the server ignores the request",
        {ok(added("a", 1) + bookmark(2))},
        "stream list",
        "begin a"},
       {"a busy or unreachable server is asked the same again",
        {refused(429, "TooManyRequests"), lost("Unsent"), ready()},
        "stream stream readyz stream",
        "failed failed"},
       {"a stream that ends soon after its list is not tried twice in a row",
        {ok(list_end(5) + added("a", 6)), page(7), too_large()},
        "stream list watch@7 stream",
        "begin end@5 connected +a interrupted begin end@7 interrupted"},
       {"forbidden",
        {refused(403, "Forbidden"), refused(403, "Forbidden")},
        "stream list list",
        "failed"}},
      {});
}

TEST(Watcher, ListsInPagesAndRecovers) {
  const Reply not_found{.status = 404, .body = "404 page not found"};
  expect_stories(
      {{"pages",
        {page(5, item("a", 1), "t"), page(5, item("b", 2) + "," + item("c", 3))},
        "list next watch@5",
        "begin a b c end@5"},
       {"an expired continue token",
        {page(5, item("a", 1), "t"), refused(410, "Expired"), page(9, item("b", 2))},
        "list next unpaged watch@9",
        "begin a begin b end@9"},
       {"410 as an event, then as a status",
        {page(5), gone_event(), page(8), refused(410, "Gone")},
        "list watch@5 list watch@8 list",
        "begin end@5 interrupted begin end@8 interrupted"},
       {"a silent list", {ok(R"({"items":[)", Ending::silence)}, "list readyz", "begin failed"},
       {"what is not a whole list never ends one",
        {page(5), gone_event(), ok(R"({"metadata":{"resourceVersion":"1"}})"), ok("<html>"),
         ok(R"({"items":[]})"),
         ok(R"({"metadata":{"resourceVersion":"1"},"items":[)" + item("a", 1))},
        "list watch@5 list list list list list",
        "begin end@5 interrupted begin failed begin failed begin failed begin a failed"},
       {"an unreadable event",
        {page(5), ok(R"({"type":nonsense})")},
        "list watch@5 list",
        "begin end@5 interrupted failed"},
       {"a resource comes and goes",
        {not_found, ok("{}"), not_found, page(5, item("a", 1)), not_found, ok("{}")},
        "list probe list list watch@5 probe list",
        "absent begin a end@5 interrupted absent"},
       {"a gateway's 404 is no absence",
        {page(5), not_found, not_found},
        "list watch@5 probe list",
        "begin end@5 interrupted failed"},
       {"a resource without versions",
        {ok(R"({"items":[]})"), ok(R"({"items":[]})")},
        "list list list",
        "begin end@ unwatchable begin end@ unwatchable"},
       {"a resource without the verb",
        {page(5), refused(405, "MethodNotAllowed")},
        "list watch@5 list",
        "begin end@5 unwatchable"}},
      {.streaming_list = false});
}

TEST(Watcher, ResumesOnlyAWatchThatEndedAtItsTimeout) {
  const Reply slow{.body = "", .ending = Ending::timeout, .delay = 6s};
  expect_stories({{"on time",
                   {page(5), timed_out(added("a", 6)), timed_out("")},
                   "list watch@5 watch@6 watch@6",
                   "begin end@5 connected +a connected"},
                  {"early, as when a CRD changes",
                   {page(5), timed_out("", -1s)},
                   "list watch@5 list",
                   "begin end@5 connected interrupted"},
                  {"late, as when the process was frozen",
                   {page(5), timed_out("", 6s)},
                   "list watch@5 list",
                   "begin end@5 connected interrupted"},
                  {"cut",
                   {page(5), ok(added("a", 6) + R"({"type":"AD)", Ending::reset), ready()},
                   "list watch@5 readyz list",
                   "begin end@5 connected +a interrupted failed"},
                  {"silent",
                   {page(5), ok("", Ending::silence), ready()},
                   "list watch@5 readyz list",
                   "begin end@5 connected interrupted failed"},
                  {"the next one is refused",
                   {page(5), timed_out(""), lost("Unsent"), ready()},
                   "list watch@5 watch@5 readyz list",
                   "begin end@5 connected interrupted failed"},
                  {"the next one is slow to open, and so is the one after the list",
                   {page(5), timed_out(""), slow, page(7), slow},
                   "list watch@5 watch@5 list watch@7 watch@7",
                   "begin end@5 connected interrupted begin end@7 connected"}},
                 {.streaming_list = false});
}

TEST(Watcher, ReplaysWhatLiesBetweenTwoLists) {
  expect_stories(
      {{"up to the list's version",
        {page(5), gone_event(), page(8), ok(added("a", 6) + added("b", 8) + added("c", 9))},
        "list watch@5 list watch@5 watch@8",
        "begin end@5 interrupted begin replay *a *b end@8"},
       {"a quiet resource",
        {page(5), gone_event(), page(8), timed_out("")},
        "list watch@5 list watch@5 watch@8",
        "begin end@5 interrupted begin replay end@8"},
       {"from where a restarted server's history begins",
        {page(5), gone_event(), page(8),
         ok(R"json({"type":"ERROR","object":{"code":410,"message":"too old resource version: 5 (6)"}})json"),
         ok(added("a", 7) + added("b", 9))},
        "list watch@5 list watch@5 watch@6 watch@8",
        "begin end@5 interrupted begin partial replay *a end@8"},
       {"not what is cut short, forgotten or in the future",
        {page(5), gone_event(), page(8), ok(added("a", 6)), gone_event(), page(9), gone_event(),
         gone_event(), page(2)},
        "list watch@5 list watch@5 watch@8 list watch@8 watch@9 list watch@2",
        "begin end@5 interrupted begin end@8 interrupted begin end@9 interrupted begin end@2"}},
      {.streaming_list = false, .replay = true});
}

TEST(Watcher, BacksOffFromARefusalAndForgetsOnceItHasWorked) {
  std::deque<Reply> script(8, refused(403, "Forbidden"));
  script.insert(script.end(), {page(1), timed_out("", -1min), refused(403, "Forbidden")});
  const WatchRun run(script, {.streaming_list = false});
  Duration least = 800ms;
  for (std::size_t request = 1; request <= 8; ++request) {
    EXPECT_GE(run.pause_before(request), least);
    EXPECT_LT(run.pause_before(request), 2 * least);
    least = std::min<Duration>(least * 2, 30s);
  }
  EXPECT_LT(run.pause_before(11), 1600ms);
}

TEST(Watcher, PausesOnlyWhenTheServerEndsASecondYoungWatch) {
  const WatchRun run({page(1), ok(added("a", 2)), page(2), ok(added("b", 3))},
                     {.streaming_list = false});
  EXPECT_EQ(run.requests(), "list watch@1 list watch@2 list");
  EXPECT_LT(run.pause_before(2), 100ms);
  EXPECT_GE(run.pause_before(4), 800ms);
}

TEST(Watcher, GivesObjectsAsAskedFor) {
  const std::deque<Reply> script = {page(1, item("a", 1)), ok(added("a", 1))};
  const std::string whole = R"({"kind":"Node","apiVersion":"v1",)" + item("a", 1).substr(1);
  const Value document = parse_json(whole).value();
  const Value lean = document.without({"metadata", "managedFields"});
  const WatchRun raw(script, {.streaming_list = false, .wire_json = true});
  const WatchRun managed(script, {.streaming_list = false, .managed_fields = true});
  const WatchRun metadata(script, {.streaming_list = false}, /*metadata_only=*/true);
  for (const std::size_t index : {0U, 1U}) {
    EXPECT_EQ(raw.sink.objects.at(index).value(), lean);
    EXPECT_EQ(raw.sink.objects.at(index).attachment<WireJson>()->text, whole);
    EXPECT_EQ(managed.sink.objects.at(index).value(), document);
    EXPECT_EQ(metadata.sink.objects.at(index).value(), lean.without("data"));
  }
}

TEST(Watcher, GoesOnPastAnObjectThatItCannotRead) {
  const std::string deep = std::string(600, '[') + std::string(600, ']');
  for (const std::string& part : {deep, std::string("1e999"), std::string(R"({"\ud800":1})")}) {
    const auto odd = [&](int version) {
      return fmt::format(R"({{"metadata":{{"name":"odd","resourceVersion":"{}"}},"a":{},"z":1}})",
                         version, part);
    };
    const WatchRun run(
        {page(1, odd(1) + "," + item("a", 1)), ok(event("MODIFIED", odd(2)) + added("b", 3))},
        {.streaming_list = false});
    EXPECT_TRUE(join(run.sink.words, " ").starts_with("begin odd a end@1 connected ~odd +b"))
        << run.sink.failure;
    EXPECT_EQ(run.sink.objects.at(2)["z"], Value(1));
  }
}

}  // namespace
}  // namespace keelson::scripted
