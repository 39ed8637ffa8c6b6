#include "src/server/chain/impersonator.h"

#include "keelson/async/loop.h"
#include "keelson/base/text.h"

namespace keelson::server {
namespace {

// The first minor version of Kubernetes that has constrained impersonation by default.
constexpr std::int64_t kConstrainedSince = 36;

std::int64_t minor_version_in(const Value& version) {
  std::string_view text = version["emulationMinor"].as_string();
  if (text.empty()) text = version["minor"].as_string();
  // Some providers write "36+".
  return parse_integer(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

}  // namespace

Impersonator::Impersonator(Client client, Access access, std::optional<bool> is_constrained)
    : client_(std::move(client)),
      access_(std::move(access)),
      is_constrained_(is_constrained),
      read_version_at_(is_constrained ? Instant::max() : Instant::min()) {}

Task<Result<Impersonator::Outcome>> Impersonator::decide(const Call* call) {
  const Result<std::optional<UserInfo>> wanted = read_impersonation(call->request.headers);
  if (wanted && !*wanted) co_return Outcome();
  const bool with_constrained = co_await has_constrained_modes();
  if (!wanted) {
    const std::string& message = wanted.error().message();
    // Older API servers answer a request that names no user with 500.
    co_return Outcome{
        .refusal = with_constrained || wanted.error().reason() == "BadRequest"
                       ? status_reply(400, "BadRequest", message)
                       : status_reply(500, "InternalError", "Internal error occurred: " + message)};
  }
  std::vector<ImpersonationMode> modes =
      impersonation_modes(*call->caller, **wanted, call->attributes, with_constrained);
  Outcome outcome;
  for (ImpersonationMode& mode : modes) {
    KEELSON_CO_TRY(std::optional<http::Response> refusal, co_await refusal_of(&mode));
    if (!refusal) co_return Outcome{.allowed = std::move(mode)};
    if (!outcome.refusal) outcome.refusal = std::move(refusal);
  }
  co_return outcome;
}

// An older cluster would pass the reviews of a constrained mode for a role with the verb "*", and
// yet refuse the request. Only the first caller waits for the version.
Task<bool> Impersonator::has_constrained_modes() {
  if (now() >= read_version_at_) {
    read_version_at_ = Instant::max();
    reading_.spawn(read_version());
  }
  while (!is_constrained_) co_await version_read_.wait();
  co_return *is_constrained_;
}

Task<> Impersonator::read_version() {
  http::Request request{.target = "/version"};
  const Result<Value> version = co_await with_timeout(5s, client_.call(std::move(request)));
  is_constrained_ =
      version ? minor_version_in(*version) >= kConstrainedSince : is_constrained_.value_or(false);
  read_version_at_ = now() + (version ? 60s : 1s);
  version_read_.notify();
}

Task<Result<std::optional<http::Response>>> Impersonator::refusal_of(
    const ImpersonationMode* mode) const {
  for (std::size_t at = 0; at < mode->checks.size(); ++at) {
    const ImpersonationMode::Check& check = mode->checks[at];
    Result<Decision> decision =
        Decision{.is_allowed = check.objection.empty(), .reason = check.objection};
    if (decision->is_allowed && !mode->caller.is_in("system:masters")) {
      decision = co_await access_.authorize(mode->caller, check.right);
    }
    if (!decision && decision.error().reason() != kEvaluationError) co_return decision.error();
    if (decision && decision->is_allowed) {
      at += check.covers;
    } else if (check.covers == 0) {
      // Here, unlike for the request itself, kube-apiserver answers an authorizer's failure with
      // 403.
      co_return forbidden_reply(mode->caller, check.right,
                                decision ? decision->reason : decision.error().message());
    }
  }
  co_return std::nullopt;
}

}  // namespace keelson::server
