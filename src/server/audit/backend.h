#pragma once

#include <optional>

#include "keelson/async/threads.h"
#include "keelson/base/metrics.h"

#include "src/server/audit/destination.h"

namespace keelson::audit {

// What a backend's thread receives. Without a record, it asks for a flush.
struct Entry {
  std::optional<Record> record;
  // Told whether the record, and what was batched with it, was written.
  std::optional<Mailbox<bool>::Sender> written;
};

// The queue into one backend's thread. Immutable: any thread.
struct BackendQueue {
  // Returns false when the buffer is full, and counts the record as dropped.
  bool send(Entry entry) const;

  Mailbox<Entry>::Sender sender;
  // Each record takes at least this much of the buffer, which bounds their number as well as their
  // bytes.
  std::size_t least_weight;
  bool blocks;
  bool is_strict;
  metrics::Counter dropped;
};

enum class Backend : std::uint8_t { log, webhook };

// Opens the destination, reports how that went, and then writes what arrives.
Task<> run_backend(Backend backend, Options options, Mailbox<Result<BackendQueue>>::Sender opened);

}  // namespace keelson::audit
