#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "keelson/client/client.h"
#include "keelson/server/request.h"

namespace keelson {

// How long the answers to TokenReviews and SubjectAccessReviews are cached. A plain value.
struct AccessOptions {
  Duration token_lifetime = 10s;
  Duration allow_lifetime = 10s;
  Duration deny_lifetime = 10s;
};

struct Decision {
  bool is_allowed = false;
  std::string reason;
};

// The reason of an Error for a review that one of the cluster's authorizers failed on, such as a
// webhook that is down. That is no refusal, so it is not remembered.
inline constexpr std::string_view kEvaluationError = "EvaluationError";

// Decides without the cluster where it can. It returns nothing to have the cluster asked.
using LocalAuthorizer = std::function<std::optional<Decision>(const UserInfo&, const Attributes&)>;

// Asks one cluster who a token belongs to, and what a user may do. Answers are cached, and callers
// who ask the same thing at once share one request. An error means that the cluster gave no answer:
// refuse the request. One loop; copies share the cache.
class Access {
 public:
  using OneLoop = void;

  explicit Access(Client client, AccessOptions options = {}, LocalAuthorizer local = {});

  // Sends a TokenReview. Returns nullptr when the cluster does not accept the token.
  Task<Result<std::shared_ptr<const UserInfo>>> authenticate(std::string_view token) const;
  // Sends a SubjectAccessReview, unless the local authorizer decides. Both arguments are read
  // before the call returns, so they need not outlive the task.
  Task<Result<Decision>> authorize(const UserInfo& user, const Attributes& asked) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// The API server's 403.
http::Response forbidden_reply(const UserInfo& user, const Attributes& asked,
                               std::string_view reason);
// The API server's 500 for an error with the reason kEvaluationError.
http::Response evaluation_error_reply(std::string_view target, const Error& error);

}  // namespace keelson
