#pragma once

#include <optional>
#include <string>

#include "keelson/client/client.h"

namespace keelson::manager {

// A plain value.
struct LeaseTerms {
  Key key;
  std::string identity;
  Duration duration;
  Duration renew_deadline;
  Duration retry_period;
};

// Takes, renews and releases a Lease for one candidate. One loop.
class Lease {
 public:
  Lease(Client client, LeaseTerms terms) : client_(std::move(client)), terms_(std::move(terms)) {}

  // Takes or renews it. False when another holds it.
  Task<Result<bool>> claim();
  // Lets another take it at once, if it is still this candidate's.
  Task<Result<>> release();

 private:
  bool is_ours() const;
  bool is_free() const;
  Object claimed() const;
  void observe(const Object& lease);

  Client client_;
  LeaseTerms terms_;
  std::optional<Object> last_seen_;
  // Expiry runs from when this candidate saw the record change, so clocks need not agree.
  Instant changed_at_;
};

}  // namespace keelson::manager
