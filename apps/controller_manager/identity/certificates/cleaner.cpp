#include "apps/controller_manager/identity/certificates/cleaner.h"

#include "keelson/base/text.h"

#include "apps/controller_manager/identity/certificates/request.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::identity {
namespace {

constexpr Duration kKeptWhenAnswered = 1h;
constexpr Duration kKeptWhenPending = 24h;

// Nothing for one that is approved, and still waits for its signer.
std::optional<Timestamp> deletion_time(const Object& csr) {
  std::optional<Timestamp> soonest;
  const auto consider = [&](std::optional<Timestamp> time, Duration delay) {
    if (!time) return;
    const Timestamp due = seconds_after(*time, delay / 1s);
    soonest = std::min(due, soonest.value_or(due));
  };
  const auto status = Csr(csr).status();
  if (status.conditions().empty())
    consider(time_in(Csr(csr).metadata().creation_timestamp()), kKeptWhenPending);
  for (const CsrCondition condition : status.conditions()) {
    std::optional<Timestamp> answered = time_in(condition.last_update_time());
    if (condition.type() == "Denied" || condition.type() == "Failed")
      consider(answered, kKeptWhenAnswered);
    if (condition.type() != "Approved" || !is_issued(csr)) continue;
    const auto validity = certificate_validity(decode_base64(status.certificate()).value_or(""));
    if (validity) consider(validity->not_after, 0s);
    // One that is signed long after its approval would be gone before its requester could read it.
    if (validity && answered) answered = std::max(*answered, validity->not_before);
    consider(answered, kKeptWhenAnswered);
  }
  return soonest;
}

Result<Plan> reconcile_old_request(const Object& csr, View& view) {
  const std::optional<Timestamp> due = csr.is_deleting() ? std::nullopt : deletion_time(csr);
  if (!due) return Plan();
  // The delete names the version that was read, so it fails if the request has just been approved.
  if (*due <= view.time()) return Plan().remove(csr);
  return Plan()
      .requeue_after(*due - view.time())
      .waiting_for("the time to delete it, at " + format_timestamp(*due));
}

}  // namespace

Controller csr_cleaner() {
  return {.name = "csrcleaner",
          .resource = Csr::resource(),
          .reconcile = ObjectReconciler(reconcile_old_request),
          // The three controllers share a rate limit, and a kubelet that joins should not wait.
          .concurrency = 1,
          .caches = {{.query = {.resource = Csr::resource()}}}};
}

}  // namespace keelson::controller_manager::identity
