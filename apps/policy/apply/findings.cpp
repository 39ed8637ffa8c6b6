#include "apps/policy/apply/findings.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::policy {
namespace {

using Style = Presentation::Style;

std::string resource_path(const Value& resource) {
  return fmt::format("{}/{}/{}", namespace_of(resource), resource["kind"].as_string(),
                     name_of(resource));
}

std::string document_text(const Value& document, bool json) {
  return json ? to_json(document) + "\n" : to_yaml(document);
}

bool is_mutation(const RuleResult& rule) {
  return rule.rule->type() == RuleType::mutate && rule.status == Status::pass;
}

void list_rules(std::string& text, const PolicyResult& result, const Value& resource,
                std::string_view heading, const auto& is_listed) {
  std::size_t count = 0;
  for (const RuleResult& rule : result.rules) {
    if (!is_listed(rule)) continue;
    if (count == 0) {
      text += fmt::format("policy {} -> resource {} {}:\n", result.policy->name,
                          resource_path(resource), heading);
    }
    text += fmt::format("{} - {} {}\n", ++count, rule.rule->name(), rule.message);
  }
  if (count > 0) text += '\n';
}

void describe_problems(std::string& text, const PolicyResult& result, const Value& resource,
                       bool audit_warns) {
  const auto warns = [&](const RuleResult& rule) { return audit_warns && !rule.enforced; };
  list_rules(text, result, resource, "failed",
             [&](const RuleResult& rule) { return rule.status == Status::fail && !warns(rule); });
  list_rules(text, result, resource, "failed as audit warning",
             [&](const RuleResult& rule) { return rule.status == Status::fail && warns(rule); });
  list_rules(text, result, resource, "could not be evaluated",
             [](const RuleResult& rule) { return rule.status == Status::error; });
  const auto skips = [](const RuleResult& rule) {
    return rule.rule->type() == RuleType::mutate && rule.status == Status::skip;
  };
  if (std::ranges::any_of(result.rules, skips)) {
    text += fmt::format("skipped mutate policy {} -> resource {}\n\n", result.policy->name,
                        resource_path(resource));
  }
}

void describe_objects(std::string& text, const PolicyResult& result, const Value& resource) {
  const auto describe = [&](const Value& object, std::string_view closing) {
    text += fmt::format("policy {} applied to {}:\n{}\n---\n\n{}\n\n", result.policy->name,
                        resource_path(resource), to_yaml(object), closing);
  };
  constexpr std::string_view kMutated = "Mutation:\nMutation has been applied successfully.";
  if (std::ranges::any_of(result.rules, is_mutation)) describe(result.object, kMutated);
  for (const RuleResult& rule : result.rules) {
    if (!rule.patched_target.is_null()) describe(rule.patched_target, kMutated);
    for (const Generated& generated : rule.generated) {
      describe(generated.object, "Generate:\nGeneration completed successfully.");
    }
  }
}

void collect_objects(std::vector<Findings::Output>& objects, const ResourceResult& evaluated,
                     bool resource_too) {
  const std::string own = fmt::format("{}-mutated", name_of(evaluated.resource));
  if (resource_too) objects.push_back({own, to_yaml(evaluated.mutated)});
  for (const PolicyResult& result : evaluated.results) {
    for (const RuleResult& rule : result.rules) {
      if (!rule.patched_target.is_null()) objects.push_back({own, to_yaml(rule.patched_target)});
      for (const Generated& generated : rule.generated) {
        objects.push_back({result.policy->name + "-generated", to_yaml(generated.object)});
      }
    }
  }
}

// The names of rules and of some objects may hold capitals, spaces and colons.
std::string as_object_name(std::string_view text) {
  std::string name = to_lower(text);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
  return name;
}

// A PolicyException for one failure, which also covers what a controller goes on to make.
Value exception_for(const Policy& policy, const Rule& rule, const Value& resource,
                    Duration lifetime) {
  const std::string_view kind = resource["kind"].as_string();
  const std::string name(name_of(resource));
  const std::string& origin = rule.traits().origin;
  std::vector<Value> kinds = {kind};
  std::vector<Value> names = {name};
  std::vector<Value> rules = {rule.name()};
  if (rule.name() != origin) {
    if (kind == "CronJob") {
      kinds.emplace_back("Job");
      rules.emplace_back("autogen-" + origin);
    }
    kinds.emplace_back("Pod");
    names.emplace_back(name + "-*");
    rules.emplace_back(origin);
  }
  const std::string_view ns = namespace_of(resource);
  Value described = Value::map({{"kinds", Value::array(kinds)}, {"names", Value::array(names)}});
  if (!ns.empty()) described = described.with("namespaces", Value::array({ns}));
  const Value excepted =
      Value::map({{"policyName", policy.key()}, {"ruleNames", Value::array(rules)}});
  Value exception =
      Value::map({{"apiVersion", "kyverno.io/v2"}, {"kind", "PolicyException"}})
          .with({"metadata", "name"},
                as_object_name(fmt::format("{}-{}-{}-{}", policy.name, rule.name(), ns, name)))
          .with({"spec", "exceptions"}, Value::array({excepted}))
          .with({"spec", "match", "all"}, Value::array({Value::map({{"resources", described}})}));
  if (lifetime <= Duration::zero()) return exception;
  return exception.with({"metadata", "labels", "cleanup.kyverno.io/ttl"},
                        format_duration(lifetime));
}

std::vector<std::string> table_row(const Policy& policy, const RuleResult& rule, Status status,
                                   const Value& resource, bool detailed) {
  std::string shown(status_name(status));
  shown.front() = static_cast<char>(std::toupper(shown.front()));
  std::vector<std::string> row = {policy.key(), rule.rule->name(), resource_path(resource), shown};
  if (detailed) row.push_back(rule.message);
  return row;
}

JunitCase junit_case_of(const Policy& policy, const RuleResult& rule, Status status,
                        const Value& resource) {
  using Verdict = JunitCase::Verdict;
  // In the order of Status. JUnit has no warnings.
  static constexpr std::array kVerdicts = {Verdict::passed, Verdict::failure, Verdict::passed,
                                           Verdict::error, Verdict::skipped};
  return {.suite = policy.key(),
          .class_name = rule.rule->name().empty() ? policy.name : rule.rule->name(),
          .name = identity_of(resource),
          .verdict = kVerdicts.at(std::to_underlying(status)),
          .summary = rule.message,
          .details = fmt::format("{}: {}", status_name(status), rule.message)};
}

Value report_of(const std::string& key, const std::vector<Value>& entries) {
  Summary summary;
  for (const Value& entry : entries) {
    summary.add(parse_status(entry["result"].as_string()).value_or(Status::error));
  }
  const std::size_t slash = key.find('/');
  const Value metadata =
      key.empty()
          ? Value::map({{"name", "merged"}})
          : Value::map({{"namespace", key.substr(0, slash)}, {"name", key.substr(slash + 1)}});
  return Value::map({{"apiVersion", "openreports.io/v1alpha1"},
                     {"kind", key.empty() ? "ClusterReport" : "PolicyReport"},
                     {"metadata", metadata},
                     {"results", Value::array(entries)},
                     {"summary", summary.value()}});
}

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

}  // namespace

void Findings::add(const ResourceResult& evaluated, const Presentation& presentation) {
  const Value& resource = evaluated.resource;
  ++resources;
  if (text.empty()) text.emplace_back();
  if (presentation.collects_objects) {
    collect_objects(objects, evaluated, presentation.collects_resources);
  }
  for (const PolicyResult& result : evaluated.results) {
    const Policy& policy = *result.policy;
    if (presentation.style == Style::text) {
      if (!presentation.collects_objects) describe_objects(text.back(), result, resource);
      describe_problems(text.back(), result, resource, presentation.audit_warns);
    }
    for (const RuleResult& rule : result.rules) {
      const Status status = reported_status(policy, rule, presentation.audit_warns);
      summary.add(status);
      if (presentation.style == Style::table) {
        rows.push_back(table_row(policy, rule, status, resource, presentation.detailed));
      } else if (presentation.style == Style::report) {
        entries[policy.ns.empty() ? "" : policy.key()].push_back(
            report_entry(policy, rule, presentation.time, presentation.audit_warns)
                .with("resources", Value::array({object_reference(resource)})));
      } else if (presentation.style == Style::sarif) {
        sarif.add(evaluated, policy, rule, status);
      } else if (presentation.style == Style::junit) {
        junit.push_back(junit_case_of(policy, rule, status, resource));
      } else if (presentation.style == Style::exceptions && status == Status::fail) {
        const Value exception =
            exception_for(policy, *rule.rule, resource, presentation.exception_lifetime);
        text.back() += "---\n" + document_text(exception, presentation.json);
      }
    }
  }
}

void Findings::add(const RefusedPolicy& policy) {
  summary.add(Status::error);
  sarif.add(policy);
  junit.push_back({.suite = policy.name,
                   .class_name = policy.name,
                   .name = policy.file->name,
                   .verdict = JunitCase::Verdict::error,
                   .summary = "the policy is refused",
                   .details = policy.error.message()});
}

void Findings::append(Findings later) {
  sarif.append(std::move(later.sarif));
  move_to_end(later.junit, junit);
  resources += later.resources;
  summary.add(later.summary);
  explanation += later.explanation;
  move_to_end(later.warnings, warnings);
  move_to_end(later.text, text);
  move_to_end(later.rows, rows);
  move_to_end(later.objects, objects);
  for (auto& [key, list] : later.entries) move_to_end(list, entries[key]);
}

void print_findings(const Findings& findings, const Presentation& presentation, bool colour,
                    std::FILE* stream) {
  for (const std::string& piece : findings.text) print(printable(piece), stream);
  for (const auto& [key, entries] : findings.entries) {
    if (!presentation.json && key != findings.entries.begin()->first) print("---\n", stream);
    print(document_text(report_of(key, entries), presentation.json), stream);
  }
  if (presentation.style == Style::sarif)
    print(to_pretty_json(findings.sarif.document()) + "\n", stream);
  if (presentation.style == Style::junit) print(junit_report(findings.junit), stream);
  if (presentation.style != Style::table) return;
  Table table = {{"ID", "POLICY", "RULE", "RESOURCE", "RESULT"}};
  if (presentation.detailed) table.back().emplace_back("MESSAGE");
  for (const std::vector<std::string>& row : findings.rows) {
    table.push_back({std::to_string(table.size())});
    table.back().insert(table.back().end(), row.begin(), row.end());
  }
  print(draw_table(table, colour), stream);
}

}  // namespace keelson::policy
