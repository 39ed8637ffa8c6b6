#include "src/manager/election.h"

#include <unistd.h>

#include <array>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"

namespace keelson::manager {
namespace {

std::string unique_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:012x}", host.data(),
                     static_cast<std::uint64_t>(random_fraction() * 0x1p48));
}

}  // namespace

Election::Election(const ManagerOptions& options, const ClusterConfig& config)
    : terms_{
          .key = Key(options.leader_elect_namespace.empty() ? config.default_namespace
                                                            : options.leader_elect_namespace,
                     options.leader_elect_name.empty() ? options.name : options.leader_elect_name),
          .identity = unique_identity(),
          .duration = options.lease_duration,
          .renew_deadline = options.renew_deadline,
          .retry_period = options.retry_period} {
  log::info("standing for the lease",
            {{"lease", terms_.key.text()}, {"identity", terms_.identity}});
  thread_.emplace(&Election::stand, config, options.name, terms_, standing_, changed_.sender());
}

Task<> Election::won() {
  while (!standing_.latest()->leads_until) co_await changed_.receive();
}

Task<> Election::lost() {
  while (is_leading()) {
    co_await with_deadline(standing_.latest()->leads_until.value_or(now()), changed_.receive());
  }
}

bool Election::is_leading() const {
  return now() < standing_.latest()->leads_until.value_or(Instant::min());
}

Task<> Election::resign(Client client) {
  const bool may_hold_it = is_leading();
  thread_.reset();
  if (!may_hold_it) co_return;
  Lease lease(std::move(client), terms_);
  if (const Result<> released = co_await with_timeout(3s, lease.release()); !released) {
    log::warning("cannot release the lease", {{"error", released.error().message()}});
  }
}

Task<> Election::stand(ClusterConfig config, std::string name, LeaseTerms terms,
                       Published<Standing> standing, Mailbox<bool>::Sender changed) {
  std::optional<Lease> lease;
  std::optional<Instant> leads_until;
  std::string last_error;
  while (true) {
    const Instant asked = now();
    Result<bool> holds = false;
    if (!lease) {
      const Result<Client> client = Client::make(config, {.name = name});
      if (client) lease.emplace(*client, terms);
      if (!client) holds = client.error();
    }
    if (lease) holds = co_await with_timeout(terms.renew_deadline / 2, lease->claim());

    const bool has_lapsed = leads_until && (now() >= *leads_until || !holds.value_or(true));
    if (has_lapsed) leads_until = Instant::min();
    if (!has_lapsed && holds.value_or(false)) leads_until = asked + terms.renew_deadline;
    standing.publish({.leads_until = leads_until, .is_failing = !holds});
    changed.send(true);
    if (has_lapsed) co_return;

    if (!holds && std::exchange(last_error, holds.error().message()) != holds.error().message()) {
      log::warning("cannot claim the lease", {{"lease", terms.key.text()}, {"error", last_error}});
    }
    // After a timeout the leader connects again at once. Waiting for an HTTP/2 ping to show that
    // the connection has stalled would take longer than the Lease lasts.
    if (!holds && leads_until && holds.error().reason() == "Timeout") {
      lease.reset();
    } else {
      co_await sleep_for(leads_until ? terms.retry_period : jittered(terms.retry_period, 1.2));
    }
  }
}

}  // namespace keelson::manager
