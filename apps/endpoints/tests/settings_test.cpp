#include "apps/endpoints/settings.h"

#include <gtest/gtest.h>

#include <set>

#include "keelson/base/text.h"

namespace keelson::endpoints {
namespace {

// The controllers and the resources that they need, or the error.
std::string wired(const Settings& settings) {
  const auto controllers = settings.make_controllers();
  if (!controllers) return controllers.error().message();
  std::vector<std::string> words;
  std::set<std::string> watched;
  for (const Controller& controller : *controllers) {
    words.push_back(controller.name);
    for (const CacheOptions& cache : controller.caches) watched.insert(cache.query.resource.plural);
  }
  words.emplace_back("on");
  words.insert(words.end(), watched.begin(), watched.end());
  return join(words, " ");
}

TEST(Settings, ChooseControllersAndWatchOnlyWhatTheyNeed) {
  const std::pair<Settings, std::string_view> cases[] = {
      {{},
       "endpoints endpointslice endpointslice-mirroring on endpoints endpointslices nodes pods "
       "services"},
      {{.controllers = {"endpoints-controller"}}, "endpoints on endpoints pods services"},
      {{.controllers = {"*", "-endpoint", "-endpointslice-mirroring-controller"}},
       "endpointslice on endpointslices nodes pods services"},
      {{.controllers = {"endpointslicemirroring"}},
       "endpointslice-mirroring on endpoints endpointslices services"},
      {{.controllers = {"-endpoint"}}, "--controllers turns on no controller"},
      {{.controllers = {"*", "-deployment"}}, R"(--controllers: "-deployment" is not one of)"},
      {{.endpoints_per_slice = 1001}, "--max-endpoints-per-slice must be from 1 to 1000, not 1001"},
      {{.mirrored_per_subset = 0}, "--mirroring-max-endpoints-per-subset must be from 1"},
      {{.slices = {.concurrency = 0}}, "--concurrent-service-endpoint-syncs must be from 1"},
      {{.endpoints = {.batch_period = -1s}}, "--endpoint-updates-batch-period must not be"},
  };
  for (const auto& [settings, start] : cases) {
    EXPECT_EQ(wired(settings).substr(0, start.size()), start);
  }
}

}  // namespace
}  // namespace keelson::endpoints
