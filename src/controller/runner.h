#pragma once

#include <optional>
#include <span>

#include "keelson/async/scope.h"

#include "src/controller/pacing.h"
#include "src/controller/queue.h"
#include "src/controller/shared_state.h"
#include "src/controller/tracked_view.h"
#include "src/controller/triggers.h"

namespace keelson::controller {

// Runs one controller: takes keys from its queue, reconciles each and carries out its plan.
class Runner {
 public:
  Runner(SharedState* shared, Controller controller);
  ~Runner();

  const std::string& name() const { return controller_.name; }
  const Resource& resource() const { return controller_.resource; }
  // Identifies this controller among a cache's users.
  const Queue* id() const { return &queue_; }
  // Takes the controller's `more_resources`, and the triggers that are new or missing.
  void update(const Controller& controller);
  void add_trigger(Trigger trigger);
  // Without `source`, the key is of the controller's own resource.
  void enqueue(const Key& key, const Source* source = nullptr) {
    queue_.wake(queue_.work_for(key, source != source_ ? source : nullptr));
  }
  Value remembered(const Key& key) {
    const Work* work = queue_.find(key);
    return work != nullptr ? work->memory : Value();
  }

  void changed(const Source& source, const Change& change, const Audience& audience,
               bool is_first_list);
  // The source's cache has loaded, ended or been replaced, so any read of it may now differ.
  void state_changed(const Source& source);
  // The source's cache can be relied on again, after a break of its watch.
  void became_current(const Source& source) { queue_.wake_waiters_for(source.bit()); }
  // The cluster was restored from a backup, so all that is known of versions is void.
  void forget_history();

  void start();
  // It starts no further key, and runs no trigger. The keys that are running go on.
  void stop();
  bool is_running() const { return running_.size() > 0; }
  Task<> join() { return running_.join(); }
  // How many keys keep failing. It gives nothing while a key is queued, running or still in its
  // quick retries.
  std::optional<std::size_t> failed_when_settled() const;

 private:
  Task<> dispatch();
  Task<> resync();
  bool is_wanted(const Object* object) const;
  bool hold(Work& work);
  void run(Work& work);
  Task<> run_async(Work* work);
  const Source* source_of(const Work& work) const {
    return work.source != nullptr ? work.source : source_;
  }
  void wake_objects_of(const Source& source);
  std::optional<Object> subject_of(const Work& work) const;
  std::unique_ptr<Executor> executor_for(Work& work);
  void conclude(Work& work, TrackedView::Outcome read, Result<Plan> plan,
                std::unique_ptr<Executor> executor);
  Task<> fetch(Work* work, TrackedView::Outcome read);
  Task<> execute(Work* work, Plan plan, std::unique_ptr<Executor> executor);
  void succeed(Work& work, const Plan& plan);
  void retire(Work& work);
  void fail(Work& work, const Error& error, const Executor* executor = nullptr);
  void report(Work& work, const Error& error);
  void set_failures(Work& work, std::uint32_t failures);

  SharedState* shared_;
  Controller controller_;
  // nullptr for a controller without a resource of its own.
  const Source* source_;
  std::vector<const Source*> more_sources_;
  Identity* identity_;
  Queue queue_;
  Triggers triggers_;
  bool is_started_ = false;
  RetryLimiter retries_;
  metrics::Counter successes_;
  metrics::Counter errors_;
  metrics::Histogram seconds_;
  metrics::Gauge depth_;
  metrics::Gauge failing_;
  Scope running_;
  Scope dispatching_;
};

}  // namespace keelson::controller
