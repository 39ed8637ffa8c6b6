#include "keelson/types/autoscaling_v2.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "examples/operator/site.h"
#include "tests/simulation/limits.h"

// One Site is scaled by the CPU of three Pods, at 50% of 100m, and by a queue, at 10 for each
// replica. The fake API server answers for a scale with the Site, which has the same fields.
namespace keelson::simulation::limits {
namespace {

constexpr Duration kWindow = 1min;
constexpr std::chrono::seconds kPolicyPeriod = 150s;
constexpr std::int64_t kMostReplicas = 8;
// Longer than a decision can take to reach the store, with its retries.
constexpr Duration kLatestScale = 10min;

const Resource& autoscaler_resource() {
  return types::autoscaling_v2::HorizontalPodAutoscaler::resource();
}

enum class MetricsHealth : std::uint8_t { whole, one_pod_missing, empty, malformed, down };

struct Metric {
  std::int64_t value = 0;
  MetricsHealth health = MetricsHealth::whole;
};

// What docs/controller-manager/limits.md promises of autoscalers.
class AutoscalerModel {
 public:
  explicit AutoscalerModel(Store* store) : store_(store) {}

  // The fewest replicas that each metric allows. Nothing when it allows no scaling down.
  std::optional<std::int64_t> for_cpu() const {
    if (cpu.health == MetricsHealth::whole) return ((3 * cpu.value) + 49) / 50;
    // With the third Pod at 100m, only the lowest load is below the target.
    if (cpu.health == MetricsHealth::one_pod_missing && cpu.value == 10) return 3;
    return std::nullopt;
  }
  std::optional<std::int64_t> for_queue() const {
    if (queue.health != MetricsHealth::whole) return std::nullopt;
    return queue.value / 10;
  }

  void note_start() {
    started_ = now();
    period_ends_ = {};
    if (const Object* found = store_->find(autoscaler_resource(), Key("a", "web"));
        found != nullptr && (*found)["spec"].contains("behavior")) {
      const Result<Timestamp> last =
          parse_timestamp((*found)["status"]["lastScaleTime"].as_string());
      if (last) period_ends_ = *last + kPolicyPeriod;
    }
    lowest_since_start_ = replicas();
  }
  // The policy, or the time that it goes by, may be gone.
  void forget_period() { period_ends_ = {}; }
  void note_size() { lowest_since_start_ = std::min(lowest_since_start_, replicas()); }
  // The program has been given both metrics.
  void note_answers() {
    if (!for_cpu() || !for_queue()) return;
    const bool is_held = now() < started_ + kWindow || wall_time() < period_ends_;
    answers_.push_back({.time = now(),
                        .recommended = std::max(*for_cpu(), *for_queue()),
                        .held_at = is_held ? lowest_since_start_ : 0});
  }

  Result<> observe(const Commit& commit) {
    if (commit.latest().kind() == "HorizontalPodAutoscaler" && commit.actor != Actor::program)
      forget_period();
    if (commit.latest().kind() != "Site" || !commit.before) return {};
    note_size();
    const std::int64_t from = (*commit.before)["spec"]["replicas"].as_integer();
    const std::int64_t to = replicas();
    if (commit.actor != Actor::program) return {};
    const std::string change = fmt::format("was scaled from {} to {}", from, to);
    if (from == 0 || to == 0 || to > kMostReplicas)
      return finding(kTrespass, *commit.after, change);
    if (to > from || to == kMostReplicas) return {};
    std::string_view fault = kScaledBlind;
    for (const Answer& answer : answers_) {
      if (answer.time < now() - kLatestScale || answer.recommended > to) continue;
      if (answer.held_at <= to) return {};
      fault = kScaledEarly;
    }
    return finding(fault, *commit.after, change);
  }

  Result<> check_rest() const {
    const Object* autoscaler = store_->find(autoscaler_resource(), Key("a", "web"));
    if (autoscaler == nullptr || replicas() == 0) return {};
    const bool is_cpu_whole = cpu.health == MetricsHealth::whole;
    const std::int64_t least = std::max({(*autoscaler)["spec"]["minReplicas"].as_integer(),
                                         is_cpu_whole ? *for_cpu() : 0, for_queue().value_or(0)});
    const std::int64_t most = is_cpu_whole && for_queue() ? least : kMostReplicas;
    if (replicas() < least || replicas() > most) {
      return finding(kWrongState, *autoscaler,
                     fmt::format("rests at {}, not within {} and {}", replicas(), least, most));
    }
    if ((*autoscaler)["status"]["currentReplicas"] != replicas())
      return finding(kWrongState, *autoscaler, "does not report its target's size");
    // The queue alone can be acted on only while it asks for the present size.
    if (cpu.health != MetricsHealth::malformed || for_queue() == replicas()) return {};
    for (const Value& condition : (*autoscaler)["status"]["conditions"].items()) {
      if (condition["reason"] == "FailedGetResourceMetric") return {};
    }
    return finding(kWrongState, *autoscaler, "does not name its malformed metric");
  }

  Metric cpu{.value = 80};
  Metric queue{.value = 10};

 private:
  struct Answer {
    Instant time;
    std::int64_t recommended = 0;
    // The size below which a recent start forbids it to go.
    std::int64_t held_at = 0;
  };

  std::int64_t replicas() const {
    const Object* site = store_->find(kSites, Key("a", "web"));
    return site != nullptr ? (*site)["spec"]["replicas"].as_integer() : 0;
  }

  Store* store_;
  Instant started_;
  // Of the policy for scaling down, as the process before has begun it.
  Timestamp period_ends_;
  std::int64_t lowest_since_start_ = 0;
  std::vector<Answer> answers_;
};

// Answers for the metrics APIs, and passes all else on.
class MetricsServer final : public http::Transport {
 public:
  MetricsServer(Client client, AutoscalerModel* model)
      : client_(std::move(client)), model_(model) {}

  Task<Result<http::Response>> send(http::Request request) override {
    if (!request.target.contains("metrics.k8s.io")) co_return co_await client_.send(request);
    // The queue is asked for second, and at the same instant.
    const bool is_queue = request.target.contains("external");
    if (is_queue) model_->note_answers();
    const auto [value, health] = is_queue ? model_->queue : model_->cpu;
    if (health == MetricsHealth::down) co_return http::Response{.status = 503};
    std::vector<Value> items;
    const bool is_malformed = health == MetricsHealth::malformed;
    if (is_queue) items = {is_malformed ? Value::map() : Value::map({{"value", value}})};
    for (int pod = health == MetricsHealth::one_pod_missing ? 1 : 0; pod < 3 && !is_queue; ++pod) {
      const Value container =
          Value().with({"usage", "cpu"}, is_malformed ? "lots" : fmt::format("{}m", value));
      items.push_back(Value::map({{"containers", Value::array({container})}})
                          .with({"metadata", "name"}, fmt::format("p{}", pod)));
    }
    if (health == MetricsHealth::empty) items.clear();
    co_return http::Response{.body = to_json(Value::map({{"items", Value::array(items)}}))};
  }

 private:
  Client client_;
  AutoscalerModel* model_;
};

struct WithMetrics {
  AsyncReconciler reconcile;
  AutoscalerModel* model;
};

Task<Result<Plan>> reconcile_with_metrics(Key key, View view, Client client,
                                          const WithMetrics& with) {
  return with.reconcile(std::move(key), std::move(view),
                        Client(std::make_shared<MetricsServer>(std::move(client), with.model)));
}

class Autoscalers final : public Scenario {
 public:
  explicit Autoscalers(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    static const Value kPod = parse_yaml(R"(
      {spec: {containers: [{name: main, resources: {requests: {cpu: 100m}}}]},
       status: {phase: Running, startTime: "2020-01-01T00:00:00Z",
                conditions: [{type: Ready, status: "True"}]}})")
                                  .value();
    users_.open_namespaces({"a"});
    for (const char* name : {"p0", "p1", "p2"}) {
      const Object pod = Object::make(resources::pods(), "a", name).with_label("app", "web");
      users_.put(pod.with({"spec"}, kPod["spec"]));
      users_.put_status(pod.with({"status"}, kPod["status"]));
    }
    scale_by_hand(dice_.one_of({1, 5}));
    report_status();
    put_autoscaler();
    if (dice_.percent(30)) {
      // The program takes over in the middle of scaling down.
      model_.cpu.value = 10;
      users_.put_status(Object::make(autoscaler_resource(), "a", "web")
                            .with({"status", "lastScaleTime"}, format_timestamp(wall_time())));
    }
  }

  void wire(Process& process) override {
    model_.note_start();
    wire_controllers(process,
                     {.controllers = {"horizontalpodautoscaling"},
                      .limits = {.downscale_stabilization = kWindow}},
                     [this](Controller& controller) {
                       controller.reconcile = AsyncReconciler(
                           reconcile_with_metrics,
                           WithMetrics{std::get<AsyncReconciler>(controller.reconcile), &model_});
                     });
  }

  void edit() override {
    using enum MetricsHealth;
    const std::size_t roll = dice_.below(100);
    if (roll < 35) {
      model_.cpu = {dice_.one_of({10, 10, 30, 80, 100}),
                    dice_.one_of({whole, whole, whole, one_pod_missing, empty, malformed, down})};
    } else if (roll < 60) {
      model_.queue = {dice_.one_of({10, 10, 40, 70}),
                      dice_.one_of({whole, whole, whole, empty, malformed, down})};
    } else if (roll < 72) {
      scale_by_hand(dice_.one_of({0, 1, 3, 6, 7, 9}));
    } else if (roll < 87) {
      report_status();
    } else if (roll < 98) {
      put_autoscaler();
    } else {
      users_.remove(Object::make(autoscaler_resource(), "a", "web"));
    }
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override {
    return [this] {
      model_.note_size();
      model_.forget_period();
    };
  }

 private:
  void scale_by_hand(int replicas) {
    users_.put(Object::make(kSites, "a", "web").with({"spec", "replicas"}, replicas));
  }

  // It makes a write of the scale conflict.
  void report_status() {
    users_.put_status(Object::make(kSites, "a", "web")
                          .with({"status", "selector"}, "app=web")
                          .with({"status", "note"}, users_.fresh_text()));
  }

  void put_autoscaler() {
    static const Value kSpec = parse_yaml(R"(
      {scaleTargetRef: {apiVersion: example.com/v1, kind: Site, name: web},
       behavior: {scaleDown: {policies: [{type: Pods, value: 2, periodSeconds: 150}]}},
       metrics: [
         {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}},
         {type: External, external: {metric: {name: queue}, target: {averageValue: "10"}}}]})")
                                   .value();
    const Value spec = (dice_.percent(60) ? kSpec.without("behavior") : kSpec)
                           .with("minReplicas", dice_.one_of({1, 2}))
                           .with("maxReplicas", kMostReplicas);
    users_.put(Object::make(autoscaler_resource(), "a", "web").with({"spec"}, spec));
  }

  Users& users_;
  Dice& dice_;
  AutoscalerModel model_;
};

}  // namespace

std::unique_ptr<Scenario> make_autoscalers(Users* users) {
  return std::make_unique<Autoscalers>(users);
}

}  // namespace keelson::simulation::limits
