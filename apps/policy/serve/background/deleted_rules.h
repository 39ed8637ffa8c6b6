#pragma once

#include <map>
#include <set>
#include <string>

#include "keelson/async/threads.h"

#include "apps/policy/serve/background/background_rules.h"

namespace keelson::policy::serve {

// The rules that the checkpoint knows and the policies no longer have, although their CRD stands.
// Their targets are deleted, each after a live read of the policy. One loop.
class DeletedRules {
 public:
  // The checkpoint must outlive it.
  DeletedRules(Client client, Checkpoint* checkpoint)
      : client_(std::move(client)), checkpoint_(checkpoint) {}

  // By rule_id().
  const std::map<std::string, PolicyRef>& confirmed() const { return confirmed_; }
  // A rule may be back, so each must be confirmed again.
  void policies_changed() { confirmed_.clear(); }
  // Asks about those that are not confirmed yet. It stops early if the policies change.
  Task<> confirm(Published<BackgroundRules> published);
  // Drops from the checkpoint the rules that have long been without a target.
  void forget_finished(const BackgroundRules& background,
                       const std::set<std::string>& with_targets);

 private:
  Client client_;
  Checkpoint* checkpoint_;
  std::map<std::string, PolicyRef> confirmed_;
  std::map<std::string, Instant> first_confirmed_;
};

}  // namespace keelson::policy::serve
