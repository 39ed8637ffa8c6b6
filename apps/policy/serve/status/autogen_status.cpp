#include "apps/policy/serve/status/autogen_status.h"

#include <algorithm>
#include <map>
#include <set>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/expr/regex.h"

#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/pod_controllers.h"

namespace keelson::policy::serve {
namespace {

// Such as "apps/v1/Deployment" for a built-in controller.
std::string qualified_controller(std::string_view kind) {
  if (find_pod_controller(kind) == nullptr) return std::string(kind);
  return fmt::format("{}/{}", find_builtin_name(to_lower(kind) + "s")->resource().api_version(),
                     kind);
}

// Kyverno shows `resources` even where it is empty.
Value shown_match(Value block) {
  std::vector<Value> kinds;
  for (const Value& kind : block.at({"resources", "kinds"}).items()) {
    kinds.emplace_back(qualified_controller(kind.as_string()));
  }
  if (!kinds.empty()) block = block.with({"resources", "kinds"}, Value::take_array(kinds));
  if (!block.contains("resources")) block = block.with("resources", Value::map());
  for (const std::string_view list : {"any", "all"}) {
    std::vector<Value> filters;
    for (const Value& filter : block[list].items()) filters.push_back(shown_match(filter));
    if (!filters.empty()) block = block.with(list, Value::take_array(filters));
  }
  return block;
}

Value classic_autogen_status(const Policy& policy) {
  std::vector<Value> rules;
  for (const auto& rule : policy.rules) {
    if (!rule->name().starts_with("autogen-") || is_secondary_pass(policy, *rule)) continue;
    Value shown = rule->traits().source.without("matchConditions");
    for (const std::string_view key : {"match", "exclude"}) {
      if (shown[key].is_map()) shown = shown.with(key, shown_match(shown[key]));
    }
    rules.push_back(std::move(shown));
  }
  return rules.empty() ? Value::map() : Value::map({{"rules", Value::take_array(rules)}});
}

// keelson applies an apply configuration to the Pod template. Kyverno rewrites the expression to
// build the whole controller instead, and that is what its status shows.
std::string whole_controller_expression(std::string_view expression, std::string_view path) {
  static const expr::Regex kType =
      expr::Regex::compile(R"(\bObject\.(spec|metadata\.labels|metadata\.annotations))").value();
  static const expr::Regex kRoot = expr::Regex::compile(R"((?s)^\s*Object\s*\{(.*)\}\s*$)").value();
  const std::string moved = kType.replace(expression, fmt::format("Object.{}.${{1}}", path), false)
                                .value_or(std::string(expression));
  std::string type = "Object";
  std::string opening = "Object{";
  std::string closing = "}";
  for (const std::string_view field : split(path, '.')) {
    type.append(".").append(field);
    opening += fmt::format("{}: {}{{", field, type);
    closing += "}";
  }
  return kRoot.replace(moved, opening + "${1}" + closing, false).value_or(moved);
}

Value with_whole_controller_mutations(const Value& spec, std::string_view path) {
  std::vector<Value> mutations;
  for (Value mutation : spec["mutations"].items()) {
    if (const Value text = mutation.at({"applyConfiguration", "expression"}); text.is_string()) {
      mutation = mutation.with({"applyConfiguration", "expression"},
                               whole_controller_expression(text.as_string(), path));
    }
    mutations.push_back(std::move(mutation));
  }
  return mutations.empty() ? spec : spec.with("mutations", Value::take_array(mutations));
}

// Kyverno has one resource rule for each API group.
Value autogen_config(const Rule& rule) {
  std::map<std::string, std::set<std::string>> plurals;
  for (const Interest& interest : rule.traits().interests) {
    plurals[interest.group].insert(interest.plural);
  }
  const Value& written = rule.traits().source;
  const Value& first = written.at({"matchConstraints", "resourceRules"})[std::size_t{0}];
  std::vector<Value> targets;
  std::vector<Value> rules;
  std::string_view path;
  for (const auto& [group, names] : plurals) {
    for (const PodController& controller : kPodControllers) {
      const std::string plural = to_lower(controller.kind) + "s";
      if (!names.contains(plural)) continue;
      path = controller.path;
      targets.push_back(Value::map(
          {{"group", group}, {"version", "v1"}, {"resource", plural}, {"kind", controller.kind}}));
    }
    rules.push_back(
        first.with("apiGroups", Value::array({group}))
            .with("resources", Value::array(std::vector<Value>(names.begin(), names.end()))));
  }
  Value spec = with_whole_controller_mutations(written, path)
                   .with({"matchConstraints", "resourceRules"}, Value::take_array(rules));
  if (spec["matchConditions"].is_null()) spec = spec.without("matchConditions");
  return Value::map({{"spec", spec}, {"targets", Value::take_array(targets)}});
}

}  // namespace

Value autogen_status(const Policy& policy) {
  if (!policy.is_cel_kind()) return classic_autogen_status(policy);
  Value status = Value::map();
  for (const auto& rule : policy.rules) {
    const RuleTraits& traits = rule->traits();
    if (traits.interests.empty() ||
        traits.source["matchConstraints"] == policy.source.at({"spec", "matchConstraints"})) {
      continue;
    }
    const bool is_for_cron_jobs = traits.interests.front().plural == "cronjobs";
    status =
        status.with({"configs", is_for_cron_jobs ? "cronjobs" : "defaults"}, autogen_config(*rule));
  }
  return status;
}

}  // namespace keelson::policy::serve
