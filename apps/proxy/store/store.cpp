#include "apps/proxy/store/store.h"

#include <algorithm>

#include "keelson/base/log.h"

namespace keelson::proxy {
namespace {

// History keeps the last 1,000 changes and those of the last two minutes, within the two maxima.
constexpr std::size_t kUsualChanges = 1000;
constexpr Duration kUsualAge = 2min;
constexpr std::size_t kMaxChanges = 102'400;
constexpr std::size_t kMaxHistoryBytes = 256U << 20U;
constexpr std::size_t kMaxProofs = 64;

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
  const std::optional<Version> number = parse_version(version);
  if (!number) listing_ = fail("its list has no resourceVersion that is a number");
  if (!number || !listing_) return give_up(listing_.error());
  std::vector<EntryPtr> entries = std::exchange(*listing_, {});
  const bool went_back =
      current_.state == StoreSnapshot::State::ready && *number < highest_version_;
  if (went_back) {
    log::warning("the cluster has gone back in time, as when etcd is restored from a backup",
                 {{"resource", layout_->resource().qualified_name()}});
  }
  if (went_back || !replay || !leads_to(*replay, entries)) {
    return start_epoch(StoreSnapshot::State::ready, *number, std::move(entries));
  }
  for (WatchEvent& event : *replay) {
    changed(event.type == WatchEvent::Type::deleted ? Event::deleted : Event::modified,
            std::move(event.object));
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

// Whether these events turn the contents into exactly these entries.
bool Store::leads_to(const std::vector<WatchEvent>& events,
                     const std::vector<EntryPtr>& entries) const {
  if (current_.state != StoreSnapshot::State::ready) return false;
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
  current_.contents = current_.contents.replacing(change.before, change.after);
  current_.version = std::max(current_.version, change.version);
  current_.proofs.clear();
  remember(std::move(change));
  publish();
}

void Store::progressed(std::string_view version) {
  const Version number = parse_version(version).value_or(0);
  if (current_.state != StoreSnapshot::State::ready || number <= current_.version) return;
  current_.version = number;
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
                        std::vector<EntryPtr> entries) {
  current_ = {.contents = Contents(layout_, std::move(entries)),
              .state = state,
              .version = version,
              .oldest = version,
              .epoch = current_.epoch + 1,
              .earlier_epochs_end = std::max(current_.earlier_epochs_end, highest_version_)};
  highest_version_ = version;
  history_bytes_ = 0;
  publish();
}

void Store::remember(EntryChange change) {
  History& history = current_.history;
  history_bytes_ += change.bytes();
  history = history.with({current_.version, ++changes_},
                         std::make_shared<const EntryChange>(std::move(change)));
  while (true) {
    const auto [place, first] = *history.begin();
    const bool is_wanted = history.size() <= kUsualChanges || now() - first->seen < kUsualAge;
    if (is_wanted && history.size() <= kMaxChanges && history_bytes_ <= kMaxHistoryBytes) return;
    current_.oldest = place.first;
    history_bytes_ -= first->bytes();
    history = history.without(place);
  }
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
