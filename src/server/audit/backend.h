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

// The way to one backend's thread. Immutable: any thread.
struct BackendQueue {
  // False, and counted, when the buffer is full.
  bool send(Entry entry) const;

  Mailbox<Entry>::Sender sender;
  // The least of the buffer that one record takes.
  std::size_t least_weight;
  bool blocks;
  bool is_strict;
  metrics::Counter dropped;
};

enum class Backend : std::uint8_t { log, webhook };

// Opens the destination, reports how that went, and then writes what arrives.
Task<> run_backend(Backend backend, Options options, Mailbox<Result<BackendQueue>>::Sender opened);

}  // namespace keelson::audit
