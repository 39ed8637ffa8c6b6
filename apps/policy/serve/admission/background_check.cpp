#include "apps/policy/serve/admission/background_check.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/pattern/anchor.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kImmutableRule =
    "changes of immutable fields of a rule spec in a generate rule is disallowed";

bool has_variable(std::string_view text) { return text.contains("{{"); }

bool has_anchor(const Value& data) {
  return std::ranges::any_of(data.items(), has_anchor) ||
         std::ranges::any_of(data.members(), [](const Member& member) {
           return parse_anchor(member.name()).kind != AnchorKind::none || has_anchor(member.value);
         });
}

bool generates(const Rule& rule) {
  return rule.type() == RuleType::generate && rule.traits().source["generate"].is_map();
}

// What says which objects a rule generates.
Value target_fields(const Rule& rule) {
  Value fields = rule.traits().source["generate"];
  for (const std::string_view key :
       {"data", "foreach", "synchronize", "generateExisting", "orphanDownstreamOnPolicyDelete"}) {
    fields = fields.without(key);
  }
  return fields;
}

// Whether no target of the one rule can be taken for one of the other.
bool have_other_targets(const Rule& left, const Rule& right) {
  const auto differ = [](const std::string& one, const std::string& other) {
    const std::string both = one + " " + other;
    return one != other && !one.empty() && !other.empty() && !has_variable(both) &&
           !both.contains("$(");
  };
  const std::vector<TargetSpec> others = target_specs_of(right);
  return std::ranges::all_of(target_specs_of(left), [&](const TargetSpec& one) {
    return std::ranges::all_of(others, [&](const TargetSpec& other) {
      return differ(one.kind, other.kind) || differ(one.ns, other.ns) ||
             differ(one.name, other.name);
    });
  });
}

const Rule* rule_named(const Policy& policy, const std::string& name) {
  const auto found = std::ranges::find(policy.rules, name, &Rule::name);
  return found != policy.rules.end() ? found->get() : nullptr;
}

class BackgroundCheck {
 public:
  BackgroundCheck(const Policy& policy, const Settings& settings, LookupCluster& cluster,
                  std::vector<std::string>& warnings)
      : policy_(policy), settings_(settings), cluster_(cluster), warnings_(warnings) {}

  Result<> check_spec() {
    const Value& spec = policy_.source["spec"];
    if (policy_.kind.ends_with("MutatingPolicy") &&
        !spec.at({"evaluation", "admission", "enabled"}).as_bool(true) &&
        !spec.at({"evaluation", "mutateExisting", "enabled"}).as_bool()) {
      return kyverno_refuses(
          "spec.evaluation: Forbidden: disabling both admission and mutateExisting evaluation "
          "modes is not allowed");
    }
    return {};
  }

  Result<> check_rule(const Rule& rule) {
    if (rule.traits().source["mutate"].size() > 0) return check_mutation(rule);
    if (!generates(rule)) return {};
    const Value& generate = rule.traits().source["generate"];
    const Value& loops = generate["foreach"];
    if (loops.size() > 0 &&
        generate["data"].size() + generate["clone"].size() + generate["cloneList"].size() > 0) {
      KEELSON_CHECK(kyverno_refuses(
          "only one of generate patterns(data, clone, cloneList and foreach) can be specified"));
    }
    if (has_anchor(generate["data"])) {
      KEELSON_CHECK(kyverno_refuses("anchors not supported on generate resources"));
    }
    const Value& kinds = rule.traits().source.at({"match", "resources", "kinds"});
    if (std::ranges::count(kinds.items(), generate["kind"]) > 0 && settings_.kyverno_compat) {
      return fail("generation kind and match resource kind should not be the same");
    }
    for (const Value& pattern : loops.size() > 0 ? loops.items() : std::span(&generate, 1)) {
      KEELSON_CHECK(check_pattern(pattern));
    }
    for (const TargetSpec& spec : target_specs_of(rule)) KEELSON_CHECK(check_target(rule, spec));
    return {};
  }

  // What decides which triggers have targets cannot change, or an edit would delete them.
  Result<> check_edit(const Policy& before, const Rule& was) {
    const Rule* is = rule_named(policy_, was.name());
    if (is == nullptr) return check_removal(before, was);
    if (!generates(*is)) return {};
    if (target_fields(*is) != target_fields(was)) {
      warn_of_old_targets(was);
      changes_a_target_ = true;
      if (settings_.kyverno_compat && have_other_targets(was, *is)) return {};
    }
    const Policy& deciding = settings_.kyverno_compat ? before : policy_;
    const bool synchronizes = std::ranges::any_of(
        deciding.rules, [](const auto& each) { return each->traits().synchronizes; });
    for (const std::string_view field :
         {"match", "matchConditions", "exclude", "preconditions", "context"}) {
      const bool is_fixed = !field.starts_with("match") || synchronizes;
      if (is_fixed && is->traits().source[field] != was.traits().source[field]) {
        return fail("{}: {}", kImmutableRule, field);
      }
    }
    return {};
  }

  // Kyverno lets an edit that changes a target pass without checking the rules. What is wrong with
  // them is told all the same.
  bool only_warns() const { return settings_.kyverno_compat && changes_a_target_; }

 private:
  Result<> kyverno_refuses(std::string_view message) {
    if (settings_.kyverno_compat) return fail("{}", message);
    warnings_.push_back(fmt::format("Kyverno would refuse this: {}", message));
    return {};
  }

  void warn_of_old_targets(const Rule& was) {
    warnings_.push_back(fmt::format(
        "no synchronization will be performed to the old target resource upon policy updates: "
        "changes in the generate rule pattern could result in stale targets (rule {})",
        was.name()));
  }

  // A renamed rule counts as deleted, and so its targets would be.
  Result<> check_removal(const Policy& before, const Rule& was) {
    const bool is_renamed = std::ranges::any_of(policy_.rules, [&](const auto& rule) {
      return generates(*rule) && rule_named(before, rule->name()) == nullptr &&
             target_fields(*rule) == target_fields(was);
    });
    if (is_renamed) return kyverno_refuses(fmt::format("{}: name", kImmutableRule));
    if (settings_.kyverno_compat) warn_of_old_targets(was);
    return {};
  }

  Result<> check_pattern(const Value& pattern) {
    const Value& list = pattern["cloneList"];
    if (mentions(Value::array({pattern["apiVersion"], pattern["kind"], pattern["clone"], list}),
                 {"{{"}) &&
        settings_.kyverno_compat) {
      warnings_.emplace_back(
          "variables in generate.clone/cloneList would lead to incorrect synchronization behavior");
    }
    if (mentions(list["selector"], {"*", "?"}) && !mentions(list["selector"], {"{{"})) {
      return kyverno_refuses("cloneList.selector: wildcard characters `*/?` not supported");
    }
    if (list["kinds"].size() == 0 && pattern["apiVersion"].as_string().empty()) {
      return kyverno_refuses("apiVersion can not be empty");
    }
    return {};
  }

  Result<> check_target(const Rule& rule, const TargetSpec& spec) {
    KEELSON_CHECK(check_confinement(spec));
    if (has_variable(spec.kind) || has_variable(spec.api_version)) return {};
    const Interest kind = parse_kind(spec.kind);
    const Result<Resource> resource = cluster_.api().require(spec.api_version, kind.kind);
    if (!resource) return kyverno_refuses(resource.error().message());
    KEELSON_CHECK(check_scope(spec, *resource));
    std::vector<std::string_view> verbs = {"get", "create"};
    if (rule.traits().synchronizes) {
      verbs.insert(verbs.end(),
                   {policy_.uses_server_side_apply ? "patch" : edit_verb(settings_), "delete"});
    }
    Result<> watches = check_rights(*resource, "", "", "", {"list", "watch"});
    const Result<> writes = check_rights(*resource, kind.subresource, spec.ns, "", verbs);
    if (!watches && !settings_.kyverno_compat) return watches;
    KEELSON_CHECK(writes);
    // Kyverno does not watch its targets, and accepts the policy. It will not be Ready.
    if (!watches) warnings_.push_back(watches.error().message());
    return {};
  }

  Result<> check_confinement(const TargetSpec& spec) {
    // A target without a namespace is told of by check_scope().
    if (policy_.ns.empty() || spec.ns.empty()) return {};
    for (const std::string& ns : {spec.ns, spec.source_ns.value_or(policy_.ns)}) {
      if (ns == policy_.ns) continue;
      const std::string message = fmt::format(
          "a namespaced policy cannot generate resources in other namespaces, expected: {}, "
          "received: {}; it generates and clones only there",
          policy_.ns, ns);
      if (!has_variable(ns)) return Error(message);
      KEELSON_CHECK(kyverno_refuses(message));
    }
    return {};
  }

  Result<> check_scope(const TargetSpec& spec, const Resource& resource) {
    const bool is_list = spec.name.empty();
    if (!policy_.ns.empty() && !resource.namespaced) {
      return fail("the target must be a namespaced resource: {}/{}", resource.api_version(),
                  resource.kind);
    }
    if (is_list && resource.namespaced == spec.source_ns.value_or("").empty()) {
      KEELSON_CHECK(kyverno_refuses(
          resource.namespaced
              ? "cloneList.namespace: namespace is required for namespaced target resources"
              : "cloneList.namespace: namespace is forbidden for cluster-wide target resources"));
    }
    if (resource.namespaced != spec.ns.empty()) return {};
    const std::string message =
        resource.namespaced
            ? fmt::format(
                  "target namespace must be set for a namespaced resource: a {} needs a "
                  "namespace",
                  resource.kind)
            : fmt::format(
                  "target namespace must not be set for a cluster-wide resource: a {} "
                  "cannot have a namespace",
                  resource.kind);
    // Kyverno does not check the target of a cloneList.
    if (!is_list || !settings_.kyverno_compat) return Error(message);
    warnings_.push_back(message);
    return {};
  }

  Result<> check_mutation(const Rule& rule) {
    const Value& mutate = rule.traits().source["mutate"];
    if (rule.name() != rule.traits().origin) return {};
    for (const Value& target : mutate["targets"].items()) {
      KEELSON_CHECK(check_mutation_target(target));
    }
    return {};
  }

  Result<> check_mutation_target(const Value& target) {
    const std::string_view ns = target["namespace"].as_string();
    const std::string_view api_version =
        target["apiVersion"] == Value("*") ? "" : target["apiVersion"].as_string();
    if (has_variable(target["kind"].as_string()) || has_variable(api_version)) return {};
    const Interest kind = parse_kind(target["kind"].as_string());
    const Result<Resource> resource = cluster_.api().require(api_version, kind.kind);
    if (!resource) return kyverno_refuses(resource.error().message());
    const Result<> allowed =
        check_rights(*resource, kind.subresource, policy_.ns.empty() ? ns : policy_.ns,
                     target["name"].as_string(), {"get", edit_verb(settings_)});
    if (allowed) return {};
    return kyverno_refuses("auth check fails, additional privileges are required: " +
                           allowed.error().message());
  }

  Result<> check_rights(const Resource& resource, std::string_view subresource, std::string_view ns,
                        std::string_view name, const std::vector<std::string_view>& verbs) {
    const auto is_known = [](std::string_view text) {
      return !has_variable(text) && !has_wildcard(text);
    };
    Result<> outcome;
    // All are asked, so that they are looked up together.
    for (const std::string_view verb : verbs) {
      Value attributes =
          Value::map({{"group", resource.group}, {"resource", resource.plural}, {"verb", verb}});
      if (verb != "list" && verb != "watch") {
        attributes = attributes.with("namespace", is_known(ns) ? ns : std::string_view(policy_.ns))
                         .with("name", is_known(name) ? name : "")
                         .with("subresource", verb == "get" ? "" : subresource);
      }
      Result<> right = check_right(cluster_, attributes, resource);
      if (outcome) outcome = std::move(right);
    }
    return outcome;
  }

  const Policy& policy_;
  const Settings& settings_;
  LookupCluster& cluster_;
  std::vector<std::string>& warnings_;
  bool changes_a_target_ = false;
};

}  // namespace

Result<> check_right(LookupCluster& cluster, const Value& attributes, const Resource& resource) {
  const Result<Value> answer =
      cluster.call({.method = "POST",
                    .url = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                    .body = Value::map({{"apiVersion", "authorization.k8s.io/v1"},
                                        {"kind", "SelfSubjectAccessReview"}})
                                .with({"spec", "resourceAttributes"}, attributes)});
  if (!answer) return answer.error().within("cannot check keelson's rights");
  if (answer->at({"status", "allowed"}).as_bool()) return {};
  return fail("keelson may not {} {}: grant that to its account", attributes["verb"].as_string(),
              resource.qualified_name());
}

Result<> check_background_rules(const Policy& policy, const Policy* before,
                                const Settings& settings, LookupCluster& cluster,
                                std::vector<std::string>& warnings) {
  BackgroundCheck check(policy, settings, cluster, warnings);
  KEELSON_CHECK(check.check_spec());
  if (before != nullptr) {
    for (const auto& rule : before->rules) {
      const Result<> checked = generates(*rule) ? check.check_edit(*before, *rule) : Result<>();
      if (!checked) return checked.error().within("rule " + quote(rule->name()));
    }
  }
  for (const auto& rule : policy.rules) {
    const Result<> checked = check.check_rule(*rule);
    if (checked) continue;
    Error error = checked.error().within("rule " + quote(rule->name()));
    if (!check.only_warns()) return error;
    warnings.push_back(error.message());
  }
  return {};
}

}  // namespace keelson::policy::serve
