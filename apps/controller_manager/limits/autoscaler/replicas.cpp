#include "apps/controller_manager/limits/autoscaler/replicas.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/limits/pod_resources.h"
#include "apps/controller_manager/limits/quantities.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::limits {
namespace {

using types::core_v1::Pod;

constexpr std::int64_t kLargestCount = std::numeric_limits<std::int32_t>::max();

double ratio_of(Milli amount, Milli wanted) {
  return static_cast<double>(amount) / static_cast<double>(wanted);
}

// A huge metric must not wrap around to a small count.
std::int64_t whole_replicas(double count) {
  return static_cast<std::int64_t>(std::ceil(std::clamp<double>(count, 0, kLargestCount)));
}

bool is_tolerated(const ScaleTarget& target, double ratio) {
  return 1 - target.tolerance_down <= ratio && ratio <= 1 + target.tolerance_up;
}

Error no_pods() { return fail("no pods returned by selector while calculating replica count"); }

// A Pod burns CPU while it starts, which says nothing about the load.
bool is_warming_up(Pod pod, const PodSample& sample, const ScaleTarget& target) {
  const std::optional<Timestamp> started = time_in(pod.status().start_time());
  if (!started) return true;
  for (const auto condition : pod.status().conditions()) {
    if (condition.type() != "Ready") continue;
    const bool is_unready = condition.status() == "False";
    const Timestamp since = time_in(condition.last_transition_time()).value_or(Timestamp());
    if (*started > target.now - target.cpu_initialization_period)
      return is_unready || sample.from < since;
    return is_unready && since < seconds_after(*started, 0) + target.initial_readiness_delay;
  }
  return true;
}

// Sums over some Pods.
struct PodTotals {
  PodTotals operator+(const PodTotals& other) const {
    return {count + other.count, usage + other.usage, requests + other.requests};
  }

  std::int64_t count = 0;
  Milli usage = 0;
  Milli requests = 0;
};

// What a Pod is expected to use.
struct PodTarget {
  Result<Milli> request_of(const Object& object) const {
    if (percent == 0) return Milli{0};
    const auto spec = Pod(object).spec();
    if (container.empty() && spec.resources().requests().size() > 0) {
      if (const auto request = specified_request(object, resource)) return milli_of(*request);
      return fail("missing pod-level request for {} in Pod {}", resource, object.name());
    }
    Milli total = 0;
    for (const bool is_init : {false, true}) {
      for (const auto each : is_init ? spec.init_containers() : spec.containers()) {
        if (is_init && each.restart_policy() != "Always") continue;
        if (!container.empty() && each.name() != container) continue;
        const std::optional<Quantity> request = quantity_in(each.resources().requests()[resource]);
        if (!request) {
          return fail("missing request for {} in container {} of Pod {}", resource, each.name(),
                      object.name());
        }
        total += milli_of(*request);
      }
    }
    return total;
  }

  // What a Pod without a sample is taken to use before a scale-down.
  Milli assumed_usage(Milli request) const {
    return percent == 0 ? average : request * std::max<std::int64_t>(percent, 100) / 100;
  }
  static std::int64_t utilization_of(const PodTotals& pods) {
    return static_cast<std::int64_t>(
        std::min<Milli>(pods.usage * 100 / pods.requests, kLargestCount));
  }
  double ratio(const PodTotals& pods) const {
    return percent == 0 ? ratio_of(pods.usage / pods.count, average)
                        : ratio_of(utilization_of(pods), percent);
  }

  std::string_view resource;
  std::string_view container;
  // One of these two is 0.
  std::int64_t percent = 0;
  Milli average = 0;
};

std::int64_t replicas_with_doubt(const ScaleTarget& target, const PodTarget& wanted,
                                 const PodTotals& measured, PodTotals missing,
                                 const PodTotals& unready) {
  const double ratio = wanted.ratio(measured);
  PodTotals all = measured;
  if (ratio > 1) {
    missing.usage = 0;
    all = all + missing + unready;
  } else if (ratio < 1) {
    all = all + missing;
  }
  const double cautious = wanted.ratio(all);
  if (is_tolerated(target, cautious)) return target.replicas;
  const std::int64_t replicas = whole_replicas(cautious * static_cast<double>(all.count));
  if (all.count == measured.count) return replicas;
  // What was only assumed may stop a change, but never turn it around.
  if ((ratio > 1) != (cautious > 1)) return target.replicas;
  return ratio > 1 ? std::max(replicas, target.replicas) : std::min(replicas, target.replicas);
}

Result<Estimate> replicas_for_pods(const ScaleTarget& target, const PodSamples& samples,
                                   const PodTarget& wanted) {
  if (target.pods.empty()) return no_pods();
  PodTotals measured;
  PodTotals missing;
  PodTotals unready;
  for (const Object& pod : target.pods) {
    const std::string_view phase = Pod(pod).status().phase();
    if (pod.is_deleting() || phase == "Failed") continue;
    KEELSON_TRY(const Milli request, wanted.request_of(pod));
    const auto sample = samples.find(pod.name());
    if (phase != "Pending" && sample == samples.end()) {
      missing = missing + PodTotals{1, wanted.assumed_usage(request), request};
    } else if (phase == "Pending" ||
               (wanted.resource == "cpu" && is_warming_up(Pod(pod), sample->second, target))) {
      unready = unready + PodTotals{1, 0, request};
    } else {
      measured = measured + PodTotals{1, sample->second.value, request};
    }
  }
  if (measured.count == 0)
    return fail("did not receive metrics for targeted pods (pods might be unready)");
  if (wanted.percent != 0 && measured.requests <= 0)
    return fail("no metrics returned matched known pods");
  Estimate estimate{.replicas = replicas_with_doubt(target, wanted, measured, missing, unready),
                    .usage = measured.usage / measured.count};
  if (wanted.percent != 0) estimate.utilization = PodTarget::utilization_of(measured);
  return estimate;
}

}  // namespace

Result<Estimate> replicas_for_average(const ScaleTarget& target, const PodSamples& samples,
                                      std::string_view resource, Milli wanted) {
  return replicas_for_pods(target, samples, {.resource = resource, .average = wanted});
}

Result<Estimate> replicas_for_utilization(const ScaleTarget& target, const PodSamples& samples,
                                          std::string_view resource, std::string_view container,
                                          std::int64_t wanted_percent) {
  return replicas_for_pods(
      target, samples, {.resource = resource, .container = container, .percent = wanted_percent});
}

Result<Estimate> replicas_for_value(const ScaleTarget& target, Milli value, Milli wanted) {
  const double ratio = ratio_of(value, wanted);
  if (target.replicas == 0) return Estimate{.replicas = whole_replicas(ratio), .usage = value};
  if (is_tolerated(target, ratio)) return Estimate{.replicas = target.replicas, .usage = value};
  if (target.pods.empty()) return no_pods().within("unable to calculate ready pods");
  const auto ready = std::ranges::count_if(target.pods, [](const Object& pod) {
    return Pod(pod).status().phase() == "Running" && is_ready(pod);
  });
  return Estimate{.replicas = whole_replicas(ratio * static_cast<double>(ready)), .usage = value};
}

Estimate replicas_for_share(const ScaleTarget& target, Milli value, Milli wanted_for_each) {
  const std::int64_t sharers = target.observed_replicas;
  const bool stays =
      sharers > 0 && is_tolerated(target, ratio_of(value, wanted_for_each * sharers));
  return {.replicas = stays ? sharers : whole_replicas(ratio_of(value, wanted_for_each)),
          .usage = sharers > 0 ? (value + (value > 0 ? sharers - 1 : 0)) / sharers : value};
}

FieldMask scaled_pod_fields(bool for_resource_metrics) {
  FieldMask readiness{"status.phase", "status.conditions[type=Ready].status"};
  if (!for_resource_metrics) return readiness;
  return readiness.merged(specified_request_fields())
      .merged({"status.startTime", "status.conditions[type=Ready].lastTransitionTime"});
}

}  // namespace keelson::controller_manager::limits
