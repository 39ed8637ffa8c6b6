#include "keelson/cache/cache.h"

#include "keelson/async/loop.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/cache/watcher.h"

namespace keelson {
namespace {

constexpr Duration kDoubtAbsenceFor = 30s;

void add_change(std::vector<Change>& changes, const Object* before, const Object& after) {
  if (before != nullptr && before->uid() == after.uid()) {
    changes.push_back({.before = *before, .after = after});
    return;
  }
  if (before != nullptr) changes.push_back({.before = *before});
  changes.push_back({.after = after});
}

bool is_same_version(const Object* known, const Object& object) {
  return known != nullptr && known->resource_version() == object.resource_version() &&
         known->uid() == object.uid();
}

}  // namespace

Object identity_of(const Object& object) {
  const auto keep = [](const Value& map, std::initializer_list<std::string_view> names) {
    std::vector<Member> kept;
    kept.reserve(names.size() + 1);
    for (const Member& member : map.members()) {
      if (std::ranges::find(names, member.name()) != names.end()) kept.push_back(member);
    }
    return kept;
  };
  std::vector<Member> members = keep(object.value(), {"apiVersion", "kind"});
  members.push_back(
      {"metadata", Value::map(keep(object.metadata(), {"namespace", "name", "uid",
                                                       "resourceVersion", "deletionTimestamp"}))});
  return Object(Value::map(std::move(members)));
}

class Cache::Store final : public WatchSink {
 public:
  Store(Client client, CacheOptions options, Listener listener)
      : options_(std::move(options)),
        listener_(std::move(listener)),
        snapshot_(options_.indexes),
        size_("keelson_cache_objects", "Objects in the caches.", {{"resource", name()}}) {
    watching_.spawn(watch(std::move(client), options_.query, this));
  }
  ~Store() override { size_.add(-static_cast<double>(snapshot_.objects().size())); }

  void list_began() override { listed_.clear(); }

  void listed(Object object) override {
    // Keeping what is unchanged stops a relist from doubling memory.
    const Object* known = snapshot_.get(object.key());
    listed_.push_back(is_same_version(known, object) ? *known : options_.project(object));
  }

  void list_ended(std::string_view version) override {
    doubting_.cancel();
    broken_since_.reset();
    const std::int64_t listed_at = parse_integer(version).value_or(0);
    if (listed_at < std::exchange(version_, listed_at)) ++restores_;
    ++lists_;
    replace(std::exchange(listed_, {}), State::synced);
  }

  void changed(Event event, Object object) override {
    progressed(object.resource_version());
    const Object* known = snapshot_.get(object.key());
    std::vector<Change> changes;
    if (event == Event::deleted) {
      if (known == nullptr) return;
      changes.push_back({.before = *known});
      publish(snapshot_.without(object.key()), changes);
    } else if (!is_same_version(known, object)) {
      const Object kept = options_.project(object);
      add_change(changes, known, kept);
      publish(snapshot_.with(kept), changes);
    }
  }

  void progressed(std::string_view version) override {
    version_ = std::max(version_, parse_integer(version).value_or(0));
  }

  void absent() override {
    if (snapshot_.objects().empty()) {
      become_absent();
    } else if (doubting_.size() == 0) {
      note_failure();
      doubting_.spawn(believe_absence_later());
    }
  }

  void failed(const Error& /*error*/) override {
    doubting_.cancel();
    note_failure();
  }
  void connected() override {
    if (state_ == State::loading) return;
    broken_since_.reset();
    set_current(true);
  }

 private:
  friend Cache;

  std::string name() const { return options_.query.resource.qualified_name(); }

  void note_failure() {
    if (!broken_since_) broken_since_ = now();
    set_current(false);
  }

  void set_current(bool current) {
    if (std::exchange(current_, current) != current && listener_) listener_({});
  }

  Task<> believe_absence_later() {
    co_await sleep_for(kDoubtAbsenceFor);
    become_absent();
  }

  void become_absent() {
    broken_since_.reset();
    if (state_ == State::absent) {
      set_current(true);
    } else {
      replace({}, State::absent);
    }
  }

  void replace(std::vector<Object> objects, State state) {
    Snapshot next(options_.indexes, std::move(objects));
    std::vector<Change> changes;
    for (const auto& [key, old] : snapshot_.objects()) {
      if (next.get(key) == nullptr) changes.push_back({.before = old});
    }
    for (const auto& [key, object] : next.objects()) {
      const Object* known = snapshot_.get(key);
      if (!is_same_version(known, object)) add_change(changes, known, object);
    }
    state_ = state;
    current_ = true;
    publish(std::move(next), changes);
  }

  void publish(Snapshot next, std::span<const Change> changes) {
    size_.add(static_cast<double>(next.objects().size()) -
              static_cast<double>(snapshot_.objects().size()));
    snapshot_ = std::move(next);
    if (listener_) listener_(changes);
  }

  OwnerThread owner_;
  CacheOptions options_;
  Listener listener_;
  Snapshot snapshot_;
  State state_ = State::loading;
  bool current_ = false;
  std::size_t restores_ = 0;
  std::size_t lists_ = 0;
  std::int64_t version_ = 0;
  std::optional<Instant> broken_since_;
  std::vector<Object> listed_;
  metrics::Gauge size_;
  Scope doubting_;
  Scope watching_;
};

Cache::Cache(Client client, CacheOptions options, Listener listener)
    : store_(std::make_unique<Store>(std::move(client), std::move(options), std::move(listener))) {}
Cache::~Cache() = default;

const CacheOptions& Cache::options() const { return store_->options_; }

Snapshot Cache::snapshot() const {
  store_->owner_.check();
  return store_->snapshot_;
}

Cache::State Cache::state() const {
  store_->owner_.check();
  return store_->state_;
}

bool Cache::has_reached(std::string_view version) const {
  store_->owner_.check();
  // A server whose versions are not numbers gives nothing to wait for.
  return store_->version_ >= parse_integer(version).value_or(0);
}

bool Cache::is_current() const {
  store_->owner_.check();
  return store_->current_;
}

std::size_t Cache::restores() const {
  store_->owner_.check();
  return store_->restores_;
}

std::size_t Cache::lists() const {
  store_->owner_.check();
  return store_->lists_;
}

Duration Cache::broken_for() const {
  store_->owner_.check();
  const std::optional<Instant> since = store_->broken_since_;
  return since ? std::max(now() - *since, Duration(1)) : Duration(0);
}

}  // namespace keelson
