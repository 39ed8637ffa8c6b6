#include "keelson/server/chain.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "src/server/chain/bearer_token.h"
#include "src/server/chain/certificate_user.h"
#include "src/server/chain/chain_metrics.h"
#include "src/server/chain/cors.h"
#include "src/server/chain/impersonator.h"
#include "src/server/chain/response_tracking.h"

namespace keelson {
namespace {

using server::Filter;
// A filter's answer, when it does not let the request pass.
using Refusal = std::optional<http::Response>;

constexpr std::size_t kMaxAuditIdBytes = 128;

std::string audit_id_for(const http::Headers& headers) {
  const std::string_view given = trim(headers.get("audit-id").substr(0, kMaxAuditIdBytes));
  if (!given.empty()) return std::string(given);
  const auto bits = [](unsigned count) {
    return static_cast<std::uint64_t>(random_fraction() * 0x1p48) >> (48U - count);
  };
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", bits(32), bits(16), bits(12),
                     0x8000U | bits(14), bits(48));
}

// HTTP/2 delivers a space at either end of a value, which could not be forwarded. An impersonation
// with one is refused later, since to trim it would name another user.
void trim_values(http::Headers& headers) {
  const auto is_padded = [](const http::Headers::Field& field) {
    return trim(field.value).size() != field.value.size() &&
           !field.name.starts_with("impersonate-");
  };
  if (std::ranges::none_of(headers.fields(), is_padded)) return;
  http::Headers trimmed;
  for (const http::Headers::Field& field : headers.fields()) {
    trimmed.add(field.name, is_padded(field) ? trim(field.value) : field.value);
  }
  headers = std::move(trimmed);
}

http::Response too_many_requests() {
  return status_reply(429, "TooManyRequests", "Too many requests, please try again later.",
                      Value::map({{"retryAfterSeconds", 1}}));
}

}  // namespace

struct Chain::State {
  ChainOptions options;
  Access access;
  std::unique_ptr<server::Impersonator> impersonator;
  server::Cors cors;
  audit::Sink sink;
  Endpoint endpoint;
  PrefixLength prefix_length;
  std::shared_ptr<FlowControl> flow_control;
  OwnerThread owner;
  server::ChainMetrics metrics;
  Instant quiet_until;
};

// The state of one request as it goes through the filters.
class Chain::InFlightRequest {
 public:
  static Task<http::Response> answer(std::shared_ptr<State> chain, http::Incoming incoming) {
    InFlightRequest in_flight(chain.get(), std::move(incoming));
    const Call& call = in_flight.call_;
    const std::string_view given = trim(call.request.headers.get("origin"));
    const std::string origin(chain->cors.allows(given) ? given : std::string_view());
    const std::string audit_id = call.audit_id;
    http::Response reply = !origin.empty() && call.request.method == "OPTIONS"
                               ? http::Response{.status = 204}
                               : co_await in_flight.within_timeout();
    reply.headers.set("audit-id", audit_id);
    if (!reply.headers.contains("cache-control"))
      reply.headers.add("cache-control", "no-cache, private");
    if (server::has_space_before_token(call.request.headers)) {
      reply.headers.add("warning",
                        R"(299 - "the provided Authorization header contains extra space before )"
                        R"(the bearer token, and is ignored")");
    }
    if (!origin.empty()) server::Cors::add_headers(reply.headers, origin);
    chain->metrics.answered(call.attributes, reply.status);
    co_return reply;
  }

 private:
  InFlightRequest(State* chain, http::Incoming incoming)
      : chain_(chain), body_(std::move(incoming.body)) {
    chain->owner.check();
    const std::size_t prefix = chain->prefix_length ? chain->prefix_length(incoming.target) : 0;
    call_.prefix = incoming.target.substr(0, prefix);
    incoming.target.erase(0, prefix);
    if (prefix > 0 && !incoming.target.starts_with('/')) incoming.target.insert(0, "/");
    call_.audit_id = audit_id_for(incoming.headers);
    call_.peer = std::move(incoming.peer);
    call_.request = {.method = std::move(incoming.method),
                     .target = std::move(incoming.target),
                     .headers = std::move(incoming.headers)};
    server::move_websocket_token(call_.request.headers);
  }

  Task<http::Response> within_timeout() {
    const Result<Instant> deadline = read_target();
    if (!deadline) {
      co_return co_await record_unknown_caller(
          status_reply(400, "BadRequest", deadline.error().message()));
    }
    const bool is_long_running = call_.attributes.is_long_running();
    // When the deadline passes, the filters and the endpoint are destroyed before this returns, so
    // they cannot touch the audit event any more.
    std::optional<http::Response> reply =
        is_long_running ? co_await filter() : co_await with_deadline(*deadline, filter());
    const bool is_in_time = reply.has_value();
    if (!reply) {
      reply = status_reply(504, "Timeout",
                           "Timeout: request did not complete within the allotted timeout",
                           Value::map());
    }
    if (audit_context_) {
      audit_context_->read_response_head(*reply, is_long_running);
      if (is_long_running) co_await audit_context_->record_start(&*reply);
      if (reply->body.length() == 0 && !reply->tunnel) co_await audit_context_->finish();
    }
    server::track_response(*reply, std::move(place_), std::move(audit_context_),
                           is_long_running || !is_in_time ? Instant::max() : *deadline);
    co_return *std::move(reply);
  }

  // Gives the deadline.
  Result<Instant> read_target() {
    KEELSON_TRY(call_.attributes, Attributes::parse(call_.request.method, call_.request.target));
    const std::string_view asked = call_.attributes.target.parameter("timeout");
    if (!asked.empty() && !call_.attributes.is_long_running()) {
      const Result<Duration> parsed = parse_duration(asked);
      if (!parsed) return parsed.error().within("invalid timeout specified in the request URL");
      if (*parsed > 0s) timeout_ = std::min(timeout_, *parsed);
    }
    return since_ + timeout_;
  }

  Task<http::Response> filter() {
    if (Refusal refusal = passed(Filter::authentication, co_await authenticate())) {
      co_return co_await record_unknown_caller(*std::move(refusal));
    }
    Refusal refusal = passed(Filter::audit, co_await begin_audit());
    if (!refusal) refusal = passed(Filter::impersonation, co_await impersonate());
    if (!refusal && is_flow_controlled()) {
      co_return co_await chain_->flow_control->run(&call_, timeout_, authorize_and_answer());
    }
    if (!refusal && !call_.attributes.is_long_running()) refusal = take_place();
    if (refusal) co_return *std::move(refusal);
    co_return co_await authorize_and_answer();
  }

  bool is_flow_controlled() const {
    return chain_->flow_control && !is_open_to_all() &&
           (call_.attributes.verb == "watch" || !call_.attributes.is_long_running()) &&
           chain_->flow_control->is_on();
  }

  Task<http::Response> authorize_and_answer() {
    // The time in a queue is not authorization's.
    since_ = now();
    Refusal refusal = passed(Filter::authorization, co_await authorize());
    if (!refusal) refusal = co_await read_body();
    if (refusal) co_return *std::move(refusal);
    co_return passed(Filter::handler, co_await chain_->endpoint(&call_));
  }

  template <class T>
  T passed(Filter filter, T result) {
    const Instant present = now();
    chain_->metrics.passed(filter, present - std::exchange(since_, present));
    return result;
  }

  server::CertificateUser read_certificate_user() {
    http::Headers& headers = call_.request.headers;
    const FrontProxyOptions& options = chain_->options.front_proxy;
    if (!options.is_on()) {
      return call_.peer ? server::certificate_user(*call_.peer, nullptr, headers)
                        : server::CertificateUser();
    }
    const std::shared_ptr<const FrontProxyOptions::Loaded> loaded = options.loaded.latest();
    server::CertificateUser certified;
    if (call_.peer)
      certified = server::certificate_user(*call_.peer, &loaded->front_proxy, headers);
    server::remove_front_proxy_headers(loaded->front_proxy, headers);
    return certified;
  }

  Task<Refusal> authenticate() {
    const server::CertificateUser certified = read_certificate_user();
    trim_values(call_.request.headers);
    const std::string_view token = server::bearer_token_in(call_.request.headers);
    if (certified.user) {
      call_.credential = Call::Credential::certificate;
      call_.is_from_front_proxy = certified.is_from_front_proxy;
      call_.caller = certified.user;
    } else if (!token.empty()) {
      const auto user = co_await chain_->access.authenticate(token);
      if (!user) co_return unanswered("authenticate", user.error());
      call_.credential = Call::Credential::token;
      call_.caller = *user;
    } else if (!certified.is_refused && (is_open_to_all() || takes_anonymous())) {
      call_.caller = std::make_shared<const UserInfo>(
          UserInfo{.name = "system:anonymous", .groups = {"system:unauthenticated"}});
    }
    if (!call_.caller) co_return status_reply(401, "Unauthorized", "Unauthorized");
    call_.user = call_.caller;
    co_return std::nullopt;
  }

  Task<http::Response> record_unknown_caller(http::Response refusal) {
    call_.caller = std::make_shared<const UserInfo>();
    const auto audit_context = server::AuditContext::begin(chain_->sink, call_, received_);
    if (!audit_context) co_return refusal;
    audit_context->abandon();
    audit_context->read_response_head(refusal, false);
    co_await audit_context->record_start(&refusal);
    co_return refusal;
  }

  Task<Refusal> begin_audit() {
    audit_context_ = server::AuditContext::begin(chain_->sink, call_, received_);
    if (!audit_context_) co_return std::nullopt;
    call_.draft = &audit_context_->draft();
    if (audit_context_->wants_response_body()) call_.request.headers.remove("accept-encoding");
    if (co_await audit_context_->record(audit::Stage::request_received)) co_return std::nullopt;
    co_return status_reply(500, "InternalError",
                           "Internal error occurred: failed to store audit event");
  }

  Task<Refusal> impersonate() {
    Result<server::Impersonator::Outcome> outcome = co_await chain_->impersonator->decide(&call_);
    if (!outcome) co_return unanswered("authorize", outcome.error());
    if (!outcome->allowed) co_return std::move(outcome->refusal);
    call_.user = std::make_shared<const UserInfo>(std::move(outcome->allowed->user));
    if (!audit_context_) co_return std::nullopt;
    audit::Draft& draft = audit_context_->draft();
    draft.set({"impersonatedUser"}, call_.user->to_value());
    if (const std::string& constraint = outcome->allowed->constraint; !constraint.empty()) {
      draft.set({"authenticationMetadata", "impersonationConstraint"}, constraint);
    }
    co_return std::nullopt;
  }

  Refusal take_place() {
    if (is_open_to_all()) return std::nullopt;
    const bool reads = call_.attributes.is_read();
    const ChainOptions& options = chain_->options;
    const ConcurrencyLimit& count = reads ? options.reads_in_flight : options.writes_in_flight;
    const std::int64_t limit = reads ? options.max_reads_in_flight : options.max_writes_in_flight;
    const bool is_exempt = limit <= 0 || call_.user->is_in("system:masters");
    place_ = is_exempt ? count.try_enter() : count.try_enter(limit);
    return place_ ? Refusal() : too_many_requests();
  }

  Task<Refusal> authorize() {
    if (!call_.prefix.empty()) co_return std::nullopt;
    Result<Decision> decision = Decision{.is_allowed = true};
    if (!is_open_to_all() && !call_.user->is_in("system:masters")) {
      decision = co_await chain_->access.authorize(*call_.user, call_.attributes);
    }
    if (!decision) {
      call_.annotate("authorization.k8s.io/reason", "internal error");
      if (decision.error().reason() == kEvaluationError) {
        co_return evaluation_error_reply(call_.request.target, decision.error());
      }
      co_return unanswered("authorize", decision.error());
    }
    call_.annotate("authorization.k8s.io/decision", decision->is_allowed ? "allow" : "forbid");
    call_.annotate("authorization.k8s.io/reason", decision->reason);
    if (decision->is_allowed) co_return std::nullopt;
    co_return forbidden_reply(*call_.user, call_.attributes, decision->reason);
  }

  Task<Refusal> read_body() {
    if (body_.length() == 0 || !takes_body()) co_return std::nullopt;
    // A long-running request does not count as in flight and has no deadline. While its body is
    // read it needs both, or slow uploads could hold memory without bound.
    const bool borrows_place = call_.attributes.is_long_running();
    if (Refusal refusal = borrows_place ? take_place() : Refusal()) co_return refusal;
    const std::size_t limit = chain_->options.max_body_bytes;
    auto bytes = co_await with_timeout(chain_->options.request_timeout, body_.read_all(limit));
    if (borrows_place) place_.reset();
    if (!bytes && bytes.error().reason() == "TooLarge") {
      co_return status_reply(413, "RequestEntityTooLarge",
                             fmt::format("Request entity too large: limit is {}", limit));
    }
    if (!bytes) co_return status_reply(400, "BadRequest", bytes.error().message());
    call_.request.body = *std::move(bytes);
    if (audit_context_) audit_context_->read_request(call_);
    co_return std::nullopt;
  }

  // The body of a read is ignored. Otherwise anyone who may read could hold an in-flight slot, and
  // megabytes, with a body that never ends.
  bool takes_body() const {
    const std::string& method = call_.request.method;
    return !is_open_to_all() &&
           ((method != "GET" && method != "HEAD") || call_.attributes.subresource == "proxy");
  }

  // The chain does not authorize a call with a prefix, so it refuses anonymous ones. Otherwise
  // anyone could make it buffer a body.
  bool takes_anonymous() const { return chain_->options.anonymous_auth && call_.prefix.empty(); }

  bool is_open_to_all() const {
    const std::string& path = call_.attributes.target.path;
    return call_.prefix.empty() && (path == "/healthz" || path == "/livez" || path == "/readyz");
  }

  // The cause goes to the log, since the caller may be anyone.
  http::Response unanswered(std::string_view action, const Error& error) const {
    if (error.code() == 429) return too_many_requests();
    const std::string message =
        fmt::format("cannot {} the request: the cluster gave no review", action);
    if (now() >= chain_->quiet_until) {
      chain_->quiet_until = now() + 5s;
      log::warning(message, {{"error", error.message()}});
    }
    return status_reply(503, "ServiceUnavailable", message);
  }

  State* chain_;
  http::Body body_;
  Timestamp received_ = std::chrono::system_clock::now();
  Instant since_ = now();
  Duration timeout_ = chain_->options.request_timeout;
  Call call_;
  ConcurrencyLimit::Place place_;
  std::unique_ptr<server::AuditContext> audit_context_;
};

Result<Chain> Chain::make(Client client, ChainOptions options, audit::Sink sink, Endpoint endpoint,
                          PrefixLength prefix_length, ChainHooks hooks) {
  if (options.request_timeout <= 0s || options.request_timeout > 24h) {
    return fail("--request-timeout {} is not between 0 and 24h",
                format_duration(options.request_timeout));
  }
  KEELSON_TRY(server::Cors cors, server::Cors::compile(options.cors_allowed_origins));
  const std::optional<bool> is_constrained = parse_boolean(options.constrained_impersonation);
  if (!is_constrained && options.constrained_impersonation != "auto") {
    return fail("--constrained-impersonation {} is not true, false or auto",
                quote(options.constrained_impersonation));
  }
  Access access(client, options.access, std::move(hooks.authorizer));
  auto impersonator =
      std::make_unique<server::Impersonator>(std::move(client), access, is_constrained);
  return Chain(std::make_shared<State>(std::move(options), std::move(access),
                                       std::move(impersonator), std::move(cors), std::move(sink),
                                       std::move(endpoint), std::move(prefix_length),
                                       std::move(hooks.flow_control)));
}

Task<http::Response> Chain::operator()(http::Incoming incoming) const {
  return InFlightRequest::answer(state_, std::move(incoming));
}

}  // namespace keelson
