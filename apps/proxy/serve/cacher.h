#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy {

class Subscription;

// One serving loop's view of one cached resource, with that loop's watchers. One loop.
class Cacher {
 public:
  using OneLoop = void;

  explicit Cacher(std::shared_ptr<const ResourceHandle> handle);

  const Layout& layout() const { return *handle_->layout; }
  const std::shared_ptr<const ResourceHandle>& handle() const { return handle_; }
  // The latest.
  std::shared_ptr<const StoreSnapshot> snapshot();
  // Contents that, within `range`, are the cluster's at this moment or later.
  Task<Result<VersionedSnapshot>> consistent(Range range) const;
  // Ends every subscription, and those to come.
  void close();

 private:
  friend Subscription;

  Task<> follow();
  void deliver(const std::shared_ptr<const EntryChange>& change);
  std::vector<Subscription*> everyone() const;

  std::shared_ptr<const ResourceHandle> handle_;
  std::shared_ptr<const StoreSnapshot> current_;
  // The place in history up to which changes have been delivered.
  std::pair<Version, std::uint64_t> delivered_;
  // By the hash of something that an object must have to match: a change visits only the few that
  // may want it.
  std::unordered_map<std::size_t, std::unordered_set<Subscription*>> topics_;
  bool is_closed_ = false;
  std::shared_ptr<const bool> life_ = std::make_shared<const bool>();
  Mailbox<bool> wake_{1};
  Scope following_;
};

// One watcher's place in a resource's changes. One loop.
class Subscription {
 public:
  using OneLoop = void;

  struct Event {
    // "ADDED", "MODIFIED" or "DELETED".
    std::string_view type;
    const Entry* entry = nullptr;
    // To be written in place of the entry's own.
    Version version = 0;
  };
  enum class Ending : std::uint8_t {
    none,
    // Changes were missed: the watcher must list again.
    expired,
    too_slow,
    closed
  };

  // Gives an ADDED for each match in `initial`, if any, and then the changes after `after`.
  // `wake` is notified when next() or ending() has news, and must outlive it.
  Subscription(std::shared_ptr<Cacher> cacher, Selection selection, std::optional<Contents> initial,
               Version after, Signal* wake);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  // Nothing when there is none now, and once after the last initial event. It is valid until the
  // next call.
  std::optional<Event> next();
  // It has not yet given that first nothing.
  bool is_listing() const { return initial_.has_value(); }
  // A version from which a new watch would give just what this one has not.
  Version position() const;
  // It counts once next() has given nothing.
  Ending ending() const { return ending_; }

 private:
  friend Cacher;

  std::optional<Event> event_for(const EntryChange& change) const;
  void offer(const std::shared_ptr<const EntryChange>& change);
  void end(Ending ending);

  std::shared_ptr<Cacher> cacher_;
  Selection selection_;
  Signal* wake_;
  std::size_t topic_;
  Version after_;
  Version given_;
  std::optional<Cursor> initial_;
  // What had happened when it began.
  History backlog_;
  History::Iterator in_backlog_;
  std::vector<std::shared_ptr<const EntryChange>> queue_;
  std::size_t taken_ = 0;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<const EntryChange> in_hand_;
  Ending ending_ = Ending::none;
};

}  // namespace keelson::proxy
