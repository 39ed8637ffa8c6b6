#include "apps/policy/offline/junit.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "keelson/base/result.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/offline/terminal.h"

namespace keelson::policy {
namespace {

using JunitCases = std::vector<const JunitCase*>;

std::string xml_text(std::string_view text) {
  std::string escaped = replace_all(printable(text), "&", "&amp;");
  escaped = replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
  return replace_all(escaped, "\"", "&quot;");
}

std::string junit_totals(const JunitCases& cases) {
  using enum JunitCase::Verdict;
  std::string text = fmt::format(R"(tests="{}")", cases.size());
  for (const auto& [verdict, name] : {std::pair(failure, "failures"), std::pair(error, "errors"),
                                      std::pair(skipped, "skipped")}) {
    const auto count = std::ranges::count(cases, verdict, &JunitCase::verdict);
    if (count > 0 || verdict == failure) text += fmt::format(R"( {}="{}")", name, count);
  }
  return text;
}

std::string junit_case(const JunitCase& one) {
  static constexpr std::array<std::string_view, 4> kElements = {"system-out", "failure", "error",
                                                                "skipped"};
  const std::string message = one.verdict == JunitCase::Verdict::passed
                                  ? ""
                                  : fmt::format(R"( message="{}")", xml_text(one.summary));
  return fmt::format(
      "  <testcase classname=\"{0}\" name=\"{1}\">\n   <{2}{3}>{4}</{2}>\n  </testcase>\n",
      xml_text(one.class_name), xml_text(one.name), kElements.at(std::to_underlying(one.verdict)),
      message, xml_text(one.details));
}

}  // namespace

std::string junit_report(std::span<const JunitCase> cases) {
  JunitCases all;
  std::map<std::string_view, JunitCases> by_suite;
  for (const JunitCase& one : cases) {
    all.push_back(&one);
    by_suite[one.suite].push_back(&one);
  }
  std::string text = fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n",
                                 junit_totals(all));
  for (const auto& [suite, own] : by_suite) {
    text += fmt::format(" <testsuite name=\"{}\" {}>\n", xml_text(suite), junit_totals(own));
    for (const JunitCase* one : own) text += junit_case(*one);
    text += " </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

}  // namespace keelson::policy
