#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/selector.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

// An entry of `kinds`: "Pod", "apps/v1/Deployment", "Pod/exec" or "*/status".
Interest parse_kind(std::string_view text);

// A label selector whose matchLabels may hold wildcards. Immutable.
class WildcardSelector {
 public:
  // Null gives nothing.
  static Result<std::optional<WildcardSelector>> compile(const Field& selector);

  bool matches(const Value& labels) const;
  // Tests the labels of the request's Namespace. When that cannot be read, the rule ends with an
  // error.
  bool matches_namespace(Evaluation& evaluation) const;

 private:
  LabelSelector plain_;
  Value wildcards_;
};

// A rule's `match` or `exclude`, or an exception's `match`. Immutable.
class Match {
 public:
  enum class Role : std::uint8_t { match, exclude, exception };

  Match() = default;
  static Result<Match> compile(const Field& block, Role role);

  // The name of the field that does not match, or empty when the block selects the object.
  std::string_view mismatch(Evaluation& evaluation, const Request& request,
                            const Value& object) const;
  bool may_match(const Candidate& candidate) const;

  std::vector<Interest> interests() const;
  // The namespaces and names that it may select, for no policy in particular.
  std::vector<Exception::Reach> reach() const;
  bool reads_requester() const;

 private:
  struct Filter {
    static Result<Filter> compile(const Field& filter, Role role);
    std::string_view mismatch(Evaluation& evaluation, const Request& request,
                              const Value& object) const;
    std::string_view object_mismatch(const Request& request, const Value& object) const;
    std::string_view requester_mismatch(const Requester& requester) const;
    bool names_requester() const;

    Role role = Role::match;
    bool describes_resource = false;
    std::vector<Interest> kinds;
    std::vector<Operation> operations;
    std::string name;
    std::vector<std::string> names;
    std::vector<std::string> namespaces;
    Value annotations;
    std::optional<WildcardSelector> selector;
    std::optional<WildcardSelector> namespace_selector;
    std::vector<std::string> roles;
    std::vector<std::string> cluster_roles;
    Value subjects;
  };

  std::vector<Filter> filters_;
  bool one_is_enough_ = false;
};

// Whether any of the patterns fits.
bool any_wildcard_match(const std::vector<std::string>& patterns, std::string_view text);

}  // namespace keelson::policy
