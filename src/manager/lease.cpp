#include "src/manager/lease.h"

#include <algorithm>

#include "keelson/async/signal.h"

namespace keelson::manager {

Task<Result<bool>> Lease::claim() {
  if (!is_ours()) {
    const Result<Object> found = co_await client_.get(resources::leases(), terms_.key);
    if (!found && found.error().code() != 404) co_return found.error();
    if (found) observe(*found);
    // A Lease that was deleted may still have a holder at work, so it too must expire.
    if (!is_ours() && !is_free()) co_return false;
    if (!found) last_seen_.reset();
  }
  const bool was_ours = is_ours();
  const Result<Object> written =
      co_await (last_seen_ ? client_.update(resources::leases(), claimed())
                           : client_.create(resources::leases(), claimed()));
  if (written) {
    observe(*written);
    co_return true;
  }
  const int code = written.error().code();
  if (was_ours && (code == 409 || code == 404)) {
    last_seen_.reset();
    co_return co_await claim();
  }
  if (code == 409) co_return false;
  co_return written.error();
}

Task<Result<>> Lease::release() {
  // A renewal that was still in flight can cause a conflict, so this tries a few times.
  for (int tries = 1;; ++tries) {
    KEELSON_CO_TRY(const Object lease, co_await client_.get(resources::leases(), terms_.key));
    observe(lease);
    if (!is_ours()) co_return {};
    const Result<Object> written = co_await client_.update(
        resources::leases(),
        lease.with({"spec", "holderIdentity"}, "").with({"spec", "leaseDurationSeconds"}, 1));
    if (written) co_return {};
    if (written.error().code() != 409 || tries == 3) co_return written.error();
  }
}

bool Lease::is_ours() const {
  return last_seen_ && last_seen_->at({"spec", "holderIdentity"}).as_string() == terms_.identity;
}

bool Lease::is_free() const {
  if (!last_seen_) return true;
  const Value& spec = (*last_seen_)["spec"];
  const std::chrono::seconds duration(spec["leaseDurationSeconds"].as_integer());
  return spec["holderIdentity"].as_string().empty() || now() >= changed_at_ + duration;
}

Object Lease::claimed() const {
  const Object lease =
      last_seen_.value_or(Object::make(resources::leases(), terms_.key.ns(), terms_.key.name()));
  const std::string time = format_timestamp(std::chrono::system_clock::now(), 6);
  Value spec = lease["spec"]
                   .with("holderIdentity", terms_.identity)
                   .with("leaseDurationSeconds",
                         std::chrono::ceil<std::chrono::seconds>(terms_.duration).count())
                   .with("renewTime", time);
  if (!is_ours()) {
    spec =
        spec.with("acquireTime", time)
            .with("leaseTransitions", last_seen_ ? spec["leaseTransitions"].as_integer() + 1 : 0);
  }
  return lease.with({"spec"}, spec);
}

void Lease::observe(const Object& lease) {
  if (!last_seen_ || (*last_seen_)["spec"] != lease["spec"]) changed_at_ = now();
  last_seen_ = lease;
}

}  // namespace keelson::manager
