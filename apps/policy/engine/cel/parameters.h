#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/api/selector.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

// A paramKind with a paramRef. Immutable.
class Parameters {
 public:
  Parameters() = default;
  // `expressions` is the document in which they are used.
  static Result<Parameters> compile(const Field& kind, const Field& reference,
                                    const Value& expressions);

  // A value of `params` for each evaluation: one null when there is no reference.
  Result<std::vector<Value>> find(Evaluation& evaluation) const;

 private:
  Result<std::vector<Value>> find_in(Cluster& cluster, std::string_view ns) const;

  std::string api_version_;
  std::string kind_;
  std::string ns_;
  std::string name_;
  LabelSelector selector_;
  bool may_be_missing_ = false;
  // Kyverno's CLI gives what a selector finds as one list, to be read as `params.items`.
  bool as_list_ = false;
};

}  // namespace keelson::policy
