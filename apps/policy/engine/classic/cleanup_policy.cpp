#include "apps/policy/engine/classic/cleanup_policy.h"

#include <algorithm>

#include "keelson/base/schedule.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/classic/guard.h"
#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/classic/shapes.h"
#include "apps/policy/engine/kyverno_refusal.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

std::vector<Field> cleanup_filters(const Field& block) {
  return block[block.value()["any"].size() > 0 ? "any" : "all"].items();
}

class CleanupRule : public Rule {
 public:
  struct Parts {
    Match match;
    Match exclude;
    bool excludes_everything = false;
    std::vector<ContextEntry> context;
    // In Kyverno's order, in which `all` can guard a condition of `any` from a missing field.
    Conditions all;
    Conditions any;
  };

  CleanupRule(RuleTraits traits, Parts parts) : Rule(std::move(traits)), parts_(std::move(parts)) {}

  void evaluate(Evaluation& evaluation) const override {
    const Result<bool> is_chosen = chooses(evaluation);
    if (!is_chosen) {
      evaluation.report(Status::error, is_chosen.error().message());
    } else if (*is_chosen) {
      evaluation.report(Status::pass, "resource matched");
    } else {
      evaluation.report(Status::fail, "resource did not match");
    }
  }

 private:
  Result<bool> chooses(Evaluation& evaluation) const {
    const Request& request = evaluation.request();
    const Value& object = request.subject();
    std::string_view mismatch = parts_.match.mismatch(evaluation, request, object);
    if (mismatch.empty() && (parts_.excludes_everything ||
                             parts_.exclude.mismatch(evaluation, request, object).empty())) {
      mismatch = "exclude applies";
    }
    evaluation.explain("  {}{}", mismatch.empty() ? "matches" : "no match: ", mismatch);
    if (!mismatch.empty()) return false;
    Variables variables(evaluation, request, object);
    variables.bind("target", object, true);
    variables.declare(parts_.context);
    for (const Conditions* conditions : {&parts_.all, &parts_.any}) {
      KEELSON_TRY(const Conditions::Verdict verdict, conditions->evaluate(variables));
      if (!verdict.holds) return false;
    }
    return true;
  }

  Parts parts_;
};

Result<Match> compile_cleanup_block(Policy& policy, const Field& block, Match::Role role) {
  std::vector<Value> filters;
  for (const Field& filter : cleanup_filters(block)) {
    for (const std::string_view who : {"roles", "clusterRoles", "subjects"}) {
      if (filter.value()[who].size() == 0) continue;
      return filter[who].fault("Forbidden: Usage of user info is forbidden");
    }
    const Field namespaces = filter["resources"]["namespaces"];
    if (!policy.ns.empty() && namespaces.value().size() > 0) {
      policy.warnings.push_back(namespaces.fault(
          "Forbidden: Filtering namespaces not allowed in namespaced policies", kKyvernoRefuses));
    }
    // No request is made, so there is no operation to match.
    filters.push_back(filter.value().without({"resources", "operations"}));
  }
  const std::string_view key = block.value()["any"].size() > 0 ? "any" : "all";
  return Match::compile(block.holding(block.value().with(key, Value::take_array(filters))), role);
}

Result<CleanupRule::Parts> compile_cleanup_parts(Policy& policy, const Field& spec) {
  CleanupRule::Parts parts;
  KEELSON_TRY(parts.match, compile_cleanup_block(policy, spec["match"], Match::Role::match));
  // As in an exception, a namespaceSelector here covers every Namespace object.
  KEELSON_TRY(parts.exclude,
              compile_cleanup_block(policy, spec["exclude"], Match::Role::exception));
  parts.excludes_everything = spec["exclude"] && cleanup_filters(spec["exclude"]).empty();
  if (parts.excludes_everything) {
    policy.warnings.push_back(spec["exclude"].fault("is empty, so it excludes everything"));
  }
  for (const Value& filter : spec.value().at({"match", "any"}).items()) {
    if (std::ranges::count(spec.value().at({"exclude", "any"}).items(), filter) == 0) continue;
    policy.warnings.push_back(
        spec.fault("CleanupPolicy is matching an empty set", kKyvernoRefuses));
    break;
  }
  for (const Field& entry : spec["context"].items()) {
    if (!entry["configMap"] && !entry["imageRegistry"]) continue;
    policy.warnings.push_back(
        entry.fault(fmt::format("{} is not allowed in CleanUp Policy",
                                entry["configMap"] ? "ConfigMap" : "ImageRegistry"),
                    kKyvernoRefuses));
  }
  KEELSON_TRY(parts.context, compile_each<ContextEntry>(spec["context"], ContextEntry::compile));
  const Field conditions = spec["conditions"];
  KEELSON_TRY(parts.all, Conditions::compile(conditions["all"]));
  if (conditions.value()["any"].size() > 0) {
    KEELSON_TRY(parts.any,
                Conditions::compile(conditions.holding(conditions.value().without("all"))));
  }
  return parts;
}

}  // namespace

Result<std::shared_ptr<const Policy>> compile_cleanup_policy(const Value& document) {
  const Field root(document);
  const Field spec = root["spec"];
  KEELSON_TRY(auto policy, policy_of(document, root["kind"].text() == "CleanupPolicy"));
  KEELSON_CHECK(check_shape(root, "cleanup", classic_shapes(), &policy->warnings));
  policy->admission = policy->background = false;
  if (const auto schedule = Schedule::parse(spec["schedule"].text()); !schedule) {
    return spec["schedule"].fault(
        "schedule spec in the cleanupPolicy is not in proper cron format: " +
        schedule.error().message());
  }
  KEELSON_TRY(CleanupRule::Parts parts, compile_cleanup_parts(*policy, spec));
  RuleTraits traits{.name = policy->name,
                    .origin = policy->name,
                    .type = RuleType::remove,
                    .source = spec.value()};
  for (const CleanupTarget& target : cleanup_targets(*policy)) {
    if (has_wildcard(target.kind.kind) || !target.kind.subresource.empty()) {
      policy->warnings.push_back(spec["match"].fault(
          "nothing is deleted for a subresource, or for a kind that has a wildcard"));
    } else {
      traits.interests.push_back(target.kind);
    }
  }
  if (traits.interests.empty()) return spec["match"].fault("needs at least one kind, by its name");
  policy->rules.push_back(std::make_unique<const CleanupRule>(std::move(traits), std::move(parts)));
  return policy;
}

std::vector<CleanupTarget> cleanup_targets(const Policy& policy) {
  std::vector<CleanupTarget> targets;
  for (const Field& filter : cleanup_filters(Field(policy.source.at({"spec", "match"})))) {
    std::vector<std::string> names = filter["resources"]["names"].texts();
    if (names.empty() || std::ranges::any_of(names, &has_wildcard)) names = {""};
    for (const std::string& kind : filter["resources"]["kinds"].texts()) {
      for (const std::string& name : names) targets.push_back({parse_kind(kind), name});
    }
  }
  return targets;
}

LabelSelector cleanup_selector(const Policy& policy) {
  const Value& match = policy.source.at({"spec", "match"});
  Value common;
  for (const Field& filter : cleanup_filters(Field(match))) {
    const Value& selector = filter.value().at({"resources", "selector"});
    if (match["any"].size() > 0 &&
        (selector.is_null() || (!common.is_null() && selector != common)))
      return {};
    if (common.is_null()) common = selector;
  }
  if (has_wildcard(to_json(common))) return {};
  return LabelSelector::from_value(common).value_or(LabelSelector());
}

}  // namespace keelson::policy
