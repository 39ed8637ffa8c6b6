#include "apps/proxy/fleet/members/health.h"

#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::proxy::fleet {
namespace {

// The caches are looked at this often, which sends no request.
constexpr Duration kHealthPeriod = 1s;
constexpr Duration kProbeReadyEvery = 15s;
constexpr Duration kProbeUnreadyEvery = 3s;
constexpr Duration kProbeTimeout = 10s;

// Every request to a member begins with an access review, so one of those is the probe. It finds a
// server that has stalled, and credentials or rights that are gone, while watches stay open.
Task<Result<Value>> probe_reviews(const Client& client) {
  http::Request request{.method = "POST",
                        .target = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                        .headers = {{"content-type", "application/json"}},
                        .body = R"({"spec":{"user":"keelson-proxy-probe",)"
                                R"("nonResourceAttributes":{"verb":"get","path":"/readyz"}}})"};
  return with_timeout(kProbeTimeout, client.call(std::move(request)));
}

std::string_view reason_for(const Error& error) {
  if (error.code() == 401) return "Unauthorized";
  return error.code() == 403 ? "Forbidden" : "Unreachable";
}

MemberHealth health_of_caches(const CachedResources& cached) {
  MemberHealth health{.reason = ""};
  std::vector<std::string> loading;
  std::vector<std::string> failing;
  for (const auto& handle : cached.handles) {
    const std::shared_ptr<const StoreSnapshot> snapshot = handle->snapshots.latest();
    if (snapshot->state == StoreSnapshot::State::absent) continue;
    ++health.resources;
    health.objects += snapshot->contents.size();
    if (snapshot->is_disconnected || snapshot->state == StoreSnapshot::State::loading) {
      (snapshot->is_disconnected ? failing : loading)
          .push_back(handle->layout->resource().qualified_name());
    }
  }
  if (!failing.empty()) {
    health.reason = "WatchFailing";
    health.message = "cannot watch " + join(failing, ", ");
  } else if (!loading.empty()) {
    health.reason = "Loading";
    health.message = "listing " + join(loading, ", ");
  } else if (cached.unresolved > 0) {
    health.reason = "Loading";
    health.message = fmt::format("cannot list {} of its resources yet: the proxy's log says why",
                                 cached.unresolved);
  }
  return health;
}

}  // namespace

Value MemberHealth::to_value(std::string_view name) const {
  const Value entry = Value::map({{"name", name},
                                  {"ready", is_ready()},
                                  {"since", format_timestamp(since)},
                                  {"resources", resources},
                                  {"objects", objects}});
  return is_ready() ? entry : entry.with("reason", reason).with("message", message);
}

HealthMonitor::HealthMonitor(std::string name)
    : name_(std::move(name)),
      unready_("keelson_proxy_member_unready", "1 while a member cluster is not ready.",
               {{"member", name_}}),
      objects_("keelson_proxy_member_objects", "Cached objects of a member cluster.",
               {{"member", name_}}) {
  count(*published_.latest(), 1);
}

// A series cannot be removed, so those of a member that has left go back to 0.
HealthMonitor::~HealthMonitor() { count(*published_.latest(), -1); }

void HealthMonitor::set_invalid(const Error& error) {
  publish({.reason = "InvalidConfiguration", .message = error.message()});
}

void HealthMonitor::start(Client client, ClusterHandle cluster,
                          std::optional<Published<DiscoveredResources>> discovered) {
  following_.spawn(follow(std::move(client), std::move(cluster), std::move(discovered)));
}

Task<> HealthMonitor::follow(Client client, ClusterHandle cluster,
                             std::optional<Published<DiscoveredResources>> discovered) {
  Result<Value> probed;
  Instant probe_at = now();
  std::string reason_at_probe;
  while (true) {
    const std::string reason = health_of_caches(*cluster.resources.latest()).reason;
    if (now() >= probe_at || reason != reason_at_probe) {
      reason_at_probe = reason;
      probed = co_await probe_reviews(client);
      probe_at = now() + (probed && reason.empty() ? kProbeReadyEvery : kProbeUnreadyEvery);
    }
    MemberHealth next = health_of_caches(*cluster.resources.latest());
    if (!probed) {
      next.reason = reason_for(probed.error());
      next.message = probed.error().message();
    } else if (const auto found = discovered ? discovered->latest() : nullptr;
               found && !found->is_known) {
      next.reason = "Loading";
      next.message = found->failure.empty() ? "discovering its resources" : found->failure;
    }
    publish(std::move(next));
    co_await sleep_for(kHealthPeriod);
  }
}

void HealthMonitor::publish(MemberHealth next) {
  const std::shared_ptr<const MemberHealth> last = published_.latest();
  if (next.reason == last->reason) {
    next.since = last->since;
  } else if (next.is_ready()) {
    log::info("a member is ready", {{"cluster", name_}});
  } else {
    log::warning("a member is not ready",
                 {{"cluster", name_}, {"reason", next.reason}, {"cause", next.message}});
  }
  // A member and its replacement share the series for a moment, so each adds its own difference.
  unready_.add(static_cast<double>(last->is_ready()) - static_cast<double>(next.is_ready()));
  objects_.add(static_cast<double>(next.objects) - static_cast<double>(last->objects));
  published_.publish(std::move(next));
}

void HealthMonitor::count(const MemberHealth& health, double sign) const {
  unready_.add(health.is_ready() ? 0 : sign);
  objects_.add(sign * static_cast<double>(health.objects));
}

}  // namespace keelson::proxy::fleet
