#include "apps/proxy/flow_control/queue_set.h"

#include <algorithm>

namespace keelson::proxy::flow_control {
namespace {

// What a request is charged for each seat when it starts, and until its real duration is known.
constexpr double kGuessedSeconds = 0.003;
// Nothing tells a queue that another thread or level has freed seats, so it looks this often.
constexpr Duration kLookForSeatsAfter = 10ms;

}  // namespace

// A request's place in a queue, which it leaves when it is dispatched or dropped.
class QueueSet::Waiter {
 public:
  Waiter(QueueSet* set, std::int64_t queue, std::int64_t wanted)
      : width(wanted), set_(set), queue_(queue) {
    Queue& own = set->queues_[queue];
    // A queue earns no credit while it is empty.
    if (own.waiters.empty()) own.served = std::max(own.served, set->virtual_time_);
    place_ = own.waiters.insert(own.waiters.end(), this);
    count(1);
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { leave(); }

  void leave() {
    if (!place_) return;
    set_->queues_.at(queue_).waiters.erase(*std::exchange(place_, std::nullopt));
    count(-1);
    set_->forget_if_idle(queue_);
  }

  std::int64_t width;
  std::unique_ptr<Seats> seats;
  Signal dispatched;

 private:
  void count(std::int64_t requests) {
    set_->queues_.at(queue_).waiting_seats += requests * width;
    set_->waiting_ += requests;
    set_->level_->waiting_requests.add(static_cast<double>(requests));
  }

  QueueSet* set_;
  std::int64_t queue_;
  std::optional<std::list<Waiter*>::iterator> place_;
};

QueueSet::Seats::Seats(std::shared_ptr<QueueSet> set, std::int64_t width,
                       std::optional<std::int64_t> queue)
    : set_(std::move(set)), queue_(queue) {
  if (queue_) ++set_->queues_.at(*queue_).executing;
  widen(width);
}

void QueueSet::Seats::widen(std::int64_t width) {
  const std::int64_t more = set_->allowed_width(width) - width_;
  if (more <= 0) return;
  width_ += more;
  place_ = set_->level_->seats.enter(width_);
  set_->seats_on_this_thread_ += more;
  set_->level_->executing_seats.add(static_cast<double>(more));
  if (queue_) set_->queues_.at(*queue_).served += static_cast<double>(more) * kGuessedSeconds;
}

QueueSet::Seats::~Seats() {
  place_.reset();
  set_->seats_on_this_thread_ -= width_;
  set_->level_->executing_seats.add(-static_cast<double>(width_));
  if (queue_) {
    Queue& queue = set_->queues_.at(*queue_);
    queue.served += static_cast<double>(width_) * (to_seconds(now() - since_) - kGuessedSeconds);
    --queue.executing;
    set_->forget_if_idle(*queue_);
  }
  set_->dispatch();
}

void QueueSet::configure(std::shared_ptr<const Configuration> configuration, std::size_t level) {
  configuration_ = std::move(configuration);
  level_ = &configuration_->levels[level];
}

std::unique_ptr<QueueSet::Seats> QueueSet::try_enter(std::int64_t width) {
  if (waiting_ > 0 || !has_room(width)) return nullptr;
  return std::make_unique<Seats>(shared_from_this(), width, std::nullopt);
}

Task<Result<std::unique_ptr<QueueSet::Seats>>> QueueSet::wait(std::uint64_t flow,
                                                              std::int64_t width,
                                                              Instant deadline) {
  if (level_->queues <= 0) co_return Error("no seat is free", "concurrency-limit");
  const std::int64_t queue = shortest_queue(flow);
  if (const auto at = queues_.find(queue);
      at != queues_.end() && std::ssize(at->second.waiters) >= level_->queue_length_limit) {
    co_return Error("the queue is full", "queue-full");
  }
  Waiter waiter(this, queue, allowed_width(width));
  if (dispatching_.size() == 0) dispatching_.spawn(dispatch_periodically());
  co_await waiter.dispatched.wait_until(deadline);
  if (!waiter.seats) co_return Error("no seat came free in time", "time-out");
  co_return std::move(waiter.seats);
}

std::int64_t QueueSet::allowed_width(std::int64_t width) const {
  return std::clamp<std::int64_t>(width, 1, level_->max_width);
}

bool QueueSet::has_room(std::int64_t width) const {
  const PriorityLevel& level = *level_;
  width = allowed_width(width);
  // A level gets its own seats at once, even those that it has lent. The borrowers then get no more
  // until they have given them back.
  const std::int64_t wanted = level.seats.in_flight() + width;
  if (level.is_exempt || wanted <= level.nominal_seats) return true;
  if (wanted <= level.most_seats && width <= configuration_->spare_seats()) return true;
  // A thread hands a freed seat to its own queues first, and so could keep all of them for ever.
  // Therefore each thread may always have its part, and the others fall back as their requests end.
  const std::int64_t part = std::max(level.nominal_seats / threads_, width);
  return level.queues > 0 && level.nominal_seats > 0 && seats_on_this_thread_ + width <= part;
}

// Shuffle sharding: the flow's hash deals it a hand of distinct queues, by Floyd's sampling.
std::int64_t QueueSet::shortest_queue(std::uint64_t flow) const {
  std::vector<std::int64_t> hand;
  const std::int64_t size = std::clamp<std::int64_t>(level_->hand_size, 1, level_->queues);
  for (std::int64_t choices = level_->queues - size + 1; choices <= level_->queues; ++choices) {
    const auto drawn = static_cast<std::int64_t>(flow % static_cast<std::uint64_t>(choices));
    flow /= static_cast<std::uint64_t>(choices);
    hand.push_back(std::ranges::count(hand, drawn) > 0 ? choices - 1 : drawn);
  }
  return std::ranges::min(hand, {}, [&](std::int64_t queue) {
    const auto at = queues_.find(queue);
    return at != queues_.end() ? at->second.waiting_seats : 0;
  });
}

// Fair queuing: the queue that has been served least goes first.
void QueueSet::dispatch() {
  while (waiting_ > 0) {
    auto& [index, queue] = *std::ranges::min_element(queues_, {}, [](const auto& each) {
      return std::pair(each.second.waiters.empty(), each.second.served);
    });
    Waiter& first = *queue.waiters.front();
    if (!has_room(first.width)) return;
    virtual_time_ = std::max(virtual_time_, queue.served);
    first.seats = std::make_unique<Seats>(shared_from_this(), first.width, index);
    first.leave();
    first.dispatched.notify();
  }
}

Task<> QueueSet::dispatch_periodically() {
  while (waiting_ > 0) {
    co_await sleep_for(kLookForSeatsAfter);
    dispatch();
  }
}

void QueueSet::forget_if_idle(std::int64_t queue) {
  const Queue& own = queues_.at(queue);
  if (own.waiters.empty() && own.executing == 0) queues_.erase(queue);
}

}  // namespace keelson::proxy::flow_control
