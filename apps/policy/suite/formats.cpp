#include "apps/policy/suite/formats.h"

#include <algorithm>
#include <map>

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

std::string xml_text(std::string_view text) {
  std::string escaped = replace_all(printable(text), "&", "&amp;");
  escaped = replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
  return replace_all(escaped, "\"", "&quot;");
}

std::string junit_totals(std::span<const Row> rows) {
  return fmt::format(R"(tests="{}" failures="{}")", rows.size(),
                     std::ranges::count(rows, false, &Row::passed));
}

std::string junit_case(const Row& row, bool detailed) {
  std::string text = fmt::format("  <testcase classname=\"{}\" name=\"{}\">\n", xml_text(row.rule),
                                 xml_text(row.resource));
  if (row.passed) {
    text += fmt::format("   <system-out>{}</system-out>\n",
                        xml_text(detailed ? row.reason + ": " + row.message : row.reason));
  } else {
    text += fmt::format("   <failure message=\"{}\">{}</failure>\n", xml_text(row.reason),
                        xml_text(row.message));
  }
  return text + "  </testcase>\n";
}

std::string junit(std::span<const Row> rows, bool detailed) {
  std::map<std::string, std::vector<Row>> by_policy;
  for (const Row& row : rows) by_policy[row.policy].push_back(row);
  std::string text = fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n",
                                 junit_totals(rows));
  for (const auto& [policy, own] : by_policy) {
    text += fmt::format(" <testsuite name=\"{}\" {}>\n", xml_text(policy), junit_totals(own));
    for (const Row& row : own) text += junit_case(row, detailed);
    text += " </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

}  // namespace

Table row_table(std::span<const Row> rows, bool detailed) {
  Table table = {{"ID", "POLICY", "RULE", "RESOURCE", "RESULT", "REASON"}};
  if (detailed) table.back().emplace_back("MESSAGE");
  for (const Row& row : rows) {
    table.push_back({std::to_string(table.size()), row.policy, row.rule, row.resource,
                     row.passed ? "Pass" : "Fail", row.reason});
    if (detailed) table.back().push_back(row.message);
  }
  return table;
}

std::string format_rows(std::span<const Row> rows, std::string_view format, bool detailed) {
  if (format == "junit") return junit(rows, detailed);
  if (format == "markdown") return markdown_table(row_table(rows, detailed));
  std::vector<Value> items;
  for (const Row& row : rows) {
    const Value item = Value::map({{"ID", items.size() + 1},
                                   {"POLICY", row.policy},
                                   {"RULE", row.rule},
                                   {"RESOURCE", row.resource},
                                   {"RESULT", row.passed ? "Pass" : "Fail"},
                                   {"REASON", row.reason}});
    items.push_back(detailed ? item.with("Message", row.message) : item);
  }
  const Value list = Value::take_array(items);
  return format == "json" ? to_pretty_json(list) + "\n" : to_yaml(list);
}

}  // namespace keelson::policy
