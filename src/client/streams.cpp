#include "keelson/client/streams.h"

#include "keelson/async/scope.h"
#include "keelson/value/json.h"

#include "src/client/json_scan.h"
#include "src/client/object_decoder.h"
#include "src/client/requests.h"
#include "src/client/status.h"

namespace keelson {
namespace detail {

// The texts of a body's objects.
struct TextStream {
  // A refusal is an Error.
  static Task<Result<TextStream>> open(Client client, http::Request request,
                                       JsonSplitter::Shape shape) {
    KEELSON_CO_TRY(http::Response response, co_await client.send(std::move(request)));
    if (response.status == 200) co_return TextStream{std::move(response.body), JsonSplitter(shape)};
    constexpr std::size_t kMaxStatusBytes = 1U << 20U;
    const Result<std::string> status =
        co_await with_timeout(10s, response.body.read_all(kMaxStatusBytes));
    co_return refusal(response.status, status.value_or(std::string()), Wording::whole);
  }

  // Valid until the next call, and empty at the end.
  Task<Result<std::string_view>> next(Duration idle_timeout) {
    while (true) {
      const Result<std::string_view> text = splitter.next();
      if (!text) co_return Error(text.error().message(), kMalformed);
      if (!text->empty()) co_return text;
      KEELSON_CO_TRY(const std::string_view piece,
                     co_await with_timeout(idle_timeout, body.read()));
      if (piece.empty()) break;
      splitter.feed(piece);
    }
    if (splitter.is_inside_value()) co_return Error("the answer ended in the middle of an object");
    co_return std::string_view();
  }

  http::Body body;
  JsonSplitter splitter;
};

}  // namespace detail

namespace {

using detail::add_parameter;
using detail::TextStream;
using Shape = detail::JsonSplitter::Shape;

Result<http::Request> page_request(const Listing& listing, std::string_view token) {
  KEELSON_TRY(http::Request request, detail::query_request(listing.query, Shape::list));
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
  KEELSON_CO_TRY(TextStream texts,
                 co_await TextStream::open(std::move(client), std::move(request), Shape::list));
  if (token.empty()) listing->begin();
  const detail::ObjectDecoder decoder(listing->query, listing->decoding);
  const Duration idle_timeout = listing->idle_timeout.value_or(listing->patience);
  while (true) {
    KEELSON_CO_TRY(const std::string_view text, co_await texts.next(idle_timeout));
    if (text.empty()) break;
    KEELSON_CO_TRY(Object object, decoder.item(text));
    listing->item(std::move(object));
  }
  // Taking anything else for an empty list would report every object as deleted.
  const Value envelope = parse_json(texts.splitter.envelope()).value_or(Value());
  const Value* items = envelope.find("items");
  if (items == nullptr || !(items->is_null() || *items == Value::array())) {
    co_return Error("the answer is not a whole list", kMalformed);
  }
  co_return envelope["metadata"];
}

}  // namespace

std::string_view WireJson::member(std::string_view object, std::string_view name) {
  return detail::member_text(object, {name});
}

Task<Result<std::string>> list_in_pages(Client client, Listing listing) {
  std::string token;
  while (true) {
    const Result<Value> metadata = co_await read_page(client, &listing, token);
    if (!metadata) {
      if (token.empty() || metadata.error().code() != 410 || listing.page_size == 0) {
        co_return metadata.error();
      }
      // The version was compacted between two pages, which cannot happen to a single one.
      listing.page_size = 0;
      token.clear();
      continue;
    }
    const std::string_view next = (*metadata)["continue"].as_string();
    if (next.empty()) co_return std::string((*metadata)["resourceVersion"].as_string());
    if (next == token) co_return Error("the server gave the same page twice", kMalformed);
    token = next;
  }
}

struct EventStream::State {
  TextStream texts;
  detail::ObjectDecoder decoder;
};

Task<Result<EventStream>> EventStream::open(Client client, Query query, Options options) {
  KEELSON_CO_TRY(http::Request request, detail::query_request(query, Shape::watch));
  add_parameter(request.target, "allowWatchBookmarks", "true");
  add_parameter(request.target, "resourceVersion", options.after_version);
  add_parameter(request.target, "timeoutSeconds", std::to_string(options.lifetime / 1s));
  if (options.initial_events) {
    add_parameter(request.target, "sendInitialEvents", "true");
    add_parameter(request.target, "resourceVersionMatch", "NotOlderThan");
  }
  KEELSON_CO_TRY(TextStream texts,
                 co_await TextStream::open(std::move(client), std::move(request), Shape::watch));
  co_return EventStream(
      std::make_unique<State>(std::move(texts), detail::ObjectDecoder(query, options.decoding)));
}

EventStream::EventStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
EventStream::EventStream(EventStream&&) noexcept = default;
EventStream& EventStream::operator=(EventStream&&) noexcept = default;
EventStream::~EventStream() = default;

Task<Result<std::optional<WatchEvent>>> EventStream::next(Duration idle_timeout) {
  KEELSON_CO_TRY(const std::string_view text, co_await state_->texts.next(idle_timeout));
  if (text.empty()) co_return std::optional<WatchEvent>();
  KEELSON_CO_TRY(std::optional<WatchEvent> event, state_->decoder.event(text));
  co_return std::move(event);
}

}  // namespace keelson
