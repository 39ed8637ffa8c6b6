#include "keelson/client/streams.h"

#include "keelson/async/scope.h"

#include "src/client/requests.h"
#include "src/client/status.h"
#include "src/client/wire_format.h"

namespace keelson {
namespace detail {

// The frames of a list's or a watch's response, as they arrive.
struct FrameStream {
  // A refusal is an Error.
  static Task<Result<FrameStream>> open(Client client, http::Request request, BodyShape shape,
                                        Query query, Decoding decoding) {
    KEELSON_CO_TRY(http::Response response, co_await client.send(std::move(request)));
    if (response.status == 200) {
      KEELSON_CO_TRY(auto format,
                     WireFormat::of(response.headers.get("content-type"), shape, query, decoding));
      co_return FrameStream{std::move(response.body), std::move(format)};
    }
    constexpr std::size_t kMaxStatusBytes = 1U << 20U;
    const Result<std::string> status =
        co_await with_timeout(10s, response.body.read_all(kMaxStatusBytes));
    co_return refusal(response.status, status.value_or(std::string()), Wording::whole);
  }

  // Valid until the next call, and empty at the end.
  Task<Result<std::string_view>> next(Duration idle_timeout) {
    while (true) {
      const Result<std::string_view> frame = format->next_frame();
      if (!frame) co_return Error(frame.error().message(), kMalformed);
      if (!frame->empty()) co_return frame;
      KEELSON_CO_TRY(const std::string_view piece,
                     co_await with_timeout(idle_timeout, body.read()));
      if (piece.empty()) break;
      format->feed(piece);
    }
    if (format->is_inside_frame()) co_return Error("the answer ended in the middle of an object");
    co_return std::string_view();
  }

  http::Body body;
  std::unique_ptr<WireFormat> format;
};

}  // namespace detail

namespace {

using detail::add_parameter;
using detail::BodyShape;
using detail::FrameStream;

Result<http::Request> page_request(const Listing& listing, std::string_view token) {
  KEELSON_TRY(http::Request request,
              detail::query_request(listing.query, BodyShape::list, listing.decoding));
  if (listing.page_size > 0) {
    add_parameter(request.target, "limit", std::to_string(listing.page_size));
  }
  add_parameter(request.target, "continue", token);
  if (token.empty() && !listing.not_older_than.empty()) {
    add_parameter(request.target, "resourceVersion", listing.not_older_than);
    add_parameter(request.target, "resourceVersionMatch", "NotOlderThan");
  }
  return request;
}

// Gives the page's metadata.
Task<Result<Value>> read_page(Client client, const Listing* listing, std::string token) {
  KEELSON_CO_TRY(http::Request request, page_request(*listing, token));
  KEELSON_CO_TRY(FrameStream frames,
                 co_await FrameStream::open(std::move(client), std::move(request), BodyShape::list,
                                            listing->query, listing->decoding));
  if (token.empty()) listing->begin();
  const Duration idle_timeout = listing->idle_timeout.value_or(listing->patience);
  while (true) {
    KEELSON_CO_TRY(const std::string_view frame, co_await frames.next(idle_timeout));
    if (frame.empty()) break;
    KEELSON_CO_TRY(Object object, frames.format->item(frame));
    listing->item(std::move(object));
  }
  co_return frames.format->list_metadata();
}

}  // namespace

Task<Result<std::string>> list_in_pages(Client client, Listing listing) {
  std::string token;
  for (int restarts = 0;;) {
    const Result<Value> metadata = co_await read_page(client, &listing, token);
    if (!metadata) {
      if (token.empty() || metadata.error().code() != 410 || listing.page_size == 0 ||
          ++restarts > 3) {
        co_return metadata.error();
      }
      // The version was compacted between two pages, which cannot happen to a single one.
      if (!listing.after_page) listing.page_size = 0;
      token.clear();
      continue;
    }
    if (listing.after_page) {
      KEELSON_CO_TRY(listing.page_size, co_await listing.after_page());
    }
    const std::string_view next = (*metadata)["continue"].as_string();
    if (next.empty()) co_return std::string((*metadata)["resourceVersion"].as_string());
    if (next == token) co_return Error("the server gave the same page twice", kMalformed);
    token = next;
  }
}

struct EventStream::State {
  FrameStream frames;
};

Task<Result<EventStream>> EventStream::open(Client client, Query query, Options options) {
  KEELSON_CO_TRY(http::Request request,
                 detail::query_request(query, BodyShape::watch, options.decoding));
  add_parameter(request.target, "allowWatchBookmarks", "true");
  add_parameter(request.target, "resourceVersion", options.after_version);
  add_parameter(request.target, "timeoutSeconds", std::to_string(options.lifetime / 1s));
  if (options.initial_events) {
    add_parameter(request.target, "sendInitialEvents", "true");
    add_parameter(request.target, "resourceVersionMatch", "NotOlderThan");
  }
  KEELSON_CO_TRY(FrameStream frames,
                 co_await FrameStream::open(std::move(client), std::move(request), BodyShape::watch,
                                            std::move(query), options.decoding));
  co_return EventStream(std::make_unique<State>(std::move(frames)));
}

EventStream::EventStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
EventStream::EventStream(EventStream&&) noexcept = default;
EventStream& EventStream::operator=(EventStream&&) noexcept = default;
EventStream::~EventStream() = default;

Task<Result<std::optional<WatchEvent>>> EventStream::next(Duration idle_timeout) {
  KEELSON_CO_TRY(const std::string_view frame, co_await state_->frames.next(idle_timeout));
  if (frame.empty()) co_return std::optional<WatchEvent>();
  KEELSON_CO_TRY(std::optional<WatchEvent> event, state_->frames.format->event(frame));
  co_return std::move(event);
}

}  // namespace keelson
