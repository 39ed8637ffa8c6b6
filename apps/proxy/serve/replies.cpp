#include "apps/proxy/serve/replies.h"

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
constexpr Duration kBookmarkPeriod = 1min;
constexpr Duration kLastBookmarkLead = 2s;
constexpr Duration kShortestWatchLife = 30min;

http::Response json_reply(http::Body body, bool compresses) {
  http::Response reply{.headers = {{"content-type", "application/json"}},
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

class ListSource final : public http::Body::Source {
 public:
  // `start` is the list's JSON up to the array of items.
  ListSource(std::string start, std::string_view no_items, ItemWriter items)
      : piece_(std::move(start)), items_(std::move(items)) {
    const std::size_t array = piece_.size();
    piece_ += '[';
    if (items_(piece_)) {
      fill(kLeastGzipBytes);
    } else {
      piece_.replace(array, 1, no_items).append("}\n");
      items_ = nullptr;
    }
  }

  bool is_whole() const { return !items_; }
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
    while (items_ && piece_.size() < size) {
      piece_ += ',';
      if (items_(piece_)) continue;
      piece_.pop_back();
      piece_ += "]}\n";
      items_ = nullptr;
    }
  }

  std::string piece_;
  ItemWriter items_;
  bool is_piece_given_ = false;
};

class WatchSource final : public http::Body::Source {
 public:
  WatchSource(const ReadRequest& read, std::shared_ptr<const Layout> layout,
              std::unique_ptr<EventWriter> events)
      : layout_(std::move(layout)),
        events_(std::move(events)),
        metadata_only_(read.metadata_only),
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
    while (piece_.size() < kPieceBytes && (step == Step::listing || step == Step::wrote)) {
      step = events_->append_next(piece_);
    }
    if (step == Step::listing) return;
    const Instant present = now();
    is_over_ = step == Step::ended || present >= deadline_;
    if (step == Step::ended || present < next_bookmark_) return;
    append_bookmark(piece_, *layout_, metadata_only_, events_->position(), false);
    plan_bookmark();
  }

  void plan_bookmark() {
    const Instant last = deadline_ - kLastBookmarkLead;
    next_bookmark_ = now() < last ? std::min(last, now() + kBookmarkPeriod) : Instant::max();
  }

  std::shared_ptr<const Layout> layout_;
  std::unique_ptr<EventWriter> events_;
  bool metadata_only_;
  Instant deadline_;
  Instant next_bookmark_ = Instant::max();
  std::string piece_;
  bool is_over_ = false;
  metrics::Gauge open_{"keelson_proxy_watchers", "Open watches that are served from the cache."};
};

}  // namespace

http::Response object_reply(const ReadRequest& read, std::string json) {
  json += '\n';
  const bool compresses = read.accepts_gzip && json.size() > kLeastGzipBytes;
  return json_reply(std::move(json), compresses);
}

http::Response not_found_reply(const Resource& resource, std::string_view name) {
  Value details = Value::map({{"name", name}, {"kind", resource.plural}});
  if (!resource.group.empty()) details = details.with("group", resource.group);
  return status_reply(404, "NotFound",
                      fmt::format("{} {} not found", resource.qualified_name(), to_json(name)),
                      details);
}

void add_warning(http::Response& reply, std::string_view text) {
  reply.headers.add("warning", "299 - " + to_json(text));
}

http::Response list_reply(const ReadRequest& read, const Layout& layout, const ListHead& head,
                          ItemWriter items) {
  const bool is_partial = read.metadata_only;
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
  auto source =
      std::make_unique<ListSource>(std::move(start), is_partial ? "null" : "[]", std::move(items));
  if (source->is_whole()) return json_reply(source->take_whole(), false);
  return json_reply(http::Body(std::move(source)), read.accepts_gzip);
}

http::Response watch_reply(const ReadRequest& read, std::shared_ptr<const Layout> layout,
                           std::unique_ptr<EventWriter> events) {
  return json_reply(
      http::Body(std::make_unique<WatchSource>(read, std::move(layout), std::move(events))), false);
}

void append_event(std::string& out, std::string_view type, const Entry& entry, const Layout& layout,
                  const Rendering& rendering) {
  constexpr std::size_t kFrameBytes = 512;
  out.reserve(out.size() + entry.size() + kFrameBytes);
  out.append(R"({"type":")").append(type).append(R"(","object":)");
  entry.append_to(out, layout, rendering);
  out += "}\n";
}

void append_bookmark(std::string& out, const Layout& layout, bool metadata_only,
                     std::string_view version, bool ends_objects) {
  out += fmt::format(
      R"({{"type":"BOOKMARK","object":{}"metadata":{{"resourceVersion":"{}"{}}}}}}})"
      "\n",
      metadata_only ? R"({"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1",)"
                    : layout.opening(),
      version, ends_objects ? R"(,"annotations":{"k8s.io/initial-events-end":"true"})" : "");
}

void append_expiry(std::string& out, std::string_view message) {
  out += R"({"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},)"
         R"("status":"Failure","message":)";
  append_quoted(out, message);
  out += R"(,"reason":"Expired","code":410}})"
         "\n";
}

}  // namespace keelson::proxy
