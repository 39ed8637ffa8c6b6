#include "apps/controller_manager/missing.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson::controller_manager {
namespace {

enum class Runs : std::uint8_t {
  by_default,
  if_named,
  // Those of cloud providers, and those behind a feature gate that is off.
  never,
};

struct Lacking {
  endpoints::ControllerName name;
  Runs runs = Runs::by_default;
  // It also needs one of these flags, which are separated by spaces.
  std::string_view needs;
};

constexpr auto kLacking = std::to_array<Lacking>({
    {{"bootstrap-signer-controller", "bootstrapsigner"}, Runs::if_named},
    {{"certificatesigningrequest-approving-controller", "csrapproving"}},
    {{"certificatesigningrequest-cleaner-controller", "csrcleaner"}},
    {{"certificatesigningrequest-signing-controller", "csrsigning"},
     Runs::by_default,
     "cluster-signing-key-file cluster-signing-kube-apiserver-client-key-file "
     "cluster-signing-kubelet-client-key-file cluster-signing-kubelet-serving-key-file "
     "cluster-signing-legacy-unknown-key-file"},
    {{"cloud-node-lifecycle-controller", "cloud-node-lifecycle"}, Runs::never},
    {{"clusterrole-aggregation-controller", "clusterrole-aggregation"}},
    {{"device-taint-eviction-controller"}, Runs::never},
    {{"ephemeral-volume-controller", "ephemeral-volume"}},
    {{"horizontal-pod-autoscaler-controller", "horizontalpodautoscaling"}},
    {{"kube-apiserver-serving-clustertrustbundle-publisher-controller"}, Runs::never},
    {{"legacy-serviceaccount-token-cleaner-controller", "legacy-service-account-token-cleaner"}},
    {{"node-ipam-controller", "nodeipam"}, Runs::by_default, "allocate-node-cidrs"},
    {{"node-lifecycle-controller", "nodelifecycle"}},
    {{"node-route-controller", "route"}, Runs::never},
    {{"persistentvolume-attach-detach-controller", "attachdetach"}},
    {{"persistentvolume-binder-controller", "persistentvolume-binder"}},
    {{"persistentvolume-expander-controller", "persistentvolume-expander"}},
    {{"persistentvolume-protection-controller", "pv-protection"}},
    {{"persistentvolumeclaim-protection-controller", "pvc-protection"}},
    {{"podcertificaterequest-cleaner-controller"}, Runs::never},
    {{"resourceclaim-controller", "resource-claim-controller"}},
    {{"resourcequota-controller", "resourcequota"}},
    {{"selinux-warning-controller"}, Runs::if_named},
    {{"service-cidr-controller"}},
    {{"service-lb-controller", "service"}, Runs::never},
    {{"serviceaccount-token-controller", "serviceaccount-token"},
     Runs::by_default,
     "service-account-private-key-file"},
    {{"storage-version-migrator-controller"}, Runs::never},
    {{"storageversion-garbage-collector-controller", "storage-version-gc"}, Runs::never},
    {{"taint-eviction-controller"}},
    {{"token-cleaner-controller", "tokencleaner"}, Runs::if_named},
    {{"ttl-controller", "ttl"}},
    {{"validatingadmissionpolicy-status-controller"}},
    {{"volumeattributesclass-protection-controller"}},
});

endpoints::ControllerName names_of(const Lacking& controller) {
  const auto [name, short_name] = controller.name;
  return {name, short_name.empty() ? name : short_name};
}

}  // namespace

std::vector<endpoints::ControllerName> lacking_controllers() {
  std::vector<endpoints::ControllerName> names;
  std::ranges::transform(kLacking, std::back_inserter(names), names_of);
  return names;
}

std::vector<std::string> missing_controllers(const std::vector<std::string>& words,
                                             const OtherFlags& flags) {
  const auto is_set = [&](std::string_view flag) { return flag.empty() || flags.is_set(flag); };
  std::vector<std::string> missing;
  for (const Lacking& each : kLacking) {
    if (each.runs != Runs::never &&
        endpoints::is_enabled(words, names_of(each), each.runs == Runs::by_default) &&
        std::ranges::any_of(split(each.needs, ' '), is_set)) {
      missing.emplace_back(each.name.name);
    }
  }
  return missing;
}

}  // namespace keelson::controller_manager
