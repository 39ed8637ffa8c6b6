// Error: does not satisfy 'Stateless'|constraints not satisfied
#include "keelson/controller/controller.h"

keelson::ObjectReconciler counting(int& runs) {
#ifdef REJECTED
  return keelson::ObjectReconciler(
      [&runs](const keelson::Object&, keelson::View&) { return keelson::Plan().remember(++runs); });
#else
  return keelson::ObjectReconciler([](const keelson::Object&, keelson::View&,
                                      int first) { return keelson::Plan().remember(first); },
                                   runs);
#endif
}
