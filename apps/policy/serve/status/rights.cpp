#include "apps/policy/serve/status/rights.h"

#include <algorithm>
#include <map>

#include "keelson/base/text.h"
#include "keelson/expr/regex.h"
#include "keelson/server/request.h"

#include "apps/policy/engine/cel/resource_match.h"
#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/background/report_contents.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/state/policy_set.h"

namespace keelson::policy::serve {
namespace {

using Verbs = std::initializer_list<std::string_view>;

bool is_fixed_name(std::string_view text) { return !text.contains("{{") && !has_wildcard(text); }

// The URL with "*" in place of each variable.
std::string with_variables_starred(std::string_view url) {
  std::string plain;
  for (int depth = 0; !url.empty();) {
    const bool opens = url.starts_with("{{");
    const bool closes = depth > 0 && url.starts_with("}}");
    if (depth == 0) plain += opens ? '*' : url.front();
    depth += static_cast<int>(opens) - static_cast<int>(closes);
    url.remove_prefix(opens || closes ? 2 : 1);
  }
  return plain;
}

// Gathers the needs of one policy.
class NeedFinder {
 public:
  NeedFinder(const Policy& policy, const ApiResources& api, const Settings& settings)
      : policy_(policy), api_(api), edit_verb_(edit_verb(settings)) {}

  // Kyverno asks for each combination as it is written, whether or not the cluster has it.
  void add_kyverno_condition() {
    const Value& spec = policy_.source["spec"];
    if (!spec.at({"evaluation", "background", "enabled"}).as_bool(true)) return;
    purpose_ = Need::Purpose::kyverno_condition;
    for (const Value& rule : spec.at({"matchConstraints", "resourceRules"}).items()) {
      for (const Value& group : rule["apiGroups"].items()) {
        for (const Value& version : rule["apiVersions"].items()) {
          for (const Value& plural : rule["resources"].items()) {
            add_everywhere({"get", "list", "watch"}, {.group = std::string(group.as_string()),
                                                      .version = std::string(version.as_string()),
                                                      .plural = std::string(plural.as_string())});
          }
        }
      }
    }
  }

  void add_rule(const Rule& rule) {
    purpose_ = Need::Purpose::rules;
    watches_lookups_ = rule.type() == RuleType::generate;
    const Value& source = rule.traits().source;
    if (acts_later(rule)) add_triggers(rule);
    if (rule.type() == RuleType::generate) add_generated(rule);
    if (rule.type() == RuleType::mutate_existing) add_mutated(rule);
    if (rule.type() == RuleType::remove) {
      for (const Resource& resource : matched_by(rule.traits().interests)) {
        add({"list", "delete"}, resource);
      }
    }
    add_parameters(source.at({"validate", "cel"}));
    add_lookups(source);
  }

  void add_reports(const Rule& rule, const Settings& settings) {
    if (!has_reports(settings, api_) || !is_reported(settings, policy_, rule)) return;
    purpose_ = Need::Purpose::reports;
    const bool scans = is_scanned(policy_, rule);
    for (const Resource& resource : matched_by(rule.traits().interests)) {
      const Resource report = report_resource(resource.namespaced, settings.openreports);
      if (scans) add_watch(resource);
      add_everywhere({"list", "watch"}, report);
      add({"get", "create", "patch", "delete"}, report);
    }
    // A scan runs again when a ConfigMap that it read changes.
    if (scans && mentions(rule.traits().source["context"], {}, {"configMap"})) {
      add_everywhere({"list", "watch"}, resources::config_maps());
    }
  }

  std::vector<Need> take() && { return std::move(needs_); }

 private:
  void add_right(Right right, const Resource& resource) {
    const auto [known, is_new] = positions_.try_emplace(right, needs_.size());
    if (is_new) needs_.push_back({std::move(right), resource.version, purpose_});
    Need::Purpose& purpose = needs_[known->second].purpose;
    purpose = std::min(purpose, purpose_);
  }

  void add_everywhere(Verbs verbs, const Resource& resource) {
    for (const std::string_view verb : verbs) {
      add_right({.group = resource.group, .resource = resource.plural, .verb = std::string(verb)},
                resource);
    }
  }

  // A namespaced policy never leaves its own namespace.
  void add(Verbs verbs, const Resource& resource, std::string_view ns = {},
           std::string_view name = {}) {
    if (!policy_.ns.empty() && !resource.namespaced) return;
    if (!policy_.ns.empty() || !is_fixed_name(ns)) ns = policy_.ns;
    for (const std::string_view verb : verbs) {
      const bool is_named = verb != "create" && is_fixed_name(name);
      add_right({.group = resource.group,
                 .resource = resource.plural,
                 .ns = std::string(resource.namespaced ? ns : ""),
                 .name = std::string(is_named ? name : ""),
                 .verb = std::string(verb)},
                resource);
    }
  }

  // All policies share one watch of a resource, and it keeps only metadata.
  void add_watch(const Resource& resource, std::string_view ns = {}) {
    add({"get"}, resource, ns);
    add_everywhere({"list", "watch"}, resource);
  }

  std::vector<Resource> matched_by(std::span<const Interest> interests) const {
    std::vector<Resource> all;
    for (const Interest& interest : interests) {
      for (Resource& resource : watchable(api_, interest)) {
        if (policy_.ns.empty() || resource.namespaced) all.push_back(std::move(resource));
      }
    }
    return all;
  }

  const Resource* find_plural(std::string_view group, std::string_view plural) const {
    const auto found = std::ranges::find_if(api_.entries, [&](const ApiResource& entry) {
      return entry.resource.plural == plural && entry.resource.group == group;
    });
    return found != api_.entries.end() ? &found->resource : nullptr;
  }

  void add_triggers(const Rule& rule) {
    for (const Interest& interest : rule.traits().interests) {
      const bool is_only_deletions = interest.operations == std::vector{Operation::remove};
      const bool is_watched =
          !is_only_deletions && (is_seen_by_watch(rule, interest) || rule.traits().synchronizes);
      for (const Resource& trigger : matched_by({&interest, 1})) {
        add({"get"}, trigger);
        if (is_watched) add_watch(trigger);
      }
    }
  }

  void add_generated(const Rule& rule) {
    for (const TargetSpec& spec : target_specs_of(rule)) {
      const Resource* target = api_.find(spec.api_version, spec.kind);
      if (target == nullptr) continue;
      add_watch(*target, spec.ns);
      add({"create"}, *target, spec.ns);
      if (rule.traits().synchronizes)
        add({policy_.uses_server_side_apply ? "patch" : edit_verb_, "delete"}, *target, spec.ns,
            spec.name);
      if (spec.source_ns) add({"get"}, *target, *spec.source_ns);
    }
  }

  void add_mutated(const Rule& rule) {
    const Value& source = rule.traits().source;
    for (const Value& target : source.at({"mutate", "targets"}).items()) {
      const Interest kind = parse_kind(target["kind"].as_string());
      const Resource* resource = api_.find(target["apiVersion"].as_string(), kind.kind);
      if (resource == nullptr) continue;
      const std::string_view ns = policy_.ns.empty() ? target["namespace"].as_string() : policy_.ns;
      const std::string_view name = target["name"].as_string();
      const bool is_one = !ns.empty() && !name.empty() && !has_wildcard(ns) && !has_wildcard(name);
      add({is_one ? "get" : "list"}, *resource, ns, is_one ? name : "");
      Resource patched = *resource;
      if (!kind.subresource.empty()) patched.plural += "/" + kind.subresource;
      add({kind.subresource.empty() || kind.subresource == "status" ? edit_verb_ : "update"},
          patched, ns, name);
    }
    if (!policy_.is_cel_kind()) return;
    const Value& constraints = source["targetMatchConstraints"];
    const auto match = ResourceMatch::compile(Field(constraints));
    const std::vector<Interest> kinds = match ? match->interests() : std::vector<Interest>();
    for (const Resource& target : matched_by(kinds)) {
      add({edit_verb_}, target);
      if (!constraints.contains("expression")) add({"list"}, target);
    }
    if (!kinds.empty() || constraints.contains("expression")) return;
    for (const Resource& trigger : matched_by(rule.traits().interests)) add({edit_verb_}, trigger);
  }

  void add_parameters(const Value& cel) {
    const Value& kind = cel["paramKind"];
    const Resource* resource = api_.find(kind["apiVersion"].as_string(), kind["kind"].as_string());
    if (resource == nullptr) return;
    const std::string_view name = cel["paramRef"]["name"].as_string();
    add({name.empty() ? "list" : "get"}, *resource, cel["paramRef"]["namespace"].as_string(), name);
  }

  void add_api_call(const Value& call) {
    // The policy says what to do when this lookup fails.
    if (call.contains("default")) return;
    const std::string url = with_variables_starred(call["urlPath"].as_string());
    const auto asked = Attributes::parse(call["method"] == Value("POST") ? "POST" : "GET",
                                         url.substr(0, url.find('?')));
    const Resource* served = asked ? find_plural(asked->group, asked->resource) : nullptr;
    if (served == nullptr || !is_fixed_name(asked->subresource)) return;
    Resource resource = *served;
    if (!asked->subresource.empty()) resource.plural += "/" + asked->subresource;
    add({asked->verb}, resource, asked->ns, asked->name);
  }

  void add_cel_lookups(std::string_view expression) {
    static const expr::Regex kCall =
        expr::Regex::compile(
            R"(\bresource\s*\.\s*([gG]et|[lL]ist|[pP]ost)\(\s*['"](?:([\w.-]+)/)?\w+['"]\s*,)"
            R"(\s*['"]([\w-]+)(/\w+)?['"]\s*,)"
            R"((?:\s*['"]([\w-]*)['"]\s*(?:,\s*['"]([\w.:-]+)['"]\s*)?[,)])?)")
            .value();
    for (const auto& call : kCall.find(expression).value_or(std::vector<expr::Regex::Match>())) {
      const Resource* resource = find_plural(call[2], call[3]);
      if (resource == nullptr) continue;
      const std::string verb = replace_all(to_lower(call[1]), "post", "create");
      Resource asked = *resource;
      asked.plural += call[4];
      add({verb}, asked, call[5], verb == "get" ? call[6] : "");
      if (watches_lookups_ && verb != "create" && call[4].empty()) add_watch(asked, call[5]);
    }
  }

  void add_lookups(const Value& part) {
    for (const Value& entry : part["context"].items()) {
      if (entry.contains("apiCall")) add_api_call(entry["apiCall"]);
      if (const Value& map = entry["configMap"]; map.is_map()) {
        const std::string_view ns = map["namespace"].as_string();
        add({"get"}, resources::config_maps(), ns.empty() ? "default" : ns,
            map["name"].as_string());
        if (watches_lookups_) add_everywhere({"list", "watch"}, resources::config_maps());
      }
    }
    if (const Value& secret = part["keys"]["secret"]; secret.is_map()) {
      add({"get"}, resources::secrets(), secret["namespace"].as_string(),
          secret["name"].as_string());
    }
    for (const std::string_view field : {"publicKeys", "kms"}) {
      const std::vector<std::string_view> steps = split(trim(part[field].as_string()), '/');
      if (steps.size() == 4 && steps[0] == "k8s:")
        add({"get"}, resources::secrets(), steps[2], steps[3]);
    }
    for (const std::string_view field : {"expression", "messageExpression", "valueExpression"}) {
      if (part[field].as_string().contains("resource")) add_cel_lookups(part[field].as_string());
    }
    for (const Value& item : part.items()) add_lookups(item);
    for (const Member& member : part.members()) {
      // These hold objects, which may themselves be policies.
      const std::string_view key = member.name();
      if (key == "data" || key == "pattern" || key == "patchStrategicMerge") continue;
      add_lookups(member.value);
    }
  }

  const Policy& policy_;
  const ApiResources& api_;
  std::string_view edit_verb_;
  Need::Purpose purpose_ = Need::Purpose::rules;
  // A generate rule runs again when an object that it read changes.
  bool watches_lookups_ = false;
  std::vector<Need> needs_;
  std::map<Right, std::size_t> positions_;
};

}  // namespace

std::vector<Need> needs_of(const Policy& policy, const ApiResources& api,
                           const Settings& settings) {
  if (policy.takes_payloads) return {};
  NeedFinder finder(policy, api, settings);
  if (settings.kyverno_compat && !policy.has(RuleType::remove)) finder.add_kyverno_condition();
  for (const auto& rule : policy.rules) {
    finder.add_rule(*rule);
    finder.add_reports(*rule, settings);
  }
  return std::move(finder).take();
}

std::string describe_needs(std::span<const Need> needs, Need::Purpose purpose) {
  std::map<std::string, std::vector<std::string>> verbs;
  for (const Need& need : needs) {
    if (need.purpose != purpose) continue;
    const Right& right = need.right;
    std::string what = Resource{.group = right.group, .plural = right.resource}.qualified_name();
    if (!right.name.empty()) what += " named " + quote(right.name);
    if (!right.ns.empty()) what += " in namespace " + quote(right.ns);
    verbs[what].push_back(right.verb);
  }
  std::vector<std::string> parts;
  parts.reserve(verbs.size());
  for (const auto& [what, each] : verbs) parts.push_back(join(each, ", ") + " " + what);
  return join(parts, "; ");
}

}  // namespace keelson::policy::serve
