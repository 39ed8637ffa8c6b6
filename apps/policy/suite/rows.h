#pragma once

#include <string>
#include <vector>

#include "apps/policy/suite/suite.h"

namespace keelson::policy {

// One expectation, on one resource.
struct Row {
  std::string policy;
  std::string rule;
  std::string resource;
  bool passed = true;
  // "Ok", "Excluded", "Want pass, got fail", ...
  std::string reason;
  std::string message;
};

struct SuiteOptions {
  // Wildcards that choose among the results.
  std::string policy = "*";
  std::string rule = "*";
  std::string resource = "*";
  // An expectation that nothing checked fails, unless it is `skip`.
  bool strict = false;
};

struct SuiteOutcome {
  std::vector<Row> rows;
  std::vector<std::string> warnings;
  // Filled in when the suite runs with `explain` set.
  std::string explanation;
};

Result<SuiteOutcome> run_suite(const Suite& suite, const SuiteOptions& options);

}  // namespace keelson::policy
