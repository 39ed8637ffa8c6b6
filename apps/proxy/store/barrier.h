#pragma once

#include <map>
#include <vector>

#include "apps/proxy/store/list_digest.h"
#include "apps/proxy/store/store.h"

namespace keelson::proxy {

// Asks for contents that, within `range`, are the cluster's at this moment or later. A plain value.
struct BarrierRequest {
  Range range;
  Mailbox<Result<VersionedSnapshot>>::Sender reply;
};

// Proves that a store is up to date. It works in rounds, and those who asked before a round began
// share its requests. One loop.
//
// A round reads the cluster's latest version. That counts writes to every resource, so the store's
// watch may never reach it; a census then shows whether the store has missed anything.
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
  // Those who asked for that range; for the whole resource, everyone.
  void answer(const Range& range, const Result<VersionedSnapshot>& outcome);
  bool can_compare_with(Version version) const;
  bool has_reached(Version version) const;

  Client client_;
  Store* store_;
  Mailbox<BarrierRequest> inbox_;
  std::multimap<Range, Mailbox<Result<VersionedSnapshot>>::Sender> round_;
};

}  // namespace keelson::proxy
