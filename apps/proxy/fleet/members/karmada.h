#pragma once

#include <map>
#include <vector>

#include "apps/proxy/fleet/members/member_list.h"

namespace keelson::proxy::fleet {

Resource karmada_clusters();
// ResourceRegistries, as karmada-search serves them.
const Resource& karmada_registries();
// The same through the second version of keelson's CRD, which no APIService hides.
const Resource& stored_registries();

// The members that Karmada's Cluster and ResourceRegistry objects describe. `secrets` has the data
// of the Secrets that the Clusters refer to.
std::vector<MemberSpec> karmada_member_specs(const std::vector<Object>& clusters,
                                             const std::vector<Object>& registries,
                                             const std::map<Key, Value>& secrets);

// Keeps the members equal to `fixed` plus the home cluster's Cluster objects, until the task is
// dropped. `member_manager` must outlive it. One loop.
Task<> follow_karmada(Client home, std::vector<MemberSpec> fixed, MemberManager* member_manager);

}  // namespace keelson::proxy::fleet
