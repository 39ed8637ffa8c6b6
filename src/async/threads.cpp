#include "keelson/async/threads.h"

#include <sched.h>

#include <condition_variable>
#include <future>
#include <thread>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "src/async/loop_state.h"

namespace keelson {
namespace detail {

Inbox::Inbox(struct ev_loop* events) : events_(events) {
  ev_async_init(&wake_, [](struct ev_loop*, ev_async* fired, int) {
    static_cast<Inbox*>(fired->data)->drain();
  });
  wake_.data = this;
  ev_async_start(events_, &wake_);
}

void Inbox::post(Job job) {
  const std::scoped_lock lock(mutex_);
  if (events_ == nullptr) return;
  jobs_.push_back(std::move(job));
  ev_async_send(events_, &wake_);
}

void Inbox::drain() {
  std::vector<Job> batch;
  {
    const std::scoped_lock lock(mutex_);
    batch.swap(jobs_);
  }
  for (Job& job : batch) job();
}

void Inbox::close() {
  std::vector<Job> dropped;
  const std::scoped_lock lock(mutex_);
  ev_async_stop(std::exchange(events_, nullptr), &wake_);
  dropped.swap(jobs_);
}

std::shared_ptr<Inbox> current_inbox() { return LoopState::current().inbox(); }
void post(Inbox& inbox, Job job) { inbox.post(std::move(job)); }

class Cell {
 public:
  // A task that waits for the next value. Only its own loop touches the signal.
  struct Waiter {
    std::shared_ptr<Inbox> inbox;
    std::weak_ptr<Signal> changed;
  };

  std::mutex mutex;
  std::shared_ptr<const void> value;
  std::vector<Waiter> waiters;
};

std::shared_ptr<Cell> make_cell() { return std::make_shared<Cell>(); }

std::shared_ptr<const void> load(Cell& cell) {
  const std::scoped_lock lock(cell.mutex);
  return cell.value;
}

void store(Cell& cell, std::shared_ptr<const void> value) {
  std::vector<Cell::Waiter> waiters;
  {
    const std::scoped_lock lock(cell.mutex);
    cell.value.swap(value);
    waiters.swap(cell.waiters);
  }
  for (const Cell::Waiter& waiter : waiters) {
    waiter.inbox->post([changed = waiter.changed] {
      if (const std::shared_ptr<Signal> signal = changed.lock()) signal->notify();
    });
  }
}

Task<std::shared_ptr<const void>> next_value(std::shared_ptr<Cell> cell,
                                             std::shared_ptr<const void> known, Instant deadline) {
  const auto changed = std::make_shared<Signal>();
  {
    const std::scoped_lock lock(cell->mutex);
    if (cell->value != known) co_return cell->value;
    std::erase_if(cell->waiters, [](const Cell::Waiter& old) { return old.changed.expired(); });
    cell->waiters.push_back({current_inbox(), changed});
  }
  co_await changed->wait_until(deadline);
  co_return load(*cell);
}

}  // namespace detail

namespace {

// From cgroup v2's "<quota> <period>" or v1's two files, rounded up.
std::optional<std::size_t> cores_in_quota() {
  const auto read = [](const char* path) {
    return std::string(trim(read_file(path).value_or(std::string())));
  };
  std::string limit = read("/sys/fs/cgroup/cpu.max");
  if (limit.empty()) {
    limit = read("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") + " " +
            read("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  }
  const std::vector<std::string_view> words = split(limit, ' ');
  const std::int64_t quota = parse_integer(words.front()).value_or(0);
  const std::int64_t period = parse_integer(words.back()).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>((quota + period - 1) / period);
}

}  // namespace

std::size_t available_cores() {
  std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    cores = static_cast<std::size_t>(CPU_COUNT(&allowed));
  }
  return std::min(cores, cores_in_quota().value_or(cores));
}

struct Pool::State {
  std::size_t most_threads = 1;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<detail::Job> jobs;
  std::size_t idle = 0;
  bool stopping = false;
  std::vector<std::jthread> threads;

  detail::Job next_job() {
    std::unique_lock lock(mutex);
    ++idle;
    changed.wait(lock, [this] { return stopping || !jobs.empty(); });
    --idle;
    if (stopping) return nullptr;
    detail::Job job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }
};

Pool::Pool(std::size_t threads) : state_(std::make_unique<State>()) {
  state_->most_threads = std::max<std::size_t>(threads, 1);
}

Pool::~Pool() {
  const std::scoped_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_all();
}

void Pool::submit(detail::Job job) const {
  const std::scoped_lock lock(state_->mutex);
  state_->jobs.push_back(std::move(job));
  if (state_->idle < state_->jobs.size() && state_->threads.size() < state_->most_threads) {
    state_->threads.emplace_back([state = state_.get()] {
      while (detail::Job next = state->next_job()) next();
    });
  }
  state_->changed.notify_one();
}

struct LoopThread::State {
  std::promise<Mailbox<bool>::Sender> stop;
  std::jthread thread;

  static Task<> until_told(Mailbox<bool>* mailbox) { co_await mailbox->receive(); }
};

LoopThread::LoopThread(Start start) : state_(std::make_unique<State>()) {
  state_->thread = std::jthread([state = state_.get(), begin = std::move(start)]() mutable {
    Loop loop;
    Mailbox<bool> stop(1);
    state->stop.set_value(stop.sender());
    loop.run(race(begin(), State::until_told(&stop)));
  });
}

LoopThread::~LoopThread() { state_->stop.get_future().get().send(true); }

}  // namespace keelson
