#pragma once

#include <optional>

#include "keelson/async/threads.h"
#include "keelson/manager/manager.h"

#include "src/manager/lease.h"

namespace keelson::manager {

// Campaigns for a Lease from a thread and a connection of its own, so that a busy loop or a large
// list cannot cost the leadership. One loop.
class Election {
 public:
  Election(const ManagerOptions& options, const ClusterConfig& config);

  const LeaseTerms& terms() const { return terms_; }
  Task<> won();
  // Ends once a lease that was held has lapsed or been taken. It is never won again.
  Task<> lost();
  // Whether the last renewal was sent recently enough that nobody else can have taken over.
  bool is_leading() const;
  // Whether the last attempt to take or renew the Lease ended in an error.
  bool is_failing() const { return standing_.latest()->is_failing; }
  // Stops campaigning, and releases the Lease so that another replica can take it at once.
  Task<> resign(Client client);

 private:
  struct Standing {
    std::optional<Instant> leads_until;
    bool is_failing = false;
  };

  static Task<> stand(ClusterConfig config, std::string name, LeaseTerms terms,
                      Published<Standing> standing, Mailbox<bool>::Sender changed);

  LeaseTerms terms_;
  Published<Standing> standing_;
  Mailbox<bool> changed_{1};
  std::optional<LoopThread> thread_;
};

}  // namespace keelson::manager
