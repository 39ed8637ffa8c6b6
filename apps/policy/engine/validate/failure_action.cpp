#include "apps/policy/engine/validate/failure_action.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

bool is_enforce(const Field& action) { return equal_ignoring_case(action.text(), "Enforce"); }

}  // namespace

Result<FailureAction> FailureAction::compile(const Field& validate, const Field& spec) {
  FailureAction compiled;
  const Field own = validate["failureAction"];
  compiled.by_default_ = is_enforce(own ? own : spec["validationFailureAction"]);
  std::vector<Field> overrides = validate["failureActionOverrides"].items();
  if (!own) {
    std::ranges::move(spec["validationFailureActionOverrides"].items(),
                      std::back_inserter(overrides));
  }
  for (const Field& entry : overrides) {
    KEELSON_TRY(auto selector, WildcardSelector::compile(entry["namespaceSelector"]));
    if (!entry["action"] || (!selector && !entry["namespaces"])) continue;
    compiled.overrides_.push_back(
        {is_enforce(entry["action"]), entry["namespaces"].texts(), std::move(selector)});
  }
  return compiled;
}

bool FailureAction::enforces(Evaluation& evaluation) const {
  for (const Override& entry : overrides_) {
    const bool named = (entry.selector && entry.namespaces.empty()) ||
                       any_wildcard_match(entry.namespaces, evaluation.request().ns);
    if (named && (!entry.selector || entry.selector->matches_namespace(evaluation))) {
      return entry.enforces;
    }
  }
  return by_default_;
}

bool FailureAction::may_enforce() const {
  return by_default_ || std::ranges::any_of(overrides_, &Override::enforces);
}

}  // namespace keelson::policy
