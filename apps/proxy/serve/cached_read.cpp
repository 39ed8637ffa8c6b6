#include "apps/proxy/serve/cached_read.h"

#include "apps/proxy/serve/replies.h"

namespace keelson::proxy {
namespace {

std::optional<http::Response> serve_get(const StoreSnapshot& known, const ReadRequest& read,
                                        std::optional<Version> version) {
  // A get that needs the latest data goes to the API server. Proving that the cache is up to date
  // would cost the server more than sending the one object.
  if (!version || *version > known.latest().version) return std::nullopt;
  const Layout& layout = known.contents.layout();
  const EntryPtr entry = known.contents.find(Key(read.ns, read.name));
  if (!entry) return not_found_reply(layout.resource(), read.name);
  std::string json;
  json.reserve(entry->size() + layout.opening().size() + 1);
  entry->append_to(json, layout, {.metadata_only = read.metadata_only});
  return object_reply(read, std::move(json));
}

ListHead head_of_page(Cursor cursor, const ReadRequest& read, Version version, bool is_counted) {
  ListHead head{.version = std::to_string(version)};
  const Entry* last = nullptr;
  for (std::size_t count = 0; count < read.limit; ++count) {
    last = cursor.next();
    if (last == nullptr) break;
  }
  if (last == nullptr || !cursor.has_more()) return head;
  head.continue_token = ContinueToken{version, last->key()}.text(read.ns);
  if (is_counted) head.remaining = cursor.contents().count_after(last->key(), read.ns);
  return head;
}

struct PageWriter {
  bool operator()(std::string& out) {
    const Entry* entry = left-- > 0 ? cursor.next() : nullptr;
    if (entry != nullptr) entry->append_to(out, cursor.contents().layout(), rendering);
    return entry != nullptr;
  }

  Cursor cursor;
  std::size_t left;
  Rendering rendering;
};

Task<std::optional<http::Response>> serve_list(std::shared_ptr<Cacher> cacher,
                                               const ReadRequest* read, Selection selection,
                                               std::optional<Version> version) {
  std::optional<Key> after;
  bool is_exact = read->match == ReadRequest::Match::exact ||
                  (read->match == ReadRequest::Match::unset && version && read->limit > 0);
  if (!read->continue_token.empty()) {
    const auto token =
        ContinueToken::parse(read->continue_token, cacher->layout().resource(), read->ns);
    if (!token) co_return std::nullopt;
    after = token->last;
    version = token->version;
    is_exact = true;
  }
  const Result<VersionedSnapshot> snapshot =
      co_await choose_snapshot(cacher, selection.range(), version, is_exact);
  if (!snapshot) co_return std::nullopt;
  const bool is_counted = !selection.has_selectors();
  Cursor cursor(snapshot->contents, std::move(selection), after);
  const ListHead head = head_of_page(cursor, *read, snapshot->version, is_counted);
  co_return list_reply(*read, cacher->layout(), head,
                       PageWriter{std::move(cursor),
                                  read->limit > 0 ? read->limit : snapshot->contents.size(),
                                  {.metadata_only = read->metadata_only, .is_item = true}});
}

class ClusterEvents final : public EventWriter {
 public:
  ClusterEvents(std::shared_ptr<Cacher> cacher, const ReadRequest& read, Selection selection,
                std::optional<Contents> initial, Version after)
      : cacher_(cacher),
        metadata_only_(read.metadata_only),
        marks_end_(read.marks_end_of_objects),
        subscription_(std::move(cacher), std::move(selection), std::move(initial), after, &wake),
        after_(after) {}

  Step append_next(std::string& out) override {
    const bool was_listing = subscription_.is_listing();
    if (const auto event = subscription_.next()) {
      const bool is_own = event->version == event->entry->version();
      const std::string version = is_own ? std::string() : std::to_string(event->version);
      append_event(out, event->type, *event->entry, cacher_->layout(),
                   {.metadata_only = metadata_only_, .version = version});
      return was_listing ? Step::listing : Step::wrote;
    }
    if (was_listing) {
      if (marks_end_) {
        append_bookmark(out, cacher_->layout(), metadata_only_, std::to_string(after_), true);
      }
      return Step::wrote;
    }
    if (subscription_.ending() == Subscription::Ending::expired) {
      append_expiry(out, fmt::format("too old resource version: {} ({})", subscription_.position(),
                                     cacher_->snapshot()->oldest));
    }
    return subscription_.ending() == Subscription::Ending::none ? Step::idle : Step::ended;
  }

  std::string position() const override { return std::to_string(subscription_.position()); }

 private:
  std::shared_ptr<Cacher> cacher_;
  bool metadata_only_;
  bool marks_end_;
  Subscription subscription_;
  Version after_;
};

Task<std::optional<http::Response>> serve_watch(std::shared_ptr<Cacher> cacher,
                                                const ReadRequest* read, Selection selection,
                                                std::optional<Version> version) {
  std::optional<Contents> initial;
  Version after = version.value_or(0);
  if (read->sends_objects || after == 0) {
    const Result<VersionedSnapshot> snapshot =
        co_await choose_snapshot(cacher, selection.range(), version, false);
    if (!snapshot) co_return std::nullopt;
    if (read->sends_objects) initial = snapshot->contents;
    after = snapshot->version;
  }
  co_return watch_reply(*read, cacher->handle()->layout,
                        std::make_unique<ClusterEvents>(cacher, *read, std::move(selection),
                                                        std::move(initial), after));
}

}  // namespace

Task<Result<VersionedSnapshot>> choose_snapshot(std::shared_ptr<Cacher> cacher, Range range,
                                                std::optional<Version> version, bool is_exact) {
  if (version && is_exact) {
    if (std::optional<VersionedSnapshot> snapshot = cacher->snapshot()->at(*version))
      co_return *snapshot;
    co_return Error(fmt::format("the cache does not hold version {}", *version), "Expired", 410);
  }
  if (VersionedSnapshot snapshot = cacher->snapshot()->latest();
      version && snapshot.version >= *version) {
    co_return snapshot;
  }
  KEELSON_CO_TRY(VersionedSnapshot snapshot, co_await cacher->consistent(std::move(range)));
  if (snapshot.version >= version.value_or(0)) co_return snapshot;
  co_return Error(fmt::format("Too large resource version: {}, current: {}", version.value_or(0),
                              snapshot.version),
                  kVersionTooLarge, 504);
}

Task<std::optional<http::Response>> read_from_cache(std::shared_ptr<Cacher> cacher,
                                                    ReadRequest read) {
  const std::optional<Version> version = parse_version(read.version);
  // A resourceVersion that is not a number in its plain form, such as "00", is left to the API
  // server. That compares the text with "0" in some places and parses it as a number in others, so
  // "00" does not always mean what "0" does.
  if (read.version != (version ? std::to_string(*version) : "")) co_return std::nullopt;
  if (read.verb == ReadRequest::Verb::get) co_return serve_get(*cacher->snapshot(), read, version);
  Result<Selection> selection =
      Selection::make(cacher->layout(), read.ns, read.labels, read.fields);
  if (!selection) co_return std::nullopt;
  co_return co_await (read.verb == ReadRequest::Verb::list ? serve_list : serve_watch)(
      std::move(cacher), &read, *std::move(selection), version);
}

}  // namespace keelson::proxy
