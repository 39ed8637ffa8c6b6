#pragma once

#include <string>
#include <vector>

#include "keelson/api/selector.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

// A policy's matchConstraints or a binding's matchResources. Immutable. The default matches all.
class ResourceMatch {
 public:
  // Whether the rules' operations are tested. An object that already exists comes with none.
  enum class Operations : std::uint8_t { count, ignored };

  ResourceMatch() = default;
  static Result<ResourceMatch> compile(const Field& match,
                                       Operations operations = Operations::count);

  std::vector<Interest> interests() const;
  // Whether the evaluation's request matches. If it does not, the explanation says why.
  bool matches(Evaluation& evaluation) const;
  bool may_match(const Candidate& candidate) const;
  // Whether another object matches, in whichever namespace it is.
  Result<bool> selects(Evaluation& evaluation, const Resource& resource, const Value& object,
                       std::string_view subresource = {}) const;

 private:
  struct ResourceRule {
    static ResourceRule read(const Field& rule, Operations operations);
    bool covers(const Request& request) const;

    std::vector<Interest> interests;
    std::vector<std::string> names;
    std::string scope;
  };

  // The field that leaves the request out, or nothing.
  Result<std::string_view> mismatch(Evaluation& evaluation, const Request& request,
                                    const Value& object) const;

  std::vector<ResourceRule> rules_;
  std::vector<ResourceRule> excluded_;
  LabelSelector namespaces_;
  LabelSelector objects_;
  // matchPolicy: Exact.
  bool is_exact_ = false;
};

}  // namespace keelson::policy
