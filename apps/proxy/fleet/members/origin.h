#pragma once

#include <map>
#include <string>
#include <string_view>

#include "apps/proxy/store/entry.h"

// How the merged view says where things are from, in Karmada's forms. Any thread.
namespace keelson::proxy::fleet {

inline constexpr std::string_view kOriginAnnotation = "resource.karmada.io/cached-from-cluster";

// An entry in the vector of a watch's event that lists an object. Resuming there would lose the
// objects after it, so that gives 410. No member has such a name.
inline constexpr std::string_view kListingMark = "_listing";

// A version for each member.
using VersionVector = std::map<std::string, Version, std::less<>>;

Result<VersionVector> parse_vector(std::string_view text);
std::string vector_text(const VersionVector& versions);

// Where a merged list goes on. A plain value.
struct PageToken {
  static Result<PageToken> parse(std::string_view text);
  std::string text() const;

  VersionVector versions;
  std::string cluster;
  // That cluster's own token; empty for its beginning.
  std::string within;
};

}  // namespace keelson::proxy::fleet
