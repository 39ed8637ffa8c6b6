#pragma once

#include <map>
#include <vector>

#include "apps/proxy/fleet/members/member_list.h"

namespace keelson::proxy::fleet {

Resource karmada_clusters();

// What Karmada's objects ask for. `secrets` has the data of those that the Clusters name.
std::vector<MemberSpec> karmada_member_specs(const std::vector<Object>& clusters,
                                             const std::vector<Object>& registries,
                                             const std::map<Key, Value>& secrets);

// Keeps `member_manager`, which must outlive it, at `fixed` and the home cluster's Cluster objects.
// It ends only by being dropped. One loop.
Task<> follow_karmada(Client home, std::vector<MemberSpec> fixed, MemberManager* member_manager);

}  // namespace keelson::proxy::fleet
