#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/concurrency_limit.h"
#include "keelson/command/command.h"
#include "keelson/http/server.h"
#include "keelson/server/access.h"
#include "keelson/server/audit.h"
#include "keelson/server/front_proxy.h"
#include "keelson/server/request.h"

namespace keelson {

// A request that has passed the chain. One loop; it lasts until the endpoint's task ends.
struct Call {
  using OneLoop = void;
  enum class Credential : std::uint8_t { none, token, certificate };

  // Adds an annotation to the audit event, if the request has one.
  void annotate(std::string_view name, std::string_view text) const {
    if (draft != nullptr) draft->annotate(name, text);
  }

  // The request as it was sent, credentials included, but that `prefix` is removed from the target,
  // a token among the WebSocket subprotocols has moved to the Authorization header, a front proxy's
  // headers are gone, and no header's value has a space at either end.
  http::Request request;
  std::string prefix;
  Attributes attributes;
  std::shared_ptr<const http::Peer> peer;
  Credential credential = Credential::none;
  std::shared_ptr<const UserInfo> caller;
  // The user whom the caller impersonates, or else the caller.
  std::shared_ptr<const UserInfo> user;
  std::string audit_id;
  audit::Draft* draft = nullptr;
  // Flow control may set this. An endpoint awaits it before work that follows a wait which many
  // calls end together.
  std::function<Task<>()> take_turn;
  // A front proxy named the caller. The credential is then that proxy's certificate.
  bool is_from_front_proxy = false;
};

// With kube-apiserver's flags and defaults. A plain value.
struct ChainOptions {
  std::vector<Flag> flags();

  Duration request_timeout = 60s;
  std::vector<std::string> cors_allowed_origins;
  // A request without credentials is from system:anonymous, and not a 401.
  bool anonymous_auth = true;
  // 0 is no limit.
  std::int64_t max_reads_in_flight = 400;
  std::int64_t max_writes_in_flight = 200;
  std::size_t max_body_bytes = 3U << 20U;
  AccessOptions access;
  // Chains that are made from copies of these options count their requests together.
  ConcurrencyLimit reads_in_flight;
  ConcurrencyLimit writes_in_flight;
  // The program must load it, and give its authorities to the server.
  FrontProxyOptions front_proxy;
  // "true", "false", or "auto" to go by the cluster's version.
  std::string constrained_impersonation = "auto";
};

// Takes the place of the limits in flight, as API Priority and Fairness does. One loop.
class FlowControl {
 public:
  using OneLoop = void;

  virtual ~FlowControl() = default;
  // While this is false, the limits in flight apply.
  virtual bool is_on() = 0;
  // Awaits `rest`, which authorizes and answers the call, once the call may run, or else refuses
  // it. `timeout` is the request's. It sees watches too, but not logs, tunnels or health checks.
  virtual Task<http::Response> run(Call* call, Duration timeout, Task<http::Response> rest) = 0;
};

// What a program may add to one loop's chain. One loop.
struct ChainHooks {
  using OneLoop = void;

  // It is asked before the cluster, also about the rights to impersonate.
  LocalAuthorizer authorizer;
  std::shared_ptr<FlowControl> flow_control;
};

// kube-apiserver's filters, in its order: audit id, timeout, CORS, authentication, audit,
// impersonation, limits in flight and authorization. It fails closed. /healthz, /livez and /readyz
// are open to all. One loop; copies are the same chain.
class Chain {
 public:
  using OneLoop = void;

  // Its task is cancelled at the timeout, before the audit event is sealed.
  using Endpoint = std::function<Task<http::Response>(Call*)>;
  // Returns the length of the target's prefix that is not part of the Kubernetes API, such as
  // "/clusters/a", or 0. The chain does not authorize a call with a prefix: the endpoint must, in
  // the cluster that the prefix names. Such a call is never anonymous.
  using PrefixLength = std::function<std::size_t(std::string_view target)>;

  // `client` reaches the cluster that authenticates and authorizes the callers.
  static Result<Chain> make(Client client, ChainOptions options, audit::Sink sink,
                            Endpoint endpoint, PrefixLength prefix_length = {},
                            ChainHooks hooks = {});

  // An http::Handler.
  Task<http::Response> operator()(http::Incoming incoming) const;

 private:
  struct State;
  class InFlightRequest;
  explicit Chain(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace keelson
