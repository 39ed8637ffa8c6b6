#include "apps/policy/serve/status/access_reviews.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kAccessReviewsAtOnce = 8;

Right held_everywhere(const Right& right) {
  return {.group = right.group, .resource = right.resource, .verb = right.verb};
}

http::Request access_review_of(const Right& right, const std::optional<UserInfo>& account) {
  const std::vector<std::string_view> path = split(right.resource, '/');
  Value spec = Value::map(
      {{"resourceAttributes", Value::map({{"group", right.group},
                                          {"resource", path.empty() ? "" : path.front()},
                                          {"subresource", path.size() > 1 ? path[1] : ""},
                                          {"namespace", right.ns},
                                          {"name", right.name},
                                          {"verb", right.verb}})}});
  if (account) {
    spec = spec.with("user", account->name).with("groups", account->to_value()["groups"]);
  }
  const std::string_view kind = account ? "SubjectAccessReview" : "SelfSubjectAccessReview";
  return {.method = "POST",
          .target = fmt::format("/apis/authorization.k8s.io/v1/{}s", to_lower(kind)),
          .body = to_json(Value::map(
              {{"apiVersion", "authorization.k8s.io/v1"}, {"kind", kind}, {"spec", spec}}))};
}

}  // namespace

Task<Result<>> AccessReviews::ask(std::vector<Need> needs) {
  Result<> outcome;
  std::vector<Right> wide;
  wide.reserve(needs.size());
  for (const Need& need : needs) wide.push_back(held_everywhere(need.right));
  co_await ask_each(std::move(wide), &outcome);
  std::vector<Right> narrow;
  for (const Need& need : needs) {
    if (allows(held_everywhere(need.right))) continue;
    narrow.push_back(need.right);
    has_asked_in_namespaces_ |= !need.right.ns.empty();
  }
  co_await ask_each(std::move(narrow), &outcome);
  co_return outcome;
}

Task<> AccessReviews::ask_each(std::vector<Right> rights, Result<>* outcome) {
  std::erase_if(rights, [this](const Right& right) {
    const auto known = answers_.find(right);
    return known != answers_.end() && !known->second.is_expired;
  });
  std::ranges::sort(rights);
  rights.erase(std::ranges::unique(rights).begin(), rights.end());
  Scope scope;
  for (std::size_t i = 0; i < std::min(rights.size(), kAccessReviewsAtOnce); ++i) {
    scope.spawn(take_turns(&rights, outcome));
  }
  co_await scope.join();
}

Task<> AccessReviews::take_turns(std::vector<Right>* rights, Result<>* outcome) {
  while (!rights->empty() && outcome->has_value()) {
    const Right right = std::move(rights->back());
    rights->pop_back();
    const Result<Value> review = co_await client_.call(access_review_of(right, account_));
    if (review) {
      answers_[right] = {.is_allowed = review->at({"status", "allowed"}).as_bool()};
    } else {
      *outcome = review.error().within("cannot check rights");
    }
  }
}

bool AccessReviews::allows(const Right& right) const {
  const auto known = answers_.find(right);
  return known != answers_.end() && known->second.is_allowed;
}

std::vector<Need> AccessReviews::lacking(std::span<const Need> needs) const {
  std::vector<Need> found;
  for (const Need& need : needs) {
    if (!allows(held_everywhere(need.right)) && !allows(need.right)) found.push_back(need);
  }
  return found;
}

void AccessReviews::expire(std::string_view ns) {
  for (auto& [right, answer] : answers_) answer.is_expired |= ns.empty() || right.ns == ns;
}

void AccessReviews::expire_refusals() {
  for (auto& [right, answer] : answers_) answer.is_expired |= !answer.is_allowed;
}

void AccessReviews::forget_expired() {
  std::erase_if(answers_, [](const auto& known) { return known.second.is_expired; });
}

}  // namespace keelson::policy::serve
