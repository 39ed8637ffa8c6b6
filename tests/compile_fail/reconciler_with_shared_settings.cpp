// Error: does not satisfy 'Sendable'|constraints not satisfied
#include "keelson/controller/controller.h"

#ifdef REJECTED
using Names = std::shared_ptr<std::vector<std::string>>;
#else
using Names = std::shared_ptr<const std::vector<std::string>>;
#endif

keelson::Result<keelson::Plan> reconcile(const keelson::Object&, keelson::View&, const Names&);

keelson::ObjectReconciler with_names(const Names& names) {
  return keelson::ObjectReconciler(reconcile, names);
}
