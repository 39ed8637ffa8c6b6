#include "apps/proxy/serve/cached_read.h"

#include "keelson/api/protobuf_serving.h"

#include "apps/proxy/serve/object_writer.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy {
namespace {

ObjectWriter writer_for(const ReadRequest& read, const Cacher& cacher) {
  return {read, cacher.handle()->layout, cacher.serializations()};
}

// Protobuf has no room for a field that keelson does not know, so a reply with one goes in JSON.
// Returns false if the caller does not accept that, and so must ask the API server.
bool fall_back_to_json(ReadRequest& read) {
  read.encoding = Encoding::json;
  return read.accepts_json;
}

Task<Result<VersionedSnapshot>> snapshot_within(std::shared_ptr<Cacher> cacher, Selection selection,
                                                std::optional<Version> version, bool is_exact) {
  if (version && is_exact) {
    if (std::optional<VersionedSnapshot> snapshot = cacher->snapshot()->at(*version, selection))
      co_return *snapshot;
    co_return Error(fmt::format("the cache does not hold version {}", *version), "Expired", 410);
  }
  if (VersionedSnapshot snapshot = cacher->snapshot()->latest();
      version && snapshot.version >= *version) {
    co_return snapshot;
  }
  KEELSON_CO_TRY(VersionedSnapshot snapshot,
                 co_await cacher->consistent_within(std::move(selection)));
  if (snapshot.version >= version.value_or(0)) co_return snapshot;
  co_return Error(fmt::format("Too large resource version: {}, current: {}", version.value_or(0),
                              snapshot.version),
                  kVersionTooLarge, 504);
}

struct SliceWriter {
  bool operator()(std::string& out) {
    if (objects.is_writing()) objects.append_slice(out);
    return objects.is_writing();
  }

  ObjectWriter objects;
};

std::optional<http::Response> serve_get(Cacher& cacher, ReadRequest& read,
                                        std::optional<Version> version) {
  const std::shared_ptr<const StoreSnapshot> known = cacher.snapshot();
  // A get that needs the latest data goes to the API server. Proving that the cache is up to date
  // would cost the server more than sending the one object.
  if (!version || *version > known->latest().version) return std::nullopt;
  const EntryPtr entry = known->contents.find(Key(read.ns, read.name));
  if (!entry) return not_found_reply(cacher.layout().resource(), read.name, read.encoding);
  if (!entry->has_protobuf(read.metadata_only) && !fall_back_to_json(read)) return std::nullopt;
  ObjectWriter objects = writer_for(read, cacher);
  std::string start;
  objects.append_object(start, *entry);
  return streamed_reply(read, std::move(start), SliceWriter{std::move(objects)});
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

// The size of the next `count` items in protobuf, or nothing if one of them does not have that.
std::optional<std::size_t> protobuf_bytes(Cursor cursor, std::size_t count, bool metadata_only) {
  std::size_t bytes = 0;
  for (const Entry* entry = nullptr; count > 0 && (entry = cursor.next()) != nullptr; --count) {
    if (!entry->has_protobuf(metadata_only)) return std::nullopt;
    const std::size_t size = entry->protobuf_size(metadata_only);
    bytes += protobuf::list_item_prefix(size).size() + size;
  }
  return bytes;
}

struct PageWriter {
  bool operator()(std::string& out) {
    if (objects.is_writing()) {
      objects.append_slice(out);
      return true;
    }
    const Entry* entry = left-- > 0 ? cursor.next() : nullptr;
    if (entry != nullptr) objects.append_item(out, *entry);
    return entry != nullptr;
  }

  Cursor cursor;
  std::size_t left;
  ObjectWriter objects;
};

std::optional<http::Response> list_from(const VersionedSnapshot& snapshot, const Cacher& cacher,
                                        ReadRequest& read, Selection selection,
                                        const std::optional<Key>& after = {}) {
  const bool is_counted = !selection.has_selectors();
  Cursor cursor(snapshot.contents, std::move(selection), after);
  const ListHead head = head_of_page(cursor, read, snapshot.version, is_counted);
  const std::size_t count = read.limit > 0 ? read.limit : snapshot.contents.size();
  std::optional<std::size_t> bytes;
  if (read.encoding == Encoding::protobuf) {
    bytes = protobuf_bytes(cursor, count, read.metadata_only);
    if (!bytes && !fall_back_to_json(read)) return std::nullopt;
  }
  return framed_list_reply(read, cacher.layout(), head,
                           PageWriter{std::move(cursor), count, writer_for(read, cacher)},
                           bytes.value_or(0));
}

// `latest` must be of the snapshot that the cacher gave last.
std::optional<http::Response> list_compressed(const VersionedSnapshot& latest, Cacher& cacher,
                                              ReadRequest& read, Selection selection) {
  std::string request =
      fmt::format("{} {} {} {} {} {}", read.encoding == Encoding::json, read.accepts_json,
                  read.metadata_only, read.limit, selection.query(), read.ns);
  if (std::optional<http::Response> known = cacher.replies().find(request)) return known;
  std::optional<http::Response> reply = list_from(latest, cacher, read, std::move(selection));
  if (!reply) return std::nullopt;
  return cacher.replies().record(std::move(request), *std::move(reply));
}

Task<std::optional<http::Response>> serve_list(std::shared_ptr<Cacher> cacher, ReadRequest* read,
                                               Selection selection, std::optional<Version> version,
                                               TakeTurn take_turn) {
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
  if (version && !is_exact && read->accepts_gzip && selection.range().name.empty()) {
    if (const VersionedSnapshot latest = cacher->snapshot()->latest(); latest.version >= *version)
      co_return list_compressed(latest, *cacher, *read, std::move(selection));
  }
  const Result<VersionedSnapshot> snapshot =
      co_await snapshot_within(cacher, selection, version, is_exact);
  if (!snapshot) co_return std::nullopt;
  // One proof wakes all the lists that waited for it.
  if (!version && take_turn) co_await take_turn();
  co_return list_from(*snapshot, *cacher, *read, std::move(selection), after);
}

class ClusterEvents final : public EventWriter {
 public:
  ClusterEvents(std::shared_ptr<Cacher> cacher, const ReadRequest& read, Selection selection,
                std::optional<Contents> initial, Version after)
      : cacher_(cacher),
        metadata_only_(read.metadata_only),
        encoding_(read.encoding),
        marks_end_(read.marks_end_of_objects),
        objects_(writer_for(read, *cacher)),
        subscription_(std::move(cacher), std::move(selection), std::move(initial), after, &wake),
        after_(after) {}

  Step append_next(std::string& out) override {
    const bool was_listing = subscription_.is_listing();
    if (objects_.is_writing()) {
      objects_.append_slice(out);
      return step_after_event();
    }
    if (const auto event = subscription_.next()) {
      // The client resumes from before this event, and that watch is then in JSON.
      if (!objects_.can_write(*event->entry)) return Step::ended;
      const bool is_own_version = event->version == event->entry->version();
      objects_.append_event(out, event->type, *event->entry,
                            is_own_version ? std::string() : std::to_string(event->version));
      return step_after_event();
    }
    if (was_listing) {
      if (marks_end_) {
        append_bookmark(out, cacher_->layout(), metadata_only_, std::to_string(after_), true,
                        encoding_);
      }
      return Step::wrote;
    }
    if (subscription_.ending() == Subscription::Ending::expired) {
      append_expiry(out,
                    fmt::format("too old resource version: {} ({})", subscription_.position(),
                                cacher_->snapshot()->oldest),
                    encoding_);
    }
    return subscription_.ending() == Subscription::Ending::none ? Step::idle : Step::ended;
  }

  std::string position() const override { return std::to_string(subscription_.position()); }

 private:
  // A watch that has expired must say so before it ends, or a list that was cut would look whole.
  Step step_after_event() const {
    const bool must_go_on = objects_.is_writing() || subscription_.is_listing() ||
                            subscription_.ending() == Subscription::Ending::expired;
    return must_go_on ? Step::listing : Step::wrote;
  }

  std::shared_ptr<Cacher> cacher_;
  bool metadata_only_;
  Encoding encoding_;
  bool marks_end_;
  ObjectWriter objects_;
  Subscription subscription_;
  Version after_;
};

// Whether all that a watch selects has protobuf, in these contents and in the changes after them.
bool has_protobuf(const StoreSnapshot& known, const Contents& contents, const Selection& selection,
                  Version after, bool metadata_only) {
  if (!known.lacks_protobuf) return true;
  if (!protobuf_bytes(Cursor(contents, selection), contents.size(), metadata_only)) return false;
  const History history = known.history_of(selection.range());
  for (auto at = changes_after(history, after); at != history.end(); ++at) {
    for (const Entry* side : {at->value->before.get(), at->value->after.get()}) {
      if (side != nullptr && !side->has_protobuf(metadata_only) && selection.matches(*side))
        return false;
    }
  }
  return true;
}

Task<std::optional<http::Response>> serve_watch(std::shared_ptr<Cacher> cacher, ReadRequest* read,
                                                Selection selection, std::optional<Version> version,
                                                TakeTurn take_turn) {
  std::optional<Contents> initial;
  Version after = version.value_or(0);
  if (read->sends_objects || after == 0) {
    // Without initial events, only the version is needed.
    const Layout& layout = cacher->layout();
    Selection needed =
        read->sends_objects ? selection : Selection::of(layout, empty_range(layout.resource()));
    const Result<VersionedSnapshot> snapshot =
        co_await snapshot_within(cacher, std::move(needed), version, false);
    if (!snapshot) co_return std::nullopt;
    if (!version && take_turn) co_await take_turn();
    if (read->sends_objects) initial = snapshot->contents;
    after = snapshot->version;
  }
  const std::shared_ptr<const StoreSnapshot> known = cacher->snapshot();
  if (read->encoding == Encoding::protobuf &&
      !has_protobuf(*known, initial.value_or(known->contents), selection, after,
                    read->metadata_only) &&
      !fall_back_to_json(*read)) {
    co_return std::nullopt;
  }
  co_return watch_reply(*read, cacher->handle()->layout,
                        std::make_unique<ClusterEvents>(cacher, *read, std::move(selection),
                                                        std::move(initial), after));
}

}  // namespace

Task<Result<VersionedSnapshot>> choose_snapshot(std::shared_ptr<Cacher> cacher, Range range,
                                                std::optional<Version> version, bool is_exact) {
  Selection selection = Selection::of(cacher->layout(), std::move(range));
  return snapshot_within(std::move(cacher), std::move(selection), version, is_exact);
}

Task<std::optional<http::Response>> read_from_cache(std::shared_ptr<Cacher> cacher,
                                                    ReadRequest read, TakeTurn take_turn) {
  const std::optional<Version> version = parse_version(read.version);
  // A resourceVersion that is not a number in its plain form, such as "00", is left to the API
  // server. That compares the text with "0" in some places and parses it as a number in others, so
  // "00" does not always mean what "0" does.
  if (read.version != (version ? std::to_string(*version) : "")) co_return std::nullopt;
  if (read.verb == ReadRequest::Verb::get) co_return serve_get(*cacher, read, version);
  Result<Selection> selection =
      Selection::make(cacher->layout(), read.ns, read.labels, read.fields);
  if (!selection) co_return std::nullopt;
  co_return co_await (read.verb == ReadRequest::Verb::list ? serve_list : serve_watch)(
      std::move(cacher), &read, *std::move(selection), version, std::move(take_turn));
}

}  // namespace keelson::proxy
