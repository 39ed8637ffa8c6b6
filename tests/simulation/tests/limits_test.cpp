#include "tests/simulation/limits.h"

#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "tests/simulation/tests/planted.h"
#include "tests/simulation/tests/seeds.h"

namespace keelson::simulation::limits {
namespace {

Plan without_confirmation(const Plan& plan) {
  if (plan.live_reads().empty()) return plan;
  Plan unchecked;
  for (const Write& write : plan.writes()) {
    unchecked.replace(write.object, Object(apply_merge_patch(write.object.value(), write.patch)),
                      write.subresource);
  }
  if (plan.requeue_delay()) unchecked.requeue_after(*plan.requeue_delay());
  return unchecked.remember(plan.memory().value_or(Value()));
}

Result<Plan> believe_the_cache(const Object& quota, View& view, const ObjectReconciler& sound) {
  KEELSON_TRY(const Plan plan, sound(quota, view));
  return without_confirmation(plan);
}

Result<Plan> count_while_loading(const Object& quota, View& view, const ObjectReconciler& sound) {
  if (view.state(resources::pods()) == Cache::State::synced) return sound(quota, view);
  View empty = View::of({quota});
  return believe_the_cache(quota, empty, sound);
}

Result<Plan> keep_any_surplus(const Object& quota, View& view, const ObjectReconciler& sound) {
  KEELSON_TRY(const Plan plan, sound(quota, view));
  return plan.live_reads().empty() ? plan : Plan();
}

void write_blind(http::Request& request) {
  if (request.method != "PUT") return;
  request.body = to_json(parse_json(request.body)->without({"metadata", "resourceVersion"}));
}

// An empty queue stands in for one that could not be read.
class ZeroForMissing final : public http::Transport {
 public:
  explicit ZeroForMissing(Client client) : client_(std::move(client)) {}

  Task<Result<http::Response>> send(http::Request request) override {
    KEELSON_CO_TRY(http::Response response, co_await client_.send(request));
    if (!request.target.contains("external") || response.status == 200) co_return response;
    co_return http::Response{.body = std::string(R"({"items": [{"value": "0"}]})")};
  }

 private:
  Client client_;
};

// After a malformed answer, the sync reads no other metric.
class StopAtMalformed final : public http::Transport {
 public:
  explicit StopAtMalformed(Client client) : client_(std::move(client)) {}

  Task<Result<http::Response>> send(http::Request request) override {
    if (has_stopped_) co_return http::Response{.status = 404};
    KEELSON_CO_TRY(http::Response response, co_await client_.send(request));
    if (!request.target.contains("metrics.k8s.io")) co_return response;
    KEELSON_CO_TRY(std::string body, co_await response.body.read_all(4096));
    has_stopped_ = body.contains("lots");
    response.body = std::move(body);
    co_return response;
  }

 private:
  Client client_;
  bool has_stopped_ = false;
};

template <class Transport>
Task<Result<Plan>> read_through(Key key, View view, Client client, AsyncReconciler sound) {
  co_return co_await sound(key, view, Client(std::make_shared<Transport>(client)));
}

Task<Result<Plan>> forget_the_seed(Key key, View view, Client client, AsyncReconciler sound) {
  KEELSON_CO_TRY(Plan plan, co_await sound(key, view, client));
  if (plan.memory()) plan.remember(plan.memory()->with({"history", "seed"}, Value::array({0, 0})));
  co_return plan;
}

Task<Result<Plan>> forget_the_period(Key key, View view, Client client, AsyncReconciler sound) {
  KEELSON_CO_TRY(Plan plan, co_await sound(key, view, client));
  if (plan.memory()) plan.remember(plan.memory()->without({"history", "inherited"}));
  co_return plan;
}

template <class Reconciler>
RunOptions wrapped(Scenario::Maker scenario, auto* bug) {
  return {.scenario = scenario, .tamper = [bug](Controller& controller) {
            controller.reconcile = Reconciler(bug, std::get<Reconciler>(controller.reconcile));
          }};
}

std::vector<Planted> planted_limit_bugs() {
  return {
      {"QuotaLoweredByAStaleCache", wrapped<ObjectReconciler>(make_quotas, believe_the_cache),
       kUndercount},
      {"QuotaCountedWhileLoading", wrapped<ObjectReconciler>(make_quotas, count_while_loading),
       kUndercount},
      {"QuotaWrittenBlind", tapped(make_quotas, {write_blind}), kUndercount},
      {"SurplusKept", wrapped<ObjectReconciler>(make_quotas, keep_any_surplus), kWrongState},
      {"MissingMetricReadAsZero",
       wrapped<AsyncReconciler>(make_autoscalers, read_through<ZeroForMissing>), kScaledBlind},
      {"MalformedMetricStopsTheOthers",
       wrapped<AsyncReconciler>(make_autoscalers, read_through<StopAtMalformed>), kWrongState},
      {"WindowLostInARestart", wrapped<AsyncReconciler>(make_autoscalers, forget_the_seed),
       kScaledEarly},
      {"PeriodLostInARestart", wrapped<AsyncReconciler>(make_autoscalers, forget_the_period),
       kScaledEarly},
  };
}

INSTANTIATE_TEST_SUITE_P(Limits, Simulation,
                         ::testing::Values(Program{"quota", make_quotas},
                                           Program{"autoscaler", make_autoscalers}),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Limits, PlantedBug, ::testing::ValuesIn(planted_limit_bugs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation::limits
