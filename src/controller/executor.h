#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/controller/shared_state.h"

namespace keelson::controller {

// Carries out one plan. Every write of a plan goes through here, so this is where the Lease and
// --dry-run are checked.
class Executor {
 public:
  struct Options {
    // For logs and metrics. It must outlive the executor.
    std::string_view name;
    bool quiet = false;
    bool needs_lease = true;
    Identity* identity = nullptr;
    // The key that the plan is for; nullptr for Runtime::execute().
    Work* work = nullptr;
    // The object that the key names, if there is one.
    std::optional<Object> subject;
  };

  Executor(SharedState* shared, Options options) : shared_(shared), options_(std::move(options)) {}

  // Offers whole objects that the reconciler has read, which saves fetching them again.
  void offer(std::vector<Object> whole_objects) { offered_ = std::move(whole_objects); }
  // Makes the live reads and the writes, and then sets the conditions.
  Task<Result<>> carry_out(Plan plan);
  // The same without the conditions.
  Task<Result<>> make_writes(Plan plan);

  // In a dry run, a line for each step that would have been taken.
  const std::string& printout() const { return printout_; }
  // The details of the error that was last returned.
  const std::optional<Failure>& failure() const { return failure_; }
  // Whether that failure has had an Event of its own, from Plan::with_events().
  bool has_reported_failure() const { return has_reported_failure_; }
  // Some write got no clear answer, and so may have happened.
  bool has_lost_a_reply() const { return has_lost_a_reply_; }
  // The watched objects that were changed. The key should run again once the cache shows them.
  const std::vector<ObjectId>& changed() const { return changed_; }
  // Only kept for Runtime::execute().
  const Executed& executed() const { return executed_; }

 private:
  // What has gone wrong so far among some of a plan's writes.
  struct Failures {
    // The first failure that stops the plan.
    std::optional<std::pair<const Write*, Error>> fatal;
    // Whether the rest of the failed write's group is given up too.
    bool ends_group = false;
    std::vector<std::pair<const Write*, Error>> refusals;
  };

  Task<Result<>> make_writes_in_turn(Plan plan);
  Task<Result<>> check(std::vector<LiveRead> reads);
  Task<> check_one(LiveRead read, Result<>* outcome);
  Task<> perform_all(std::span<const Write> writes, Plan::OnRefusal on_refusal, Failures* failures);
  Task<> perform_noting(const Write* write, Plan::OnRefusal on_refusal, Failures* failures);
  Task<Result<>> set_conditions(std::vector<Value> conditions);
  Error failed(const Write& write, const Error& error);

  Task<Result<>> perform(Write write);
  Task<Result<Resource>> resource_of(Object object);
  Task<Result<Object>> whole_of(Object read);
  bool needs_whole(const Write& write) const;
  Task<Result<Value>> body_of(Write write, Object current);
  Task<Result<std::optional<Object>>> send(Write write, Object current, Value body,
                                           WriteOptions::Answer needed);
  bool keeps_answer(const Write& write, const Source* source) const;
  WriteOptions::Answer answer_needed(const Write& write) const;
  void note_written(const Write& write, const Source* source, const Object& before,
                    const std::optional<Object>& after, std::span<const Object> matched);
  void expect(const Source& source, const Object& object, Expectation::Outcome outcome);
  void record(const Write& write, const Result<Object>& outcome);
  // What an earlier write of this plan made of the object, or nullptr.
  const Object* rewritten(const Object& read) const;
  bool is_already_applied(const Source* source, const Object& object, std::size_t hash);

  SharedState* shared_;
  Options options_;
  std::size_t caches_dropped_at_start_ = shared_->sources.partial_caches_dropped();
  std::vector<Object> offered_;
  // By the UID and the version that were read.
  std::map<std::string, Object> rewritten_;
  std::vector<Applied> applied_;
  std::vector<ObjectId> changed_;
  Executed executed_;
  std::string printout_;
  std::optional<Failure> failure_;
  bool has_reported_failure_ = false;
  bool has_lost_a_reply_ = false;
};

// Whether the error only means that a cache was behind, which its next event mends.
bool is_from_stale_read(const Error& error);
// Writes the lines of a dry run to standard output.
void print_dry_run(std::string_view lines);

}  // namespace keelson::controller
