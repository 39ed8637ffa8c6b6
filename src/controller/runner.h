#pragma once

#include <optional>
#include <span>

#include "keelson/async/scope.h"

#include "src/controller/queue.h"
#include "src/controller/shared_state.h"
#include "src/controller/tracked_view.h"
#include "src/controller/triggers.h"

namespace keelson::controller {

// Runs one controller: takes its keys in turn, reconciles each and sees to what follows.
class Runner {
 public:
  Runner(SharedState* shared, Controller controller);
  ~Runner();

  const std::string& name() const { return controller_.name; }
  void add_trigger(Trigger trigger);
  void enqueue(const Key& key) { queue_.wake(queue_.work_for(key)); }
  Value remembered(const Key& key) {
    const Work* work = queue_.find(key);
    return work != nullptr ? work->memory : Value();
  }

  void changed(const Source& source, const Change& change, bool is_material, bool is_first_list);
  // Its cache has loaded, gone or been replaced.
  void state_changed(const Source& source);

  void start();
  void stop() { dispatching_.cancel(); }
  Task<> join() { return running_.join(); }
  // How many keys stay failed, once each has had its turn and its quick retries.
  std::optional<std::size_t> failed_when_settled() const;

 private:
  Task<> dispatch();
  Task<> resync();
  bool is_wanted(const Object* object) const;
  bool hold(Work& work);
  void run(Work& work);
  Task<> run_async(Work* work);
  std::optional<Object> subject_of(const Work& work) const;
  void conclude(Work& work, TrackedView::Outcome read, Result<Plan> plan,
                std::optional<Object> subject);
  Task<> fetch(Work* work, TrackedView::Outcome read);
  Task<> execute(Work* work, Plan plan, std::optional<Object> subject);
  static void slow_down(Work& work);
  void succeed(Work& work, const Plan& plan);
  void retire(Work& work);
  void fail(Work& work, const Error& error);
  void report(Work& work, const Error& error);
  void set_failures(Work& work, std::uint32_t failures);

  SharedState* shared_;
  Controller controller_;
  const Source* source_;
  Queue queue_;
  Triggers triggers_;
  bool is_started_ = false;
  // When the retries promised so far will have been spent.
  Instant retries_spent_at_;
  metrics::Counter successes_;
  metrics::Counter errors_;
  metrics::Histogram seconds_;
  metrics::Gauge depth_;
  metrics::Gauge failing_;
  Scope running_;
  Scope dispatching_;
};

}  // namespace keelson::controller
