#include "apps/proxy/authorization/authorizer.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/proxy/authorization/node_rules.h"
#include "apps/proxy/authorization/rbac.h"

namespace keelson::proxy::authorization {
namespace {

// A watch lasts a third of the bound, and must last two seconds to count as working.
constexpr Duration kLeastStaleness = 6s;
constexpr Duration kMostStaleness = 24h;

metrics::Counter decisions_by(std::string_view authorizer) {
  return {"keelson_proxy_authorizations_total",
          "Requests that were allowed locally, or left to a SubjectAccessReview.",
          {{"by", authorizer}}};
}

// In a cluster without the Node authorizer, the proxy would hand Secrets to Nodes that the server
// refuses. So the server is asked once about a right that every Node has from that authorizer.
Task<Result<>> confirm_node_authorizer(Client client) {
  const UserInfo node{.name = "system:node:keelson-probe", .groups = {"system:nodes"}};
  KEELSON_CO_TRY(const Attributes asked, Attributes::parse("GET", "/api/v1/nodes/keelson-probe"));
  Backoff backoff({.longest = 10s});
  while (true) {
    const Result<Decision> decision = co_await Access(client).authorize(node, asked);
    if (decision && decision->is_allowed) co_return Result<>();
    if (decision) {
      co_return fail(
          "--authorization-mode names Node, but the cluster does not let a Node read its own "
          "object: name only the authorizers that kube-apiserver has");
    }
    log::warning("cannot ask whether the cluster has the Node authorizer",
                 {{"cause", decision.error().message()}});
    co_await sleep_for(backoff.next());
  }
}

}  // namespace

std::vector<Flag> Options::flags() {
  return {{.name = "authorization-mode",
           .target = &modes,
           .help = "Node,RBAC if the cluster's authorizers begin so, to allow without asking it",
           .split_at_commas = true},
          {"authorization-max-staleness", &max_staleness,
           "How long roles and Pods are believed when their watch is silent or broken"}};
}

struct Authorizer::State {
  enum class Mode : std::uint8_t { node, rbac };

  bool has(Mode mode) const { return std::ranges::count(modes, mode) > 0; }

  std::vector<const Source*> sources() const {
    std::vector<const Source*> all;
    if (has(Mode::node)) all = graph.sources();
    if (has(Mode::rbac)) std::ranges::copy(rbac.sources(), std::back_inserter(all));
    return all;
  }

  std::vector<Mode> modes;
  Duration max_staleness{};
  NodeGraph graph;
  Rbac rbac;
  Published<bool> is_node_confirmed;
  metrics::Counter by_node = decisions_by("Node");
  metrics::Counter by_rbac = decisions_by("RBAC");
  metrics::Counter by_review = decisions_by("review");
};

Result<Authorizer> Authorizer::make(const Options& options) {
  if (options.max_staleness < kLeastStaleness || options.max_staleness > kMostStaleness) {
    return fail("--authorization-max-staleness {} is not between 6s and 24h",
                format_duration(options.max_staleness));
  }
  if (options.modes.empty()) return Authorizer();
  auto state = std::make_shared<State>();
  state->max_staleness = options.max_staleness;
  for (const std::string& mode : options.modes) {
    if (mode != "Node" && mode != "RBAC") {
      return fail(
          "--authorization-mode: {} is not supported. Name only Node and RBAC, and only if the "
          "cluster's authorizers begin with them; the API server is asked for the rest",
          quote(mode));
    }
    state->modes.push_back(mode == "Node" ? State::Mode::node : State::Mode::rbac);
  }
  Authorizer authorizer;
  authorizer.state_ = std::move(state);
  return authorizer;
}

Task<Result<>> Authorizer::run(Client client) const { return follow(state_, std::move(client)); }

Task<Result<>> Authorizer::follow(std::shared_ptr<const State> state, Client client) {
  Scope watches;
  if (state) {
    if (state->has(State::Mode::node)) {
      KEELSON_CO_CHECK(co_await confirm_node_authorizer(client));
      state->is_node_confirmed.publish(true);
    }
    ClientOptions options = client.options();
    options.protobuf = true;
    for (const Source* source : state->sources()) {
      watches.spawn(source->follow(client.with(options), state->max_staleness));
    }
  }
  co_await sleep_until(Instant::max());
  co_return Result<>();
}

bool Authorizer::is_ready() const {
  return !state_ || std::ranges::all_of(state_->sources(), &Source::has_loaded);
}

std::optional<Decision> Authorizer::operator()(const UserInfo& user,
                                               const Attributes& asked) const {
  if (!state_) return std::nullopt;
  for (const State::Mode mode : state_->modes) {
    if (mode == State::Mode::rbac) {
      std::optional<std::string> reason = state_->rbac.allows(user, asked);
      if (!reason) continue;
      state_->by_rbac.add();
      return Decision{.is_allowed = true, .reason = *std::move(reason)};
    }
    if (node_authorizer_allows(state_->graph, user, asked) && *state_->is_node_confirmed.latest()) {
      state_->by_node.add();
      return Decision{.is_allowed = true};
    }
  }
  state_->by_review.add();
  return std::nullopt;
}

}  // namespace keelson::proxy::authorization
