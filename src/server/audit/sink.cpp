#include <deque>

#include "keelson/async/scope.h"

#include "src/server/audit/backend.h"

namespace keelson::audit {

struct Sink::State {
  Policy policy;
  std::vector<BackendQueue> queues;
};

const Policy& Sink::policy() const {
  static const Policy records_nothing;
  return state_ ? state_->policy : records_nothing;
}

Task<bool> Sink::write(Record record) const {
  const std::shared_ptr<const State> state = state_;
  if (!state) co_return true;
  // The record goes to every backend before the first wait, since the task may be cancelled there.
  std::deque<Mailbox<bool>> receipts;
  std::vector<bool> are_strict;
  bool is_good = true;
  for (const BackendQueue& queue : state->queues) {
    if (!queue.blocks) {
      queue.send({.record = record});
    } else if (queue.send({.record = record, .written = receipts.emplace_back(1).sender()})) {
      are_strict.push_back(queue.is_strict);
    } else {
      receipts.pop_back();
      is_good = is_good && !queue.is_strict;
    }
  }
  const Instant deadline = now() + 10s;
  for (std::size_t i = 0; i < receipts.size(); ++i) {
    const bool is_written =
        (co_await with_deadline(deadline, receipts[i].receive())).value_or(false);
    is_good = is_good && (is_written || !are_strict[i]);
  }
  co_return is_good;
}

void Sink::post(const Record& record) const {
  if (!state_) return;
  for (const BackendQueue& queue : state_->queues) queue.send({.record = record});
}

struct Backends::Threads {
  std::deque<LoopThread> running;
};

Backends::Backends() : threads_(std::make_unique<Threads>()) {}
Backends::~Backends() = default;

Task<Result<std::unique_ptr<Backends>>> Backends::start(Options options) {
  std::unique_ptr<Backends> backends(new Backends());
  std::vector<Backend> wanted;
  if (!options.log_path.empty()) wanted.push_back(Backend::log);
  if (!options.webhook_config_file.empty()) wanted.push_back(Backend::webhook);
  if (options.policy_file.empty() != wanted.empty()) {
    co_return fail(
        "auditing needs both --audit-policy-file and one of --audit-log-path and "
        "--audit-webhook-config-file");
  }
  if (wanted.empty()) co_return backends;

  Sink::State state;
  KEELSON_CO_TRY(state.policy, Policy::load(options.policy_file));
  for (const Backend backend : wanted) {
    Mailbox<Result<BackendQueue>> opened(1);
    backends->threads_->running.emplace_back(&run_backend, backend, options, opened.sender());
    KEELSON_CO_TRY(BackendQueue queue, co_await opened.receive());
    state.queues.push_back(std::move(queue));
  }
  backends->sink_.state_ = std::make_shared<const Sink::State>(std::move(state));
  co_return backends;
}

Task<> Backends::flush() const {
  const std::shared_ptr<const Sink::State> state = sink_.state_;
  if (!state) co_return;
  for (const BackendQueue& queue : state->queues) {
    Mailbox<bool> receipt(1);
    while (!queue.send({.written = receipt.sender()})) co_await sleep_for(50ms);
    co_await receipt.receive();
  }
}

}  // namespace keelson::audit
