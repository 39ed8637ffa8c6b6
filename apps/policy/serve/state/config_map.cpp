#include "apps/policy/serve/state/config_map.h"

#include <optional>

#include "keelson/base/log.h"
#include "keelson/cache/cache.h"

namespace keelson::policy::serve {
namespace {

std::shared_ptr<const Configuration> read_config_map(const Object* found, Runtime& runtime) {
  if (found == nullptr) return std::make_shared<const Configuration>(Configuration::defaults());
  Configuration configuration = Configuration::of((*found)["data"]);
  log::info("following Kyverno's configuration", {{"configmap", found->key().text()}});
  for (const std::string& problem : configuration.problems) {
    runtime.record({.about = *found,
                    .reason = "InvalidConfiguration",
                    .message = "this value is ignored: " + problem});
  }
  return std::make_shared<const Configuration>(std::move(configuration));
}

}  // namespace

Task<> follow_configuration(Client client, Runtime* runtime, Key config_map,
                            std::function<void(std::shared_ptr<const Configuration>)> take) {
  if (config_map.name().empty()) {
    take(read_config_map(nullptr, *runtime));
    co_return;
  }
  const Query query{.resource = resources::config_maps(),
                    .ns = std::string(config_map.ns()),
                    .fields = FieldSelector(
                        {{.field = "metadata.name", .value = std::string(config_map.name())}})};
  // A cache that is refused would be loading for ever, and no policy would come into force.
  for (bool is_forbidden = false;;) {
    const Result<std::vector<Object>> listed = co_await client.list(query);
    if (listed) break;
    if (listed.error().code() == 403 && !std::exchange(is_forbidden, true)) {
      log::warning(
          "may not read Kyverno's ConfigMap, so its settings do not hold: grant list and watch",
          {{"configmap", config_map.text()}});
      take(read_config_map(nullptr, *runtime));
    }
    co_await sleep_for(is_forbidden ? 30s : 1s);
  }
  Signal changed;
  const Cache cache(client, {.query = query},
                    [signal = &changed](std::span<const Change> /*changes*/) { signal->notify(); });
  for (std::optional<Value> taken;; co_await changed.wait()) {
    if (cache.state() == Cache::State::loading) continue;
    const Snapshot snapshot = cache.snapshot();
    const Object* found = snapshot.get(config_map);
    const Value content = found == nullptr ? Value() : Value::array({(*found)["data"]});
    if (std::exchange(taken, content) != content) take(read_config_map(found, *runtime));
  }
}

}  // namespace keelson::policy::serve
