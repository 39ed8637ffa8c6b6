#include "apps/policy/suite/rows.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "apps/policy/engine/report.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/suite/assertion.h"
#include "apps/policy/suite/comparison.h"
#include "apps/policy/suite/expectation.h"

namespace keelson::policy {
namespace {

// A mutation that failed leaves Kyverno with no patched object to compare.
bool is_broken_mutation(const RuleResult& rule) {
  return rule.status == Status::error && rule.rule->type() == RuleType::mutate &&
         !rule.rule->name().empty();
}

// To find a warning's line reads the test file again, so only this many get one.
constexpr std::size_t kMaxLocatedWarnings = 50;

// The results of a suite's resources for one operation.
class SuiteResults {
 public:
  explicit SuiteResults(std::vector<ResourceResult> all) : all_(std::move(all)) {
    for (std::size_t i = 0; i < all_.size(); ++i) {
      by_name_[std::string(name_of(all_[i].resource))].insert(i);
      for (const PolicyResult& result : all_[i].results) {
        for (const RuleResult& rule : result.rules) {
          if (!rule.target.is_null()) by_name_[std::string(name_of(rule.target))].insert(i);
        }
      }
    }
  }

  const std::vector<ResourceResult>& all() const { return all_; }

  // Those whose resource, or one of whose targets, has a name that the expectation gives.
  std::vector<const ResourceResult*> called_as(const Expectation& expected) const {
    std::set<std::size_t> indices;
    for (const std::string& name : expected.bare_names()) {
      const auto found = by_name_.find(name);
      if (found != by_name_.end()) indices.insert(found->second.begin(), found->second.end());
    }
    std::vector<const ResourceResult*> called;
    called.reserve(indices.size());
    for (const std::size_t index : indices) called.push_back(&all_[index]);
    return called;
  }

 private:
  std::vector<ResourceResult> all_;
  std::map<std::string, std::set<std::size_t>> by_name_;
};

// By their identity.
using ExpectedObjects = std::map<std::string, Value>;

Result<ExpectedObjects> load_expected_objects(const Suite& suite, const Expectation& expected) {
  std::vector<std::string> paths;
  for (const std::string& file : expected.files) paths.push_back(suite.path(file));
  KEELSON_TRY(const std::vector<Value> objects, load_resources(paths));
  ExpectedObjects by_identity;
  for (const Value& object : objects) {
    const Value wanted = without_stray_namespace(object);
    by_identity.emplace(identity_of(wanted), wanted);
  }
  return by_identity;
}

// Compares one expectation with what the policies did.
class ExpectationCheck {
 public:
  // As in Kyverno, files that cannot be read fail only what is compared with them.
  ExpectationCheck(const Suite& suite, const SuiteOptions& options, const Expectation& expected,
                   const Result<ExpectedObjects>& objects, SuiteOutcome& outcome)
      : suite_(suite),
        options_(options),
        expected_(expected),
        objects_(objects),
        outcome_(outcome) {}

  void run(const SuiteResults& results) {
    if (!check_policy()) return;
    if (!objects_) warn(objects_.error().message());
    std::vector<const ResourceResult*> candidates = results.called_as(expected_);
    all_ =
        std::ranges::none_of(candidates, [&](const ResourceResult* one) { return is_named(*one); });
    if (all_) {
      if (!expected_.resources.empty())
        warn("none of its resources is in the test, so it applies to all");
      candidates.clear();
      for (const ResourceResult& evaluated : results.all()) candidates.push_back(&evaluated);
    }
    std::vector<const ResourceResult*> excluded;
    for (const ResourceResult* evaluated : candidates) {
      if (!check_resource_result(*evaluated)) excluded.push_back(evaluated);
    }
    for (const ResourceResult* evaluated : excluded) add_excluded(*evaluated);
    if (!checked_ && !reported_ && excluded.empty() && options_.resource == "*") {
      add_unchecked("", "Not checked", "no resource has a result, or is in the expected file",
                    expects_object());
    }
  }

 private:
  void add(std::string resource, bool passed, std::string reason, std::string message) {
    outcome_.rows.push_back({expected_.policy, expected_.rule, std::move(resource), passed,
                             std::move(reason), std::move(message)});
  }

  void warn(std::string_view problem) {
    const Error error = expected_.field.fault(problem);
    const bool locates = outcome_.warnings.size() < kMaxLocatedWarnings;
    outcome_.warnings.push_back(
        (locates ? suite_.test.locate(error) : error.within(suite_.test.file->name)).message());
  }

  bool expects_object() const {
    return expected_.status == Status::pass && !expected_.files.empty();
  }

  // Adds a row for an expectation that nothing checked. Kyverno lets these pass whatever was
  // expected.
  void add_unchecked(const std::string& resource, std::string reason, const std::string& why,
                     bool lacks_object) {
    const bool harmless = expected_.status == Status::skip && !reason.starts_with("Nothing");
    const bool passed =
        harmless || (expected_.status != Status::fail && !options_.strict && !lacks_object);
    if (passed && !harmless) {
      warn(fmt::format("{} is not checked: {}", status_name(expected_.status), why));
    }
    add(resource, passed, std::move(reason), why);
    reported_ = true;
  }

  // Whether the expected files hold something that only the rule could have made of the resource.
  bool expects_change(const ResourceResult& evaluated) const {
    if (!expects_object()) return false;
    if (expected_.expects_generated || !objects_) return true;
    const Value actual = without_stray_namespace(with_defaults(evaluated.mutated));
    const auto wanted = objects_->find(identity_of(actual));
    return wanted != objects_->end() && !describe_difference(wanted->second, actual).empty();
  }

  void add_excluded(const ResourceResult& evaluated) {
    const Value& resource = evaluated.resource;
    // The expectation did not ask for this resource in particular: it names no resources, or one of
    // another kind with the same name.
    const bool is_incidental =
        all_ || (!expected_.kind.empty() && expected_.kind != resource["kind"].as_string());
    const std::string why = "the rule does not apply to " + identity_of(resource);
    if (is_incidental && checked_ && !options_.strict) {
      add(identity_of(resource), true, "Excluded", why);
    } else {
      add_unchecked(identity_of(resource), "Excluded", why,
                    !(is_incidental && checked_) && expects_change(evaluated));
    }
  }

  bool check_policy() {
    const auto covered = [&](const auto& one) { return expected_.covers(*one); };
    const auto policy = std::ranges::find_if(suite_.offline.policies, covered);
    if (policy != suite_.offline.policies.end()) {
      if (std::ranges::none_of((*policy)->rules, covered)) warn("the policy has no such rule");
      return true;
    }
    const auto refused =
        std::ranges::find(suite_.offline.refused, expected_.policy_name(), &RefusedPolicy::name);
    if (refused == suite_.offline.refused.end()) {
      add("", false, "Not found", "the test has no policy of this name");
      return false;
    }
    const bool unsupported = refused->error.reason() == kUnsupported;
    const bool foreseen = expected_.status == Status::skip || expected_.status == Status::error;
    add("", foreseen && !unsupported, unsupported ? "Unsupported" : "Invalid Policy",
        refused->error.message());
    return false;
  }

  bool is_named(const ResourceResult& evaluated) const {
    return expected_.names(evaluated.resource) ||
           std::ranges::any_of(evaluated.results, [&](const PolicyResult& result) {
             return std::ranges::any_of(result.rules, [&](const RuleResult& rule) {
               return !rule.target.is_null() && expected_.names(rule.target);
             });
           });
  }

  bool is_chosen(const Value& resource) const {
    return (all_ || expected_.names(resource)) &&
           (wildcard_match(options_.resource, name_of(resource)) ||
            wildcard_match(options_.resource,
                           fmt::format("{}/{}", namespace_of(resource), name_of(resource))));
  }

  // False when the resource is expected to have a result, and has none.
  bool check_resource_result(const ResourceResult& evaluated) {
    const bool chosen = is_chosen(evaluated.resource);
    bool found = false;
    for (const PolicyResult& result : evaluated.results) {
      if (!expected_.covers(*result.policy)) continue;
      for (const RuleResult& rule : result.rules) {
        if (!expected_.covers(*rule.rule)) continue;
        found = true;
        if (!rule.target.is_null()) {
          check_target(result, rule, chosen ? &evaluated.resource : nullptr);
        } else if (chosen) {
          check_rule(result, rule);
        }
      }
    }
    return found || !chosen;
  }

  void check_target(const PolicyResult& result, const RuleResult& rule, const Value* trigger) {
    const bool patched = !rule.patched_target.is_null();
    if (!patched && !all_ && is_chosen(rule.target) && rule.status != expected_.status) {
      add_unchecked(identity_of(rule.target), "Nothing patched", rule.message, expects_object());
    } else if (is_chosen(rule.target) && (patched || !all_)) {
      check_object(result, rule, patched ? rule.patched_target : rule.target, patched);
    } else if (trigger != nullptr) {
      check_object(result, rule, *trigger, false);
    }
  }

  void check_rule(const PolicyResult& result, const RuleResult& rule) {
    for (const Generated& generated : rule.generated) {
      check_object(result, rule, with_defaults(generated.object), true);
    }
    if (!rule.generated.empty()) return;
    const bool generates = rule.rule->type() == RuleType::generate;
    const auto broken = std::ranges::find_if(result.rules, is_broken_mutation);
    if (!generates && (expected_.files.empty() || broken == result.rules.end())) {
      check_object(result, rule, result.object, expected_.requires_objects);
    } else if (rule.status == expected_.status && !expects_object() &&
               (generates || rule.status == Status::error)) {
      check_status(result, rule, result.object);
    } else if (generates) {
      add_unchecked(
          identity_of(result.object), "Nothing generated",
          fmt::format("nothing is generated ({}) {}", status_name(rule.status), rule.message),
          expects_object());
    } else {
      add_unchecked(identity_of(result.object), "Nothing patched", broken->message,
                    expects_object());
    }
  }

  // An object that the expected files leave out is not checked at all, unless it is `required`.
  void check_object(const PolicyResult& result, const RuleResult& rule, const Value& object,
                    bool required) {
    if (!objects_) {
      reject(object, "Resource error", objects_.error().message());
      return;
    }
    if (!expected_.files.empty()) {
      const Value actual = without_stray_namespace(with_defaults(object));
      const auto wanted = objects_->find(identity_of(actual));
      if (wanted == objects_->end()) {
        if (required) reject(object, "Resource error", "it is not in " + expected_.files.front());
        return;
      }
      const std::string difference = describe_difference(wanted->second, actual);
      if (!difference.empty()) {
        reject(object, "Resource diff", "- expected, + actual\n" + difference + rule.message);
        return;
      }
    }
    check_status(result, rule, object);
  }

  void check_status(const PolicyResult& result, const RuleResult& rule, const Value& object) {
    const Status actual = reported_status(*result.policy, rule);
    if (actual != expected_.status) {
      reject(object,
             fmt::format("Want {}, got {}", status_name(expected_.status), status_name(actual)),
             rule.message);
      return;
    }
    checked_ = true;
    add(identity_of(object), true, "Ok", rule.message);
  }

  void reject(const Value& object, std::string reason, std::string message) {
    checked_ = true;
    add(identity_of(object), false, std::move(reason), std::move(message));
  }

  const Suite& suite_;
  const SuiteOptions& options_;
  const Expectation& expected_;
  const Result<ExpectedObjects>& objects_;
  SuiteOutcome& outcome_;
  bool all_ = false;
  bool checked_ = false;
  // Some row says that it was not checked.
  bool reported_ = false;
};

std::vector<ResourceResult> evaluate_suite(const Suite& suite, std::optional<Operation> operation) {
  FileCluster cluster(suite.cluster);
  ClusterFiles files = suite.cluster;
  const Value clone_sources = Value::array(suite.clone_sources);
  const bool generates = std::ranges::any_of(
      suite.offline.policies, [](const auto& policy) { return policy->has(RuleType::generate); });
  std::vector<ResourceResult> resource_results;
  for (const Value& resource : suite.resources) {
    if (generates) files.objects = clone_sources.appended(resource);
    FileCluster sources(files);
    resource_results.push_back(
        evaluate_resource(suite.offline, resource, {cluster, sources, operation}));
  }
  for (const Member& payload : suite.payloads.members()) {
    resource_results.push_back(
        evaluate_payload(suite.offline, payload.value, payload.name(), cluster));
  }
  return resource_results;
}

Result<> run_check(const Value& check, const ResourceResult& evaluated, const PolicyResult& result,
                   const RuleResult& rule, std::vector<Row>& rows) {
  static constexpr std::array<std::string_view, 5> kTypes = {"Mutation", "Mutation", "Validation",
                                                             "Generation", "Deletion"};
  const Value facts = Value::map({{"name", rule.rule->name()},
                                  {"ruleType", kTypes.at(std::to_underlying(rule.rule->type()))},
                                  {"message", rule.message},
                                  {"status", status_name(rule.status)}});
  const Value subjects = Value::map(
      {{"resource", evaluated.resource}, {"policy", result.policy->source}, {"rule", facts}});
  Value selection = check["match"];
  for (const Member& member : check["match"].members()) {
    if (member.value.is_null()) selection = selection.without(member.name());
  }
  KEELSON_TRY(const std::string mismatch, check_assertion(selection, subjects));
  for (const std::string_view key : {"assert", "error"}) {
    if (!mismatch.empty() || check[key].is_null()) continue;
    KEELSON_TRY(std::string problem, check_assertion(check[key], facts));
    const bool passed = problem.empty() == (key == "assert");
    if (problem.empty()) problem = "The assertion succeeded but was expected to fail";
    rows.push_back({result.policy->name, rule.rule->name(), identity_of(evaluated.resource), passed,
                    passed ? "Ok" : problem, rule.message});
  }
  return {};
}

Result<> run_checks(const Value& checks, const ResourceResult& evaluated, std::vector<Row>& rows) {
  for (const Value& check : checks.items()) {
    for (const PolicyResult& result : evaluated.results) {
      for (const RuleResult& rule : result.rules) {
        KEELSON_CHECK(run_check(check, evaluated, result, rule, rows));
      }
    }
  }
  return {};
}

}  // namespace

Result<SuiteOutcome> run_suite(const Suite& suite, const SuiteOptions& options) {
  SuiteOutcome outcome{.warnings = suite.warnings};
  std::ranges::copy(suite.offline.warnings, std::back_inserter(outcome.warnings));
  for (const RefusedPolicy& policy : suite.offline.refused) {
    outcome.warnings.push_back(policy.error.message());
  }
  std::map<std::optional<Operation>, SuiteResults> runs;
  const auto resource_results = [&](std::optional<Operation> operation) -> const SuiteResults& {
    if (!runs.contains(operation))
      runs.emplace(operation, SuiteResults(evaluate_suite(suite, operation)));
    return runs.at(operation);
  };
  std::map<std::vector<std::string>, Result<ExpectedObjects>> files;
  for (const Field& result : Field(suite.test.value)["results"].items()) {
    const Expectation expected(result);
    if (!wildcard_match(options.policy, expected.policy)) continue;
    if (!expected.rule.empty() && !wildcard_match(options.rule, expected.rule)) continue;
    if (!files.contains(expected.files))
      files.emplace(expected.files, load_expected_objects(suite, expected));
    ExpectationCheck(suite, options, expected, files.at(expected.files), outcome)
        .run(resource_results(expected.operation));
  }
  for (const ResourceResult& evaluated : resource_results(std::nullopt).all()) {
    KEELSON_CHECK(run_checks(suite.test.value["checks"], evaluated, outcome.rows));
    if (suite.offline.explain) outcome.explanation += explanation_of(evaluated);
  }
  return outcome;
}

}  // namespace keelson::policy
