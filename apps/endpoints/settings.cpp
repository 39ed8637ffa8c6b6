#include "apps/endpoints/settings.h"

#include <algorithm>
#include <array>

#include "apps/endpoints/controller_names.h"
#include "apps/endpoints/endpoints_controller.h"
#include "apps/endpoints/mirror_controller.h"
#include "apps/endpoints/slice_controller.h"

namespace keelson::endpoints {
namespace {

// The names of one controller's flags.
struct FlagNames {
  std::string_view controller;
  std::string_view concurrency;
  std::string_view batch_period;
};

constexpr FlagNames kEndpoints{kEndpointsController.name, "concurrent-endpoint-syncs",
                               "endpoint-updates-batch-period"};
constexpr FlagNames kSlices{kSliceController.name, "concurrent-service-endpoint-syncs",
                            "endpointslice-updates-batch-period"};
constexpr FlagNames kMirroring{kMirrorController.name,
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

Result<Controller> paced(Controller controller, const FlagNames& names,
                         const Settings::Pace& pace) {
  KEELSON_TRY(controller.concurrency, checked_count(names.concurrency, pace.concurrency));
  if (pace.batch_period < 0s) return fail("--{} must not be negative", names.batch_period);
  controller.batch_period = pace.batch_period;
  controller.quiet = true;
  return controller;
}

void add_pace_flags(std::vector<Flag>& flags, const FlagNames& names, Settings::Pace& pace) {
  flags.push_back({std::string(names.concurrency), &pace.concurrency,
                   fmt::format("How many Services {} writes at once", names.controller)});
  flags.push_back({std::string(names.batch_period), &pace.batch_period,
                   fmt::format("How long {} gathers changes before it writes", names.controller)});
}

}  // namespace

std::vector<Flag> Settings::flags() {
  std::vector<Flag> all = tuning_flags();
  all.insert(all.begin(),
             {.name = "controllers",
              .target = &controllers,
              .help = fmt::format(
                  "Which of {}, {} and {} to run: * is all (the default), -NAME turns one off",
                  kEndpoints.controller, kSlices.controller, kMirroring.controller),
              .split_at_commas = true});
  return all;
}

std::vector<Flag> Settings::tuning_flags() {
  std::vector<Flag> all = {
      {std::string(kSliceSizeFlag), &endpoints_per_slice, "The most endpoints put into one slice"},
      {std::string(kSubsetSizeFlag), &mirrored_per_subset,
       "The most addresses mirrored from one subset"}};
  add_pace_flags(all, kEndpoints, endpoints);
  add_pace_flags(all, kSlices, slices);
  add_pace_flags(all, kMirroring, mirroring);
  return all;
}

Result<std::vector<Controller>> Settings::make_controllers(Timestamp started) const {
  KEELSON_TRY(const auto enabled,
              enabled_controllers(controllers, std::array{kEndpointsController, kSliceController,
                                                          kMirrorController}));
  KEELSON_TRY(const auto slice_size, checked_count(kSliceSizeFlag, endpoints_per_slice));
  KEELSON_TRY(const auto subset_size, checked_count(kSubsetSizeFlag, mirrored_per_subset));

  std::vector<Controller> made;
  const auto add = [&](Controller controller, const FlagNames& names,
                       const Pace& pace) -> Result<> {
    if (std::ranges::count(enabled, names.controller) == 0) return {};
    KEELSON_TRY(Controller with_pace, paced(std::move(controller), names, pace));
    made.push_back(std::move(with_pace));
    return {};
  };
  KEELSON_CHECK(add(endpoints_controller(started, edit_verb), kEndpoints, endpoints));
  KEELSON_CHECK(add(slice_controller({slice_size, edit_verb}), kSlices, slices));
  KEELSON_CHECK(add(mirror_controller({subset_size, edit_verb}), kMirroring, mirroring));
  return made;
}

}  // namespace keelson::endpoints
