#pragma once

#include <map>
#include <vector>

#include "apps/proxy/store/list_digest.h"
#include "apps/proxy/store/store.h"

namespace keelson::proxy {

// Asks for contents that, within `range`, are at least as new as the cluster is now. A plain value.
struct BarrierRequest {
  Range range;
  Mailbox<Result<VersionedSnapshot>>::Sender reply;
};

// A read barrier: it proves that a store is up to date, so that a consistent read can be served
// from it. It works in rounds, and the reads that arrive before a round begins share its requests
// to the API server. One loop.
//
// A round reads the cluster's latest resourceVersion. That rises with writes to every resource, so
// the store's watch may never reach it. A ListDigest then shows whether the store has missed
// anything.
class Barrier {
 public:
  using OneLoop = void;

  // The store must outlive it.
  Barrier(Client client, Store* store);
  ~Barrier();

  Mailbox<BarrierRequest>::Sender sender() const { return inbox_.sender(); }
  // It ends only by being dropped.
  Task<> run();

 private:
  Task<> run_round();
  Task<Result<bool>> match_probe();
  Task<> answer_by_digest(Range range);
  Task<Result<VersionedSnapshot>> match_digest(Range range);
  // Answers the reads of that range. A proof of the whole resource answers all reads.
  void answer(const Range& range, const Result<VersionedSnapshot>& outcome);
  bool can_compare() const;
  bool has_reached(Version version) const;

  Client client_;
  Store* store_;
  Mailbox<BarrierRequest> inbox_;
  std::multimap<Range, Mailbox<Result<VersionedSnapshot>>::Sender> round_;
};

}  // namespace keelson::proxy
