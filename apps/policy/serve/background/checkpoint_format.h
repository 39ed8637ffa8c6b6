#pragma once

#include "apps/policy/serve/background/checkpoint.h"

// How a ConfigMap holds a checkpoint. While it fits, it is the JSON under "ledger.json". A larger
// one is compressed under another key, and "ledger.json" then has the progress of as many rules as
// there is room for. That is for keelson 0.1, which reads nothing else after a rollback. Any
// thread.
namespace keelson::policy::serve {

// A little under what the API server lets a ConfigMap hold.
inline constexpr std::size_t kMaxCheckpointBytes = 1000U << 10U;

// It fails when the checkpoint does not fit even compressed.
Result<Object> with_checkpoint(const Object& config_map, const Checkpoint& checkpoint);
// What is unreadable is left out.
Checkpoint checkpoint_in(const Object& config_map);

}  // namespace keelson::policy::serve
