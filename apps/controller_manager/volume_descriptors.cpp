#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/volumes/attach_detach/controller.h"
#include "apps/controller_manager/volumes/binder/controller.h"
#include "apps/controller_manager/volumes/ephemeral/controller.h"
#include "apps/controller_manager/volumes/expander/controller.h"
#include "apps/controller_manager/volumes/protection/controller.h"
#include "apps/controller_manager/volumes/resource_claim/controller.h"

namespace keelson::controller_manager {

std::vector<Descriptor> volume_descriptors() {
  // clang-format off
  return {
    {{"persistentvolume-binder-controller", "persistentvolume-binder"}, "persistent-volume-binder",
     "persistentvolume-controller", "claims", "", 0,
     from<volumes::binder_controllers, &Settings::volumes>},
    {{"persistentvolume-attach-detach-controller", "attachdetach"}, "attachdetach-controller",
     "attachdetach-controller", "pvcs", "", 0,
     from<volumes::attach_detach_controllers, &Settings::volumes>},
    {{"persistentvolume-expander-controller", "persistentvolume-expander"}, "expand-controller",
     "volume_expand", "volume_expand", "", 0,
     from<volumes::expander_controller>},
    {{"ephemeral-volume-controller", "ephemeral-volume"}, "ephemeral-volume-controller",
     "ephemeral_volume", "ephemeral_volume", "concurrent-ephemeralvolume-syncs", 5,
     from<volumes::ephemeral_volume_controller>},
    {{"persistentvolume-protection-controller", "pv-protection"}, "pv-protection-controller",
     "pv-protection-controller", "pvprotection", "", 0,
     from<volumes::volume_protection_controller>},
    {{"persistentvolumeclaim-protection-controller", "pvc-protection"}, "pvc-protection-controller",
     "pvc-protection-controller", "pvcprotection", "", 0,
     from<volumes::claim_protection_controller>},
    {{"volumeattributesclass-protection-controller", ""},
     "volumeattributesclass-protection-controller",
     "volumeattributesclass-protection-controller", "vacprotection", "", 0,
     from<volumes::attributes_class_protection_controller>},
    {{"resourceclaim-controller", "resource-claim-controller"}, "resource-claim-controller",
     "resource_claim", "resource_claim", "", 0,
     from<volumes::resource_claim_controllers>},
  };
  // clang-format on
}

}  // namespace keelson::controller_manager
