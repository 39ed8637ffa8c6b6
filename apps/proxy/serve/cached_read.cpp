#include "apps/proxy/serve/cached_read.h"

#include "apps/proxy/serve/replies.h"

namespace keelson::proxy {
namespace {

std::optional<http::Response> serve_get(const Snapshot& known, const Reading& reading,
                                        std::optional<Version> version) {
  // Proving the cache would cost the server more than the object does.
  if (!version || *version > known.latest().version) return std::nullopt;
  const Layout& layout = known.contents.layout();
  const EntryPtr entry = known.contents.find(Key(reading.ns, reading.name));
  if (!entry) return not_found_reply(layout.resource(), reading.name);
  std::string json;
  json.reserve(entry->size() + layout.opening().size() + 1);
  entry->append_to(json, layout, {.metadata_only = reading.metadata_only});
  return object_reply(reading, std::move(json));
}

ListHead head_of_page(Cursor cursor, const Reading& reading, Version version, bool is_counted) {
  ListHead head{.version = std::to_string(version)};
  const Entry* last = nullptr;
  for (std::size_t count = 0; count < reading.limit; ++count) {
    last = cursor.next();
    if (last == nullptr) break;
  }
  if (last == nullptr || !cursor.has_more()) return head;
  head.continue_token = ContinueToken{version, last->key()}.text(reading.ns);
  if (is_counted) head.remaining = cursor.contents().count_after(last->key(), reading.ns);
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

Task<std::optional<http::Response>> serve_list(std::shared_ptr<Replica> replica,
                                               const Reading* reading, Selection selection,
                                               std::optional<Version> version) {
  std::optional<Key> after;
  bool is_exact = reading->match == Reading::Match::exact ||
                  (reading->match == Reading::Match::unset && version && reading->limit > 0);
  if (!reading->continue_token.empty()) {
    const auto token =
        ContinueToken::parse(reading->continue_token, replica->layout().resource(), reading->ns);
    if (!token) co_return std::nullopt;
    after = token->last;
    version = token->version;
    is_exact = true;
  }
  const Result<Edition> edition =
      co_await choose_edition(replica, selection.range(), version, is_exact);
  if (!edition) co_return std::nullopt;
  const bool is_counted = !selection.has_selectors();
  Cursor cursor(edition->contents, std::move(selection), after);
  const ListHead head = head_of_page(cursor, *reading, edition->version, is_counted);
  co_return list_reply(*reading, replica->layout(), head,
                       PageWriter{std::move(cursor),
                                  reading->limit > 0 ? reading->limit : edition->contents.size(),
                                  {.metadata_only = reading->metadata_only, .is_item = true}});
}

class ClusterEvents final : public EventWriter {
 public:
  ClusterEvents(std::shared_ptr<Replica> replica, const Reading& reading, Selection selection,
                std::optional<Contents> initial, Version after)
      : replica_(replica),
        metadata_only_(reading.metadata_only),
        marks_end_(reading.marks_end_of_objects),
        subscription_(std::move(replica), std::move(selection), std::move(initial), after, &wake),
        after_(after) {}

  Step append_next(std::string& out) override {
    const bool was_listing = subscription_.is_listing();
    if (const auto event = subscription_.next()) {
      const bool is_own = event->version == event->entry->version();
      const std::string version = is_own ? std::string() : std::to_string(event->version);
      append_event(out, event->type, *event->entry, replica_->layout(),
                   {.metadata_only = metadata_only_, .version = version});
      return was_listing ? Step::listing : Step::wrote;
    }
    if (was_listing) {
      if (marks_end_) {
        append_bookmark(out, replica_->layout(), metadata_only_, std::to_string(after_), true);
      }
      return Step::wrote;
    }
    if (subscription_.ending() == Subscription::Ending::expired) {
      append_expiry(out, fmt::format("too old resource version: {} ({})", subscription_.position(),
                                     replica_->snapshot()->oldest));
    }
    return subscription_.ending() == Subscription::Ending::none ? Step::idle : Step::ended;
  }

  std::string position() const override { return std::to_string(subscription_.position()); }

 private:
  std::shared_ptr<Replica> replica_;
  bool metadata_only_;
  bool marks_end_;
  Subscription subscription_;
  Version after_;
};

Task<std::optional<http::Response>> serve_watch(std::shared_ptr<Replica> replica,
                                                const Reading* reading, Selection selection,
                                                std::optional<Version> version) {
  std::optional<Contents> initial;
  Version after = version.value_or(0);
  if (reading->sends_objects || after == 0) {
    const Result<Edition> edition =
        co_await choose_edition(replica, selection.range(), version, false);
    if (!edition) co_return std::nullopt;
    if (reading->sends_objects) initial = edition->contents;
    after = edition->version;
  }
  co_return watch_reply(*reading, replica->feed()->layout,
                        std::make_unique<ClusterEvents>(replica, *reading, std::move(selection),
                                                        std::move(initial), after));
}

}  // namespace

Task<Result<Edition>> choose_edition(std::shared_ptr<Replica> replica, Range range,
                                     std::optional<Version> version, bool is_exact) {
  if (version && is_exact) {
    if (std::optional<Edition> edition = replica->snapshot()->at(*version)) co_return *edition;
    co_return Error(fmt::format("the cache does not hold version {}", *version), "Expired", 410);
  }
  if (Edition edition = replica->snapshot()->latest(); version && edition.version >= *version) {
    co_return edition;
  }
  KEELSON_CO_TRY(Edition edition, co_await replica->consistent(std::move(range)));
  if (edition.version >= version.value_or(0)) co_return edition;
  co_return Error(fmt::format("Too large resource version: {}, current: {}", version.value_or(0),
                              edition.version),
                  kVersionTooLarge, 504);
}

Task<std::optional<http::Response>> read_from_cache(std::shared_ptr<Replica> replica,
                                                    Reading reading) {
  const std::optional<Version> version = parse_version(reading.version);
  // The API server takes "00" now for "0", and now not.
  if (reading.version != (version ? std::to_string(*version) : "")) co_return std::nullopt;
  if (reading.verb == Reading::Verb::get)
    co_return serve_get(*replica->snapshot(), reading, version);
  Result<Selection> selection =
      Selection::make(replica->layout(), reading.ns, reading.labels, reading.fields);
  if (!selection) co_return std::nullopt;
  co_return co_await (reading.verb == Reading::Verb::list ? serve_list : serve_watch)(
      std::move(replica), &reading, *std::move(selection), version);
}

}  // namespace keelson::proxy
