#pragma once

#include <map>
#include <optional>
#include <vector>

#include "apps/proxy/store/list_digest.h"
#include "apps/proxy/store/store.h"

namespace keelson::proxy {

// Asks for contents that, within `selection`, are at least as new as the cluster is now. A plain
// value.
struct BarrierRequest {
  Selection selection;
  std::optional<Mailbox<Result<VersionedSnapshot>>::Sender> reply;
  // A request without a reply only tells that a client has this version, from elsewhere than the
  // store. Its watch outlives a restart of the server only if the store has learned, by then, that
  // it missed nothing up to that version. 0 stands for one that the server has just given.
  Version given = 0;
};

// A read barrier: it proves that a store is up to date, so that a consistent read can be served
// from it. It works in rounds, and the reads that arrive before a round begins share its requests
// to the API server. One loop.
//
// A round reads the cluster's latest resourceVersion. That rises with writes to every resource, so
// the store's watch may never reach it. A ListDigest then shows whether the store has missed
// anything. A digest is of one selection, and so costs the server no more than the read itself,
// unless one of the whole resource is as cheap as those of the round together.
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
  // The reads of one selection.
  struct Group {
    Selection selection;
    std::vector<Mailbox<Result<VersionedSnapshot>>::Sender> replies;
  };
  // A selection's namespace and query.
  using GroupKey = std::pair<std::string, std::string>;

  void take(BarrierRequest request);
  Task<> probe_for_given_versions();
  Task<> run_round();
  Task<Result<Version>> read_version(std::string least);
  Task<Result<bool>> match_probe();
  Task<> answer_by_digest(Selection selection);
  Task<Result<VersionedSnapshot>> match_digest(Selection selection);
  // Answers the reads of that selection. A proof of the whole resource answers all reads.
  void answer(const Selection& selection, const Result<VersionedSnapshot>& outcome);
  bool can_compare() const;
  bool has_reached(Version version) const;

  Client client_;
  Store* store_;
  Mailbox<BarrierRequest> inbox_;
  std::map<GroupKey, Group> round_;
  Version highest_given_ = 0;
  bool has_unknown_given_ = false;
  Signal given_;
};

}  // namespace keelson::proxy
