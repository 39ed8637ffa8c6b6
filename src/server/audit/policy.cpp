#include <algorithm>
#include <array>

#include "keelson/api/names.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/server/audit.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "src/server/audit/names.h"

namespace keelson::audit {
namespace {

// The name's index, or 4 when it is none of them.
std::size_t position_in(const std::array<std::string_view, 4>& names, const Value& name) {
  return static_cast<std::size_t>(std::ranges::find(names, name.as_string()) - names.begin());
}

Result<> check_fields(const Value& map, std::initializer_list<std::string_view> lists,
                      std::initializer_list<std::string_view> others) {
  if (!map.is_map()) return fail("expected a map, not {}", type_name(map));
  for (const Member& member : map.members()) {
    if (std::ranges::count(others, member.name()) > 0) continue;
    if (std::ranges::count(lists, member.name()) == 0)
      return fail("unknown field {}", quote(member.name()));
    const bool is_list =
        member.value.is_array() && std::ranges::all_of(member.value.items(), &Value::is_string);
    if (!is_list && !member.value.is_null())
      return fail("{} must be a list of strings", member.name());
  }
  for (const Value& stage : map["omitStages"].items()) {
    if (position_in(kStageNames, stage) == kStageNames.size())
      return fail("unknown stage {}", quote(stage.as_string()));
  }
  const Value& omits = map["omitManagedFields"];
  if (!omits.is_null() && !omits.is_bool()) return fail("omitManagedFields must be true or false");
  return {};
}

Result<> check_rule(const Value& rule) {
  KEELSON_CHECK(check_fields(
      rule, {"users", "userGroups", "verbs", "namespaces", "nonResourceURLs", "omitStages"},
      {"level", "resources", "omitManagedFields"}));
  if (position_in(kLevelNames, rule["level"]) == kLevelNames.size()) {
    return fail("level {} is not None, Metadata, Request or RequestResponse",
                quote(rule["level"].as_string()));
  }
  if (!rule["resources"].is_null() && !rule["resources"].is_array())
    return fail("resources must be a list");
  for (const Value& group : rule["resources"].items()) {
    KEELSON_CHECK(check_fields(group, {"resources", "resourceNames"}, {"group"}));
    // A rule for "apps/v1" would match nothing, and leave those requests to a later rule.
    const Value& name = group["group"];
    if (!name.is_null() && name != "" && name != "*" && !is_dns_subdomain(name.as_string())) {
      return fail(R"(group {} is not "", "*" or the name of an API group)", to_json(name));
    }
    if (group["resourceNames"].size() > 0 && group["resources"].size() == 0) {
      return fail("resourceNames needs at least one resource");
    }
  }
  for (const Value& url : rule["nonResourceURLs"].items()) {
    const std::string_view text = url.as_string();
    if (text != "*" && (!text.starts_with('/') || text.find('*') < text.size() - 1)) {
      return fail(R"(nonResourceURL {} must begin with "/", and have "*" only at its end)",
                  quote(text));
    }
    if (rule["resources"].size() + rule["namespaces"].size() > 0) {
      return fail("a rule cannot have both resources and nonResourceURLs");
    }
  }
  return {};
}

bool is_unset_or_has(const Value& list, std::string_view text) {
  return list.size() == 0 || std::ranges::any_of(list.items(), [&](const Value& item) {
           return item.as_string() == text;
         });
}

bool names_resource(std::string_view pattern, const Attributes& asked) {
  const std::size_t slash = pattern.find('/');
  if (slash == std::string_view::npos)
    return pattern == "*" || (pattern == asked.resource && asked.subresource.empty());
  const std::string_view resource = pattern.substr(0, slash);
  const std::string_view subresource = pattern.substr(slash + 1);
  if (resource == "*") return !subresource.empty() && subresource == asked.subresource;
  return resource == asked.resource && (subresource == "*" || subresource == asked.subresource);
}

bool covers_resource(const Value& group, const Attributes& asked) {
  if (group["group"] != "*" && group["group"].as_string() != asked.group) return false;
  return group["resources"].size() == 0 ||
         (is_unset_or_has(group["resourceNames"], asked.name) &&
          std::ranges::any_of(group["resources"].items(), [&](const Value& pattern) {
            return names_resource(pattern.as_string(), asked);
          }));
}

bool rule_matches(const Value& rule, const UserInfo& caller, const Attributes& asked) {
  const auto groups = rule["userGroups"].items();
  if (!is_unset_or_has(rule["users"], caller.name) || !is_unset_or_has(rule["verbs"], asked.verb))
    return false;
  if (!groups.empty() && std::ranges::none_of(groups, [&](const Value& group) {
        return caller.is_in(group.as_string());
      })) {
    return false;
  }
  const auto resources = rule["resources"].items();
  if (!resources.empty() || rule["namespaces"].size() > 0) {
    return asked.is_resource && is_unset_or_has(rule["namespaces"], asked.ns) &&
           (resources.empty() || std::ranges::any_of(resources, [&](const Value& group) {
              return covers_resource(group, asked);
            }));
  }
  const auto urls = rule["nonResourceURLs"].items();
  return urls.empty() || (!asked.is_resource && std::ranges::any_of(urls, [&](const Value& url) {
           const std::string_view text = url.as_string();
           return text.ends_with('*')
                      ? asked.target.path.starts_with(text.substr(0, text.size() - 1))
                      : asked.target.path == text;
         }));
}

}  // namespace

bool Policy::Verdict::covers(Stage stage) const {
  return level != Level::none && (omitted_stages & (1U << static_cast<unsigned>(stage))) == 0;
}

Result<Policy> Policy::parse(const Value& document) {
  if (document["kind"] != "Policy" || document["apiVersion"] != "audit.k8s.io/v1") {
    return fail("it is not a Policy of audit.k8s.io/v1");
  }
  KEELSON_CHECK(check_fields(document, {"omitStages"},
                             {"kind", "apiVersion", "metadata", "rules", "omitManagedFields"}));
  const auto rules = document["rules"].items();
  if (rules.empty()) return fail("it has no rules");
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (const Result<> checked = check_rule(rules[i]); !checked) {
      return checked.error().within(fmt::format("rules[{}]", i));
    }
  }
  return Policy(document);
}

Result<Policy> Policy::load(const std::string& path) {
  KEELSON_TRY(const std::string text, read_file(path));
  KEELSON_TRY(const Value document, parse_yaml(text, path));
  Result<Policy> policy = parse(document);
  return policy ? policy : policy.error().within(path);
}

Policy::Verdict Policy::evaluate(const UserInfo& caller, const Attributes& asked) const {
  for (const Value& rule : document_["rules"].items()) {
    if (!rule_matches(rule, caller, asked)) continue;
    Verdict verdict{.level = static_cast<Level>(position_in(kLevelNames, rule["level"])),
                    .omits_managed_fields = rule["omitManagedFields"].as_bool(
                        document_["omitManagedFields"].as_bool())};
    for (const Value* owner : {&document_, &rule}) {
      for (const Value& stage : (*owner)["omitStages"].items())
        verdict.omitted_stages |= 1U << position_in(kStageNames, stage);
    }
    return verdict;
  }
  return {};
}

}  // namespace keelson::audit
