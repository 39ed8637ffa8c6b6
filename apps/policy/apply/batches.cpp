#include "apps/policy/apply/batches.h"

#include <unistd.h>

#include <map>

#include "keelson/async/scope.h"

namespace keelson::policy {
namespace {

class BatchRun {
 public:
  BatchRun(std::size_t count, EvaluateBatch evaluate_one)
      : count_(count), evaluate_one_(std::move(evaluate_one)) {}

  Task<Result<Findings>> run() {
    Scope workers;
    // There are two workers for each core, so that a pool thread has its next batch ready and need
    // not wait for this loop.
    for (std::size_t i = 0; i < available_cores() * 2; ++i) workers.spawn(work());
    co_await workers.join();
    if (shows_progress_) print("\r\x1b[K", stderr);
    Findings all;
    for (auto& [index, findings] : done_) {
      if (!findings) co_return findings.error();
      all.append(*std::move(findings));
    }
    co_return all;
  }

 private:
  Task<> work() {
    while (next_ < count_) {
      const std::size_t index = next_++;
      Result<Findings> findings = co_await evaluate_one_(&pool_, index);
      if (!findings) next_ = count_;
      done_.emplace(index, std::move(findings));
      if (shows_progress_) {
        print(fmt::format("\r{}% of the resources", done_.size() * 100 / count_), stderr);
      }
    }
  }

  std::size_t count_;
  EvaluateBatch evaluate_one_;
  bool shows_progress_ = count_ > 16 && isatty(STDERR_FILENO) != 0;
  std::size_t next_ = 0;
  std::map<std::size_t, Result<Findings>> done_;
  Pool pool_;
};

}  // namespace

Task<Result<Findings>> evaluate_batches(std::size_t count, EvaluateBatch evaluate_one) {
  BatchRun run(count, std::move(evaluate_one));
  co_return co_await run.run();
}

}  // namespace keelson::policy
