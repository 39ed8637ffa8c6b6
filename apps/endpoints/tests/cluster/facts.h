#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "keelson/api/object.h"

namespace keelson::endpoints::test {

struct Listing {
  std::vector<Object> services;
  std::vector<Object> endpoints;
  std::vector<Object> slices;
};

using BirthByUid = std::map<std::string, std::size_t, std::less<>>;

// One line for each Endpoints object, each address and each empty family, with all their fields. It
// shares no code with the controllers.
std::set<std::string> facts_of(const Listing& listing, const BirthByUid& births);

}  // namespace keelson::endpoints::test
