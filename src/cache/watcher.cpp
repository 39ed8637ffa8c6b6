#include "keelson/cache/watcher.h"

#include <optional>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

namespace keelson {
namespace {

// The server ends each watch after one to two times this, which spreads them over its replicas.
constexpr Duration kShortestWatch = 5min;
// A watch that is silent this long is opened again: HTTP/1.1 has no ping to tell that it is dead.
constexpr Duration kWatchPatience = 295s;
// A streamed list that is silent this long is not going to end.
constexpr Duration kStreamedListPatience = 30s;
// A watch that ends sooner, with no news, has failed.
constexpr Duration kLeastWatchLife = 1s;
constexpr Duration kBackoffResetAfter = 2min;

// The server cannot go on from, or has not reached, the version that it was given.
bool is_about_version(const Error& error) {
  return error.code() == 410 || error.reason() == kVersionTooLarge;
}

bool is_silence(const Error& error) { return error.code() == 0 && error.reason() == "Timeout"; }

// Whether a streamed list would fail in the same way next time.
bool refuses_streaming(const Error& error) {
  if (error.code() == 0) return error.reason() == kMalformed || is_silence(error);
  return error.code() != 401 && error.code() != 403 && error.code() <= 501;
}

//   streaming --(the list's end)--> following <--(the last page)-- paging
//       '--------------------------(refused)-------------------------^
//
// Following goes back to a list when its version is lost, and so does any state when the resource
// is absent. After any other failure, the same state is tried again.
class Watcher {
 public:
  Watcher(Client client, Query query, WatchSink* sink, WatchOptions options)
      : client_(std::move(client)),
        query_(std::move(query)),
        sink_(sink),
        options_(options),
        decoding_{.managed_fields = options.managed_fields, .wire_json = options.wire_json},
        name_(query_.resource.qualified_name()),
        lists_("keelson_watch_lists_total", "Lists that watches have completed.",
               {{"resource", name_}}),
        failures_("keelson_watch_failures_total", "Attempts to list or watch that failed.",
                  {{"resource", name_}}) {}

  Task<> run() {
    start_over();
    while (true) {
      const Result<> outcome = co_await attempt();
      if (outcome) continue;
      if (outcome.error().code() == 404) {
        co_await sleep_for(co_await after_not_found(outcome.error()));
      } else {
        co_await sleep_for(after_error(outcome.error()));
      }
    }
  }

 private:
  enum class State : std::uint8_t { streaming, paging, following };

  using Type = WatchEvent::Type;

  void start_over() { state_ = options_.streaming_list ? State::streaming : State::paging; }

  Task<Result<>> attempt() {
    if (state_ == State::paging) co_return co_await read_pages();
    EventStream::Options wanted{.decoding = decoding_,
                                .after_version = version_,
                                .initial_events = state_ == State::streaming,
                                .lifetime = jittered(kShortestWatch, 1)};
    KEELSON_CO_TRY(EventStream stream,
                   co_await EventStream::open(client_, query_, std::move(wanted)));
    connected_ = false;
    if (state_ == State::streaming) KEELSON_CO_CHECK(co_await read_streamed_list(&stream));
    co_return co_await follow(&stream);
  }

  Task<Result<>> read_pages() {
    Listing listing{.query = query_,
                    .decoding = decoding_,
                    .page_size = options_.page_size,
                    .not_older_than = version_,
                    .begin = [this] { begin_list(); },
                    .item = [this](Object object) { sink_->listed(std::move(object)); }};
    KEELSON_CO_TRY(const std::string version, co_await list_in_pages(client_, std::move(listing)));
    co_return end_list(version);
  }

  // The objects come in no order of version, so only the closing bookmark's can be resumed from.
  Task<Result<>> read_streamed_list(EventStream* stream) {
    for (bool first = true;; first = false) {
      KEELSON_CO_TRY(auto event, co_await stream->next(kStreamedListPatience));
      if (!event || (event->type != Type::added && event->type != Type::list_end)) {
        co_return Error("the server did not mark the end of the list", kMalformed);
      }
      if (first) begin_list();
      if (event->type == Type::list_end) {
        KEELSON_CO_CHECK(end_list(event->object.resource_version()));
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

  Result<> end_list(std::string_view version) {
    if (version.empty()) return Error("the list has no resourceVersion to watch from", kMalformed);
    version_ = version;
    state_ = State::following;
    absence_backoff_.reset();
    lists_.add();
    sink_->list_ended(version);
    return {};
  }

  Task<Result<>> follow(EventStream* stream) {
    const Instant opened = now();
    const std::string first_version = version_;
    Scope scope;
    scope.spawn(confirm_connection_later());
    while (true) {
      Result<std::optional<WatchEvent>> next = co_await stream->next(kWatchPatience);
      if (!next && is_silence(next.error())) break;
      KEELSON_CO_TRY(auto event, std::move(next));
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

  // Chooses the next state, and gives the time to wait before it.
  Duration after_error(const Error& error) {
    if (is_about_version(error) && !version_.empty()) {
      // First a list no older than what was seen, then the latest. Never "0", which may be older.
      if (state_ != State::following || error.code() != 410) version_.clear();
      if (state_ == State::following) start_over();
      return next_pause();
    }
    if (state_ == State::streaming && error.code() != 429 && error.reason() != "Unsent") {
      log::debug("listing in pages", {{"resource", name_}, {"cause", error.message()}});
      if (refuses_streaming(error)) options_.streaming_list = false;
      state_ = State::paging;
      return 0s;
    }
    // Resuming would only meet the same event again.
    if (state_ == State::following && error.reason() == kMalformed) start_over();
    return report(error);
  }

  Task<Duration> after_not_found(Error error) {
    if (!told_absent_) {
      // A gateway that has lost its route says 404 too, and must not empty the sink.
      const Result<Value> root = co_await client_.call({.target = "/api"});
      if (!root && root.error().code() != 403) {
        co_return report(root.error().code() == 404 ? error.within("no API server is at this URL")
                                                    : root.error());
      }
      told_absent_ = true;
      log::info("waiting for the server to serve a resource", {{"resource", name_}});
      sink_->absent();
    }
    version_.clear();
    start_over();
    co_return absence_backoff_.next();
  }

  Duration report(const Error& error) {
    told_absent_ = false;
    failures_.add();
    log::warning("cannot watch, and will try again",
                 {{"resource", name_}, {"cause", error.message()}});
    sink_->failed(error);
    return next_pause();
  }

  Duration next_pause() {
    if (now() - last_pause_ >= kBackoffResetAfter) backoff_.reset();
    const Duration pause = backoff_.next();
    last_pause_ = now() + pause;
    return pause;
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
  // The latest that the sink has seen; empty when a list must ask for the server's latest.
  std::string version_;
  bool connected_ = false;
  bool told_absent_ = false;
  Backoff backoff_{{.longest = options_.longest_pause}};
  // When the last one ended.
  Instant last_pause_ = now();
  Backoff absence_backoff_{{.first = 500ms, .longest = 10s, .jitter = 0.1}};
};

}  // namespace

Task<> watch(Client client, Query query, WatchSink* sink, WatchOptions options) {
  Watcher watcher(std::move(client), std::move(query), sink, options);
  co_await watcher.run();
}

}  // namespace keelson
