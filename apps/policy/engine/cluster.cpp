#include "apps/policy/engine/cluster.h"

#include "apps/policy/engine/images/query.h"

namespace keelson::policy {

Result<ImageAnswer> Cluster::image(const ImageQuery& /*query*/) {
  return Error("no registry is read here", kNoRegistry);
}

}  // namespace keelson::policy
