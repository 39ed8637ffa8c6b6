#include "apps/endpoints/settings.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

namespace keelson::endpoints {
namespace {

// The controllers and the resources that they need, or the error.
std::string wired(const Settings& settings) {
  const auto wiring = settings.wiring();
  if (!wiring) return wiring.error().message();
  std::vector<std::string> words;
  for (const Controller& controller : wiring->controllers) words.push_back(controller.name);
  words.emplace_back("on");
  for (const CacheOptions& cache : wiring->caches) words.push_back(cache.query.resource.plural);
  return join(words, " ");
}

TEST(Settings, ChooseControllersAndWatchOnlyWhatTheyNeed) {
  const std::pair<Settings, std::string_view> cases[] = {
      {{},
       "endpoints endpointslice endpointslice-mirroring on nodes services pods endpoints "
       "endpointslices"},
      {{.controllers = {"endpoints-controller"}}, "endpoints on services pods endpoints"},
      {{.controllers = {"*", "-endpoint", "-endpointslice-mirroring-controller"}},
       "endpointslice on nodes services pods endpointslices"},
      {{.controllers = {"endpointslicemirroring"}},
       "endpointslice-mirroring on services endpoints endpointslices"},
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
