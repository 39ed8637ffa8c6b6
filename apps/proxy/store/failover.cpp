#include "apps/proxy/store/failover.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/client/transport.h"
#include "keelson/server/request.h"

namespace keelson::proxy {
namespace {

constexpr Duration kBetweenChecks = 1s;
// However many requests fail, checks are this far apart.
constexpr Duration kLeastCheckPause = 100ms;
constexpr Duration kCheckTimeout = 2s;
// A failed request waits this long for the monitor's verdict: for a check that is under way, and
// for the next. Each asks the active server and then the others.
constexpr Duration kVerdictTimeout = 4 * kCheckTimeout;
// How far one server's watch cache is taken to lag behind another's, at most.
constexpr Duration kLongestCacheLag = 30s;

bool is_object_read(const Attributes& asked) {
  return asked.is_resource && asked.is_read() && asked.subresource.empty();
}

// A GET of a subresource may start a command or reach a Pod, and so is not among these.
bool is_repeatable(const Attributes& asked) {
  if (!asked.is_resource) return asked.verb == "get";
  const bool is_review =
      asked.group == "authentication.k8s.io" || asked.group == "authorization.k8s.io";
  return is_review || is_object_read(asked);
}

// At resourceVersion 0 a server answers from its own cache, which may be behind what the last
// server has shown. This asks for the latest version instead.
std::string with_latest_version(const std::string& target, const Attributes& asked) {
  if (!is_object_read(asked) || asked.target.parameter("resourceVersion") != "0") return target;
  std::string latest = target.substr(0, target.find('?'));
  char separator = '?';
  for (const auto& [name, text] : asked.target.parameters) {
    // A streaming list must keep its resourceVersionMatch, and a list must not.
    const bool is_match = name == "resourceVersionMatch" && text == "NotOlderThan";
    if (name == "resourceVersion" || (is_match && asked.verb == "list")) continue;
    latest += fmt::format("{}{}={}", std::exchange(separator, '&'), http::escape(name),
                          http::escape(text));
  }
  return latest;
}

class FailoverTransport final : public http::Transport,
                                public std::enable_shared_from_this<FailoverTransport> {
 public:
  FailoverTransport(ApiServers servers, std::vector<std::shared_ptr<http::Transport>> transports)
      : servers_(std::move(servers)),
        transports_(std::move(transports)),
        active_(servers_.active.latest()) {
    following_.spawn(follow());
  }

  Task<Result<http::Response>> send(http::Request request) override {
    const std::shared_ptr<FailoverTransport> self = shared_from_this();
    const Attributes asked =
        Attributes::parse(request.method, request.target).value_or(Attributes());
    const bool may_repeat = is_repeatable(asked);
    for (std::size_t tries = 1;; ++tries) {
      const ActiveServer used = *active_;
      http::Request attempt = request;
      if (now() < used.since + kLongestCacheLag) {
        attempt.target = with_latest_version(request.target, asked);
      }
      Task<Result<http::Response>> sending = transports_[used.index]->send(std::move(attempt));
      if (may_repeat) sending = race(std::move(sending), until_moved<http::Response>(used.since));
      Result<http::Response> response = co_await sending;
      if (response) {
        if (asked.verb == "watch" && response->status == 200) {
          response->body =
              http::Body(std::make_unique<WatchBody>(self, used.since, std::move(response->body)));
        }
        co_return std::move(response);
      }
      if (active_->since == used.since) servers_.check_now.send(true);
      if ((!may_repeat && response.error().reason() != "Unsent") || tries == transports_.size() ||
          !co_await moves_on(used.since)) {
        co_return std::move(response);
      }
    }
  }

 private:
  class WatchBody final : public http::Body::Source {
   public:
    WatchBody(std::shared_ptr<FailoverTransport> owner, Instant since, http::Body body)
        : owner_(std::move(owner)), since_(since), body_(std::move(body)) {}

    Task<Result<std::string_view>> read() override {
      return race(owner_->until_moved<std::string_view>(since_), body_.read());
    }

   private:
    std::shared_ptr<FailoverTransport> owner_;
    Instant since_;
    http::Body body_;
  };

  Task<> follow() {
    while (true) {
      active_ = co_await servers_.active.next(active_);
      checked_.notify();
    }
  }

  template <class T>
  Task<Result<T>> until_moved(Instant since) {
    while (active_->since == since) co_await checked_.wait();
    co_return Error("the proxy has moved to another API server");
  }

  // Waits until the monitor has moved, or has checked the servers and stayed.
  Task<bool> moves_on(Instant since) {
    const Instant failed = now();
    while (active_->since == since && active_->checked < failed) {
      servers_.check_now.send(true);
      if (!co_await checked_.wait_until(failed + kVerdictTimeout)) break;
    }
    co_return active_->since != since;
  }

  ApiServers servers_;
  std::vector<std::shared_ptr<http::Transport>> transports_;
  std::shared_ptr<const ActiveServer> active_;
  Signal checked_;
  Scope following_;
};

}  // namespace

ServerMonitor::ServerMonitor(std::vector<std::string> urls,
                             std::vector<std::shared_ptr<http::Transport>> transports)
    : transports_(std::move(transports)),
      servers_{std::move(urls), Published<ActiveServer>(), check_now_.sender()} {
  running_.spawn(run());
}

Task<> ServerMonitor::run() {
  const metrics::Counter moves("keelson_proxy_failovers_total",
                               "Moves from one API server to another.");
  ActiveServer active;
  bool has_failed = false;
  for (bool is_asked = false;;) {
    active.checked = now();
    Health health = Health::unreachable;
    co_await check(active.index, &health);
    // One slow or failed check is forgiven, since every move makes the caches list again.
    const bool failed_before = std::exchange(has_failed, health != Health::ready);
    const bool is_lost = health == Health::unreachable || (has_failed && failed_before);
    const std::size_t chosen = is_lost ? co_await choose(active.index, health) : active.index;
    const bool has_moved = chosen != active.index;
    if (has_moved) {
      log::warning("moving to another API server",
                   {{"from", servers_.urls[active.index]}, {"to", servers_.urls[chosen]}});
      moves.add();
      active.index = chosen;
      active.since = now();
      has_failed = false;
    }
    if (has_moved || is_asked) servers_.active.publish(active);
    co_await sleep_until(std::max(now(), active.checked + kLeastCheckPause));
    is_asked = (co_await with_deadline(now() + kBetweenChecks, check_now_.receive())).has_value();
  }
}

Task<> ServerMonitor::check(std::size_t index, Health* health) const {
  http::Request request{.target = "/readyz", .headers = {{"user-agent", "keelson-proxy"}}};
  const std::optional<Result<http::Response>> reply =
      co_await with_deadline(now() + kCheckTimeout, transports_[index]->send(std::move(request)));
  if (!reply || !*reply) {
    *health = reply ? Health::unreachable : Health::silent;
  } else {
    // A server that is starting refuses callers until it has loaded their roles.
    *health = (*reply)->status == 200 ? Health::ready : Health::unready;
  }
}

// Takes the first other server that says that it is ready, or else one that does better.
Task<std::size_t> ServerMonitor::choose(std::size_t active, Health its_health) const {
  std::vector<Health> healths(transports_.size(), Health::unreachable);
  Signal ended;
  const auto check_one = [](const ServerMonitor* self, std::size_t index, Health* health,
                            Signal* signal) -> Task<> {
    co_await self->check(index, health);
    signal->notify();
  };
  Scope checks;
  for (std::size_t index = 0; index < healths.size(); ++index) {
    if (index != active) checks.spawn(check_one(this, index, &healths[index], &ended));
  }
  while (checks.size() > 0 && std::ranges::count(healths, Health::ready) == 0)
    co_await ended.wait();
  // A server that gives no answer is no better than one that refuses connections.
  const auto best = std::ranges::max_element(healths);
  const bool is_better = *best > std::max(its_health, Health::silent);
  co_return is_better ? static_cast<std::size_t>(best - healths.begin()) : active;
}

std::shared_ptr<http::Transport> make_failover_transport(
    ApiServers servers, std::vector<std::shared_ptr<http::Transport>> transports) {
  return std::make_shared<FailoverTransport>(std::move(servers), std::move(transports));
}

Result<std::vector<std::shared_ptr<http::Transport>>> connect_to_each(
    ClusterConfig config, const std::vector<std::string>& urls) {
  std::vector<std::shared_ptr<http::Transport>> transports;
  for (const std::string& url : urls) {
    config.connection.url = url;
    KEELSON_TRY(transports.emplace_back(), make_signed_transport(config));
  }
  return transports;
}

Result<std::shared_ptr<http::Transport>> connect_to_active(
    const ClusterConfig& config, const std::optional<ApiServers>& servers) {
  if (!servers) return make_signed_transport(config);
  KEELSON_TRY(auto transports, connect_to_each(config, servers->urls));
  return make_failover_transport(*servers, std::move(transports));
}

}  // namespace keelson::proxy
