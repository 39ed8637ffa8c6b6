#pragma once

#include <string>
#include <vector>

#include "keelson/manager/manager.h"

#include "apps/controller_manager/other_flags.h"
#include "apps/controller_manager/secure_port.h"
#include "apps/controller_manager/settings.h"

namespace keelson::controller_manager {

// The command line: all of kube-controller-manager's flags, and keelson's usual ones.
struct Options {
  // Bound to these fields.
  std::vector<Flag> flags();
  // With `manager` and `settings` completed from the other fields. It fails, naming the flag, on a
  // value that is wrong or not supported.
  Result<Options> completed() const;

  ManagerOptions manager{.name = "kube-controller-manager",
                         .status_addr = "",
                         // The next leader waits for this.
                         .shutdown_timeout = 5s,
                         .leader_elect = true,
                         .leader_elect_name = "kube-controller-manager",
                         .leader_elect_namespace = "kube-system",
                         .kubernetes_metrics = true,
                         .leader_election_event = true};
  Settings settings;
  SecurePortOptions secure_port;
  OtherFlags others;
  std::string qps = "20";
  std::string content_type = "application/vnd.kubernetes.protobuf";
  std::string root_ca_file;
  std::int64_t verbosity = 0;
};

}  // namespace keelson::controller_manager
