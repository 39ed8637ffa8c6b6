#include "apps/endpoints/settings.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/endpoints/endpoints_controller.h"
#include "apps/endpoints/mirror_controller.h"
#include "apps/endpoints/names.h"
#include "apps/endpoints/node.h"
#include "apps/endpoints/service.h"
#include "apps/endpoints/slice_controller.h"
#include "apps/endpoints/slices.h"

namespace keelson::endpoints {
namespace {

// How the flags call one controller.
struct Spelling {
  std::string_view name;
  std::string_view alias;
  std::string_view concurrency_flag;
  std::string_view batch_flag;

  bool is_called(std::string_view word) const { return word == name || word == alias; }
};

constexpr Spelling kEndpoints{"endpoints-controller", "endpoint", "concurrent-endpoint-syncs",
                              "endpoint-updates-batch-period"};
constexpr Spelling kSlices{"endpointslice-controller", "endpointslice",
                           "concurrent-service-endpoint-syncs",
                           "endpointslice-updates-batch-period"};
constexpr Spelling kMirroring{"endpointslice-mirroring-controller", "endpointslicemirroring",
                              "mirroring-concurrent-service-endpoint-syncs",
                              "mirroring-endpointslice-updates-batch-period"};
constexpr std::string_view kSliceSizeFlag = "max-endpoints-per-slice";
constexpr std::string_view kSubsetSizeFlag = "mirroring-max-endpoints-per-subset";

// The API server takes no more endpoints in a slice, and no more concurrency is of use.
constexpr std::int64_t kLargestCount = 1000;

Result<std::size_t> checked_count(std::string_view flag, std::int64_t count) {
  if (count >= 1 && count <= kLargestCount) return static_cast<std::size_t>(count);
  return fail("--{} must be from 1 to {}, not {}", flag, kLargestCount, count);
}

std::string_view unsigned_name(std::string_view word) {
  return word.substr(word.starts_with('-') ? 1 : 0);
}

Result<> check_names(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    const auto is_meant = [&](const Spelling& one) { return one.is_called(unsigned_name(word)); };
    if (word == "*" || std::ranges::any_of(std::array{kEndpoints, kSlices, kMirroring}, is_meant)) {
      continue;
    }
    return fail("--controllers: {} is not one of {}, {} and {}", quote(word), kEndpoints.name,
                kSlices.name, kMirroring.name);
  }
  return {};
}

// The first mention decides, and "*" stands for those that have none.
bool is_enabled(const std::vector<std::string>& words, const Spelling& spelling) {
  for (const std::string& word : words) {
    if (spelling.is_called(unsigned_name(word))) return !word.starts_with('-');
  }
  return words.empty() || std::ranges::count(words, "*") != 0;
}

Result<> add_controller(Wiring& wiring, Controller controller, const Spelling& spelling,
                        const Settings::Pace& pace) {
  KEELSON_TRY(controller.concurrency, checked_count(spelling.concurrency_flag, pace.concurrency));
  if (pace.batch_period < 0s) return fail("--{} must not be negative", spelling.batch_flag);
  controller.batch_period = pace.batch_period;
  controller.quiet = true;
  wiring.controllers.push_back(std::move(controller));
  return {};
}

void add_pace_flags(std::vector<Flag>& flags, const Spelling& spelling, Settings::Pace& pace) {
  flags.push_back({std::string(spelling.concurrency_flag), &pace.concurrency,
                   fmt::format("How many Services {} writes at once", spelling.name)});
  flags.push_back({std::string(spelling.batch_flag), &pace.batch_period,
                   fmt::format("How long {} gathers changes before it writes", spelling.name)});
}

CacheOptions pod_cache() {
  const FieldSelector unfinished({{.field = "status.phase", .equal = false, .value = "Succeeded"},
                                  {.field = "status.phase", .equal = false, .value = "Failed"}});
  return {.query = {.resource = resources::pods(), .fields = unfinished},
          .projection = Pod::project,
          .indexes = {label_index()}};
}

Result<CacheOptions> slice_cache() {
  KEELSON_TRY(const auto ours, LabelSelector::parse(fmt::format("{} in ({},{})", kSliceManagerLabel,
                                                                kSliceManager, kMirrorManager)));
  return CacheOptions{.query = {.resource = slices_resource(), .labels = ours},
                      .indexes = {slice_index()}};
}

}  // namespace

std::vector<Flag> Settings::flags() {
  std::vector<Flag> all = {
      {.name = "controllers",
       .target = &controllers,
       .help =
           fmt::format("Which of {}, {} and {} to run: * is all (the default), -NAME turns one off",
                       kEndpoints.name, kSlices.name, kMirroring.name),
       .split_at_commas = true},
      {std::string(kSliceSizeFlag), &endpoints_per_slice, "The most endpoints put into one slice"},
      {std::string(kSubsetSizeFlag), &mirrored_per_subset,
       "The most addresses mirrored from one subset"}};
  add_pace_flags(all, kEndpoints, endpoints);
  add_pace_flags(all, kSlices, slices);
  add_pace_flags(all, kMirroring, mirroring);
  return all;
}

Result<Wiring> Settings::wiring(Timestamp started) const {
  KEELSON_CHECK(check_names(controllers));
  KEELSON_TRY(const auto slice_size, checked_count(kSliceSizeFlag, endpoints_per_slice));
  KEELSON_TRY(const auto subset_size, checked_count(kSubsetSizeFlag, mirrored_per_subset));
  const bool keeps_endpoints = is_enabled(controllers, kEndpoints);
  const bool keeps_slices = is_enabled(controllers, kSlices);
  const bool mirrors = is_enabled(controllers, kMirroring);

  Wiring wiring;
  if (keeps_endpoints) {
    KEELSON_CHECK(add_controller(wiring, endpoints_controller(started), kEndpoints, endpoints));
  }
  if (keeps_slices) {
    KEELSON_CHECK(add_controller(wiring, slice_controller(slice_size), kSlices, slices));
    wiring.caches.push_back({.query = {resources::nodes()}, .projection = project_node});
  }
  if (mirrors) {
    KEELSON_CHECK(add_controller(wiring, mirror_controller(subset_size), kMirroring, mirroring));
  }
  if (wiring.controllers.empty()) {
    return fail("--controllers turns on no controller: to run all but one, write *,-NAME");
  }

  wiring.caches.push_back({.query = {resources::services()}, .projection = project_service});
  if (keeps_endpoints || keeps_slices) wiring.caches.push_back(pod_cache());
  if (keeps_endpoints || mirrors) wiring.caches.push_back({.query = {endpoints_resource()}});
  if (keeps_slices || mirrors) {
    KEELSON_TRY(CacheOptions cache, slice_cache());
    wiring.caches.push_back(std::move(cache));
  }
  return wiring;
}

}  // namespace keelson::endpoints
