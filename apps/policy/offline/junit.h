#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace keelson::policy {

// One <testcase>. A plain value.
struct JunitCase {
  enum class Verdict : std::uint8_t { passed, failure, error, skipped };

  std::string suite;
  std::string class_name;
  std::string name;
  Verdict verdict = Verdict::passed;
  // The `message` of any verdict but `passed`.
  std::string summary;
  std::string details;
};

// A JUnit XML document, with its suites in the order of their names.
std::string junit_report(std::span<const JunitCase> cases);

}  // namespace keelson::policy
