#include "apps/controller_manager/other_flags.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson::controller_manager {
namespace {

using Words = std::vector<std::string>;

// The names are separated by spaces.
struct FlagGroup {
  std::string_view help;
  std::string_view booleans;
  std::string_view others;
  bool is_refused = false;
};

constexpr auto kFlagGroups = std::to_array<FlagGroup>({
    {.help = "No effect: it is for a cloud provider's controllers",
     .booleans = "allow-untagged-cloud configure-cloud-routes",
     .others = "cloud-config cluster-name concurrent-service-syncs external-cloud-volume-plugin "
               "route-reconciliation-period"},
    {.help = "No effect: keelson has nothing of the kind to tune",
     .booleans = "authentication-tolerate-lookup-failure contention-profiling "
                 "permit-address-sharing profiling",
     .others = "controller-start-interval http2-max-streams-per-connection "
               "log-flush-frequency log-json-info-buffer-size log-text-info-buffer-size "
               "min-resync-period namespace-sync-period node-sync-period "
               "show-hidden-metrics-for-version vmodule"},
    {.help = "No effect: the secure port trusts no front proxy",
     .others = "requestheader-allowed-names requestheader-client-ca-file "
               "requestheader-extra-headers-prefix requestheader-group-headers "
               "requestheader-uid-headers requestheader-username-headers"},
    {.help = "Only values that agree with what keelson does are accepted",
     .others = "cloud-provider emulated-version feature-gates leader-elect-resource-lock"},
    {.help = "Not supported",
     .booleans = "disable-http2-serving enable-leader-migration log-json-split-stream "
                 "log-text-split-stream permit-port-sharing",
     .others = "allow-metric-labels allow-metric-labels-manifest disabled-metrics "
               "leader-migration-config tls-sni-cert-key",
     .is_refused = true},
});

// The flag, and the values that it may have.
constexpr auto kAcceptedValues = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"cloud-provider", "external"},
    {"emulated-version", "1.34 kube=1.34"},
    {"leader-elect-resource-lock", "leases"},
});

// The gates that would change what keelson's controllers or its process do, each with the value
// that they behave as. The others are for other components.
constexpr auto kFixedGates = std::to_array<std::pair<std::string_view, bool>>({
    {"AllAlpha", false},
    {"AllBeta", true},
    {"CSIMigrationPortworx", true},
    {"ClusterTrustBundle", false},
    {"ComponentFlagz", false},
    {"ComponentStatusz", false},
    {"CoordinatedLeaderElection", false},
    {"CronJobsScheduledAnnotation", true},
    {"DRAAdminAccess", true},
    {"DRADeviceTaints", false},
    {"DRAPrioritizedList", true},
    {"DynamicResourceAllocation", true},
    {"HonorPVReclaimPolicy", true},
    {"InPlacePodVerticalScaling", true},
    {"JobBackoffLimitPerIndex", true},
    {"JobManagedBy", true},
    {"JobPodReplacementPolicy", true},
    {"JobSuccessPolicy", true},
    {"LogarithmicScaleDown", true},
    {"MultiCIDRServiceAllocator", true},
    {"OrderedNamespaceDeletion", true},
    {"PodCertificateRequest", false},
    {"PodDeletionCost", true},
    {"PodIndexLabel", true},
    {"PodLevelResources", true},
    {"PodObservedGenerationTracking", true},
    {"PreferSameTrafficDistribution", true},
    {"SeparateTaintEvictionController", true},
    {"ServiceTrafficDistribution", true},
    {"StatefulSetAutoDeletePVC", true},
    {"StatefulSetSemanticRevisionComparison", true},
    {"StorageVersionAPI", false},
    {"StorageVersionMigrator", false},
    {"TopologyAwareHints", true},
    {"VolumeAttributesClass", true},
});

std::vector<std::string_view> names_in(std::string_view text) {
  return text.empty() ? std::vector<std::string_view>() : split(text, ' ');
}

Result<> check_gate(std::string_view word) {
  if (word.starts_with("kube:")) word.remove_prefix(5);
  const std::vector<std::string_view> parts = split(word, '=');
  const std::optional<bool> is_on =
      parts.size() == 2 ? parse_boolean(trim(parts[1])) : std::nullopt;
  if (!is_on) return fail("--feature-gates: {} is not NAME=true or NAME=false", quote(word));
  if (std::ranges::count(kFixedGates, std::pair(trim(parts[0]), !*is_on)) == 0) return {};
  return fail("--feature-gates: {} is not supported", quote(word));
}

}  // namespace

std::vector<Flag> OtherFlags::flags() {
  std::vector<Flag> all;
  for (const FlagGroup& group : kFlagGroups) {
    const std::string help(group.help);
    for (const std::string_view name : names_in(group.booleans))
      all.push_back({std::string(name), &booleans_[std::string(name)], help});
    for (const std::string_view name : names_in(group.others)) {
      all.push_back({.name = std::string(name),
                     .target = &lists_[std::string(name)],
                     .help = help,
                     .split_at_commas = true});
    }
  }
  return all;
}

bool OtherFlags::is_set(std::string_view name) const {
  const auto boolean = booleans_.find(name);
  const auto list = lists_.find(name);
  return (boolean != booleans_.end() && boolean->second) ||
         (list != lists_.end() && !list->second.empty());
}

Result<> OtherFlags::check() const {
  const auto words_of = [&](std::string_view name) {
    return is_set(name) ? lists_.find(name)->second : Words();
  };
  for (const FlagGroup& group : kFlagGroups) {
    for (const std::string_view names : {group.booleans, group.others}) {
      for (const std::string_view name : names_in(names)) {
        if (group.is_refused && is_set(name)) return fail("--{} is not supported", name);
      }
    }
  }
  for (const auto& [name, accepted] : kAcceptedValues) {
    for (const std::string& word : words_of(name)) {
      if (std::ranges::count(names_in(accepted), word) == 0)
        return fail("--{}: {} is not supported; keelson takes: {}", name, quote(word), accepted);
    }
  }
  for (const std::string& word : words_of("feature-gates")) KEELSON_CHECK(check_gate(word));
  return {};
}

}  // namespace keelson::controller_manager
