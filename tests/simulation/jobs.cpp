#include "keelson/base/text.h"
#include "keelson/types/batch_v1.h"
#include "keelson/value/yaml.h"

#include "apps/controller_manager/controllers.h"
#include "tests/simulation/cron_jobs_model.h"
#include "tests/simulation/jobs_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

using types::batch_v1::CronJob;
using types::batch_v1::Job;

// The CronJob reconciler, and the model that must hear when one of its writes may have been lost.
struct ObservedCron {
  ObjectReconciler reconcile;
  CronJobsModel* model;
};

Result<Plan> reconcile_observed_cron(const Object& cron_job, View& view,
                                     const ObservedCron& observed) {
  if (view.last_failure()) observed.model->excuse_repeats();
  return observed.reconcile(cron_job, view);
}

// The controllers for Jobs, CronJobs and finished Jobs. The users stand in for the kubelets.
class Jobs final : public Scenario {
 public:
  explicit Jobs(Users* users)
      : users_(*users), dice_(users->dice), jobs_(&users->store), cron_jobs_(&users->store) {
    users_.open_namespaces({"a"});
    put_job();
    if (dice_.percent(50)) put_cron_job();
  }

  void wire(Process& process) override {
    if (std::exchange(has_started_, true)) cron_jobs_.excuse_repeats();
    std::vector<Controller> controllers =
        controller_manager::make_controllers(
            {.controllers = {"job", "cronjob", "ttl-after-finished"}})
            .value();
    for (Controller& controller : controllers) {
      if (controller.name == "cronjob") {
        auto& reconcile = std::get<ObjectReconciler>(controller.reconcile);
        reconcile = ObjectReconciler(reconcile_observed_cron, ObservedCron{reconcile, &cron_jobs_});
      }
      process.add(std::move(controller));
    }
  }

  void edit() override {
    if (extend_time_to_live()) return;
    const std::size_t roll = dice_.below(100);
    if (roll < 20) return put_job();
    if (roll < 25) return put_cron_job();
    if (roll < 84) return end_pod();
    if (roll < 85 || users_.store.all(resources::namespaces()).empty())
      return users_.edit_namespace();
    const auto object = users_.any(roll < 94   ? resources::pods()
                                   : roll < 99 ? Job::resource()
                                               : CronJob::resource());
    if (!object) return;
    if (dice_.percent(30)) users_.toggle_hold(*object);
    static_cast<void>(users_.store.remove(
        Actor::user, *object, {.propagation = dice_.one_of({"Background", "Foreground"})}));
  }

  Result<> observe(const Commit& commit) override {
    KEELSON_CHECK(jobs_.observe(commit));
    return cron_jobs_.observe(commit);
  }
  Result<> check_rest() override {
    KEELSON_CHECK(jobs_.check_rest());
    return cron_jobs_.check_rest();
  }
  std::function<void()> back_up() override {
    return [of_jobs = backup_of(&jobs_), of_cron_jobs = backup_of(&cron_jobs_)] {
      of_jobs();
      of_cron_jobs();
    };
  }

 private:
  Value any_job_spec(std::int64_t completions) {
    static const Value kBase = parse_yaml(R"(
      {selector: {matchLabels: {app: work}}, template: {metadata: {labels: {app: work}}, spec: {}}})")
                                   .value();
    static const Value kPolicy = parse_yaml(R"(
      {rules: [{action: Ignore, onExitCodes: {operator: In, values: [3]}},
               {action: FailJob, onExitCodes: {operator: In, values: [2]}}]})")
                                     .value();
    Value spec = kBase.with("completions", completions)
                     .with("parallelism", dice_.one_of({1, 2, 3}))
                     .with("backoffLimit", dice_.one_of({0, 2, 4}));
    if (dice_.percent(30)) spec = spec.with("podFailurePolicy", kPolicy);
    if (dice_.percent(20)) spec = spec.with("podReplacementPolicy", "Failed");
    if (dice_.percent(10)) spec = spec.with("activeDeadlineSeconds", 60);
    if (dice_.percent(50)) spec = spec.with("ttlSecondsAfterFinished", dice_.one_of({0, 0, 60}));
    if (dice_.percent(60)) return spec;
    if (dice_.percent(50)) spec = spec.with("backoffLimitPerIndex", dice_.one_of({0, 1}));
    if (dice_.percent(20)) {
      spec = spec.with({"successPolicy", "rules"},
                       Value::array({Value::map({{"succeededCount", 2}})}));
    }
    return spec.with("completionMode", "Indexed");
  }

  void put_job() {
    const Object blank = Object::make(Job::resource(), "a", dice_.one_of({"x", "x", "y"}));
    const Result<Object> job = users_.store.get(Job::resource(), blank.key());
    if (!job || job_is(*job, "Complete") || job_is(*job, "Failed")) {
      if (job && dice_.percent(50))
        return users_.put(job->with({"spec", "ttlSecondsAfterFinished"}, 90));
      users_.remove(blank);
      static_cast<void>(users_.store.create(
          Actor::user, blank.with({"spec"}, any_job_spec(dice_.one_of({1, 3, 6})))));
    } else if (Job(*job).spec().suspend() || dice_.percent(40)) {
      toggle_suspend(*job);
    } else {
      users_.put(job->with({"spec", "parallelism"}, dice_.one_of({0, 1, 2, 3})));
    }
  }

  // A Job that is about to be deleted is kept at the last moment.
  bool extend_time_to_live() {
    for (const auto& [key, job] : users_.store.all(Job::resource())) {
      const bool is_over = job_is(job, "Complete") || job_is(job, "Failed");
      if (!is_over || job.is_deleting() || Job(job).spec().ttl_seconds_after_finished(1) != 0)
        continue;
      users_.put(job.with({"spec", "ttlSecondsAfterFinished"}, 90));
      return true;
    }
    return false;
  }

  void toggle_suspend(const Object& object) {
    users_.put(object.with({"spec", "suspend"}, !object.at({"spec", "suspend"}).as_bool()));
  }

  // It is due in each of the next three minutes of this hour, and then not for a year, so that the
  // cluster comes to rest.
  void put_cron_job() {
    if (const auto existing = users_.any(CronJob::resource())) return toggle_suspend(*existing);
    const Timestamp first = std::chrono::floor<std::chrono::minutes>(wall_time()) + 1min;
    const std::string start = format_timestamp(first);
    std::vector<std::string> times;
    for (Timestamp time = first; time < first + 3min; time += 1min) {
      if (format_timestamp(time).starts_with(start.substr(0, 13)))
        times.push_back(format_timestamp(time));
    }
    const Value spec =
        Value::map({{"schedule", fmt::format("{}-{} {} {} {} *", start.substr(14, 2),
                                             times.back().substr(14, 2), start.substr(11, 2),
                                             start.substr(8, 2), start.substr(5, 2))},
                    {"timeZone", "UTC"},
                    {"concurrencyPolicy", dice_.one_of({"Allow", "Forbid", "Replace"})},
                    {"successfulJobsHistoryLimit", dice_.one_of({0, 1})},
                    {"failedJobsHistoryLimit", dice_.one_of({0, 1})},
                    {"jobTemplate", Value::map({{"spec", any_job_spec(1)}})}});
    users_.put(Object::make(CronJob::resource(), "a", "c")
                   .with({"spec"}, spec)
                   .with_annotation(CronJobsModel::kDueAnnotation, join(times, ",")));
  }

  // A finished Pod is often deleted at once, as by Pod garbage collection.
  void end_pod() {
    std::vector<Object> unfinished;
    for (const auto& [key, pod] : users_.store.all(resources::pods())) {
      if (!pod["status"].contains("phase")) unfinished.push_back(pod);
    }
    if (unfinished.empty()) return;
    const Object& pod = unfinished[dice_.below(unfinished.size())];
    const int code = dice_.one_of({0, 0, 0, 0, 0, 1, 1, 2, 3});
    const Value ended =
        Value::map({{"exitCode", code}, {"finishedAt", format_timestamp(wall_time())}});
    users_.put_status(pod.with({"status", "phase"}, code == 0 ? "Succeeded" : "Failed")
                          .with({"status", "containerStatuses"},
                                Value::array({Value().with({"state", "terminated"}, ended)})));
    if (dice_.percent(40)) users_.remove(pod);
  }

  Users& users_;
  Dice& dice_;
  JobsModel jobs_;
  CronJobsModel cron_jobs_;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<Scenario> make_jobs(Users* users) { return std::make_unique<Jobs>(users); }

}  // namespace keelson::simulation
