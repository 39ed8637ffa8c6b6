#include <algorithm>
#include <set>

#include "keelson/api/selector.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/validation/checks.h"

namespace keelson::policy::serve {
namespace {

// Gathers errors in the form of Kubernetes' field.ErrorList.
class FieldErrors {
 public:
  void invalid(std::string_view path, const Value& value, std::string_view why) {
    add(fmt::format("{}: Invalid value: {}: {}", path, to_json(value), why));
  }
  void forbidden(std::string_view path, std::string_view why) {
    add(fmt::format("{}: Forbidden: {}", path, why));
  }
  void required(std::string_view path, std::string_view why) {
    add(fmt::format("{}: Required value: {}", path, why));
  }
  void add(std::string error) { errors_.push_back(std::move(error)); }

  Result<> result() const {
    if (errors_.empty()) return {};
    return errors_.size() == 1 ? Error(errors_.front()) : fail("[{}]", join(errors_, ", "));
  }

 private:
  std::vector<std::string> errors_;
};

bool is_one_of(const Value& text, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, text.as_string()) > 0;
}

void check_users(const Value& filter, const std::string& path, FieldErrors& errors) {
  for (std::size_t i = 0; i < filter["subjects"].items().size(); ++i) {
    const Value& subject = filter["subjects"][i];
    const std::string at = fmt::format("{}.subjects[{}]", path, i);
    if (!is_one_of(subject["kind"], {"User", "Group", "ServiceAccount"})) {
      errors.invalid(at + ".kind", subject["kind"],
                     "kind must be 'User', 'Group', or 'ServiceAccount'");
    }
    if (subject["name"].as_string().empty()) errors.add(at + ".name: Required value");
    if (is_one_of(subject["kind"], {"ServiceAccount"}) &&
        subject["namespace"].as_string().empty()) {
      errors.required(at + ".namespace", "namespace is required when Kind is ServiceAccount");
    }
  }
  for (std::size_t i = 0; i < filter["roles"].items().size(); ++i) {
    if (std::ranges::count(filter["roles"][i].as_string(), ':') == 1) continue;
    errors.invalid(fmt::format("{}.roles[{}]", path, i), filter["roles"][i],
                   "Role is expected to be in namespace:name format");
  }
}

bool is_cluster_scoped(const ApiResources& api, std::string_view kind) {
  return std::ranges::any_of(api.entries, [&](const ApiResource& entry) {
    const Resource& resource = entry.resource;
    return !resource.namespaced && kind.ends_with(resource.kind) &&
           (kind == resource.kind || kind == resource.api_version() + "/" + resource.kind);
  });
}

// `api` is given for a namespaced policy.
void check_resources(const Value& resources, const std::string& path, const ApiResources* api,
                     FieldErrors& errors) {
  if (!resources["name"].as_string().empty() && resources["names"].size() > 0) {
    errors.invalid(path, resources, "Both name and names can not be specified together");
  }
  const Value& selector = resources["selector"];
  if (selector.is_map() && !has_wildcard(to_json(selector["matchLabels"]))) {
    const Result<LabelSelector> parsed = LabelSelector::from_value(selector);
    if (!parsed || parsed->requirements().empty()) {
      errors.invalid(
          path + ".selector", selector,
          parsed ? "The requirements are not specified in selector" : parsed.error().message());
    }
  }
  if (api == nullptr) return;
  if (resources["namespaces"].size() > 0) {
    errors.forbidden(path + ".namespaces",
                     "Filtering namespaces not allowed in namespaced policies");
  }
  for (std::size_t i = 0; i < resources["kinds"].items().size(); ++i) {
    const std::string_view kind = resources["kinds"][i].as_string();
    if (!is_cluster_scoped(*api, kind)) continue;
    errors.forbidden(
        fmt::format("{}.kinds[{}]", path, i),
        fmt::format("Cluster wide resource '{}' not allowed in namespaced policy", kind));
  }
}

void check_match(const Value& block, const std::string& path, const ApiResources* api,
                 FieldErrors& errors) {
  if (block["any"].size() > 0 && block["all"].size() > 0) {
    errors.invalid(path, block, "Can't specify any and all together");
  }
  for (const MatchFilter& filter : filters_of(block)) {
    const std::string at = filter.place.empty() ? path : path + "." + filter.place;
    check_users(filter.value, at, errors);
    check_resources(filter.value["resources"], at, api, errors);
  }
}

// Whether `excluded` is empty, or lists everything in a `matched` that is not.
bool lists_all(const Value& excluded, const Value& matched) {
  if (excluded.size() == 0) return true;
  return matched.size() > 0 &&
         std::ranges::all_of(
             matched.items(),
             [&](const Value& item) { return std::ranges::count(excluded.items(), item) > 0; }) &&
         std::ranges::all_of(matched.members(), [&](const Member& member) {
           return excluded[member.name()] == member.value;
         });
}

// Kyverno recognises only the plainest ways of excluding all that a rule matches.
bool excludes_all_it_matches(const Value& match, const Value& exclude) {
  if (match["all"].size() > 0 || exclude["all"].size() > 0) return false;
  if (exclude["any"].size() > 0) {
    return std::ranges::any_of(match["any"].items(), [&](const Value& filter) {
      return std::ranges::count(exclude["any"].items(), filter) > 0;
    });
  }
  const Value& in = match["resources"];
  const Value& out = exclude["resources"];
  if (out.size() == 0 && exclude.without("resources").size() == 0) return false;
  for (const std::string_view users : {"roles", "clusterRoles", "subjects"}) {
    if (!lists_all(exclude[users], match[users])) return false;
  }
  if (out.contains("name") && !wildcard_match(out["name"].as_string(), in["name"].as_string())) {
    return false;
  }
  if (out["names"].size() > 0) {
    return std::ranges::any_of(in["names"].items(), [&](const Value& name) {
      return std::ranges::any_of(out["names"].items(), [&](const Value& pattern) {
        return wildcard_match(pattern.as_string(), name.as_string());
      });
    });
  }
  const auto selects_all = [&](std::string_view key) {
    return in.contains(key) == out.contains(key) &&
           lists_all(out[key]["matchExpressions"], in[key]["matchExpressions"]) &&
           lists_all(out[key]["matchLabels"], in[key]["matchLabels"]);
  };
  return lists_all(out["namespaces"], in["namespaces"]) && lists_all(out["kinds"], in["kinds"]) &&
         selects_all("selector") && selects_all("namespaceSelector") &&
         in["annotations"] == out["annotations"];
}

void check_controls(const Value& exclusions, std::string_view path, bool is_baseline,
                    FieldErrors& errors) {
  for (std::size_t i = 0; i < exclusions.items().size(); ++i) {
    const Value& exclusion = exclusions[i];
    const Value& control = exclusion["controlName"];
    const std::string at = fmt::format("{}[{}]", path, i);
    const bool has_images = exclusion["images"].size() > 0;
    if (!has_images && is_one_of(control, {"Capabilities", "Privileged Containers", "Host Ports",
                                           "/proc Mount Type", "Privilege Escalation"})) {
      errors.invalid(at + ".controlName", control,
                     "exclude.images must be specified for the container level control");
    }
    if (has_images &&
        is_one_of(control, {"Host Namespaces", "HostPath Volumes", "Sysctls", "Volume Types"})) {
      errors.invalid(at + ".controlName", control,
                     "exclude.images must not be specified for the pod level control");
    }
    const bool has_field = !exclusion["restrictedField"].as_string().empty();
    if (has_field != (exclusion["values"].size() > 0)) {
      const std::string_view missing = has_field ? "values" : "restrictedField";
      errors.forbidden(fmt::format("{}.{}", at, missing), fmt::format("{} is required", missing));
    }
    if (is_baseline && is_one_of(control, {"Volume Types", "Privilege Escalation",
                                           "Running as Non-root", "Running as Non-root user"})) {
      errors.invalid(at + ".controlName", control,
                     "Invalid control name defined at the given level");
    }
  }
}

void check_rule_type(const Value& rule, const std::string& path, FieldErrors& errors) {
  const std::string_view name = rule["name"].as_string();
  int types = 0;
  for (const std::string_view type : {"mutate", "validate", "generate", "verifyImages"}) {
    const Value& body = rule[type];
    const auto is_set = [](const Member& member) { return member.value != Value::map(); };
    // An empty `deny` refuses everything, whereas an empty `clone` says nothing.
    if (!body.items().empty() || body.contains("deny") ||
        std::ranges::any_of(body.members(), is_set)) {
      ++types;
    }
  }
  if (types == 0) {
    errors.invalid(path, rule,
                   fmt::format("No operation defined in the rule '{}'.(supported operations: "
                               "mutate,validate,generate,verifyImages)",
                               name));
  } else if (types > 1) {
    errors.invalid(path, rule,
                   fmt::format("Multiple operations defined in the rule '{}', only one operation "
                               "(mutate,validate,generate,verifyImages) is allowed per rule",
                               name));
  }
  if (rule.contains("imageExtractors") && rule["verifyImages"].size() == 0) {
    errors.invalid(path + ".imageExtractors", rule,
                   fmt::format("Invalid rule spec for rule '{}', imageExtractors can only be "
                               "defined for verifyImages rule",
                               name));
  }
}

void check_attestor_fields(const Value& sets, const std::string& path, FieldErrors& errors) {
  for (std::size_t i = 0; i < sets.items().size(); ++i) {
    for (std::size_t j = 0; j < sets[i]["entries"].items().size(); ++j) {
      const Value& keyless = sets[i]["entries"][j]["keyless"];
      const std::string at = fmt::format("{}.attestors[{}].entries[{}].keyless", path, i, j);
      if (keyless["rekor"].is_map() && keyless["rekor"]["url"].as_string().empty()) {
        errors.invalid(at, keyless, "An URL is required");
      } else if (keyless.is_map() && !keyless["rekor"].is_map() && !keyless.contains("roots")) {
        errors.invalid(at, keyless, "Either Rekor URL or roots are required");
      }
    }
  }
}

// The compiler refuses what else Kyverno refuses in verifyImages.
void check_image_fields(const Value& items, const std::string& path, FieldErrors& errors) {
  for (std::size_t i = 0; i < items.items().size(); ++i) {
    const std::string at = fmt::format("{}.verifyImages[{}]", path, i);
    check_attestor_fields(items[i]["attestors"], at, errors);
    for (std::size_t j = 0; j < items[i]["attestations"].items().size(); ++j) {
      check_attestor_fields(items[i]["attestations"][j]["attestors"],
                            fmt::format("{}.attestations[{}]", at, j), errors);
    }
  }
}

void check_rule_fields(const Value& rule, const std::string& path, std::string_view ns,
                       const ApiResources& api, FieldErrors& errors) {
  check_rule_type(rule, path, errors);
  check_image_fields(rule["verifyImages"], path, errors);
  if (excludes_all_it_matches(rule["match"], rule["exclude"])) {
    errors.invalid(path, rule, "Rule is matching an empty set");
  }
  for (const std::string_view block : {"match", "exclude"}) {
    check_match(rule[block], fmt::format("{}.{}", path, block), ns.empty() ? nullptr : &api,
                errors);
  }
  const Value& targets = rule["mutate"]["targets"];
  for (std::size_t i = 0; !ns.empty() && i < targets.items().size(); ++i) {
    if (is_one_of(targets[i]["namespace"], {"", ns})) continue;
    errors.invalid(fmt::format("{}.targets[{}].namespace", path, i), targets[i]["namespace"],
                   "This field can be ignored or should have value of the namespace where the "
                   "policy is being created");
  }
  const Value& security = rule["validate"]["podSecurity"];
  check_controls(security["exclude"], path + ".podSecurity.exclude",
                 is_one_of(security["level"], {"baseline"}), errors);
}

void check_settings(const Value& spec, FieldErrors& errors) {
  const Value& webhook = spec["webhookConfiguration"];
  const auto superseded = [&](std::string_view field, std::string_view by) {
    if (spec[field].is_null()) return;
    errors.forbidden(fmt::format("spec.{}", field),
                     fmt::format("remove the deprecated field and use spec.{} instead", by));
  };
  if (webhook.contains("timeoutSeconds")) {
    superseded("webhookTimeoutSeconds", "webhookConfiguration.timeoutSeconds");
  }
  if (webhook.contains("failurePolicy")) {
    superseded("failurePolicy", "webhookConfiguration.failurePolicy");
  }
  superseded("generateExistingOnPolicyUpdate", "generate[*].generateExisting");
  for (std::size_t i = 0; i < spec["rules"].items().size(); ++i) {
    const Value& mutate = spec["rules"][i]["mutate"];
    if (mutate.size() > 0 && mutate["targets"].size() == 0 &&
        (spec["mutateExistingOnPolicyUpdate"].as_bool() ||
         mutate["mutateExistingOnPolicyUpdate"].as_bool())) {
      errors.forbidden("spec.mutateExistingOnPolicyUpdate",
                       fmt::format("rules[{}].mutate.targets has to be specified when "
                                   "mutateExistingOnPolicyUpdate is set",
                                   i));
    }
  }
  const auto check_timeout = [&](std::string_view path, const Value& seconds) {
    if (seconds.as_integer(1) >= 1 && seconds.as_integer(1) <= 30) return;
    errors.invalid(path, seconds, "the timeout value must be between 1 and 30 seconds");
  };
  check_timeout("spec.webhookTimeoutSeconds", spec["webhookTimeoutSeconds"]);
  check_timeout("spec.webhookConfiguration.timeoutSeconds", webhook["timeoutSeconds"]);
}

}  // namespace

std::vector<MatchFilter> filters_of(const Value& block) {
  std::vector<MatchFilter> filters;
  for (const std::string_view list : {"any", "all"}) {
    for (std::size_t i = 0; i < block[list].items().size(); ++i) {
      filters.push_back({fmt::format("{}[{}]", list, i), block[list][i]});
    }
  }
  filters.push_back({"", block});
  return filters;
}

Result<> validate_policy_fields(const Value& policy, const ApiResources& api) {
  const Value& metadata = policy["metadata"];
  const Value& spec = policy["spec"];
  const bool is_namespaced = is_one_of(policy["kind"], {"Policy"});
  FieldErrors errors;
  if (is_one_of(metadata["annotations"]["pod-policies.kyverno.io/autogen-controllers"], {"all"})) {
    errors.forbidden("metadata.annotations",
                     "Autogen annotation does not support 'all' anymore, remove the annotation or "
                     "set it to a valid value");
  }
  if (metadata["name"].as_string().size() > 63) {
    errors.add("name: Too long: may not be more than 63 bytes");
  }
  check_settings(spec, errors);
  std::set<std::string_view> names;
  for (std::size_t i = 0; i < spec["rules"].items().size(); ++i) {
    const Value& rule = spec["rules"][i];
    const std::string path = fmt::format("spec.rules[{}]", i);
    if (!names.insert(rule["name"].as_string()).second) {
      errors.invalid(path + ".name", rule,
                     fmt::format("Duplicate rule name: '{}'", rule["name"].as_string()));
    }
    check_rule_fields(rule, path, is_namespaced ? metadata["namespace"].as_string() : "", api,
                      errors);
  }
  if (is_namespaced && spec["validationFailureActionOverrides"].size() > 0) {
    errors.forbidden(
        "spec.validationFailureActionOverrides",
        "Use of validationFailureActionOverrides is supported only with ClusterPolicy");
  }
  return errors.result();
}

Result<> validate_exception_fields(const Value& exception) {
  const Value& spec = exception["spec"];
  FieldErrors errors;
  for (const MatchFilter& filter : filters_of(spec["match"])) {
    for (const std::string_view users : {"roles", "clusterRoles", "subjects"}) {
      if (!spec["background"].as_bool(true) || filter.value[users].size() == 0) continue;
      errors.forbidden(fmt::format("spec.match.{}.{}", filter.place, users),
                       "Usage of user info is forbidden");
    }
  }
  check_match(spec["match"], "spec.match", nullptr, errors);
  for (std::size_t i = 0; i < spec["exceptions"].items().size(); ++i) {
    if (!spec["exceptions"][i]["policyName"].as_string().empty()) continue;
    errors.required(fmt::format("spec.exceptions[{}].policyName", i),
                    "An exception requires a policy name");
  }
  check_controls(spec["podSecurity"], "spec.podSecurity", false, errors);
  return errors.result();
}

Result<> validate_global_entry_fields(const Value& entry) {
  const Value& spec = entry["spec"];
  const Value& resource = spec["kubernetesResource"];
  const Value& call = spec["apiCall"];
  FieldErrors errors;
  if (resource.is_map() == call.is_map()) {
    errors.forbidden("spec.kubernetesResource",
                     "A global context entry should either have KubernetesResource or APICall");
  }
  for (const std::string_view field : {"group", "version", "resource"}) {
    const bool is_core = field == "group" && is_one_of(resource["version"], {"v1"});
    if (!resource.is_map() || is_core || !resource[field].as_string().empty()) continue;
    errors.required(fmt::format("spec.resource.{}", field),
                    fmt::format("A Resource entry requires a {}", field));
  }
  if (call.is_map() && call["service"].is_map() != call["urlPath"].as_string().empty()) {
    errors.forbidden("spec.apiCall.service",
                     "An External API call should either have Service or URLPath");
  }
  if (call.contains("data") && !is_one_of(call["method"], {"POST"})) {
    errors.forbidden("spec.apiCall.method",
                     "An External API call with data should have method as POST");
  }
  for (std::size_t i = 0; i < spec["projections"].items().size(); ++i) {
    if (spec["projections"][i]["name"] != entry["metadata"]["name"]) continue;
    errors.required(
        fmt::format("spec.projections[{}].name", i),
        "A projection entry requires a name different from the global context entry name");
  }
  return errors.result();
}

}  // namespace keelson::policy::serve
