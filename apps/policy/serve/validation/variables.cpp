#include <algorithm>
#include <cctype>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/validation/checks.h"

namespace keelson::policy::serve {
namespace {

// The last alternative of each pattern below, which stands for a function call.
constexpr std::string_view kFunctionCall = R"(([a-z_0-9]+\()[^{}])";

// One {{ variable }} in a rule.
struct VariableUse {
  // With its braces.
  std::string written;
  // Such as "/validate/foreach/0/list".
  std::string path;

  std::string_view query() const {
    std::string_view inside = std::string_view(written).substr(2, written.size() - 4);
    if (inside.starts_with('-')) inside.remove_prefix(1);
    return trim(inside);
  }
};

// Inner variables come first, and are null in the outer ones.
void find_uses_in_text(std::string_view text, const std::string& path,
                       std::vector<VariableUse>& uses) {
  // The variables that are open, and for each how many single braces are open inside it.
  std::vector<std::pair<std::string, int>> open;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view pair = text.substr(i, 2);
    if (pair == "{{" && (i == 0 || text[i - 1] != '\\')) {
      open.emplace_back(pair, 0);
      ++i;
    } else if (open.empty()) {
      continue;
    } else if (pair == "}}" && open.back().second <= 0) {
      uses.push_back({std::move(open.back().first) + "}}", path});
      open.pop_back();
      if (!open.empty()) open.back().first += "null";
      ++i;
    } else {
      open.back().first += text[i];
      if (text[i] == '{') ++open.back().second;
      if (text[i] == '}') --open.back().second;
    }
  }
}

void find_uses(const Value& value, const std::string& path, std::vector<VariableUse>& uses) {
  find_uses_in_text(value.as_string(), path, uses);
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    find_uses(value[i], fmt::format("{}/{}", path, i), uses);
  }
  for (const Member& member : value.members()) {
    find_uses_in_text(member.name(), path, uses);
    find_uses(member.value, fmt::format("{}/{}", path, member.name()), uses);
  }
}

std::vector<VariableUse> uses_in(const Value& value) {
  std::vector<VariableUse> uses;
  find_uses(value, "", uses);
  return uses;
}

bool is_word_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool describes_user(std::string_view written) {
  for (const std::string_view name :
       {"serviceAccountName", "serviceAccountNamespace", "request.userInfo", "request.roles",
        "request.clusterRoles"}) {
    // The braces are around it, so it has a character on each side.
    for (std::size_t at = written.find(name); at != std::string_view::npos;
         at = written.find(name, at + 1)) {
      if (written[at - 1] != '.' && !is_word_character(written[at + name.size()])) return true;
    }
  }
  return false;
}

Result<> forbid_users(const Value& spec) {
  const std::span<const Value> rules = spec["rules"].items();
  for (std::size_t i = 0; i < rules.size(); ++i) {
    for (const std::string_view block : {"match", "exclude"}) {
      for (const MatchFilter& filter : filters_of(rules[i][block])) {
        for (const std::string_view users : {"roles", "clusterRoles", "subjects"}) {
          if (filter.value[users].size() == 0) continue;
          return fail("invalid variable used at path: spec/rules[{}]/{}/{}{}{}", i, block,
                      filter.place, filter.place.empty() ? "" : "/", users);
        }
      }
    }
  }
  const auto has_targets = [](const Value& rule) { return rule["mutate"]["targets"].size() > 0; };
  if (std::ranges::any_of(rules, has_targets)) return {};
  for (const VariableUse& use : uses_in(spec)) {
    if (describes_user(use.written)) return fail("variable {} is not allowed", use.written);
  }
  return {};
}

// A variable is allowed if one of these alternatives is anywhere in it.
std::string built_in_variables(bool in_background, bool in_target) {
  if (!in_background && !in_target) {
    return "request|serviceAccountName|serviceAccountNamespace|element|elementIndex|@|images|image";
  }
  return fmt::format(R"(request\.|{}element|elementIndex|@|images|images\.|image\.{})",
                     in_background ? "" : "serviceAccountName|serviceAccountNamespace|",
                     in_target ? R"(|target\.)" : "");
}

bool calls_function(std::string_view query) {
  for (std::size_t i = 1; i + 1 < query.size(); ++i) {
    if (query[i] == '(' && is_word_character(query[i - 1])) return true;
  }
  return false;
}

// Kyverno does not look inside nested loops for context entries.
std::vector<std::string> context_patterns(const Value& rule) {
  std::vector<Value> owners = {rule};
  for (const Value& list : {rule["validate"]["foreach"], rule["mutate"]["foreach"],
                            rule["mutate"]["targets"], rule["generate"]["foreach"]}) {
    std::ranges::copy(list.items(), std::back_inserter(owners));
  }
  std::vector<std::string> patterns;
  for (const Value& owner : owners) {
    for (const Value& entry : owner["context"].items()) {
      const std::string name(entry["name"].as_string());
      if (!entry.contains("configMap")) {
        patterns.push_back(name + "*");
        continue;
      }
      for (const char* part : {".data", ".metadata", ".data.*", ".metadata.*"}) {
        patterns.push_back(name + part);
      }
    }
  }
  for (const Value& verify : rule["verifyImages"].items()) {
    for (const Value& attestation : verify["attestations"].items()) {
      if (attestation.contains("name")) {
        patterns.push_back(fmt::format("{}*", attestation["name"].as_string()));
      }
    }
  }
  return patterns;
}

Result<> require_known(const Value& rule, bool in_background, bool in_target) {
  const std::string built_in = built_in_variables(in_background, in_target);
  std::string unescaped = built_in;
  std::erase(unescaped, '\\');
  const std::vector<std::string_view> words = split(unescaped, '|');
  const std::vector<std::string> patterns = context_patterns(rule);
  for (const VariableUse& use : uses_in(rule)) {
    // An attestation's conditions read its own payload.
    if (use.path.starts_with("/verifyImages") && use.path.contains("/conditions/")) continue;
    std::string query(use.query());
    std::erase(query, '"');
    if (calls_function(query) ||
        std::ranges::any_of(words, [&](std::string_view word) { return query.contains(word); }) ||
        std::ranges::any_of(patterns,
                            [&](std::string_view each) { return wildcard_match(each, query); })) {
      continue;
    }
    return fail(R"(variable {} must match regex "{}|{}" or patterns [{}])", query, built_in,
                kFunctionCall, join(patterns, " "));
  }
  return {};
}

// Where the targets are chosen, there is no target yet.
Value target_choice(const Value& rule) {
  Value choice =
      Value::map({{"context", rule["context"]}, {"preconditions", rule["preconditions"]}});
  Value targets;
  for (const Value& target : rule["mutate"]["targets"].items()) {
    targets =
        targets.appended(target.without("context").without("preconditions").without("selector"));
  }
  return choice.with("targets", targets);
}

Result<> check_rule_variables(const Value& rule, bool in_background) {
  const std::string_view name = rule["name"].as_string();
  const Value patch = parse_yaml(rule["mutate"]["patchesJson6902"].as_string()).value_or(Value());
  const auto has_variable_path = [](const Value& step) { return !uses_in(step["path"]).empty(); };
  if (std::ranges::any_of(patch.items(), has_variable_path)) {
    return fail(R"(rule "{}" should not have variables in patchesJSON6902 path section)", name);
  }
  for (const std::string_view block : {"exclude", "match"}) {
    if (uses_in(rule[block]).empty()) continue;
    return fail(R"(rule "{}" should not have variables in {} section)", name, block);
  }
  const bool has_targets = rule["mutate"].contains("targets");
  if (has_targets) {
    const Result<> known = require_known(target_choice(rule), in_background, false);
    if (!known) return known.error().within("invalid variables defined at mutate.targets[0]");
  }
  const Result<> known = require_known(rule, in_background, has_targets);
  if (known) return {};
  return known.error().within(fmt::format("variable substitution failed for rule {}", name));
}

}  // namespace

Result<> validate_variables(const Value& spec, bool in_background) {
  if (const Result<> found = in_background ? forbid_users(spec) : Result<>(); !found) {
    return fail(
        "only select variables are allowed in background mode. Set spec.background=false to "
        "disable background mode for this policy rule: {} ",
        found.error().message());
  }
  for (const Value& rule : spec["rules"].items()) {
    const Result<> checked = check_rule_variables(rule, in_background);
    if (!checked) return checked.error().within("policy contains invalid variables");
  }
  return {};
}

Result<> validate_element_variables(const Value& rule) {
  for (const VariableUse& use : uses_in(rule)) {
    if (!use.query().starts_with("element") || use.path.contains("/foreach/")) continue;
    return fail("variable '{}' present outside of foreach at path {}", use.query(), use.path);
  }
  return {};
}

}  // namespace keelson::policy::serve
