#include "apps/controller_manager/workloads/deletion_order.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager {
namespace {

namespace core = types::core_v1;

// The Pod with the lesser rank is deleted first.
struct Rank {
  bool has_node;
  int phase;
  bool is_ready;
  std::int64_t cost;
  std::int64_t minus_siblings_on_node;
  int ready_age;
  std::int64_t minus_restarts;
  std::int64_t minus_sidecar_restarts;
  int age;
  std::string_view uid;

  friend auto operator<=>(const Rank&, const Rank&) = default;
};

int phase_rank(std::string_view phase) {
  if (phase == "Running") return 2;
  return phase == "Unknown" ? 1 : 0;
}

// What is not a 32-bit integer counts as 0.
std::int64_t deletion_cost(const Object& pod) {
  const auto text = pod.annotation("controller.kubernetes.io/pod-deletion-cost");
  const std::int64_t cost = parse_integer(text.value_or("")).value_or(0);
  return std::in_range<std::int32_t>(cost) ? cost : 0;
}

// The number of bits in its nanoseconds. A time that is unknown counts as the most recent.
int age_rank(std::optional<Timestamp> since, Timestamp now) {
  if (!since) return -1;
  if (*since >= now) return 0;
  const auto ticks = [](Timestamp time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  };
  return static_cast<int>(std::bit_width(ticks(now) - ticks(*since)));
}

std::int64_t most_restarts(core::Pod pod) {
  std::int64_t most = 0;
  for (const auto status : pod.status().container_statuses()) {
    most = std::max(most, status.restart_count());
  }
  return most;
}

std::int64_t most_sidecar_restarts(core::Pod pod) {
  std::int64_t most = 0;
  for (const auto status : pod.status().init_container_statuses()) {
    const auto is_its_sidecar = [&](core::Container container) {
      return container.name() == status.name() && container.restart_policy() == "Always";
    };
    if (std::ranges::any_of(pod.spec().init_containers(), is_its_sidecar)) {
      most = std::max(most, status.restart_count());
    }
  }
  return most;
}

}  // namespace

std::vector<Object> in_deletion_order(const std::vector<Object>& pods,
                                      const std::vector<Object>& siblings, Timestamp now) {
  std::map<std::string_view, std::int64_t> siblings_by_node;
  for (const Object& sibling : siblings) {
    if (is_active(sibling)) ++siblings_by_node[core::Pod(sibling).spec().node_name()];
  }
  std::multimap<Rank, Object> ranked;
  for (const Object& object : pods) {
    const core::Pod pod(object);
    const Result<Timestamp> created = parse_timestamp(pod.metadata().creation_timestamp());
    ranked.emplace(Rank{.has_node = !pod.spec().node_name().empty(),
                        .phase = phase_rank(pod.status().phase()),
                        .is_ready = is_ready(object),
                        .cost = deletion_cost(object),
                        .minus_siblings_on_node = -siblings_by_node[pod.spec().node_name()],
                        .ready_age = age_rank(ready_since(object), now),
                        .minus_restarts = -most_restarts(pod),
                        .minus_sidecar_restarts = -most_sidecar_restarts(pod),
                        .age = age_rank(created ? std::optional(*created) : std::nullopt, now),
                        .uid = object.uid()},
                   object);
  }
  std::vector<Object> ordered;
  ordered.reserve(pods.size());
  for (const auto& [rank, pod] : ranked) ordered.push_back(pod);
  return ordered;
}

}  // namespace keelson::controller_manager
