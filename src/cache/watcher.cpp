#include "keelson/cache/watcher.h"

#include <optional>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

namespace keelson {
namespace {

// No watch lasts this long, so one that is silent for it is dead. HTTP/1.1 has no ping to tell.
constexpr Duration kWatchIdleTimeout = 295s;
// A streamed list that is silent this long is not going to end.
constexpr Duration kStreamedListIdleTimeout = 30s;
// How far the server's clock may run ahead of ours during one watch.
constexpr Duration kClockDrift = 200ms;
// A watch continues a list or another watch only if it opens this soon after that has ended.
constexpr Duration kLongestGap = 5s;
// A watch that ends sooner, with no news, has failed.
constexpr Duration kLeastWatchLife = 1s;
// After a watch that lasted this long, the next list is made without a pause.
constexpr Duration kHealthyWatchLife = 10s;
// A busy sink may put off this many events before the watch stops reading.
constexpr std::size_t kMaxWaitingEvents = 10'000;
constexpr Duration kReplayTime = 1s;
constexpr std::size_t kMaxReplayedEvents = 10'000;

// The reason of an error for a watch that cannot go on, although nothing has failed.
constexpr std::string_view kInterrupted = "Interrupted";

bool is_silence(const Error& error) { return error.code() == 0 && error.reason() == "Timeout"; }

// Whether every other watch of this server may be failing in the same way.
bool may_be_outage(const Error& error) {
  return error.code() == 0 ? error.reason() != kMalformed : error.code() >= 500;
}

// Whether a streamed list would fail in the same way next time.
bool refuses_streaming(const Error& error) {
  if (error.code() == 0) return error.reason() == kMalformed || is_silence(error);
  return error.code() != 401 && error.code() != 403 && error.code() <= 501;
}

// Where the server's history begins, which it tells only in the words of a refusal: "too old
// resource version: 5 (77)". Empty for any other error.
std::string oldest_version_in(const Error& error) {
  const std::string& message = error.message();
  const std::size_t open = message.rfind('(');
  if (error.code() != 410 || open == std::string::npos || !message.ends_with(')')) return {};
  return message.substr(open + 1, message.size() - open - 2);
}

//   streaming --(the list's end)--> following <--(the last page)-- paging
//       '--------------------------(refused)-------------------------^
//
// Following goes on only from a watch that the server ended at the time that was asked for. After
// any other end it goes back to a list, because versions cannot tell that etcd was restored or that
// a CRD has changed how its objects read.
class Watcher {
 public:
  Watcher(Client client, Query query, WatchSink* sink, WatchOptions options)
      : client_(std::move(client)),
        query_(std::move(query)),
        sink_(sink),
        options_(std::move(options)),
        decoding_{.managed_fields = options_.managed_fields,
                  .wire_json = options_.wire_json,
                  .protobuf = client_.options().protobuf,
                  .outline = options_.outline},
        name_(query_.resource.qualified_name()),
        lists_("keelson_watch_lists_total", "Lists that watches have completed.",
               {{"resource", name_}}),
        failures_("keelson_watch_failures_total", "Attempts to list or watch that failed.",
                  {{"resource", name_}}) {}

  Task<> run() {
    start_over();
    while (true) {
      const Result<> outcome = co_await attempt();
      if (!outcome) co_await recover(outcome.error());
    }
  }

 private:
  enum class State : std::uint8_t { streaming, paging, following };

  using Type = WatchEvent::Type;

  void start_over() { state_ = options_.streaming_list ? State::streaming : State::paging; }

  Task<Result<>> attempt() {
    if (state_ == State::paging) co_return co_await read_pages();
    const Duration lifetime =
        std::chrono::floor<std::chrono::seconds>(jittered(options_.lifetime, 0.2));
    const Instant earliest_end = now() + lifetime - kClockDrift;
    KEELSON_CO_TRY(EventStream stream, co_await open(lifetime));
    const Instant latest_end = now() + lifetime;
    connected_ = false;
    if (state_ == State::streaming) KEELSON_CO_CHECK(co_await read_streamed_list(&stream));
    KEELSON_CO_CHECK(co_await follow(&stream));
    if (now() < earliest_end) co_return Error("the server ended the watch early", kInterrupted);
    resume_by_ = latest_end + kLongestGap;
    if (now() > resume_by_) co_return Error("the watch ended late", kInterrupted);
    co_return Result<>();
  }

  Task<Result<EventStream>> open(Duration lifetime) {
    const bool lists = state_ == State::streaming;
    // A server that is always slow must not be listed for ever, so only one delay in a row counts.
    const Instant deadline = lists || was_late_ ? Instant::max() : resume_by_;
    EventStream::Options wanted{.decoding = decoding_,
                                .after_version = lists ? std::string() : version_,
                                .initial_events = lists,
                                .lifetime = lifetime};
    std::optional<Result<EventStream>> stream =
        co_await with_deadline(deadline, EventStream::open(client_, query_, std::move(wanted)));
    was_late_ = !stream;
    if (!stream) co_return Error("the watch took too long to open", kInterrupted);
    co_return *std::move(stream);
  }

  // A list never names a version, since the one that was last seen may be of a lost history.
  Task<Result<>> read_pages() {
    Listing listing{.query = query_,
                    .decoding = decoding_,
                    .page_size = options_.page_size,
                    .begin = [this] { begin_list(); },
                    .item = [this](Object object) { sink_->listed(std::move(object)); }};
    KEELSON_CO_TRY(std::string version, co_await list_in_pages(client_, std::move(listing)));
    if (version.empty() && !version_.empty()) {
      co_return Error("the list has no resourceVersion, unlike the one before", kMalformed);
    }
    co_await end_list(std::move(version));
    if (version_.empty()) co_await wait_to_poll();
    co_return Result<>();
  }

  // The objects come in no order of version, so only the closing bookmark's can be resumed from.
  Task<Result<>> read_streamed_list(EventStream* stream) {
    for (bool first = true;; first = false) {
      KEELSON_CO_TRY(auto event, co_await stream->next(kStreamedListIdleTimeout));
      if (!event || (event->type != Type::added && event->type != Type::list_end)) {
        co_return Error("the server did not mark the end of the list", kMalformed);
      }
      if (first) begin_list();
      if (event->type == Type::list_end) {
        co_await end_list(std::string(event->object.resource_version()));
        confirm_connection();
        co_return Result<>();
      }
      sink_->listed(std::move(event->object));
    }
  }

  void begin_list() {
    told_absent_ = false;
    sink_->list_began();
  }

  Task<> end_list(std::string version) {
    if (options_.replay) co_await replay_up_to(version);
    version_ = std::move(version);
    was_streamed_ = std::exchange(state_, State::following) == State::streaming;
    listed_at_ = now();
    resume_by_ = now() + kLongestGap;
    absence_backoff_.reset();
    lists_.add();
    sink_->list_ended(version_);
  }

  Task<> replay_up_to(std::string version) {
    auto missed = co_await with_timeout(3 * kReplayTime, read_changes(version_, version));
    if (missed) co_return sink_->replayed(*std::move(missed));
    const std::string oldest = oldest_version_in(missed.error());
    if (parse_integer(oldest) <= parse_integer(version_)) co_return;
    missed = co_await with_timeout(3 * kReplayTime, read_changes(oldest, version));
    if (missed) sink_->replayed_in_part(*std::move(missed));
  }

  // The server does not mark the end of its history, so on a quiet resource this takes a second.
  Task<Result<std::vector<WatchEvent>>> read_changes(std::string after, std::string version) {
    const std::optional<std::int64_t> first = parse_integer(after);
    const std::optional<std::int64_t> last = parse_integer(version);
    if (!first || !last || *last < *first) co_return Error("no history leads to the list");
    std::vector<WatchEvent> events;
    if (*last == *first) co_return std::move(events);
    const Instant earliest_end = now() + kReplayTime - kClockDrift;
    EventStream::Options wanted{
        .decoding = decoding_, .after_version = after, .lifetime = kReplayTime};
    KEELSON_CO_TRY(EventStream stream,
                   co_await EventStream::open(client_, query_, std::move(wanted)));
    while (events.size() <= kMaxReplayedEvents) {
      KEELSON_CO_TRY(auto event, co_await stream.next(kWatchIdleTimeout));
      if (!event && now() < earliest_end) break;
      if (!event || parse_integer(event->object.resource_version()) > last) {
        co_return std::move(events);
      }
      if (event->type != Type::bookmark) events.push_back(*std::move(event));
    }
    co_return Error("the server did not give all the changes");
  }

  Task<Result<>> follow(EventStream* stream) {
    const Instant opened = now();
    const std::string first_version = version_;
    Scope scope;
    scope.spawn(confirm_connection_later());
    while (true) {
      co_await sink_->catch_up(kMaxWaitingEvents);
      KEELSON_CO_TRY(auto event, co_await stream->next(kWatchIdleTimeout));
      if (!event) break;
      confirm_connection();
      deliver(*std::move(event));
    }
    if (version_ == first_version && now() - opened < kLeastWatchLife) {
      co_return Error("the server closed the watch at once");
    }
    co_return Result<>();
  }

  // A 200 proves nothing, since the server's refusal often comes as the first event.
  Task<> confirm_connection_later() {
    co_await sleep_for(kLeastWatchLife);
    confirm_connection();
  }

  void confirm_connection() {
    if (!std::exchange(connected_, true)) sink_->connected();
  }

  void deliver(WatchEvent event) {
    version_ = event.object.resource_version();
    switch (event.type) {
      case Type::added:
        sink_->changed(WatchSink::Event::added, std::move(event.object));
        break;
      case Type::modified:
        sink_->changed(WatchSink::Event::modified, std::move(event.object));
        break;
      case Type::deleted:
        sink_->changed(WatchSink::Event::deleted, std::move(event.object));
        break;
      case Type::bookmark:
      case Type::list_end:
        sink_->progressed(version_);
        break;
    }
  }

  Task<> wait_to_poll() {
    sink_->cannot_watch();
    backoff_.reset();
    state_ = State::paging;
    co_await sleep_for(jittered(options_.poll_period, 0.1));
    co_await sink_->catch_up(0);
  }

  Task<> switch_to_json() {
    log::info("a resource has fields that keelson does not know, so it is read as JSON",
              {{"resource", name_}});
    decoding_.protobuf = false;
    if (state_ == State::following) {
      sink_->interrupted();
      start_over();
    }
    co_await sink_->catch_up(0);
  }

  // Chooses the next state, and waits until it is time for it.
  Task<> recover(Error error) {
    if (error.reason() == kUnknownField) co_return co_await switch_to_json();
    if (state_ == State::following && error.code() == 405) co_return co_await wait_to_poll();
    if (state_ == State::streaming && error.code() != 429 && error.reason() != "Unsent") {
      log::debug("listing in pages", {{"resource", name_}, {"cause", error.message()}});
      if (refuses_streaming(error)) options_.streaming_list = false;
      state_ = State::paging;
      if (refuses_streaming(error) || !may_be_outage(error)) co_return;
    }
    const bool was_following = state_ == State::following;
    const bool was_healthy = was_following && now() - listed_at_ >= kHealthyWatchLife;
    if (was_following) {
      sink_->interrupted();
      start_over();
      // The server ends a stream whose events pile up behind a long list, and would do so again.
      if (was_streamed_ && !was_healthy) state_ = State::paging;
    }
    if (was_healthy) backoff_.reset();
    co_await sink_->catch_up(0);
    if (error.code() == 404) {
      const Result<> waited = co_await wait_while_absent(error);
      if (waited) co_return;
      error = waited.error();
    }

    // A busy server ends a watch that it cannot keep up with, which is no sign of a fault.
    const bool is_excused =
        was_following && error.reason() == kInterrupted && now() >= excused_until_;
    if (is_excused) excused_until_ = now() + kHealthyWatchLife;
    const Instant retry_at = was_healthy || is_excused ? now() : now() + backoff_.next();
    if (was_following && (error.reason() == kInterrupted || error.code() == 410 ||
                          error.reason() == kVersionTooLarge)) {
      log::debug("listing again", {{"resource", name_}, {"cause", error.message()}});
    } else {
      report(error);
      if (may_be_outage(error) && co_await client_.wait_for_server()) {
        backoff_.reset();
        start_over();
        co_return;
      }
    }
    co_await sleep_until(retry_at);
  }

  // Fails when the 404 was not the API server's.
  Task<Result<>> wait_while_absent(Error not_found) {
    if (!told_absent_) {
      // A gateway that has lost its route says 404 too, and must not empty the sink.
      const Result<Value> root = co_await client_.call({.target = "/api"});
      if (!root && root.error().code() != 403) {
        co_return root.error().code() == 404 ? not_found.within("no API server is at this URL")
                                             : root.error();
      }
      told_absent_ = true;
      log::info("waiting for the server to serve a resource", {{"resource", name_}});
      sink_->absent();
    }
    version_.clear();
    start_over();
    co_await sleep_for(absence_backoff_.next());
    co_await sink_->catch_up(0);
    co_return Result<>();
  }

  void report(const Error& error) {
    told_absent_ = false;
    failures_.add();
    log::warning("cannot watch, and will try again",
                 {{"resource", name_}, {"cause", error.message()}});
    sink_->failed(error);
  }

  Client client_;
  Query query_;
  WatchSink* sink_;
  WatchOptions options_;
  Decoding decoding_;
  std::string name_;
  metrics::Counter lists_;
  metrics::Counter failures_;

  State state_ = State::paging;
  // The latest that the sink has seen.
  std::string version_;
  // Only one interruption before this time is followed by a list without a pause.
  Instant excused_until_ = Instant::min();
  // When the last list ended, and whether it came as a stream.
  Instant listed_at_;
  bool was_streamed_ = false;
  // When the next watch must be open, and whether the last one was not.
  Instant resume_by_;
  bool was_late_ = false;
  bool connected_ = false;
  bool told_absent_ = false;
  Backoff backoff_{{.longest = options_.longest_pause}};
  Backoff absence_backoff_{{.first = 500ms, .longest = 10s, .jitter = 0.1}};
};

}  // namespace

Task<> watch(Client client, Query query, WatchSink* sink, WatchOptions options) {
  Watcher watcher(std::move(client), std::move(query), sink, std::move(options));
  co_await watcher.run();
}

}  // namespace keelson
