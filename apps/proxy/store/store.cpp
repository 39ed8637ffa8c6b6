#include "apps/proxy/store/store.h"

#include <algorithm>

#include "keelson/base/log.h"

namespace keelson::proxy {
namespace {

// History keeps the changes of the last two minutes, within the maxima. It keeps older ones while
// it is within the usual count and size.
constexpr std::size_t kUsualChanges = 1000;
constexpr std::size_t kUsualHistoryBytes = 16U << 20U;
constexpr Duration kUsualAge = 2min;
constexpr std::size_t kMaxChanges = 102'400;
constexpr std::size_t kMaxHistoryBytes = 256U << 20U;
constexpr std::size_t kMaxProofs = 64;
constexpr std::size_t kMaxGaps = 64;

}  // namespace

Store::Store(std::shared_ptr<const Layout> layout)
    : layout_(std::move(layout)),
      current_{Contents(layout_)},
      published_(current_),
      objects_("keelson_proxy_cached_objects", "Objects in the cache.",
               {{"resource", layout_->resource().qualified_name()}}) {}

Store::~Store() { start_epoch(StoreSnapshot::State::absent, 0, {}); }

void Store::add_listener(StoreListener listener) {
  std::erase_if(listeners_, [](const StoreListener& known) { return known.life.expired(); });
  listener.wake.send(true);
  listeners_.push_back(std::move(listener));
}

void Store::prove(Version version) {
  if (version <= current_.latest().version) return;
  if (current_.proofs.size() == kMaxProofs) current_.proofs.erase(current_.proofs.begin());
  current_.proofs.push_back(version);
  publish();
}

void Store::note_quiet_through(Version version) {
  if (current_.is_interrupted) return;
  quiet_through_ = std::max(quiet_through_, version);
  note_given(version);
}

void Store::list_began() { listing_ = std::vector<EntryPtr>(); }

void Store::listed(Object object) {
  if (!listing_) return;
  // Keeping what is unchanged stops a relist from doubling memory. Only the bytes can tell.
  if (EntryPtr known = current_.contents.find(object.key());
      known && text_of(*known) == object.attachment<WireJson>()->text) {
    listing_->push_back(std::move(known));
    return;
  }
  const Entry* similar = listing_->empty() ? nullptr : listing_->back().get();
  if (Result<EntryPtr> entry = Entry::make(*layout_, object, similar)) {
    listing_->push_back(*std::move(entry));
  } else {
    listing_ = entry.error();
  }
}

void Store::list_ended(std::string_view version) {
  std::optional<std::vector<WatchEvent>> replay = std::exchange(replay_, std::nullopt);
  const std::vector<WatchEvent> latest_events = std::exchange(latest_events_, {});
  const std::optional<Version> number = parse_version(version);
  if (!number) listing_ = fail("its list has no resourceVersion that is a number");
  if (!number || !listing_) return give_up(listing_.error());
  const std::vector<EntryPtr> entries = std::exchange(*listing_, {});
  const bool went_back =
      current_.state == StoreSnapshot::State::ready && *number < highest_version_;
  if (went_back) {
    log::warning("the cluster has gone back in time, as when etcd is restored from a backup",
                 {{"resource", layout_->resource().qualified_name()}});
  }
  if (went_back || current_.state != StoreSnapshot::State::ready) {
    return start_epoch(StoreSnapshot::State::ready, *number, entries);
  }
  // A busy server may end the replay before it has sent everything. That leaves a gap too, and must
  // not end the watches that have missed nothing.
  if (replay && leads_to(*replay, entries)) {
    for (WatchEvent& event : *replay) {
      changed(event.type == WatchEvent::Type::deleted ? Event::deleted : Event::modified,
              std::move(event.object));
    }
  } else if (!bridge_gap(entries, *number, replay ? *replay : latest_events)) {
    return start_epoch(StoreSnapshot::State::ready, *number, entries);
  }
  progressed(version);
  current_.is_interrupted = current_.is_disconnected = false;
  publish();
}

std::string Store::text_of(const Entry& entry) const {
  std::string text;
  entry.append_to(text, *layout_, {});
  return text;
}

std::string Store::uid_of(const Entry& entry) const {
  const std::string text = text_of(entry);
  return std::string(WireJson::member(WireJson::member(text, "metadata"), "uid"));
}

// Whether these events turn the contents into exactly these entries.
bool Store::leads_to(const std::vector<WatchEvent>& events,
                     const std::vector<EntryPtr>& entries) const {
  Contents reached = current_.contents;
  for (const auto& [type, object] : events) {
    const EntryPtr before = reached.find(object.key());
    const Result<EntryPtr> entry = Entry::make(*layout_, object, before.get());
    const bool is_deletion = type == WatchEvent::Type::deleted;
    if (!entry || (type == WatchEvent::Type::added) != (before == nullptr)) return false;
    reached = reached.replacing(before, is_deletion ? nullptr : *entry);
  }
  return reached.size() == entries.size() &&
         std::ranges::all_of(entries, [&](const EntryPtr& listed) {
           const EntryPtr held = reached.find(listed->key());
           return held == listed || (held && text_of(*held) == text_of(*listed));
         });
}

// The keys at which a list at this version differs from the contents. Returns nothing if the watch
// should have shown a difference, which means that the two are of different histories.
std::optional<std::set<Key>> Store::differences(const Contents& listed, Version version) const {
  std::set<Key> keys;
  const Version known = current_.latest().version;
  for (Cursor cursor(listed, {}); const Entry* entry = cursor.next();) {
    if (current_.contents.find(entry->key()).get() == entry) continue;
    if (entry->version() <= known) return std::nullopt;
    keys.insert(entry->key());
  }
  for (Cursor cursor(current_.contents, {}); const Entry* entry = cursor.next();) {
    if (listed.find(entry->key())) continue;
    if (version <= known) return std::nullopt;
    keys.insert(entry->key());
  }
  return keys;
}

// The changes that these events make to the contents. An object whose event does not follow from
// what the contents hold was created, deleted or replaced unseen, so its events are left out.
std::vector<EntryChange> Store::changes_of(const std::vector<WatchEvent>& events) const {
  std::vector<EntryChange> changes;
  std::set<Key> left_out;
  Contents reached = current_.contents;
  for (const auto& [type, object] : events) {
    const EntryPtr before = reached.find(object.key());
    const Result<EntryPtr> entry = Entry::make(*layout_, object, reached.nearest(object.key()));
    if (!entry || (type == WatchEvent::Type::added) != (before == nullptr) ||
        (before && uid_of(*before) != uid_of(**entry))) {
      left_out.insert(object.key());
    }
    if (left_out.contains(object.key())) continue;
    const EntryPtr after = type == WatchEvent::Type::deleted ? nullptr : *entry;
    changes.push_back({(*entry)->version(), before, after, now()});
    reached = reached.replacing(before, after);
  }
  return changes;
}

// Goes on to a list that the server has given only some `events` for. A watch will end only if a
// difference concerns it that those do not explain. Returns false, having changed nothing, if the
// list contradicts the history.
bool Store::bridge_gap(const std::vector<EntryPtr>& entries, Version version,
                       const std::vector<WatchEvent>& events) {
  const Contents listed(layout_, entries);
  std::optional<std::set<Key>> keys = differences(listed, version);
  if (!keys) return false;
  std::vector<EntryChange> told = changes_of(events);
  const bool was_quiet = (told.empty() || told.front().version > quiet_through_) &&
                         std::ranges::all_of(*keys, [&](const Key& key) {
                           const EntryPtr entry = listed.find(key);
                           return (entry ? entry->version() : version) > quiet_through_;
                         });
  const HistoryGap gap{was_quiet ? quiet_through() : current_.latest().version, version};
  if (gap.after < gap.before) current_.gaps.push_back(gap);

  for (EntryChange& change : told) {
    keys->insert(change.latest().key());
    apply(std::move(change));
  }
  std::size_t missed = 0;
  for (const Key& key : *keys) {
    EntryPtr before = current_.contents.find(key);
    EntryPtr after = listed.find(key);
    if (before && after ? before->version() == after->version() : before == after) continue;
    apply({version, std::move(before), std::move(after), now(), /*is_inferred=*/true});
    ++missed;
  }
  if (missed > 0) {
    log::info(
        "objects changed while the watch was broken, so their watchers must list again",
        {{"resource", layout_->resource().qualified_name()}, {"objects", std::to_string(missed)}});
  }
  return true;
}

void Store::changed(Event event, Object object) {
  if (current_.state != StoreSnapshot::State::ready) return;
  const Result<EntryPtr> entry =
      Entry::make(*layout_, object, current_.contents.nearest(object.key()));
  if (!entry) return give_up(entry.error());
  last_change_ = now();
  EntryChange change{.version = (*entry)->version(),
                     .before = current_.contents.find(object.key()),
                     .after = event == Event::deleted ? nullptr : *entry,
                     .seen = last_change_};
  if (!change.before && !change.after) return;
  apply(std::move(change));
  publish();
}

void Store::progressed(std::string_view version) {
  const Version number = parse_version(version).value_or(0);
  if (current_.state != StoreSnapshot::State::ready) return;
  if (!trim_history() && number <= current_.version) return;
  current_.version = std::max(current_.version, number);
  std::erase_if(current_.proofs, [&](Version proof) { return proof <= number; });
  publish();
}

void Store::absent() { start_epoch(StoreSnapshot::State::absent, 0, {}); }

void Store::failed(const Error& /*error*/) {
  current_.is_interrupted = true;
  if (!std::exchange(current_.is_disconnected, true)) publish();
}

void Store::interrupted() {
  if (!std::exchange(current_.is_interrupted, true)) publish();
}

void Store::cannot_watch() {
  if (current_.state != StoreSnapshot::State::absent) give_up(Error("it cannot be watched"));
}

void Store::connected() {
  if (std::exchange(current_.is_disconnected, false)) publish();
}

void Store::start_epoch(StoreSnapshot::State state, Version version,
                        const std::vector<EntryPtr>& entries) {
  current_ = {.contents = Contents(layout_, entries),
              .state = state,
              .version = version,
              .oldest = version,
              .epoch = current_.epoch + 1,
              .earlier_epochs_end = std::max(current_.earlier_epochs_end, highest_version_)};
  highest_version_ = version;
  quiet_through_ = 0;
  history_bytes_ = 0;
  for (const EntryPtr& entry : entries) check_protobuf(*entry);
  publish();
}

void Store::check_protobuf(const Entry& entry) {
  if (entry.protobuf_part() == layout_->protobuf_part()) return;
  if (std::exchange(current_.lacks_protobuf, true)) return;
  log::warning(
      "an object has a field that keelson does not know, so replies with it are in JSON",
      {{"resource", layout_->resource().qualified_name()}, {"object", entry.key().text()}});
}

void Store::apply(EntryChange change) {
  if (change.after) check_protobuf(*change.after);
  current_.contents = current_.contents.replacing(change.before, change.after);
  current_.version = std::max(current_.version, change.version);
  current_.proofs.clear();
  quiet_through_ = 0;

  history_bytes_ += change.bytes();
  const std::pair place(current_.version, ++changes_);
  const auto shared = std::make_shared<const EntryChange>(std::move(change));
  current_.history = current_.history.with(place, shared);
  auto& index = current_.history_by_topic;
  for (const std::size_t each : topics_of(*shared)) {
    const History* own = index.find(each);
    index = index.with(each, (own != nullptr ? *own : History()).with(place, shared));
  }
  trim_history();
}

std::vector<std::size_t> Store::topics_of(const EntryChange& change) const {
  const Key& key = change.latest().key();
  std::vector<std::size_t> topics = {topic(key.ns(), key.name())};
  const std::optional<std::size_t> field = layout_->node_field();
  for (const Entry* side : {change.before.get(), change.after.get()}) {
    if (!field || side == nullptr || side->field(*field).empty()) continue;
    const std::size_t node = node_topic(side->field(*field));
    if (std::ranges::count(topics, node) == 0) topics.push_back(node);
  }
  return topics;
}

// Returns whether it forgot anything.
bool Store::trim_history() {
  const Version oldest = current_.oldest;
  std::vector<HistoryGap>& gaps = current_.gaps;
  if (gaps.size() > kMaxGaps) current_.oldest = std::max(oldest, gaps.front().before);
  History& history = current_.history;
  auto& index = current_.history_by_topic;
  while (!history.empty()) {
    const auto [place, first] = *history.begin();
    const bool is_usual = history.size() <= kUsualChanges && history_bytes_ <= kUsualHistoryBytes;
    const bool fits = history.size() <= kMaxChanges && history_bytes_ <= kMaxHistoryBytes;
    if (place.first > current_.oldest && fits && (is_usual || now() - first->seen < kUsualAge))
      break;
    current_.oldest = std::max(current_.oldest, place.first);
    history_bytes_ -= first->bytes();
    history = history.without(place);
    for (const std::size_t each : topics_of(*first)) {
      const History rest = index.find(each)->without(place);
      index = rest.empty() ? index.without(each) : index.with(each, rest);
    }
  }
  std::erase_if(gaps, [&](const HistoryGap& gap) { return gap.before <= current_.oldest; });
  return current_.oldest != oldest;
}

void Store::give_up(const Error& error) {
  log::error("cannot cache a resource, so its requests are forwarded",
             {{"resource", layout_->resource().qualified_name()}, {"cause", error.message()}});
  absent();
}

void Store::publish() {
  for (const Version version : {current_.version, current_.latest().version}) {
    note_given(version);
    if (current_.is_of_earlier_epoch(version))
      current_.reused = current_.reused.with(version, true);
  }
  published_.publish(current_);
  // A send that fails is harmless, since a full mailbox already holds a wake-up.
  for (const StoreListener& listener : listeners_) listener.wake.send(true);
  advanced_.notify();
  // The stores of several clusters share this series, so each adds its difference and none sets it.
  const std::size_t counted = std::exchange(objects_counted_, current_.contents.size());
  objects_.add(static_cast<double>(objects_counted_) - static_cast<double>(counted));
}

}  // namespace keelson::proxy
