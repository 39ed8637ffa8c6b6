// Error: ignoring return value
#include "keelson/api/object.h"

keelson::Object scaled(keelson::Object deployment) {
#ifdef REJECTED
  deployment.with({"spec", "replicas"}, 3);
#else
  deployment = deployment.with({"spec", "replicas"}, 3);
#endif
  return deployment;
}
