// Error: does not satisfy 'Sendable'|constraints not satisfied
#include "keelson/async/threads.h"
#include "keelson/client/client.h"

#ifdef REJECTED
using Sent = keelson::Client;
#else
using Sent = keelson::ClusterConfig;
#endif

bool probe(const Sent& cluster);

keelson::Task<bool> probe_aside(const keelson::Pool& pool, const Sent& cluster) {
  return pool.run(probe, cluster);
}
