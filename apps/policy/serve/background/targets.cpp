#include "apps/policy/serve/background/targets.h"

#include <algorithm>
#include <array>

#include "keelson/value/json.h"

#include "apps/policy/engine/generated.h"

namespace keelson::policy::serve {
namespace {

std::string label_name(std::string_view name) {
  return std::string(kGenerateLabelPrefix).append(name);
}

std::vector<std::string> trigger_terms(const Object& object) {
  if (origin_label(object, "policy-name").empty()) return {};
  const std::string_view uid = origin_label(object, "trigger-uid");
  if (!uid.empty()) return {std::string(uid)};
  return {legacy_term(origin_label(object, "trigger-kind"),
                      origin_label(object, "trigger-namespace"),
                      origin_label(object, "trigger-name"))};
}

FieldMask origin_fields(bool with_all_labels) {
  std::vector<std::string> paths = {"metadata.creationTimestamp",
                                    fmt::format("metadata.labels[{}]", kManagedByLabel)};
  for (const std::string_view name :
       {"policy-name", "policy-namespace", "rule-name", "trigger-group", "trigger-kind",
        "trigger-namespace", "trigger-name", "trigger-uid", "clone-source", "source-namespace",
        "source-name", "source-uid"}) {
    paths.push_back(fmt::format("metadata.labels[{}]", label_name(name)));
  }
  if (with_all_labels) paths = {"metadata.creationTimestamp", "metadata.labels"};
  return FieldMask::parse(std::vector<std::string_view>(paths.begin(), paths.end())).value();
}

void add_specs(std::vector<TargetSpec>& specs, const Value& written) {
  const auto text = [](const Value& value) { return std::string(value.as_string()); };
  const Value& list = written["cloneList"];
  for (const Value& item : list["kinds"].items()) {
    const std::string kind = text(item);
    const std::size_t slash = kind.rfind('/');
    specs.push_back({.api_version = kind.contains('/') ? kind.substr(0, slash) : "",
                     .kind = kind.substr(slash + 1),
                     .ns = text(written["namespace"]),
                     .source_ns = text(list["namespace"])});
  }
  if (list["kinds"].size() > 0 || !written.contains("kind")) return;
  const Value& kind = written["data"].contains("kind") ? written["data"]["kind"] : written["kind"];
  specs.push_back({.api_version = text(written["apiVersion"]),
                   .kind = text(kind),
                   .ns = text(written["namespace"]),
                   .name = text(written["name"]),
                   .is_empty = written["data"].is_null() && written["clone"].size() == 0});
  if (written["clone"].size() > 0) specs.back().source_ns = text(written["clone"]["namespace"]);
}

// Kubernetes' own annotations are kept, since its controllers would put them back for ever.
Value annotations_for(const Object& desired, const Object& present) {
  Value annotations = desired.annotations();
  for (const Member& had : present.annotations().members()) {
    if (had.name().contains("kubernetes.io/") && !annotations.contains(had.name())) {
      annotations = annotations.with(had.name(), had.value);
    }
  }
  return annotations;
}

Object replacing(const Object& present, const Object& desired) {
  Value metadata = present.metadata().with("labels", desired.labels());
  const Value annotations = annotations_for(desired, present);
  metadata = annotations.size() > 0 ? metadata.with("annotations", annotations)
                                    : metadata.without("annotations");
  if (const Value* owners = desired.metadata().find("ownerReferences")) {
    metadata = metadata.with("ownerReferences", *owners);
  }
  const Object next = desired.with({"metadata"}, metadata);
  return present.value().contains("status") ? next.with({"status"}, present["status"]) : next;
}

}  // namespace

CacheOptions origin_cache(const Resource& resource, bool with_all_labels) {
  static const FieldMask kFields = origin_fields(false);
  const auto uid_terms = [](const Object& object) {
    return std::vector{std::string(object.uid())};
  };
  return {.query = {.resource = resource, .metadata_only = true},
          .indexes = {{std::string(kUidIndex), uid_terms},
                      {std::string(kTriggerIndex), &trigger_terms}},
          .gates_readiness = false,
          .fields = with_all_labels ? origin_fields(true) : kFields};
}

std::string legacy_term(std::string_view kind, std::string_view ns, std::string_view name) {
  return fmt::format("{}/{}/{}", kind, ns, name);
}

std::string_view origin_label(const Object& object, std::string_view name) {
  if (object.labels().size() == 0) return {};
  return object.labels()[label_name(name)].as_string();
}

bool is_clone(const Object& target) {
  return std::ranges::any_of(target.labels().members(), [](const Member& label) {
    return label.name().starts_with(kGenerateLabelPrefix) && label.name().contains("source");
  });
}

std::string rule_id(const Policy& policy, const Rule& rule) {
  if (rule.type() != RuleType::generate) {
    return fmt::format("mutate/{}/{}/{}", policy.ns, policy.name, rule.name());
  }
  return fmt::format("generate/{}/{}/{}", policy.ns, name_as_label(policy.name),
                     name_as_label(rule.name()));
}

std::string rule_id_prefix(RuleType type, std::string_view policy_ns) {
  return fmt::format("{}/{}/", type == RuleType::generate ? "generate" : "mutate", policy_ns);
}

std::string owner_of(const Object& object) {
  const std::string_view name = origin_label(object, "policy-name");
  const std::string_view ns = origin_label(object, "policy-namespace");
  if (name.empty() || object.label(kManagedByLabel) != "kyverno") return {};
  if (!ns.empty() && ns != object.ns()) return {};
  return fmt::format("generate/{}/{}/{}", ns, name, origin_label(object, "rule-name"));
}

Object released(const Object& target) {
  Object bare = target;
  for (const std::string_view name : {"policy-name", "policy-namespace", "rule-name"}) {
    bare = bare.without({"metadata", "labels", label_name(name)});
  }
  return bare;
}

bool TargetSpec::may_make(const Object& target) const {
  const auto fits = [](const std::string& written, std::string_view actual) {
    return written == actual || written.contains("{{") || written.contains("$(");
  };
  return fits(kind, target.kind()) && fits(ns, target.ns()) &&
         (name.empty() || fits(name, target.name()));
}

std::vector<TargetSpec> target_specs_of(const Rule& rule) {
  const Value& generate = rule.traits().source["generate"];
  std::vector<TargetSpec> specs;
  if (generate["foreach"].size() == 0) add_specs(specs, generate);
  for (const Value& each : generate["foreach"].items()) add_specs(specs, each);
  return specs;
}

Result<Target> Target::of(const Generated& generated, const ApiResources& api) {
  Object object(generated.object.without("status"));
  KEELSON_TRY(Resource resource, api.require(object.api_version(), object.kind()));
  // A cluster-wide GeneratingPolicy names one namespace for objects of either scope.
  if (!resource.namespaced && origin_label(object, "rule-name").empty() &&
      origin_label(object, "policy-namespace").empty()) {
    object = object.without({"metadata", "namespace"});
  }
  if (resource.namespaced == object.ns().empty()) {
    return fail("a {} {} a namespace", resource.kind,
                resource.namespaced ? "needs" : "cannot have");
  }
  for (const std::string_view field :
       {"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
        "resourceVersion", "uid"}) {
    object = object.without({"metadata", field});
  }
  object = object.with({"apiVersion"}, resource.api_version());
  return Target{std::move(resource), std::move(object)};
}

Plan& edit_object(Plan& plan, const Settings& settings, const Object& current,
                  const Object& desired) {
  return edit_verb(settings) == "update" ? plan.replace(current, desired)
                                         : plan.update(current, desired);
}

bool may_overwrite(const Policy& policy, const Rule& rule, const Settings& settings,
                   const Object& desired, const Object& present) {
  if (settings.kyverno_compat && policy.is_cel_kind()) {
    return std::ranges::all_of(std::array{"policy-name", "trigger-uid"}, [&](const char* label) {
      return origin_label(present, label) == origin_label(desired, label);
    });
  }
  if (!rule.traits().synchronizes) return false;
  bool has_content = false;
  bool is_empty = false;
  for (const TargetSpec& spec : target_specs_of(rule)) {
    if (spec.may_make(desired)) (spec.is_empty ? is_empty : has_content) = true;
  }
  // Where variables leave it open which entry of a foreach made it, the object itself tells.
  return !is_empty || (has_content && desired.value().size() > 3);
}

std::string content_digest(const Object& object) {
  const Value content = object.value().without("status").with(
      "metadata", Value::array({object.labels(), object.annotations()}));
  return fmt::format("{:x}", std::hash<std::string>{}(to_json(content)));
}

void write_target(Plan& plan, const Policy& policy, const Settings& settings, const Object& desired,
                  const std::optional<Object>& present) {
  if (policy.uses_server_side_apply) {
    plan.apply(desired);
  } else if (present) {
    edit_object(plan, settings, *present, replacing(*present, desired));
  } else {
    plan.create(desired);
  }
}

Result<std::vector<RuleResult>> run_rule(const Policy& policy, const Rule& rule,
                                         const Request& request, const PolicySet& policy_set,
                                         const Settings& settings, Cluster& cluster) {
  PolicyResult outcome = evaluate(policy, rule.type(), request,
                                  {.cluster = cluster,
                                   .exceptions = policy_set.exceptions,
                                   .only_rule = policy.stops_at_first_rule ? nullptr : &rule,
                                   .configuration = policy_set.configuration.get(),
                                   .kyverno_compat = settings.kyverno_compat});
  if (outcome.incomplete) return Error("it has yet to be looked up", kNotLoaded);
  std::erase_if(outcome.rules, [&](const RuleResult& result) { return result.rule != &rule; });
  return std::move(outcome.rules);
}

bool is_mismatch(const std::vector<RuleResult>& results) {
  return std::ranges::all_of(results, [](const RuleResult& result) {
    return result.status == Status::skip && !result.properties.contains("exceptions");
  });
}

}  // namespace keelson::policy::serve
