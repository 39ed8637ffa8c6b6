#include "apps/proxy/serve/replies.h"

#include "keelson/api/protobuf_serving.h"
#include "keelson/base/backoff.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/serve/gzip.h"

namespace keelson::proxy {
namespace {

// The API server compresses only replies of this size or more.
constexpr std::size_t kLeastGzipBytes = 128U << 10U;
constexpr std::size_t kPieceBytes = 64U << 10U;
// A slow watcher holds its piece, so that is smaller.
constexpr std::size_t kWatchPieceBytes = 16U << 10U;
constexpr Duration kBookmarkPeriod = 1min;
constexpr Duration kLastBookmarkLead = 2s;
constexpr Duration kShortestWatchLife = 30min;
constexpr std::string_view kJsonType = "application/json";
constexpr protobuf::Type kStatusType{"v1", "Status"};

http::Response typed_reply(std::string_view content_type, http::Body body, bool compresses) {
  http::Response reply{.headers = {{"content-type", std::string(content_type)}},
                       .body = compresses ? gzipped(std::move(body)) : std::move(body)};
  if (compresses) {
    reply.headers.add("content-encoding", "gzip");
    reply.headers.add("vary", "Accept-Encoding");
  }
  return reply;
}

std::string list_metadata(const ListHead& head, bool always_continues) {
  std::string text = fmt::format(R"({{"resourceVersion":"{}")", head.version);
  if (always_continues || !head.continue_token.empty()) {
    text += fmt::format(R"(,"continue":"{}")", head.continue_token);
  }
  if (head.remaining) text += fmt::format(R"(,"remainingItemCount":{})", *head.remaining);
  return text + "}";
}

// For the objects that the proxy makes itself, which have only fields that it knows.
std::string item_of(protobuf::Type type, const Value& object) {
  std::optional<std::string> item = protobuf::encode_item(type, object);
  if (!item) fatal("a Status or a bookmark cannot be encoded");
  return *std::move(item);
}

Value failure_status(int code, std::string_view reason, std::string_view message) {
  return Value::map({{"metadata", Value::map()},
                     {"status", "Failure"},
                     {"message", message},
                     {"reason", reason},
                     {"code", code}});
}

std::string protobuf_list_start(const Layout& layout, bool is_partial, const ListHead& head,
                                std::size_t items_bytes) {
  Value metadata =
      Value::map({{"resourceVersion", head.version}, {"continue", head.continue_token}});
  if (head.remaining) metadata = metadata.with("remainingItemCount", *head.remaining);
  protobuf::Type type = layout.protobuf_type(is_partial);
  type.kind = is_partial ? "PartialObjectMetadataList" : std::string_view(layout.list_kind());
  return protobuf::list_prefix(type, metadata, items_bytes);
}

struct CommaSeparated {
  bool operator()(std::string& out) {
    const std::size_t size = out.size();
    if (!std::exchange(is_first, false)) out += ',';
    if (items(out)) return true;
    out.resize(size);
    return false;
  }

  ItemWriter items;
  bool is_first = true;
};

struct JsonListEnd {
  bool operator()(std::string& out) {
    if (items(out)) return true;
    out += "]}\n";
    return false;
  }

  BodyWriter items;
};

class StreamedSource final : public http::Body::Source {
 public:
  StreamedSource(std::string start, BodyWriter rest)
      : piece_(std::move(start)), rest_(std::move(rest)) {
    fill(kLeastGzipBytes);
  }

  bool is_whole() const { return !rest_; }
  std::string take_whole() { return std::move(piece_); }

  Task<Result<std::string_view>> read() override {
    if (std::exchange(is_piece_given_, true)) {
      piece_.clear();
      fill(kPieceBytes);
    }
    co_return std::string_view(piece_);
  }

 private:
  void fill(std::size_t size) {
    while (rest_ && piece_.size() < size) {
      if (!rest_(piece_)) rest_ = nullptr;
    }
  }

  std::string piece_;
  BodyWriter rest_;
  bool is_piece_given_ = false;
};

class WatchSource final : public http::Body::Source {
 public:
  WatchSource(const ReadRequest& read, std::shared_ptr<const Layout> layout,
              std::unique_ptr<EventWriter> events)
      : layout_(std::move(layout)),
        events_(std::move(events)),
        metadata_only_(read.metadata_only),
        encoding_(read.encoding),
        deadline_(now() + (read.lifetime > 0s ? read.lifetime : jittered(kShortestWatchLife, 1))) {
    if (read.sends_bookmarks) plan_bookmark();
    open_.add(1);
  }
  ~WatchSource() override { open_.add(-1); }

  Task<Result<std::string_view>> read() override {
    piece_.clear();
    while (!is_over_) {
      fill();
      if (!piece_.empty() || is_over_) break;
      // Most watches are idle most of the time, and should hold nothing meanwhile.
      piece_.shrink_to_fit();
      co_await events_->wake.wait_until(std::min(deadline_, next_bookmark_));
    }
    co_return std::string_view(piece_);
  }

 private:
  using Step = EventWriter::Step;

  void fill() {
    Step step = Step::listing;
    while (piece_.size() < kWatchPieceBytes && (step == Step::listing || step == Step::wrote)) {
      step = events_->append_next(piece_);
    }
    if (step == Step::listing) return;
    const Instant present = now();
    is_over_ = step == Step::ended || present >= deadline_;
    if (step == Step::ended || present < next_bookmark_) return;
    append_bookmark(piece_, *layout_, metadata_only_, events_->position(), false, encoding_);
    plan_bookmark();
  }

  void plan_bookmark() {
    const Instant last = deadline_ - kLastBookmarkLead;
    next_bookmark_ = now() < last ? std::min(last, now() + kBookmarkPeriod) : Instant::max();
  }

  std::shared_ptr<const Layout> layout_;
  std::unique_ptr<EventWriter> events_;
  bool metadata_only_;
  Encoding encoding_;
  Instant deadline_;
  Instant next_bookmark_ = Instant::max();
  std::string piece_;
  bool is_over_ = false;
  metrics::Gauge open_{"keelson_proxy_watchers", "Open watches that are served from the cache."};
};

}  // namespace

http::Response streamed_reply(const ReadRequest& read, std::string start, BodyWriter rest) {
  const std::string_view type =
      read.encoding == Encoding::json ? kJsonType : protobuf::kContentType;
  auto source = std::make_unique<StreamedSource>(std::move(start), std::move(rest));
  if (source->is_whole()) return typed_reply(type, source->take_whole(), false);
  return typed_reply(type, http::Body(std::move(source)), read.accepts_gzip);
}

http::Response object_reply(const ReadRequest& read, std::string json) {
  json += '\n';
  const bool compresses = read.accepts_gzip && json.size() > kLeastGzipBytes;
  return typed_reply(kJsonType, std::move(json), compresses);
}

http::Response not_found_reply(const Resource& resource, std::string_view name, Encoding encoding) {
  Value details = Value::map({{"name", name}, {"kind", resource.plural}});
  if (!resource.group.empty()) details = details.with("group", resource.group);
  const std::string message =
      fmt::format("{} {} not found", resource.qualified_name(), to_json(name));
  if (encoding == Encoding::json) return status_reply(404, "NotFound", message, details);
  const std::string item =
      item_of(kStatusType, failure_status(404, "NotFound", message).with("details", details));
  http::Response reply = typed_reply(
      protobuf::kContentType, protobuf::object_prefix(kStatusType, item.size()) + item, false);
  reply.status = 404;
  return reply;
}

void add_warning(http::Response& reply, std::string_view text) {
  reply.headers.add("warning", "299 - " + to_json(text));
}

http::Response framed_list_reply(const ReadRequest& read, const Layout& layout,
                                 const ListHead& head, BodyWriter items,
                                 std::size_t protobuf_bytes) {
  const bool is_partial = read.metadata_only;
  if (read.encoding == Encoding::protobuf) {
    return streamed_reply(read, protobuf_list_start(layout, is_partial, head, protobuf_bytes),
                          std::move(items));
  }
  std::string start =
      fmt::format(R"({{"kind":{},"apiVersion":{},"metadata":{},"items":)",
                  to_json(is_partial ? "PartialObjectMetadataList" : layout.list_kind()),
                  to_json(is_partial ? "meta.k8s.io/v1" : layout.resource().api_version()),
                  list_metadata(head, layout.is_custom() && !is_partial));
  if (!head.columns.empty()) {
    start = fmt::format(R"({{"kind":"Table","apiVersion":"meta.k8s.io/v1","metadata":{},)"
                        R"("columnDefinitions":{},"rows":)",
                        list_metadata(head, false), head.columns);
  }
  start += '[';
  if (!items(start)) {
    start.replace(start.size() - 1, 1, is_partial ? "null}\n" : "[]}\n");
    return typed_reply(kJsonType, std::move(start), false);
  }
  return streamed_reply(read, std::move(start), JsonListEnd{std::move(items)});
}

http::Response list_reply(const ReadRequest& read, const Layout& layout, const ListHead& head,
                          ItemWriter items) {
  return framed_list_reply(read, layout, head, CommaSeparated{std::move(items)}, 0);
}

http::Response watch_reply(const ReadRequest& read, std::shared_ptr<const Layout> layout,
                           std::unique_ptr<EventWriter> events) {
  return typed_reply(
      read.encoding == Encoding::json ? kJsonType : protobuf::kWatchContentType,
      http::Body(std::make_unique<WatchSource>(read, std::move(layout), std::move(events))), false);
}

void append_bookmark(std::string& out, const Layout& layout, bool metadata_only,
                     std::string_view version, bool ends_objects, Encoding encoding) {
  if (encoding == Encoding::protobuf) {
    Value object = Value().with({"metadata", "resourceVersion"}, version);
    if (ends_objects) {
      object = object.with({"metadata", "annotations", "k8s.io/initial-events-end"}, "true");
    }
    const protobuf::Type type = layout.protobuf_type(metadata_only);
    const std::string item = item_of(type, object);
    out.append(protobuf::event_prefix("BOOKMARK", type, item.size())).append(item);
    return;
  }
  out += fmt::format(
      R"({{"type":"BOOKMARK","object":{}"metadata":{{"resourceVersion":"{}"{}}}}}}})"
      "\n",
      metadata_only ? R"({"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1",)"
                    : layout.opening(),
      version, ends_objects ? R"(,"annotations":{"k8s.io/initial-events-end":"true"})" : "");
}

void append_expiry(std::string& out, std::string_view message, Encoding encoding) {
  if (encoding == Encoding::protobuf) {
    const std::string item = item_of(kStatusType, failure_status(410, "Expired", message));
    out.append(protobuf::event_prefix("ERROR", kStatusType, item.size())).append(item);
    return;
  }
  out += R"({"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},)"
         R"("status":"Failure","message":)";
  append_quoted(out, message);
  out += R"(,"reason":"Expired","code":410}})"
         "\n";
}

}  // namespace keelson::proxy
