#include "apps/controller_manager/limits/autoscaler/scale.h"

#include "keelson/api/paths.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/workloads/listed_scale.h"

namespace keelson::controller_manager::limits {

Task<Result<TargetScale>> TargetScale::read(Client client, Resource resource, Key key,
                                            bool is_dry_run) {
  // The path would leave the namespace out, and so reach what its users have no right to scale.
  if (!resource.namespaced) co_return fail("{} are not in a namespace", resource.qualified_name());
  KEELSON_CO_TRY(const std::string path, api_path(resource, key.ns(), key.name(), "scale"));
  Result<Value> body = co_await client.call({.target = path});
  if (!body && body.error().code() == 403 && is_dry_run)
    body = co_await scale_from_lists(client, resource, key);
  KEELSON_CO_CHECK(body);
  if (!body->is_map())
    co_return fail("{} {} not found", resource.qualified_name(), quote(key.name()));
  co_return TargetScale{.resource = resource, .key = key, .body = *body};
}

Task<Result<>> write_scale(View view, Client client, Object autoscaler, TargetScale scale,
                           std::int64_t replicas) {
  // Any change to the target, even to its status, makes the write conflict.
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    const Value version = scale.body["metadata"]["resourceVersion"];
    const Object target = Object::make(scale.resource, scale.key.ns(), scale.key.name())
                              .with({"metadata", "uid"}, scale.uid())
                              .with({"metadata", "resourceVersion"}, version);
    Plan plan;
    if (replicas < scale.replicas()) plan.require_unchanged(autoscaler);
    plan.put(target, "scale", scale.body.with({"spec", "replicas"}, replicas));
    const Result<> written = co_await view.execute(std::move(plan));
    if (written || written.error().code() != 409 || attempt == kAttempts) co_return written;
    KEELSON_CO_TRY(TargetScale fresh,
                   co_await TargetScale::read(client, scale.resource, scale.key, false));
    // If the target is as it was, it is the autoscaler that has changed.
    if (fresh.uid() != scale.uid() || fresh.replicas() != scale.replicas() ||
        fresh.body["metadata"]["resourceVersion"] == version) {
      co_return Error(written.error().message(), kOutdated, 409);
    }
    scale = std::move(fresh);
  }
}

}  // namespace keelson::controller_manager::limits
