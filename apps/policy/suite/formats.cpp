#include "apps/policy/suite/formats.h"

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/offline/junit.h"

namespace keelson::policy {
namespace {

std::string junit(std::span<const Row> rows, bool detailed) {
  std::vector<JunitCase> cases;
  for (const Row& row : rows) {
    const std::string output = detailed ? row.reason + ": " + row.message : row.reason;
    cases.push_back(
        {.suite = row.policy,
         .class_name = row.rule,
         .name = row.resource,
         .verdict = row.passed ? JunitCase::Verdict::passed : JunitCase::Verdict::failure,
         .summary = row.reason,
         .details = row.passed ? output : row.message});
  }
  return junit_report(cases);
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
