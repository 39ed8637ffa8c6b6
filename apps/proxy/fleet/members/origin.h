#pragma once

#include <map>
#include <string>
#include <string_view>

#include "apps/proxy/store/entry.h"

// How the merged view says where things are from, in Karmada's forms. Any thread.
namespace keelson::proxy::fleet {

inline constexpr std::string_view kOriginAnnotation = "resource.karmada.io/cached-from-cluster";

// An extra entry in the version vector of a watch's initial ADDED events. Resuming from such an
// event would lose the objects after it, so a version with this mark gets 410 Gone. It is not a
// valid member name.
inline constexpr std::string_view kListingMark = "_listing";

// A version for each member.
using VersionVector = std::map<std::string, Version, std::less<>>;

Result<VersionVector> parse_vector(std::string_view text);
std::string vector_text(const VersionVector& versions);

// The continue token of a merged list. A plain value.
struct PageToken {
  static Result<PageToken> parse(std::string_view text);
  std::string text() const;

  VersionVector versions;
  std::string cluster;
  // That cluster's own token; empty for its beginning.
  std::string within;
};

}  // namespace keelson::proxy::fleet
