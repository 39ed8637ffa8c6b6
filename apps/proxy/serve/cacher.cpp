#include "apps/proxy/serve/cacher.h"

#include <algorithm>
#include <limits>

namespace keelson::proxy {
namespace {

// A watcher that is further behind than this is cut off.
constexpr std::size_t kMaxQueuedChanges = 10'000;
constexpr std::size_t kMaxQueuedBytes = 64U << 20U;
// So are those that are furthest behind, when a resource's watchers on one loop have more together.
constexpr std::size_t kMaxQueuedTogether = 1'000'000;
constexpr Duration kBetweenSweeps = 1s;

constexpr std::size_t kEveryChange = 0;

std::size_t topic_of(const Selection& selection) {
  const Range& range = selection.range();
  if (!range.name.empty()) return topic(range.ns, range.name);
  if (!range.node.empty()) return node_topic(range.node);
  if (!range.ns.empty()) return topic(" namespace", range.ns);
  for (const auto& [name, op, values] : selection.labels().requirements()) {
    if (op == LabelSelector::Operator::in && values.size() == 1) return topic(name, values.front());
  }
  return kEveryChange;
}

std::pair<Version, std::uint64_t> end_of_history(const StoreSnapshot& snapshot) {
  std::pair<Version, std::uint64_t> last(snapshot.version, 0);
  for (auto at = snapshot.history.lower_bound(last); at != snapshot.history.end(); ++at) {
    last = at->key;
  }
  return last;
}

}  // namespace

Cacher::Cacher(std::shared_ptr<const ResourceHandle> handle,
               std::shared_ptr<SerializationCache> serializations)
    : handle_(std::move(handle)),
      serializations_(std::move(serializations)),
      current_(handle_->snapshots.latest()),
      delivered_(end_of_history(*current_)) {
  handle_->listeners.send({wake_.sender(), life_});
  following_.spawn(follow());
}

Task<> Cacher::follow() {
  while (co_await wake_.receive()) snapshot();
}

std::shared_ptr<const StoreSnapshot> Cacher::snapshot() {
  std::shared_ptr<const StoreSnapshot> latest = handle_->snapshots.latest();
  if (latest == current_) return latest;
  replies_.clear();
  if (latest->epoch != current_->epoch || latest->oldest > current_->version) {
    for (Subscription* each : everyone()) {
      each->expire_if_behind(std::numeric_limits<Version>::max());
      each->end(Subscription::Ending::expired);
    }
  } else if (!topics_.empty()) {
    if (!latest->gaps.empty() && latest->gaps != current_->gaps) {
      for (Subscription* each : everyone()) {
        if (latest->is_in_gap(each->after_)) each->end(Subscription::Ending::expired);
      }
    }
    auto change = latest->history.lower_bound({delivered_.first, delivered_.second + 1});
    for (; change != latest->history.end(); ++change) deliver(change->value);
    // What a watcher has yet to send is then always in the history too, which has a limit.
    if (latest->oldest != current_->oldest && now() >= next_sweep_) {
      next_sweep_ = now() + kBetweenSweeps;
      for (Subscription* each : everyone()) each->expire_if_behind(latest->oldest);
    }
  }
  current_ = latest;
  delivered_ = end_of_history(*latest);
  return latest;
}

void Cacher::deliver(const std::shared_ptr<const EntryChange>& change) {
  const auto visit = [&](std::size_t hash) {
    const auto found = topics_.find(hash);
    if (found == topics_.end()) return;
    for (Subscription* subscription : found->second) subscription->offer(change);
  };
  const Key& key = change->latest().key();
  visit(kEveryChange);
  visit(topic(key.ns(), key.name()));
  visit(topic("", key.name()));
  visit(topic(" namespace", key.ns()));
  for (const Entry* side : {change->before.get(), change->after.get()}) {
    if (side == nullptr) continue;
    if (const auto node = layout().node_field()) visit(node_topic(side->field(*node)));
    for (const Member& label : side->labels().members()) {
      visit(topic(label.name(), label.value.as_string()));
    }
  }
  if (queued_ > kMaxQueuedTogether) cut_longest_queues();
}

void Cacher::cut_longest_queues() {
  std::vector<Subscription*> all = everyone();
  std::ranges::sort(all, std::greater(), &Subscription::queued);
  for (Subscription* each : all) {
    if (queued_ <= kMaxQueuedTogether / 2) return;
    each->cut_off();
  }
}

std::vector<Subscription*> Cacher::everyone() const {
  std::vector<Subscription*> all;
  for (const auto& [hash, some] : topics_) all.insert(all.end(), some.begin(), some.end());
  return all;
}

void Cacher::note_given(Version version) const {
  handle_->barrier_requests.send({.given = version});
}

Task<Result<VersionedSnapshot>> Cacher::consistent(Range range) const {
  return consistent_within(Selection::of(layout(), std::move(range)));
}

Task<Result<VersionedSnapshot>> Cacher::consistent_within(Selection selection) const {
  // A request may wait for the barrier's current round and then for its own. This allows for both,
  // unless the API server is very slow.
  constexpr Duration kTimeout = 45s;
  Mailbox<Result<VersionedSnapshot>> reply(1);
  if (!handle_->barrier_requests.send({std::move(selection), reply.sender()})) {
    co_return Error("the cache takes no more requests");
  }
  co_return co_await with_timeout(kTimeout, reply.receive());
}

void Cacher::close() {
  is_closed_ = true;
  for (Subscription* each : everyone()) each->end(Subscription::Ending::closed);
}

Subscription::Subscription(std::shared_ptr<Cacher> cacher, Selection selection,
                           std::optional<Contents> initial, Version after, Signal* wake)
    : cacher_(std::move(cacher)),
      selection_(std::move(selection)),
      wake_(wake),
      topic_(topic_of(selection_)),
      after_(after),
      given_(after) {
  const std::shared_ptr<const StoreSnapshot> known = cacher_->snapshot();
  cacher_->topics_[topic_].insert(this);
  if (!known->can_resume(selection_, after)) {
    ending_ = Ending::expired;
    return;
  }
  if (cacher_->is_closed_) ending_ = Ending::closed;
  if (initial) initial_.emplace(*std::move(initial), selection_);
  if (after > known->latest().version) cacher_->note_given(after);
  backlog_ = known->history_of(selection_.range());
  in_backlog_ = changes_after(backlog_, after);
}

Subscription::~Subscription() {
  drop_queue();
  const auto found = cacher_->topics_.find(topic_);
  found->second.erase(this);
  if (found->second.empty()) cacher_->topics_.erase(found);
}

std::optional<Subscription::Event> Subscription::next() {
  if (initial_) {
    if (const Entry* entry = initial_->next()) return Event{"ADDED", entry, entry->version()};
    initial_.reset();
    return std::nullopt;
  }
  while (in_backlog_ != backlog_.end() || taken_ < queue_.size()) {
    if (in_backlog_ != backlog_.end()) {
      in_hand_ = in_backlog_->value;
      ++in_backlog_;
    } else {
      in_hand_ = std::move(queue_[taken_++]);
      queued_bytes_ -= in_hand_->bytes();
      --cacher_->queued_;
    }
    if (taken_ * 2 >= queue_.size()) {
      queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(taken_));
      taken_ = 0;
    }
    given_ = in_hand_->version;
    if (const std::optional<Event> event = event_for(*in_hand_)) return event;
  }
  in_hand_.reset();
  backlog_ = {};
  constexpr std::size_t kUsualQueue = 16;
  if (queue_.capacity() > kUsualQueue) drop_queue();
  return std::nullopt;
}

Version Subscription::position() const {
  const bool is_caught_up =
      ending_ == Ending::none && !initial_ && in_backlog_ == backlog_.end() && queue_.empty();
  return is_caught_up ? std::max(given_, cacher_->current_->version) : given_;
}

std::optional<Subscription::Event> Subscription::event_for(const EntryChange& change) const {
  const bool did_match = change.before && selection_.matches(*change.before);
  if (change.after && selection_.matches(*change.after)) {
    return Event{did_match ? "MODIFIED" : "ADDED", change.after.get(), change.version};
  }
  if (did_match) return Event{"DELETED", change.before.get(), change.version};
  return std::nullopt;
}

void Subscription::offer(const std::shared_ptr<const EntryChange>& change) {
  if (ending_ != Ending::none || change->version <= after_) return;
  if ((!queue_.empty() && queue_.back() == change) || !change->concerns(selection_)) return;
  if (change->is_inferred) return end(Ending::expired);
  queue_.push_back(change);
  queued_bytes_ += change->bytes();
  ++cacher_->queued_;
  wake_->notify();
  if (queued() > kMaxQueuedChanges || queued_bytes_ > kMaxQueuedBytes) cut_off();
}

void Subscription::drop_queue() {
  cacher_->queued_ -= queued();
  queue_ = decltype(queue_)();
  taken_ = queued_bytes_ = 0;
}

void Subscription::cut_off() {
  drop_queue();
  end(Ending::too_slow);
  metrics::Counter("keelson_proxy_slow_watchers_total", "Watchers cut off for falling behind.")
      .add();
}

void Subscription::expire_if_behind(Version oldest) {
  const bool is_behind = (initial_ && after_ < oldest) ||
                         (in_backlog_ != backlog_.end() && in_backlog_->key.first <= oldest) ||
                         (queued() > 0 && queue_[taken_]->version <= oldest);
  if (!is_behind) return;
  initial_.reset();
  in_backlog_ = {};
  backlog_ = {};
  drop_queue();
  ending_ = Ending::expired;
  wake_->notify();
}

void Subscription::end(Ending ending) {
  if (ending_ == Ending::none) ending_ = ending;
  wake_->notify();
}

}  // namespace keelson::proxy
