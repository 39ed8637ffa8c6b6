#include "apps/controller_manager/limits/autoscaler/controller.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/limits/autoscaler/decision.h"
#include "apps/controller_manager/limits/autoscaler/metrics_client.h"
#include "apps/controller_manager/limits/autoscaler/overlaps.h"
#include "apps/controller_manager/limits/autoscaler/proposal.h"
#include "apps/controller_manager/limits/autoscaler/references.h"
#include "apps/controller_manager/limits/autoscaler/scale.h"

namespace keelson::controller_manager::limits {
namespace {

using types::autoscaling_v2::HorizontalPodAutoscaler;

struct AutoscalerInputs {
  Published<ServedKinds> kinds;
  LimitSettings settings;
};

// A run that leaves a warning out would have the next one record it anew.
Plan plan_with_warnings(const Object& autoscaler, const Value& warnings) {
  Plan plan;
  for (const Value& warning : warnings.items()) {
    plan.warn(autoscaler, warning[std::size_t{0}].as_string(),
              std::string(warning[std::size_t{1}].as_string()));
  }
  return plan;
}

// One sync of one autoscaler. One loop.
//
// It writes through View::execute(), since the status tells how the scaling went, and since the
// history must be remembered even when a write fails.
class AutoscalerSync {
 public:
  AutoscalerSync(Object autoscaler, View view, Client client, const AutoscalerInputs& inputs,
                 Value memory)
      : autoscaler_(std::move(autoscaler)),
        view_(std::move(view)),
        client_(std::move(client)),
        settings_(inputs.settings),
        served_(view_.read(inputs.kinds)->discovered),
        memory_(std::move(memory)),
        report_(autoscaler_, memory_.is_null()) {}

  Task<Plan> run() {
    co_await scale();
    // The next process goes by this time, so a status that was not written must not lose it.
    if (!history_.changes.empty()) report_.set_scale_time(history_.changes.back().time);
    if (!is_void_) {
      const Result<> written =
          co_await view_.execute(Plan().replace_status(autoscaler_, report_.status(view_.time())));
      if (!written && written.error().code() == 409) {
        hurry();
      } else if (!written && written.error().code() != 404) {
        report_.warn("FailedUpdateStatus", written.error().message());
      }
    }
    plan_.remember(memory_.with("uid", autoscaler_.uid())
                       .with("spec", autoscaler_["spec"])
                       .with("due", (view_.time() + pause_).time_since_epoch().count())
                       .with("history", history_.value())
                       .with("warnings", report_.warnings()));
    co_return plan_with_warnings(autoscaler_, report_.warnings())
        .in_parallel(plan_)
        .requeue_after(pause_);
  }

 private:
  Task<> scale() {
    const Result<TargetScale> scale = co_await read_scale();
    if (!scale) {
      report_.warn("FailedGetScale", scale.error().message());
      report_.set(kAbleToScale, false, "FailedGetScale",
                  "the HPA controller was unable to get the target's current scale: " +
                      scale.error().message());
      co_return;
    }
    report_.set(kAbleToScale, true, "SucceededGetScale",
                "the HPA controller was able to get the target's current scale");
    update_history(*scale);
    std::optional<Decision> decision = decide_by_bounds(autoscaler_, scale->replicas(), report_);
    if (!decision) decision = co_await measure(scale->body);
    if (!decision) co_return;
    if (!decision->awaited.empty()) plan_.waiting_for(std::string(decision->awaited));
    if (decision->replicas == scale->replicas()) {
      report_.set_desired(decision->replicas);
    } else {
      co_await rescale(*scale, *decision);
    }
  }

  Task<Result<TargetScale>> read_scale() {
    const auto reference = HorizontalPodAutoscaler(autoscaler_).spec().scale_target_ref();
    KEELSON_CO_TRY(const Resource resource, resource_named_by(reference, *served_));
    co_return co_await TargetScale::read(client_, resource, Key(autoscaler_.ns(), reference.name()),
                                         settings_.is_dry_run);
  }

  void update_history(const TargetScale& scale) {
    const Timestamp now = view_.time();
    // What was recommended for another target does not hold this one up.
    if (!history_.seed || memory_["target"] != scale.uid()) {
      history_ = ScalingHistory::starting(HorizontalPodAutoscaler(autoscaler_).status(),
                                          {now, scale.replicas()});
    } else if (const Value& unsure = memory_["unsure"]; unsure["to"] == scale.replicas()) {
      history_.add_change({now, scale.replicas() - unsure["from"].as_integer()});
    }
    memory_ = memory_.with("target", scale.uid()).without("unsure");
  }

  Task<std::optional<Decision>> measure(Value scale) {
    ScaleTarget target = scale_target_of(autoscaler_, scale, settings_, view_.time());
    const std::string_view selector = scale["status"]["selector"].as_string();
    if (!select_pods(selector, target.pods)) {
      report_.set_current(target.replicas, {});
      co_return std::nullopt;
    }
    MetricsClient metrics(client_, served_, std::string(autoscaler_.ns()), std::string(selector),
                          std::string(memory_["customVersion"].as_string()));
    std::vector<Result<Value>> answers;
    for (const auto metric : HorizontalPodAutoscaler(autoscaler_).spec().metrics()) {
      const Result<Value>& answer = answers.emplace_back(co_await metrics.items_of(metric));
      if (answer || answer.error().code() != 403 || !settings_.is_dry_run) continue;
      plan_.waiting_for("the right to read its metrics, which this dry run lacks");
      is_void_ = true;
      co_return std::nullopt;
    }
    memory_ = memory_.with("customVersion", metrics.custom_version());
    target.now = view_.time();
    const std::optional<Decision> decision = decide_by_metrics(
        autoscaler_, target, answers, settings_.downscale_stabilization, history_, report_);
    if (!decision) plan_.waiting_for("its metrics");
    co_return decision;
  }

  // Gives whether the selector can be used.
  bool select_pods(std::string_view text, std::vector<Object>& pods) {
    const auto refuse = [&](std::string_view event, std::string_view reason,
                            const std::string& message) {
      report_.warn(event, message);
      report_.warn("FailedComputeMetricsReplicas", message);
      report_.set(kScalingActive, false, reason, message);
      return false;
    };
    if (text.empty()) {
      return refuse("SelectorRequired", "InvalidSelector",
                    "the HPA target's scale is missing a selector");
    }
    const Result<LabelSelector> selector = LabelSelector::parse(text);
    if (!selector) {
      return refuse(
          "InvalidSelector", "InvalidSelector",
          "the selector of the HPA target's scale is invalid: " + selector.error().message());
    }
    pods = view_.list(resources::pods(), autoscaler_.ns(), *selector);
    const std::set<std::string> keys = autoscalers_of(pods, autoscaler_, view_);
    if (keys.size() == 1) return true;
    return refuse("AmbiguousSelector", "AmbiguousSelector",
                  fmt::format("pods by selector {} are controlled by multiple HPAs: [{}]", text,
                              join(std::vector(keys.begin(), keys.end()), " ")));
  }

  Task<> rescale(TargetScale scale, Decision decision) {
    const Result<> written =
        co_await write_scale(view_, client_, autoscaler_, scale, decision.replicas);
    const std::string event =
        fmt::format("New size: {}; reason: {}", decision.replicas, decision.reason);
    if (written) {
      history_.add_change({view_.time(), decision.replicas - scale.replicas()});
      report_.set_desired(decision.replicas);
      report_.set(kAbleToScale, true, "SucceededRescale",
                  fmt::format("the HPA controller was able to update the target scale to {}",
                              decision.replicas));
      plan_.note(autoscaler_, "SuccessfulRescale", event);
    } else if (written.error().reason() == kOutdated) {
      is_void_ = true;
      hurry();
    } else {
      // If only the reply was lost, the change counts towards the policies all the same.
      memory_ = memory_.with("unsure",
                             Value::map({{"from", scale.replicas()}, {"to", decision.replicas}}));
      const std::string& error = written.error().message();
      report_.warn("FailedRescale", fmt::format("{}; error: {}", event, error));
      report_.set(kAbleToScale, false, "FailedUpdateScale",
                  "the HPA controller was unable to update the target scale: " + error);
    }
  }

  // For when it has read what was about to change. A sync that has just scaled takes its full
  // pause, which is all that limits the rate of an autoscaler without a `behavior`.
  void hurry() {
    if (plan_.events().empty()) pause_ = std::min<Duration>(pause_, 1s);
  }

  const Object autoscaler_;
  const View view_;
  const Client client_;
  const LimitSettings& settings_;
  const std::shared_ptr<const ApiResources> served_;
  Value memory_;
  Report report_;
  ScalingHistory history_ = ScalingHistory::from(memory_["history"]);
  // Its Event and what it waits for.
  Plan plan_;
  Duration pause_ = settings_.autoscaler_sync_period;
  // The status is left as it is.
  bool is_void_ = false;
};

Task<Result<Plan>> reconcile_autoscaler(Key key, View view, Client client,
                                        AutoscalerInputs inputs) {
  const Resource& autoscalers = HorizontalPodAutoscaler::resource();
  const std::optional<Object> autoscaler = view.get(autoscalers, key);
  if (!autoscaler || view.state(autoscalers) != Cache::State::synced) co_return Plan();
  const Value memory = view.remembered()["uid"] == autoscaler->uid() ? view.remembered() : Value();

  // Only the time or a new spec starts a sync. A run that something else has woken reads no Pods,
  // so their next changes wake nothing.
  const Duration rest = Timestamp(Duration(memory["due"].as_integer())) - view.time();
  if (memory["spec"] == (*autoscaler)["spec"] && rest > 0s &&
      rest <= inputs.settings.autoscaler_sync_period) {
    co_return plan_with_warnings(*autoscaler, memory["warnings"]).requeue_after(rest);
  }
  // The plan would be thrown away, so no request is spent on it.
  if ((has_resource_metric(*autoscaler) &&
       !view.read(inputs.settings.pod_fields)->for_autoscalers) ||
      view.state(resources::pods()) != Cache::State::synced) {
    co_return plan_with_warnings(*autoscaler, memory["warnings"]).waiting_for("the watch of pods");
  }
  AutoscalerSync sync(*autoscaler, view, client, inputs, memory);
  co_return co_await sync.run();
}

}  // namespace

Controller autoscaler_controller(const Published<ServedKinds>& kinds,
                                 const LimitSettings& settings) {
  std::vector<CacheOptions> caches = overlap_caches();
  caches.push_back({.query = {.resource = resources::pods()},
                    .indexes = {label_index()},
                    .fields = scaled_pod_fields(settings.pod_fields.latest()->for_autoscalers)});
  return {.name = "horizontalpodautoscaler",
          .resource = HorizontalPodAutoscaler::resource(),
          .reconcile = AsyncReconciler(reconcile_autoscaler, AutoscalerInputs{kinds, settings}),
          .caches = std::move(caches)};
}

}  // namespace keelson::controller_manager::limits
