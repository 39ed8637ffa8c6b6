#include "apps/proxy/fleet/paths.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/members/options.h"

namespace keelson::proxy::fleet {

std::size_t prefix_length(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (path.starts_with(kClustersPath) && path != kClustersPath) {
    return std::min(path.size(), path.find('/', kClustersPath.size()));
  }
  if (!path.starts_with(kKarmadaPath)) return 0;
  const std::vector<std::string_view> parts = split(path.substr(kKarmadaPath.size()), '/');
  if (parts.size() < 3 || !parts[0].empty()) return 0;
  if (parts[1] == "search" && parts[2] == "cache") return kSearchPath.size();
  // Karmada's manual has "karmada" as the name, and karmada-search takes any.
  if (parts.size() > 3 && parts[1] == "proxying" && is_member_name(parts[2]) &&
      parts[3] == "proxy") {
    return kKarmadaPath.size() + parts[2].size() + std::string_view("/proxying//proxy").size();
  }
  return 0;
}

}  // namespace keelson::proxy::fleet
