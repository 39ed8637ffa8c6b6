#include "apps/policy/engine/classic/autogen.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/pod_controllers.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxRuleName = 63;

// Every `resources` of a match or an exclude.
std::vector<Value> descriptions_of(const Value& block) {
  std::vector<Value> descriptions = {block["resources"]};
  for (const std::string_view list : {"any", "all"}) {
    for (const Value& filter : block[list].items()) descriptions.push_back(filter["resources"]);
  }
  return descriptions;
}

bool lists_kinds(const Value& description) { return description["kinds"].size() > 0; }

bool lists_pod(const Value& description) {
  return std::ranges::any_of(description["kinds"].items(), [](const Value& kind) {
    return parse_kind(kind.as_string()).kind == "Pod";
  });
}

// A rule that selects by name, labels or annotations is not extended, since a controller's differ
// from its Pods'.
bool forbids_autogen(const Value& description) {
  return !description["name"].as_string().empty() || description["names"].size() > 0 ||
         !description["selector"].is_null() || !description["annotations"].is_null() ||
         (description["kinds"].size() > 1 && lists_pod(description));
}

bool has_json_patch(const Value& mutation) {
  return !mutation["patchesJson6902"].as_string().empty() ||
         std::ranges::any_of(mutation["foreach"].items(), has_json_patch);
}

Value change_items(const Value& list, const auto& change) {
  std::vector<Value> items;
  for (const Value& item : list.items()) items.push_back(change(item));
  return Value::take_array(items);
}

Value with_kinds(Value block, const Value& kinds) {
  if (lists_pod(block["resources"])) block = block.with({"resources", "kinds"}, kinds);
  for (const std::string_view list : {"any", "all"}) {
    if (!block[list].is_array()) continue;
    block = block.with(
        list, change_items(block[list], [&](const Value& one) { return with_kinds(one, kinds); }));
  }
  return block;
}

// The other alternatives of `any` stay with the rule as it was written.
Value only_for_pods(const Value& match) {
  std::vector<Value> kept;
  for (const Value& filter : match["any"].items()) {
    if (lists_pod(filter["resources"])) kept.push_back(filter);
  }
  return kept.empty() ? match : match.with("any", Value::take_array(kept));
}

Value nested_under(std::string_view path, Value document) {
  const std::vector<std::string_view> keys = split(path, '.');
  for (auto key = keys.rbegin(); key != keys.rend(); ++key)
    document = Value::map({{*key, document}});
  return document;
}

Value shift_patches(Value mutation, std::string_view path) {
  if (const Value patch = mutation["patchStrategicMerge"]; !patch.is_null()) {
    mutation = mutation.with("patchStrategicMerge", nested_under(path, patch));
  }
  if (!mutation["foreach"].is_array()) return mutation;
  return mutation.with("foreach", change_items(mutation["foreach"], [&](const Value& loop) {
                         return shift_patches(loop, path);
                       }));
}

Value shift_patterns(Value validation, std::string_view path) {
  const auto shift = [&](const Value& pattern) {
    const std::string root = fmt::format("$(/{}/", replace_all(path, ".", "/"));
    return nested_under(path, rewrite_texts(pattern, [&](std::string_view text) {
                          return replace_all(text, "$(/", root);
                        }));
  };
  if (Value tree = validation["assert"]; tree.is_map()) {
    for (const std::string_view key : {"object", "oldObject"}) {
      if (tree.contains(key)) tree = tree.with(key, nested_under(path, tree[key]));
    }
    validation = validation.with("assert", tree);
  }
  if (!validation["pattern"].is_null()) {
    return validation.with("pattern", shift(validation["pattern"]));
  }
  if (validation["anyPattern"].is_null()) return validation;
  return validation.with("anyPattern", change_items(validation["anyPattern"], shift));
}

Value shift_variables(const Value& rule, std::string_view path) {
  // CEL expressions say `object` where JMESPath says `request.object`.
  const std::string_view prefix = rule["validate"]["cel"].is_null() ? "request." : "";
  return rewrite_texts(rule, [&](std::string_view text) {
    std::string shifted(text);
    if (!text.contains("bject.")) return shifted;
    for (const std::string_view field : {"spec", "metadata"}) {
      for (const std::string_view object : {"object", "oldObject"}) {
        shifted = replace_all(shifted, fmt::format("{}{}.{}", prefix, object, field),
                              fmt::format("{}{}.{}.{}", prefix, object, path, field));
      }
    }
    return shifted;
  });
}

Value rule_for(Value rule, std::string_view prefix, const std::vector<Value>& kinds) {
  const PodController* known = find_pod_controller(kinds.front().as_string());
  const std::string_view path = known != nullptr ? known->path : PodController().path;
  const std::string name = fmt::format("{}{}", prefix, rule["name"].as_string());
  const auto change = [&](std::string_view key, const Value& changed) {
    if (!rule[key].is_null()) rule = rule.with(key, changed);
  };
  change("name", name.substr(0, kMaxRuleName));
  change("match", with_kinds(only_for_pods(rule["match"]), Value::array(kinds)));
  change("exclude", with_kinds(rule["exclude"], Value::array(kinds)));
  change("mutate", shift_patches(rule["mutate"], path));
  change("validate", shift_patterns(rule["validate"], path));
  return shift_variables(rule, path);
}

const Value& chosen_controllers(const Value& policy) {
  return policy.at({"metadata", "annotations", "pod-policies.kyverno.io/autogen-controllers"});
}

bool is_wanted(const Value& policy, std::string_view kind) {
  const Value& choice = chosen_controllers(policy);
  return choice.is_null() || choice.as_string() == "all" ||
         std::ranges::count(split(choice.as_string(), ','), kind) > 0;
}

// The built-in controllers that the policy wants, except for CronJob, which gets a rule of its own.
std::vector<Value> built_in_controllers(const Value& policy) {
  std::vector<Value> kinds;
  for (const PodController& controller : kPodControllers) {
    if (controller.kind != "CronJob" && is_wanted(policy, controller.kind)) {
      kinds.emplace_back(controller.kind);
    }
  }
  return kinds;
}

// Any other kind is taken to keep its Pods in spec.template.
std::vector<Value> custom_controllers(const Value& policy) {
  std::vector<Value> kinds;
  for (const std::string_view kind : split(chosen_controllers(policy).as_string(), ',')) {
    if (kind.empty() || kind == "none" || kind == "all" || kind == "Pod") continue;
    if (find_pod_controller(kind) == nullptr) kinds.emplace_back(kind);
  }
  return kinds;
}

}  // namespace

std::vector<Error> autogen_warnings(const Value& policy) {
  const bool beside_built_in = !built_in_controllers(policy).empty();
  std::vector<Error> warnings;
  for (const Value& kind : custom_controllers(policy)) {
    const bool has_space = kind.as_string().contains(' ');
    if (!beside_built_in && !has_space) continue;
    warnings.push_back(
        fail("metadata.annotations: autogen makes no rule for {}: {}", quote(kind.as_string()),
             has_space ? "remove the space"
                       : "a custom kind counts only when no built-in kind but CronJob is listed"));
  }
  return warnings;
}

bool has_autogen(const Value& policy) {
  bool needed = false;
  for (const Value& rule : policy.at({"spec", "rules"}).items()) {
    const bool generates = rule["generate"].without("clone").without("cloneList").size() > 0;
    if (generates || has_json_patch(rule["mutate"])) return false;
    for (const std::string_view block : {"match", "exclude"}) {
      for (const Value& description : descriptions_of(rule[block])) {
        if (forbids_autogen(description)) return false;
        for (const Value& kind : description["kinds"].items()) {
          needed |= kind.as_string() == "Pod" || find_pod_controller(kind.as_string()) != nullptr;
        }
      }
    }
  }
  return needed;
}

std::vector<Value> autogen_rules(const Value& policy, const Value& rule) {
  const std::vector<Value> excluded = descriptions_of(rule["exclude"]);
  if (rule["name"].as_string().starts_with("autogen-") || rule["mutate"]["targets"].size() > 0 ||
      std::ranges::none_of(descriptions_of(rule["match"]), lists_pod) ||
      (std::ranges::any_of(excluded, lists_kinds) && std::ranges::none_of(excluded, lists_pod))) {
    return {};
  }
  std::vector<Value> kinds = built_in_controllers(policy);
  if (kinds.empty()) kinds = custom_controllers(policy);
  std::vector<Value> rules;
  if (!kinds.empty()) rules.push_back(rule_for(rule, "autogen-", kinds));
  if (is_wanted(policy, "CronJob"))
    rules.push_back(rule_for(rule, "autogen-cronjob-", {"CronJob"}));
  return rules;
}

}  // namespace keelson::policy
