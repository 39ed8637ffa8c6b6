// Error: deleted (constructor|function)
#include "keelson/types/coordination_v1.h"

bool is_held(const keelson::Object& object) {
#ifdef REJECTED
  const keelson::types::coordination_v1::Lease lease(object.without({"metadata"}));
#else
  const keelson::Object trimmed = object.without({"metadata"});
  const keelson::types::coordination_v1::Lease lease(trimmed);
#endif
  return lease.spec().has_holder_identity();
}
