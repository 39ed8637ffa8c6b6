// The histories of Jobs and CronJobs.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "keelson/base/text.h"
#include "keelson/types/batch_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/batch_objects.h"
#include "apps/controller_manager/tests/cluster/batch_history.h"

namespace keelson::controller_manager::test {
namespace {

using types::batch_v1::CronJob;
using types::batch_v1::Job;

bool says_true(const Object& job, std::string_view type) {
  return std::ranges::any_of(Job(job).status().conditions(), [&](auto condition) {
    return condition.type() == type && condition.status() == "True";
  });
}

bool is_over(const Object& job) { return says_true(job, "Complete") || says_true(job, "Failed"); }

bool has_exited(const Object& pod) {
  return pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed";
}

std::string_view completion_index(const Object& pod) {
  return pod.annotation("batch.kubernetes.io/job-completion-index").value_or("");
}

std::set<std::string_view> uncounted_pods(const Object& job) {
  const auto lists = Job(job).status().uncounted_terminated_pods();
  std::set<std::string_view> uids(lists.failed().begin(), lists.failed().end());
  uids.insert(lists.succeeded().begin(), lists.succeeded().end());
  return uids;
}

// A Pod enters a list while it has its finalizer, and leaves it for a counter once it has none. So
// it is counted once, whichever program made the earlier writes.
std::string miscount(const Object& before, const Object& after, const Objects& objects) {
  std::set<std::string> tracked;
  for (const Object& pod : objects.controlled_by(after, "Pod")) {
    if (pod.metadata().contains("finalizers")) tracked.emplace(pod.uid());
  }
  std::set<std::string_view> left = uncounted_pods(before);
  for (const std::string_view uid : uncounted_pods(after)) {
    if (left.erase(uid) == 0 && !tracked.contains(std::string(uid)))
      return "an untracked Pod is listed";
  }
  for (const std::string_view uid : left) {
    if (tracked.contains(std::string(uid))) return "a tracked Pod is counted";
  }
  const auto counted = [](const Object& job) {
    const auto status = Job(job).status();
    return status.failed() +
           (Job(job).spec().completion_mode() == "Indexed" ? 0 : status.succeeded());
  };
  return counted(after) - counted(before) == std::ssize(left) ? "" : "a Pod is not counted once";
}

// Both programs wait a second before they act on a Pod, so each history says what it still expects.
class BatchHistory : public History {
 public:
  using History::History;

  std::vector<std::string> controllers() const override {
    return {"job", "cronjob", "ttl-after-finished"};
  }
  std::vector<Resource> resources() const override {
    return {Job::resource(), CronJob::resource()};
  }

  std::string awaited() const override {
    for (const Object& job : all("Job")) {
      if (!is_at_rest(job)) return fmt::format("Job {} {}", job.name(), to_json(job["status"]));
    }
    return {};
  }

 protected:
  // In the order of their indexes.
  std::vector<Object> running_pods(const Object& job) const {
    std::vector<Object> pods = cluster().objects().controlled_by(job, "Pod");
    std::erase_if(pods, [](const Object& pod) { return has_exited(pod) || pod.is_deleting(); });
    std::ranges::sort(pods, {}, completion_index);
    return pods;
  }

  // It ended long ago, so no backoff is left to wait for.
  void exit_with(const Object& pod, int code) {
    cluster().patch(pod,
                    yaml(fmt::format(R"({{status: {{phase: {}, conditions: null,
        containerStatuses: [{{name: main, image: main, imageID: "", ready: false, restartCount: 0,
          state: {{terminated: {{exitCode: {}, finishedAt: "2025-01-01T00:00:00Z"}}}}}}]}}}})",
                                     code == 0 ? "Succeeded" : "Failed", code)),
                    "status");
  }

 private:
  bool is_at_rest(const Object& job) const {
    const auto spec = Job(job).spec();
    const auto status = Job(job).status();
    if (spec.has_managed_by()) return true;
    const std::vector<Object> pods = cluster().objects().controlled_by(job, "Pod");
    const auto is_uncounted = [](const Object& pod) {
      return has_exited(pod) && pod.metadata().contains("finalizers");
    };
    if (std::ranges::any_of(pods, is_uncounted)) return false;
    if (is_over(job)) return !spec.has_ttl_seconds_after_finished() || job.is_deleting();
    const std::int64_t running = std::ssize(running_pods(job));
    // No history has three failed indexes in a row, which would make a range.
    const std::int64_t failed_indexes = (std::ssize(status.failed_indexes()) + 1) / 2;
    std::int64_t wanted = status.succeeded() > 0 ? running : spec.parallelism();
    if (spec.has_completions())
      wanted =
          std::min(spec.parallelism(), spec.completions() - status.succeeded() - failed_indexes);
    return (wanted > 0 || spec.parallelism() == 0) && running == (spec.suspend() ? 0 : wanted) &&
           status.active() == running && status.ready(-1) == running && status.terminating() == 0 &&
           status.uncounted_terminated_pods().value().size() == 0 &&
           says_true(job, "Suspended") == spec.suspend() && !says_true(job, "FailureTarget") &&
           !says_true(job, "SuccessCriteriaMet") && spec.active_deadline_seconds(1000) >= 1000;
  }
};

// Each Job gets one step in a round, since the outcome of two would depend on their timing. A digit
// ends a Pod with that exit code, and a dot is a step that the seed chooses.
class Jobs final : public BatchHistory {
 public:
  using BatchHistory::BatchHistory;

  void play(int round) override {
    for (const Script& script : kScripts) {
      const auto found = cluster().objects().find("Job", ns(), script.name);
      if (round == 0) {
        const Object made =
            job(fmt::format("{{metadata: {{name: {}}}, spec: {}}}", script.name, script.spec));
        cluster().create(made.with({"metadata", "namespace"}, ns()));
        continue;
      }
      const char step = round <= std::ssize(script.steps) ? script.steps[round - 1] : ' ';
      const char chosen = one_of({'0', '0', '1', 'x', 's', 'p'});
      if (found && !is_over(*found)) take(step == '.' ? chosen : step, *found);
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& job : all("Job")) {
      // The message of a failure policy names a Pod.
      std::string status = to_json(without_times(job["status"]));
      std::map<std::string, int> pods;
      for (const Object& pod : cluster().objects().controlled_by(job, "Pod")) {
        ++pods[to_json(
            Value::array({pod.metadata()["generateName"], pod.annotations(), pod.labels().size(),
                          pod.metadata()["finalizers"], pod["spec"]["hostname"],
                          pod["spec"]["containers"][0]["env"], pod["status"]["phase"]}))];
        for (std::size_t at = 0; (at = status.find(pod.name())) != std::string::npos;)
          status.replace(at, pod.name().size(), "*");
      }
      facts.insert(
          fmt::format("{} {} {}", job.name(), to_json(job.metadata()["finalizers"]), status));
      for (const auto& [pod, count] : pods) facts.insert(fmt::format("{} of {}", count, pod));
    }
    add_events(facts);
    for (const Object& event : all("Event")) {
      if (event["type"] == "Warning")
        facts.insert(to_json(Value::array({event["involvedObject"]["name"], event["reason"]})));
    }
    return facts;
  }

  std::string awaited() const override {
    const auto job = cluster().objects().find("Job", ns(), restarted_);
    return job && !is_over(*job) ? "the end of " + restarted_ : BatchHistory::awaited();
  }

  std::string violation(const Change& change, const Objects& after) const override {
    const Object& object = change.latest();
    if (object.kind() == "Job" && change.before && change.after)
      return miscount(*change.before, *change.after, after);
    const auto job = object.kind() == "Pod" ? after.controller_of(object) : std::nullopt;
    if (!job || change.before) return {};
    const std::vector<Object> pods = after.controlled_by(*job, "Pod");
    const auto runs = [](const Object& pod) { return !has_exited(pod) && !pod.is_deleting(); };
    return std::ranges::count_if(pods, runs) > Job(*job).spec().parallelism() ? "too many run" : "";
  }

 private:
  struct Script {
    std::string_view name;
    std::string_view spec;
    std::string_view steps;
  };
  static constexpr auto kScripts = std::to_array<Script>({
      {"once", "{ttlSecondsAfterFinished: 0}", "10"},
      {"none", "{completions: 0}", ""},
      {"foreign", "{managedBy: example.com/other}", ""},
      {"manual", "{manualSelector: true, selector: {}}", "0"},
      {"queue", "{parallelism: 2}", "101"},
      {"limit", "{completions: 3, parallelism: 2, backoffLimit: 1}", "x11"},
      {"deadline", "{completions: 3, parallelism: 2}", "0d"},
      {"paused", "{completions: 3, parallelism: 2, suspend: true}", "sss0"},
      {"restarts", "{backoffLimit: 2, template: {spec: {restartPolicy: OnFailure}}}", "r"},
      {"policy", R"({podFailurePolicy: {rules: [
           {action: Ignore, onExitCodes: {operator: In, values: [3]}},
           {action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}})",
       "312"},
      {"elastic", "{completionMode: Indexed, completions: 2, parallelism: 2}", "0+0-"},
      {"early", R"({completionMode: Indexed, completions: 3, parallelism: 3,
                    successPolicy: {rules: [{succeededIndexes: "0-2", succeededCount: 2}]}})",
       "010"},
      {"each", R"({completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1,
           podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [2]}}]}})",
       "1102"},
      {"most", R"({completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 0,
                   maxFailedIndexes: 1})",
       "11"},
      {"any", "{completions: 3, parallelism: 2, backoffLimit: 2}", "...."},
      {"any-ended", "{completions: 2, parallelism: 1, podReplacementPolicy: Failed}", "...."},
  });

  void take(char step, const Object& job) {
    const auto spec = Job(job).spec();
    const auto set = [&](std::string_view text) {
      cluster().patch(job, Value().with("spec", yaml(text)));
    };
    if (step == 's') set(spec.suspend() ? "{suspend: false}" : "{suspend: true}");
    if (step == 'p') set(spec.parallelism() == 1 ? "{parallelism: 2}" : "{parallelism: 1}");
    if (step == 'd') set("{activeDeadlineSeconds: 1}");
    if (step == '+') set("{completions: 4, parallelism: 4}");
    if (step == '-') set("{completions: 3, parallelism: 3}");
    const std::vector<Object> pods = running_pods(job);
    if (pods.empty()) return;
    if (step >= '0' && step <= '9') exit_with(pods.front(), step - '0');
    if (step == 'x') {
      exit_with(pods.front(), 0);
      cluster().remove(pods.front());
    }
    if (step != 'r') return;
    cluster().patch(pods.front(), yaml(R"({status: {containerStatuses: [
        {name: main, image: main, imageID: "", ready: true, restartCount: 2}]}})"),
                    "status");
    restarted_ = job.name();
  }

  std::string restarted_;
};

// Nothing waits for the clock: a new schedule names a later day of the last two weeks, and that run
// is then made up.
class CronJobs final : public BatchHistory {
 public:
  using BatchHistory::BatchHistory;

  void play(int round) override {
    for (const std::string_view policy : {"Allow", "Forbid", "Replace"}) {
      const Object cron_job = object(fmt::format(R"(
          {{apiVersion: batch/v1, kind: CronJob, metadata: {{name: {}}},
            spec: {{schedule: "@yearly", suspend: true, timeZone: Asia/Kolkata, concurrencyPolicy: {},
                    successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 0,
                    jobTemplate: {{metadata: {{labels: {{a: b}}}}}}}}}})",
                                                 to_lower(policy), policy));
      if (round == 0) {
        cluster().create(cron_job.with({"spec", "jobTemplate", "spec"},
                                       job("{spec: {backoffLimit: 0}}")["spec"]));
        cluster().patch(cron_job, Value().with({"status", "lastScheduleTime"}, day(-1)), "status");
      }
      const int code = one_of({0, 0, 1});
      if (round < 2 || round % 2 == 1) {
        schedule(cron_job, round);
        continue;
      }
      for (const Object& job : all("Job")) {
        if (!job.name().starts_with(cron_job.name())) continue;
        for (const Object& pod : running_pods(job)) exit_with(pod, code);
      }
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& cron_job : all("CronJob")) {
      const auto status = CronJob(cron_job).status();
      facts.insert(fmt::format("{} ran at {}, {}", cron_job.name(), status.last_schedule_time(),
                               status.has_last_successful_time()));
      for (const auto active : status.active())
        facts.insert(to_json(active.value().without("uid").without("resourceVersion")));
    }
    for (const Object& job : all("Job")) {
      facts.insert(
          fmt::format("{} {} {}", job.name(), to_json(job.annotations()), to_json(job.labels())));
    }
    add_events(facts);
    // kube-controller-manager reports Jobs that it has itself deleted as missing, if its cache is
    // behind. It does not report the end of a Job that is at once beyond the history limit.
    std::erase_if(facts, [](const std::string& fact) {
      return fact.contains("MissingJob") || fact.contains("condition: Failed") ||
             fact.contains("Saw completed job: allow");
    });
    return facts;
  }

  std::string awaited() const override {
    for (const Object& cron_job : all("CronJob")) {
      const auto status = CronJob(cron_job).status();
      const std::vector<Object> jobs = cluster().objects().controlled_by(cron_job, "Job");
      const auto count = [&](std::string_view type) {
        return std::ranges::count_if(jobs, [&](const Object& job) { return says_true(job, type); });
      };
      const bool is_held = cron_job.name() == "forbid" && !status.active().empty();
      if ((status.last_schedule_time() != last_due_ && !is_held) || count("Failed") > 0 ||
          count("Complete") > 1 ||
          std::ssize(status.active()) != std::ssize(jobs) - count("Complete")) {
        return fmt::format("CronJob {} {}", cron_job.name(), to_json(status.value()));
      }
    }
    return BatchHistory::awaited();
  }

 private:
  // 06:00 in India.
  std::string day(int number) const {
    return format_timestamp(today_ + std::chrono::days(number - 14) + 30min);
  }

  // kube-controller-manager acts on a missed run only at the next change after the schedule's. That
  // must be the last change: if its write of the status conflicts, it never records the run.
  void schedule(const Object& cron_job, int round) {
    last_due_ = day(round);
    const std::string text =
        fmt::format("0 6 {} {} *", last_due_.substr(8, 2), last_due_.substr(5, 2));
    cluster().patch(cron_job, yaml("{spec: {suspend: true}}").with({"spec", "schedule"}, text));
    cluster().patch(cron_job, yaml("{spec: {suspend: false}}"));
  }

  Timestamp today_ = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  std::string last_due_;
};

}  // namespace

Value without_times(const Value& value) {
  if (value.is_string()) return parse_timestamp(value.as_string()) ? Value("some time") : value;
  if (value.is_array()) {
    std::vector<Value> items;
    for (const Value& item : value.items()) items.push_back(without_times(item));
    return Value::array(std::move(items));
  }
  Value result = value;
  for (const Member& member : value.members())
    result = result.with(member.name(), without_times(member.value));
  return result;
}

std::unique_ptr<History> make_jobs(History::Stage stage) {
  return make_history<Jobs>(std::move(stage));
}

std::unique_ptr<History> make_cron_jobs(History::Stage stage) {
  return make_history<CronJobs>(std::move(stage));
}

TEST(Differential, JobsBudgetsAndHousekeeping) {
  expect_agreement({make_jobs, make_cron_jobs, make_budgets, make_housekeeping}, 5);
}

}  // namespace keelson::controller_manager::test
