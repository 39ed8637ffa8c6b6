#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/policy/offline/offline_evaluation.h"

namespace keelson::policy {

// Failures, warnings and errors as SARIF 2.1.0, which code scanning tools read. A plain value.
class SarifLog {
 public:
  // Passes over a pass or a skip.
  void add(const ResourceResult& evaluated, const Policy& policy, const RuleResult& result,
           Status status);
  void add(const RefusedPolicy& policy);
  void append(SarifLog later);

  Value document() const;

 private:
  // By their ids.
  std::map<std::string, Value> rules_;
  std::vector<Value> results_;
};

}  // namespace keelson::policy
