#include "apps/proxy/serve/cacher.h"

namespace keelson::proxy {
namespace {

// A watcher that is further behind than this is cut off.
constexpr std::size_t kMaxQueuedChanges = 10'000;
constexpr std::size_t kMaxQueuedBytes = 64U << 20U;

constexpr std::size_t kEveryChange = 0;

// A topic is something that an object must have to match a watch, such as a name or a label. A hash
// collision is harmless: it costs one needless test of a selector.
std::size_t topic(std::string_view kind, std::string_view text) {
  const std::hash<std::string_view> hash;
  return (hash(kind) * 31) + hash(text);
}

std::size_t topic_of(const Selection& selection) {
  const Range& range = selection.range();
  if (!range.name.empty()) return topic(range.ns, range.name);
  if (!range.node.empty()) return topic(" node", range.node);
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

Cacher::Cacher(std::shared_ptr<const ResourceHandle> handle)
    : handle_(std::move(handle)),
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
  if (latest->epoch != current_->epoch || latest->oldest > current_->version) {
    for (Subscription* each : everyone()) each->end(Subscription::Ending::expired);
  } else if (!topics_.empty()) {
    auto change = latest->history.lower_bound({delivered_.first, delivered_.second + 1});
    for (; change != latest->history.end(); ++change) deliver(change->value);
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
  const Key& key = (change->after ? change->after : change->before)->key();
  visit(kEveryChange);
  visit(topic(key.ns(), key.name()));
  visit(topic("", key.name()));
  visit(topic(" namespace", key.ns()));
  for (const Entry* side : {change->before.get(), change->after.get()}) {
    if (side == nullptr) continue;
    if (const auto node = layout().node_field()) visit(topic(" node", side->field(*node)));
    for (const Member& label : side->labels().members()) {
      visit(topic(label.name(), label.value.as_string()));
    }
  }
}

std::vector<Subscription*> Cacher::everyone() const {
  std::vector<Subscription*> all;
  for (const auto& [hash, some] : topics_) all.insert(all.end(), some.begin(), some.end());
  return all;
}

Task<Result<VersionedSnapshot>> Cacher::consistent(Range range) const {
  // A request may wait for the barrier's current round and then for its own. This allows for both,
  // unless the API server is very slow.
  constexpr Duration kTimeout = 45s;
  Mailbox<Result<VersionedSnapshot>> reply(1);
  if (!handle_->barrier_requests.send({std::move(range), reply.sender()})) {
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
  if (known->state != StoreSnapshot::State::ready || after < known->oldest ||
      known->is_of_earlier_epoch(after)) {
    ending_ = Ending::expired;
    return;
  }
  if (cacher_->is_closed_) ending_ = Ending::closed;
  if (initial) initial_.emplace(*std::move(initial), selection_);
  backlog_ = known->history;
  in_backlog_ = known->changes_after(after);
}

Subscription::~Subscription() {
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
  if ((!queue_.empty() && queue_.back() == change) || !event_for(*change)) return;
  queue_.push_back(change);
  queued_bytes_ += change->bytes();
  wake_->notify();
  if (queue_.size() - taken_ <= kMaxQueuedChanges && queued_bytes_ <= kMaxQueuedBytes) return;
  queue_ = decltype(queue_)();
  taken_ = 0;
  end(Ending::too_slow);
  metrics::Counter("keelson_proxy_slow_watchers_total", "Watchers cut off for falling behind.")
      .add();
}

void Subscription::end(Ending ending) {
  if (ending_ == Ending::none) ending_ = ending;
  wake_->notify();
}

}  // namespace keelson::proxy
