#pragma once

#include <string>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/command/command.h"

namespace keelson::controller_manager {

// Whose fields the cache of Pods is to keep, of those that nothing else reads. A plain value.
struct PodFields {
  friend bool operator==(const PodFields&, const PodFields&) = default;

  bool for_quotas = true;
  bool for_autoscalers = true;
};

// What the flags say to the controllers for quotas, autoscaling and admission policies. A plain
// value.
struct LimitSettings {
  // Bound to these fields.
  std::vector<Flag> flags();
  // Works out what follows from the flags. It fails, naming the flag, on a wrong value.
  Result<> complete();

  Duration autoscaler_sync_period = 15s;
  Duration downscale_stabilization = 5min;
  Duration cpu_initialization_period = 5min;
  Duration initial_readiness_delay = 30s;
  std::string tolerance_flag = "0.1";
  double tolerance = 0.1;
  Duration quota_sync_period = 5min;
  // A dry run has only the kubeconfig's user, so a refusal says nothing about the real program.
  bool is_dry_run = false;
  // No flag sets this: a PodFieldsFollower does.
  Published<PodFields> pod_fields{PodFields()};
};

}  // namespace keelson::controller_manager
