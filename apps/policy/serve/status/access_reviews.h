#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "keelson/client/client.h"
#include "keelson/server/request.h"

#include "apps/policy/serve/status/rights.h"

namespace keelson::policy::serve {

// Finds which rights an account lacks. It asks once for each right, however many policies need it,
// and about a namespace or a name only if the right is not held everywhere. One loop, and one call
// at a time.
//
//   AccessReviews reviews(client, account);
//   const std::vector<Need> needs = needs_of(policy, api, settings);
//   KEELSON_CO_CHECK(co_await reviews.ask(needs));
//   describe_needs(reviews.lacking(needs), Need::Purpose::rules);
class AccessReviews {
 public:
  using OneLoop = void;

  // Without an account it asks about the client's own, which every user may do.
  explicit AccessReviews(Client client, std::optional<UserInfo> account = {})
      : client_(std::move(client)), account_(std::move(account)) {}

  // Asks about those that have no answer, or an expired one. After a failure the old answers stay.
  Task<Result<>> ask(std::vector<Need> needs);
  // Those that are not known to be held.
  std::vector<Need> lacking(std::span<const Need> needs) const;
  // Whether some answer may depend on a Role or a RoleBinding.
  bool has_asked_in_namespaces() const { return has_asked_in_namespaces_; }

  // Expires the answers about one namespace, or with an empty `ns` all of them.
  void expire(std::string_view ns);
  void expire_refusals();
  void forget_expired();

 private:
  struct Answer {
    bool is_allowed = false;
    bool is_expired = false;
  };

  bool allows(const Right& right) const;
  Task<> ask_each(std::vector<Right> rights, Result<>* outcome);
  Task<> take_turns(std::vector<Right>* rights, Result<>* outcome);

  Client client_;
  std::optional<UserInfo> account_;
  std::map<Right, Answer> answers_;
  bool has_asked_in_namespaces_ = false;
};

}  // namespace keelson::policy::serve
