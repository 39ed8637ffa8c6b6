#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "apps/proxy/serve/reply_cache.h"
#include "apps/proxy/serve/serialization_cache.h"
#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy {

class Subscription;

// Serves one cached resource on one serving loop, and passes its changes to that loop's watchers,
// as the API server's cacher does. One loop.
class Cacher {
 public:
  using OneLoop = void;

  explicit Cacher(
      std::shared_ptr<const ResourceHandle> handle,
      std::shared_ptr<SerializationCache> serializations = std::make_shared<SerializationCache>());

  const Layout& layout() const { return *handle_->layout; }
  const std::shared_ptr<const ResourceHandle>& handle() const { return handle_; }
  const std::shared_ptr<SerializationCache>& serializations() const { return serializations_; }
  // Lists of the snapshot that snapshot() last gave.
  ReplyCache& replies() { return replies_; }
  // The store's latest snapshot. Changes that are new in it are first delivered to the watchers.
  std::shared_ptr<const StoreSnapshot> snapshot();
  // A consistent read: within `range`, the contents are at least as new as the cluster is now.
  Task<Result<VersionedSnapshot>> consistent(Range range) const;
  Task<Result<VersionedSnapshot>> consistent_within(Selection selection) const;
  // Tells the store that a client has this version from elsewhere. See BarrierRequest::given.
  void note_given(Version version) const;
  // Ends every subscription, and those to come.
  void close();

 private:
  friend Subscription;

  Task<> follow();
  void deliver(const std::shared_ptr<const EntryChange>& change);
  void cut_longest_queues();
  std::vector<Subscription*> everyone() const;

  std::shared_ptr<const ResourceHandle> handle_;
  std::shared_ptr<SerializationCache> serializations_;
  std::shared_ptr<const StoreSnapshot> current_;
  ReplyCache replies_;
  // The place in history up to which changes have been delivered.
  std::pair<Version, std::uint64_t> delivered_;
  // The watchers, by the hash of something that an object must have to match them, so that a change
  // visits only the few that may want it.
  std::unordered_map<std::size_t, std::unordered_set<Subscription*>> topics_;
  // The changes in all the watchers' queues.
  std::size_t queued_ = 0;
  // When to look again for watchers that the history has left behind.
  Instant next_sweep_;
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
    // The resourceVersion to send, which for a DELETED event is not the entry's own.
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

  // Returns nothing when no event is waiting, and also once after the last initial event, to mark
  // their end. The event is valid until the next call.
  std::optional<Event> next();
  // Whether next() has yet to mark the end of the initial events.
  bool is_listing() const { return initial_.has_value(); }
  // The version from which a new watch would send exactly the events that this one has not yet
  // sent.
  Version position() const;
  // Why the watch is over. Act on it only after next() has returned nothing, since events may still
  // be queued.
  Ending ending() const { return ending_; }

 private:
  friend Cacher;

  std::optional<Event> event_for(const EntryChange& change) const;
  void offer(const std::shared_ptr<const EntryChange>& change);
  std::size_t queued() const { return queue_.size() - taken_; }
  void drop_queue();
  void cut_off();
  void expire_if_behind(Version oldest);
  void end(Ending ending);

  std::shared_ptr<Cacher> cacher_;
  Selection selection_;
  Signal* wake_;
  std::size_t topic_;
  Version after_;
  Version given_;
  std::optional<Cursor> initial_;
  // The history as it was when the subscription began.
  History backlog_;
  History::Iterator in_backlog_;
  std::vector<std::shared_ptr<const EntryChange>> queue_;
  std::size_t taken_ = 0;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<const EntryChange> in_hand_;
  Ending ending_ = Ending::none;
};

}  // namespace keelson::proxy
