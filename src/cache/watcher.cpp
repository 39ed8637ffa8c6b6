#include "keelson/cache/watcher.h"

#include <optional>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "src/client/object_stream.h"
#include "src/client/paths.h"
#include "src/client/status.h"

namespace keelson {
namespace {

using detail::add_parameter;
using detail::kMalformed;
using detail::ObjectStream;

// The server ends each watch after one to two times this, which spreads them over its replicas.
constexpr Duration kShortestWatch = 5min;
// A watch that is silent this long is opened again: HTTP/1.1 has no ping to tell that it is dead.
constexpr Duration kWatchPatience = 295s;
// A streamed list that is silent this long is not going to end.
constexpr Duration kStreamedListPatience = 30s;
// A watch that ends sooner, with no news, has failed.
constexpr Duration kLeastWatchLife = 1s;
constexpr Duration kBackoffResetAfter = 2min;

std::optional<WatchSink::Event> change_named(std::string_view type) {
  if (type == "ADDED") return WatchSink::Event::added;
  if (type == "MODIFIED") return WatchSink::Event::modified;
  if (type == "DELETED") return WatchSink::Event::deleted;
  return std::nullopt;
}

// The server cannot go on from, or has not reached, the version that it was given.
bool is_about_version(const Error& error) {
  return error.code() == 410 || error.reason() == detail::kVersionTooLarge;
}

// Whether a streamed list would fail in the same way next time.
bool refuses_streaming(const Error& error) {
  if (error.code() == 0) return error.reason() == kMalformed || error.reason() == "Timeout";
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
        decoder_(query_, options.managed_fields),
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

  struct WireEvent {
    // Empty at the end of the stream.
    std::string_view text;
    Value document;

    std::string_view type() const { return document["type"].as_string(); }
    const Value& object() const { return document["object"]; }
    std::string_view version() const {
      return object().at({"metadata", "resourceVersion"}).as_string();
    }
    bool ends_list() const {
      const Value& mark = object().at({"metadata", "annotations", "k8s.io/initial-events-end"});
      return type() == "BOOKMARK" && mark.as_string() == "true";
    }
  };

  void start_over() { state_ = options_.streaming_list ? State::streaming : State::paging; }

  Task<Result<>> attempt() {
    if (state_ == State::paging) co_return co_await read_pages();
    KEELSON_CO_TRY(http::Request request, watch_request());
    KEELSON_CO_TRY(ObjectStream stream,
                   co_await ObjectStream::open(client_, std::move(request),
                                               detail::JsonSplitter::Shape::watch));
    connected_ = false;
    if (state_ == State::streaming) KEELSON_CO_CHECK(co_await read_streamed_list(&stream));
    co_return co_await follow(&stream);
  }

  Result<http::Request> watch_request() const {
    KEELSON_TRY(http::Request request,
                detail::query_request(query_, detail::JsonSplitter::Shape::watch));
    add_parameter(request.target, "allowWatchBookmarks", "true");
    add_parameter(request.target, "resourceVersion", version_);
    add_parameter(request.target, "timeoutSeconds",
                  std::to_string(jittered(kShortestWatch, 1) / 1s));
    if (state_ == State::streaming) {
      add_parameter(request.target, "sendInitialEvents", "true");
      add_parameter(request.target, "resourceVersionMatch", "NotOlderThan");
    }
    return request;
  }

  Task<Result<>> read_pages() {
    detail::Listing listing{
        .query = query_, .page_size = options_.page_size, .not_older_than = version_};
    listing.begin = [this] { begin_list(); };
    listing.item = [this](std::string_view text) -> Result<> {
      KEELSON_TRY(const Value document, decoder_.parse_item(text));
      KEELSON_TRY(Object object, object_from(document, text));
      sink_->listed(std::move(object));
      return {};
    };
    KEELSON_CO_TRY(const std::string version,
                   co_await detail::list_in_pages(client_, std::move(listing)));
    co_return end_list(version);
  }

  // The objects come in no order of version, so only the closing bookmark's can be resumed from.
  Task<Result<>> read_streamed_list(ObjectStream* stream) {
    for (bool first = true;; first = false) {
      KEELSON_CO_TRY(const WireEvent event, decode(co_await stream->next(kStreamedListPatience)));
      if (event.type() != "ADDED" && !event.ends_list()) {
        co_return Error("the server did not mark the end of the list", kMalformed);
      }
      if (first) begin_list();
      if (event.ends_list()) {
        KEELSON_CO_CHECK(end_list(event.version()));
        confirm_connection();
        co_return Result<>();
      }
      KEELSON_CO_TRY(Object object, object_from(event));
      sink_->listed(std::move(object));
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

  Task<Result<>> follow(ObjectStream* stream) {
    const Instant opened = now();
    const std::string first_version = version_;
    Scope scope;
    scope.spawn(confirm_connection_later());
    while (true) {
      const Result<std::string_view> text = co_await stream->next(kWatchPatience);
      if (!text && text.error().reason() == "Timeout") break;
      KEELSON_CO_TRY(const WireEvent event, decode(text));
      if (event.text.empty()) break;
      confirm_connection();
      KEELSON_CO_CHECK(deliver(event));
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

  Result<WireEvent> decode(const Result<std::string_view>& text) const {
    if (!text) return text.error();
    WireEvent event{.text = *text};
    if (event.text.empty()) return event;
    KEELSON_TRY(event.document, decoder_.parse_event(event.text));
    if (event.type() != "ERROR") return event;
    const auto code = static_cast<int>(event.object()["code"].as_integer(500));
    return detail::status_error(code, event.object(), detail::Wording::whole);
  }

  Result<> deliver(const WireEvent& event) {
    if (event.version().empty()) return Error("an event has no resourceVersion", kMalformed);
    if (const std::optional<WatchSink::Event> change = change_named(event.type())) {
      KEELSON_TRY(Object object, object_from(event));
      sink_->changed(*change, std::move(object));
    } else if (event.type() == "BOOKMARK") {
      sink_->progressed(event.version());
    } else {
      return Error("an event has the unknown type " + quote(event.type()), kMalformed);
    }
    version_ = event.version();
    return {};
  }

  Result<Object> object_from(const WireEvent& event) const {
    return object_from(event.object(),
                       options_.wire_json ? detail::member_text(event.text, {"object"}) : "");
  }

  Result<Object> object_from(const Value& document, std::string_view text) const {
    KEELSON_TRY(Object object, decoder_.complete(document));
    if (!options_.wire_json) return object;
    if (text.empty()) return Error("cannot find an event's object", kMalformed);
    return object.with_attachment(WireJson{decoder_.complete_text(text, document)});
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
  detail::ObjectDecoder decoder_;
  std::string name_;
  metrics::Counter lists_;
  metrics::Counter failures_;

  State state_ = State::paging;
  // The latest that the sink has seen; empty when a list must ask for the server's latest.
  std::string version_;
  bool connected_ = false;
  bool told_absent_ = false;
  Backoff backoff_{Backoff::Options()};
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
