#include "apps/endpoints/built_in.h"

#include <algorithm>
#include <deque>

#include "keelson/async/loop.h"
#include "keelson/async/signal.h"

#include "apps/endpoints/controller_names.h"
#include "apps/endpoints/names.h"

namespace keelson::endpoints {
namespace {

constexpr Duration kCheckPeriod = 5s;
constexpr Duration kWarningPeriod = 10min;
constexpr std::size_t kSampleSize = 3;

// The caches drop managedFields, so the latest few objects that changed are read again.
struct Sample {
  std::deque<std::pair<Resource, Key>> changed;
  Signal arrival;
};

bool is_kept_by(const Settings& settings, const Object& object) {
  if (object.kind() == endpoints_resource().kind) {
    return is_enabled(settings.controllers, kEndpointsController);
  }
  const std::string_view manager = object.labels()[kSliceManagerLabel].as_string();
  return (manager == kSliceManager && is_enabled(settings.controllers, kSliceController)) ||
         (manager == kMirrorManager && is_enabled(settings.controllers, kMirrorController));
}

bool has_built_in_write(const Object& object, Timestamp since) {
  return std::ranges::any_of(object.metadata()["managedFields"].items(), [&](const Value& entry) {
    const auto time = parse_timestamp(entry["time"].as_string());
    return entry["manager"].as_string() == "kube-controller-manager" && time && *time > since;
  });
}

}  // namespace

Task<Result<>> warn_of_built_in_controllers(Manager* manager, Settings settings) {
  co_await manager->leading();
  Runtime& runtime = manager->runtime();
  const Timestamp since = runtime.time();
  const auto sample = std::make_shared<Sample>();
  for (const Resource& resource : {endpoints_resource(), slices_resource()}) {
    runtime.listen(resource, [sample, resource](std::span<const Change> changes) {
      if (changes.empty() || !changes.back().after) return;
      sample->changed.emplace_back(resource, changes.back().after->key());
      if (sample->changed.size() > kSampleSize) sample->changed.pop_front();
      sample->arrival.notify();
    });
  }
  for (;;) {
    while (sample->changed.empty()) co_await sample->arrival.wait();
    co_await sleep_for(kCheckPeriod);
    for (const auto latest = std::exchange(sample->changed, {});
         const auto& [resource, key] : latest) {
      // The role may list and not get.
      const Query query{
          .resource = resource,
          .ns = std::string(key.ns()),
          .fields = FieldSelector({{.field = "metadata.name", .value = std::string(key.name())}}),
          .metadata_only = true};
      const Result<std::vector<Object>> found = co_await manager->client().list(query);
      if (!found || found->empty()) continue;
      const Object& object = found->front();
      if (!is_kept_by(settings, object) || !has_built_in_write(object, since)) continue;
      runtime.record({.about = object,
                      .reason = "BuiltInControllerRunning",
                      .message =
                          "kube-controller-manager writes this too. Turn its controllers "
                          "for endpoints off with --controllers, or stop keelson endpoints"});
      co_await sleep_for(kWarningPeriod);
      break;
    }
  }
}

}  // namespace keelson::endpoints
