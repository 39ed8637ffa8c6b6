// Error: no member named .replcas.
#include "keelson/types/apps_v1.h"

std::int64_t replicas(const keelson::Object& object) {
#ifdef REJECTED
  return keelson::types::apps_v1::ReplicaSet(object).spec().replcas();
#else
  return keelson::types::apps_v1::ReplicaSet(object).spec().replicas();
#endif
}
