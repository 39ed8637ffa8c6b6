#include "tests/simulation/jobs_model.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/batch_v1.h"

#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

using types::batch_v1::Job;

std::string job_uid_of(const Object& pod) {
  return std::string(pod.metadata()["ownerReferences"][0]["uid"].as_string());
}

bool has_job_finalizer(const Object& pod) {
  return std::ranges::count(pod.metadata()["finalizers"].items(),
                            Value("batch.kubernetes.io/job-tracking")) > 0;
}

bool has_phase(const Object& pod) { return pod["status"].contains("phase"); }
bool runs_for_job(const Object& pod) { return !has_phase(pod) && !pod.is_deleting(); }
bool job_is_over(const Object& job) { return job_is(job, "Complete") || job_is(job, "Failed"); }
bool job_is_ending(const Object& job) {
  return job_is(job, "SuccessCriteriaMet") || job_is(job, "FailureTarget");
}

std::string index_of_pod(const Object& pod) {
  return std::string(pod.annotation("batch.kubernetes.io/job-completion-index").value_or(""));
}

std::set<std::string> indexes_in(std::string_view text) {
  std::set<std::string> indexes;
  for (const std::string_view range : split(text, ',')) {
    if (range.empty()) continue;
    for (char digit = range.front(); digit <= range.back(); ++digit) indexes.insert({digit});
  }
  return indexes;
}

}  // namespace

bool job_is(const Object& job, std::string_view type) {
  return std::ranges::any_of(Job(job).status().conditions(), [&](auto condition) {
    return condition.type() == type && condition.status() == "True";
  });
}

std::vector<Object> JobsModel::pods_of(const Object& job) const {
  std::vector<Object> pods;
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (job_uid_of(pod) == job.uid()) pods.push_back(pod);
  }
  return pods;
}

void JobsModel::note_surplus(History& history) const {
  const auto spec = Job(history.latest).spec();
  std::int64_t running = 0;
  std::set<std::string> indexes;
  for (const Object& pod : pods_of(history.latest)) {
    if (!runs_for_job(pod)) continue;
    ++running;
    history.had_surplus |= !index_of_pod(pod).empty() && !indexes.insert(index_of_pod(pod)).second;
  }
  history.had_surplus |= spec.suspend() || job_is_ending(history.latest) ||
                         running > spec.parallelism() ||
                         running + std::ssize(history.succeeded_pods) > spec.completions();
}

Result<> JobsModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  const bool is_programs = commit.actor == Actor::program;
  if (object.kind() == "Job") {
    History& history = jobs_.try_emplace(std::string(object.uid()), History{object}).first->second;
    const Object before = std::exchange(history.latest, object);
    history.had_surplus |= Job(object).spec().parallelism() < Job(before).spec().parallelism();
    note_surplus(history);
    if (!is_programs || !commit.after) return {};
    if (before["spec"] != object["spec"]) return finding(kTrespass, object, "has another spec");
    return judge_status(history, object);
  }
  if (object.kind() != "Pod") return {};
  if (is_programs) KEELSON_CHECK(judge_pod_write(commit));
  if (const auto job = jobs_.find(job_uid_of(object)); job != jobs_.end()) {
    History& history = job->second;
    if (object.at({"status", "phase"}) == "Succeeded") {
      history.succeeded_pods.emplace(object.uid());
    } else if (!runs_for_job(object)) {
      history.failed_pods.emplace(object.uid());
    }
    note_surplus(history);
  }
  return {};
}

// Each counter, with its list, must always come to the number of distinct Pods that were listed.
Result<> JobsModel::judge_status(History& history, const Object& job) const {
  const Value& status = job["status"];
  const bool is_indexed = Job(job).spec().completion_mode() == "Indexed";
  for (const std::string_view outcome : {"succeeded", "failed"}) {
    const auto uncounted = status["uncountedTerminatedPods"][outcome].items();
    const auto& truth = outcome == "failed" ? history.failed_pods : history.succeeded_pods;
    std::set<std::string>& listed = history.listed[outcome];
    for (const Value& each : uncounted) {
      const std::string uid(each.as_string());
      listed.insert(uid);
      if (history.listed[outcome == "failed" ? "succeeded" : "failed"].contains(uid))
        return finding(kWrongState, job, "counts a Pod both ways");
      if (!truth.contains(uid) && !(outcome == "failed" && job_is(job, "FailureTarget")))
        return finding(kWrongState, job, fmt::format("counts a Pod that has not {}", outcome));
    }
    const std::size_t expected = is_indexed && outcome == "succeeded"
                                     ? indexes_in(status["completedIndexes"].as_string()).size()
                                     : listed.size();
    if (status[outcome].as_integer() + uncounted.size() != expected)
      return finding(kWrongState, job, fmt::format("does not count each {} Pod once", outcome));
    if (job_is_over(job) && !uncounted.empty())
      return finding(kWrongState, job, "has finished with uncounted Pods");
  }
  if (status["succeeded"].as_integer() > std::ssize(history.succeeded_pods))
    return finding(kWrongState, job, "counts more successes than there were");
  if (job_is(job, "SuccessCriteriaMet") && job_is(job, "FailureTarget"))
    return finding(kWrongState, job, "both succeeds and fails");
  return {};
}

Result<> JobsModel::judge_pod_write(const Commit& commit) const {
  const Object& pod = commit.latest();
  const auto found = jobs_.find(job_uid_of(pod));
  if (found == jobs_.end()) return finding(kTrespass, pod, "is no Job's");
  if (!commit.before) {
    return has_job_finalizer(pod) ? Result<>() : finding(kWrongState, pod, "was born untracked");
  }
  const History& history = found->second;
  const Object& before = *commit.before;
  if (!before.is_deleting() && (!commit.after || pod.is_deleting())) {
    return history.had_surplus ? Result<>() : finding(kTrespass, pod, "was never one too many");
  }
  const bool loses_finalizer =
      has_job_finalizer(before) && (!commit.after || !has_job_finalizer(pod));
  const Object& job = history.latest;
  const Object* live = store_->find(Job::resource(), job.key());
  if (!loses_finalizer || live == nullptr || live->uid() != job.uid() || job.is_deleting() ||
      job_is_ending(job)) {
    return {};
  }
  if (runs_for_job(before)) {
    return history.had_surplus ? Result<>() : finding(kTrespass, pod, "still runs, untracked");
  }
  const auto status = Job(job).status();
  const bool is_recorded =
      std::ranges::any_of(
          history.listed,
          [&](const auto& each) { return each.second.contains(std::string(pod.uid())); }) ||
      (before.at({"status", "phase"}) == "Succeeded" &&
       (indexes_in(status.completed_indexes()).contains(index_of_pod(pod)) ||
        indexes_in(status.failed_indexes()).contains(index_of_pod(pod))));
  const bool is_ignored =
      Job(job).spec().pod_failure_policy().exists() &&
      before["status"]["containerStatuses"][0].at({"state", "terminated", "exitCode"}) == 3;
  if (is_recorded || is_ignored) return {};
  return finding(kWrongState, pod, "lost its finalizer without being counted");
}

Result<> JobsModel::check_rest() const {
  std::set<std::string_view> unfinished;
  for (const auto& [key, job] : store_->all(Job::resource())) {
    if (job_is_over(job)) continue;
    unfinished.insert(job.uid());
    KEELSON_CHECK(check_job(job));
  }
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (has_job_finalizer(pod) && !unfinished.contains(job_uid_of(pod)))
      return finding(kWrongState, pod, "is tracked for no Job");
  }
  return {};
}

// The rest has been longer than any deadline, and than the backoff after six failures.
Result<> JobsModel::check_job(const Object& job) const {
  const auto spec = Job(job).spec();
  const auto status = Job(job).status();
  const std::vector<Object> pods = pods_of(job);
  const std::int64_t running = std::ranges::count_if(pods, runs_for_job);
  const std::int64_t terminating =
      std::ssize(pods) - running - std::ranges::count_if(pods, has_phase);
  if (status.active() != running || status.terminating() != terminating ||
      status.uncounted_terminated_pods().value().size() > 0) {
    return finding(kWrongState, job, "has a wrong status");
  }
  const std::int64_t open =
      spec.completions() - status.succeeded() - std::ssize(indexes_in(status.failed_indexes()));
  if (open <= 0 || status.failed() > spec.backoff_limit() || job_is_ending(job) ||
      (spec.has_active_deadline_seconds() && !spec.suspend())) {
    if (job_is_ending(job) && running == 0 && terminating > 0) return {};
    return finding(kWrongState, job, "has not finished");
  }
  for (const Object& pod : pods) {
    const bool may_await_retry =
        spec.has_backoff_limit_per_index() && pod.at({"status", "phase"}) != "Succeeded";
    if (has_phase(pod) ? has_job_finalizer(pod) && !may_await_retry
                       : runs_for_job(pod) && !has_job_finalizer(pod)) {
      return finding(kWrongState, pod, "is wrongly tracked or untracked");
    }
  }
  const std::int64_t most =
      spec.suspend() ? 0 : std::min(spec.parallelism(), spec.completions() - status.succeeded());
  const bool may_back_off = jobs_.find(job.uid())->second.failed_pods.size() > 6;
  if (running > most || (running + terminating < std::min(most, open) && !may_back_off))
    return finding(kWrongState, job, fmt::format("has {} active Pods", running));
  return {};
}

}  // namespace keelson::simulation
