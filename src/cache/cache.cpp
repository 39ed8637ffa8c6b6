#include "keelson/cache/cache.h"

#include <deque>

#include "keelson/async/loop.h"
#include "keelson/async/threads.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/cache/watcher.h"
#include "keelson/value/sharing.h"

#include "src/cache/relist.h"

namespace keelson {
namespace {

constexpr Duration kDoubtAbsenceFor = 30s;
// Indexing this many objects would hold up the loop for some tens of milliseconds.
constexpr std::size_t kLargeList = 5000;

std::int64_t number_of_version(std::string_view version) {
  return parse_integer(version).value_or(0);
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
    watching_.spawn(
        watch(std::move(client), options_.query, this, {.outline = options_.fields.outline()}));
  }
  ~Store() override { size_.add(-static_cast<double>(snapshot_.objects().size())); }

  void list_began() override {
    listed_.clear();
    has_listed_unseen_past_ = false;
  }

  void listed(Object object) override {
    const Object* known = snapshot_.get(object.key());
    // The watch has told of every write up to version_, so an older object cannot be news.
    const std::int64_t version = number_of_version(object.resource_version());
    if (version > 0 && version <= version_ &&
        (known == nullptr || known->uid() != object.uid() ||
         known->resource_version() != object.resource_version())) {
      has_listed_unseen_past_ = true;
    }
    // Keeping what is unchanged stops a relist from doubling memory.
    const Object kept = options_.project(object);
    const bool is_news = known == nullptr || !detail::is_unchanged(*known, kept);
    listed_.push_back(is_news ? compacted(kept, known) : *known);
  }

  void list_ended(std::string_view version) override {
    doubting_.cancel();
    is_interrupted_ = false;
    // A later list proves little: a watch that is forbidden lists again after each refusal.
    if (state_ != State::synced) broken_since_.reset();
    const std::int64_t number = number_of_version(version);
    const bool is_restore = state_ == State::synced && !is_polled_ &&
                            (number < version_ || has_listed_unseen_past_ ||
                             (number == version_ && listed_.size() < snapshot_.objects().size()));
    if (std::max(listed_.size(), snapshot_.objects().size()) < kLargeList || is_time_simulated()) {
      take_list(detail::Relist::of(snapshot_, std::exchange(listed_, {})), number, is_restore);
      return;
    }
    is_indexing_ = true;
    indexing_.spawn(index_on_pool(number, is_restore));
  }

  void changed(Event event, Object object) override {
    const std::int64_t version = number_of_version(object.resource_version());
    const bool is_deletion = event == Event::deleted;
    apply_in_order({.version = version,
                    .object = is_deletion ? std::move(object) : options_.project(object),
                    .is_deletion = is_deletion});
  }

  void progressed(std::string_view version) override {
    apply_in_order({.version = number_of_version(version)});
  }

  Task<> catch_up(std::size_t room) override {
    while (is_indexing_ && waiting_.size() >= room) co_await indexed_.wait();
  }

  void absent() override {
    if (snapshot_.objects().empty()) {
      become_absent();
    } else if (doubting_.size() == 0) {
      interrupted();
      doubting_.spawn(believe_absence_later());
    }
  }

  void failed(const Error& /*error*/) override {
    doubting_.cancel();
    interrupted();
  }

  void interrupted() override {
    if (!broken_since_) broken_since_ = now();
    is_interrupted_ = true;
    if (std::exchange(is_current_, false) && listener_) listener_({});
  }

  void connected() override {
    is_polled_ = false;
    broken_since_.reset();
  }

  void cannot_watch() override {
    broken_since_.reset();
    if (std::exchange(is_polled_, true)) return;
    log::info("a resource cannot be watched, so it is listed periodically",
              {{"resource", name()}, {"period", format_duration(WatchOptions().poll_period)}});
  }

 private:
  friend Cache;

  // An event with its object as the cache keeps it, or a bookmark with none.
  struct Update {
    std::int64_t version = 0;
    std::optional<Object> object;
    bool is_deletion = false;
  };

  std::string name() const { return options_.query.resource.qualified_name(); }

  // Most of an object equals its last version, or its neighbour: the Pods of one ReplicaSet come
  // side by side.
  Object compacted(const Object& object, const Object* known) {
    last_ = share_equal_parts(object.value(), known != nullptr ? known->value() : Value(), last_);
    return Object(last_).with_attachment_of(object);
  }

  void apply_in_order(Update update) {
    if (is_indexing_) {
      waiting_.push_back(std::move(update));
    } else {
      apply(update);
    }
  }

  void apply(const Update& update) {
    version_ = std::max(version_, update.version);
    if (!update.object) return;
    const Object& object = *update.object;
    const Object* known = snapshot_.get(object.key());
    std::vector<Change> changes;
    if (update.is_deletion) {
      if (known == nullptr) return;
      changes.push_back({.before = *known});
      publish(snapshot_.without(object.key()), changes);
    } else if (known == nullptr || !detail::is_unchanged(*known, object)) {
      // A whole object is too dear to compare at each change, so only a list does that.
      const Object kept = options_.is_projected() ? compacted(object, known) : object;
      detail::add_change(changes, known, kept);
      publish(snapshot_.with(kept), changes);
    }
  }

  // The thread lasts only as long as this list takes.
  Task<> index_on_pool(std::int64_t version, bool is_restore) {
    {
      const Pool pool(1);
      take_list(co_await pool.run(&detail::Relist::of, snapshot_, std::exchange(listed_, {})),
                version, is_restore);
    }
    for (; !waiting_.empty(); waiting_.pop_front()) apply(waiting_.front());
    is_indexing_ = false;
    indexed_.notify();
  }

  void take_list(detail::Relist relist, std::int64_t version, bool is_restore) {
    if (is_restore) {
      ++restores_;
      log::warning("the cluster has gone back in time, as when etcd is restored from a backup",
                   {{"resource", name()},
                    {"seen", std::to_string(version_)},
                    {"listed", std::to_string(version)}});
    }
    ++lists_;
    version_ = version;
    state_ = State::synced;
    is_current_ = !is_interrupted_;
    publish(std::move(relist.snapshot), relist.changes);
  }

  Task<> believe_absence_later() {
    co_await sleep_for(kDoubtAbsenceFor);
    become_absent();
  }

  void become_absent() {
    broken_since_.reset();
    if (state_ == State::absent && is_current_) return;
    state_ = State::absent;
    is_current_ = true;
    detail::Relist relist = detail::Relist::of(snapshot_, {});
    publish(std::move(relist.snapshot), relist.changes);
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
  bool is_current_ = false;
  // The watch has broken since the last list ended, which may not be in the snapshot yet.
  bool is_interrupted_ = false;
  bool is_polled_ = false;
  std::size_t restores_ = 0;
  std::size_t lists_ = 0;
  std::int64_t version_ = 0;
  std::optional<Instant> broken_since_;
  // The object that was taken in last.
  Value last_;

  std::vector<Object> listed_;
  bool has_listed_unseen_past_ = false;
  // While a large list is indexed on another thread, the events after it wait.
  bool is_indexing_ = false;
  std::deque<Update> waiting_;
  Signal indexed_;

  metrics::Gauge size_;
  Scope indexing_;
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
  return store_->version_ >= number_of_version(version);
}

bool Cache::is_current() const {
  store_->owner_.check();
  return store_->is_current_;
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
