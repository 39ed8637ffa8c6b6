#pragma once

#include "keelson/base/metrics.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/background/checkpoint.h"

namespace keelson::policy::serve {

// Keeps the checkpoint in the ConfigMap keelson-policy-ledger. One loop.
class CheckpointStore {
 public:
  CheckpointStore(Client client, Runtime* runtime, std::string_view ns)
      : client_(std::move(client)), runtime_(runtime), key_(ns, "keelson-policy-ledger") {}

  // It tries until it succeeds.
  Task<Checkpoint> load();
  // It writes only if the checkpoint differs from the stored one, and tells of a failure in an
  // Event and a metric.
  Task<> save(const Checkpoint* checkpoint);

 private:
  Task<Result<>> read();
  Task<Result<>> write(const Checkpoint* checkpoint);
  void tell_failure(std::string_view cause);

  Client client_;
  Runtime* runtime_;
  Key key_;
  Checkpoint stored_;
  // Empty when a write has failed, and what is stored must be read again.
  std::string stored_version_;
  // Until then, a write that failed or that an earlier process sent may still arrive.
  Instant doubts_until_;
  metrics::Counter failures_{"keelson_policy_checkpoint_failures_total",
                             "Times that the checkpoint, or a part of it, could not be saved."};
};

}  // namespace keelson::policy::serve
