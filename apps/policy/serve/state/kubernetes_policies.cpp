#include "apps/policy/serve/state/kubernetes_policies.h"

#include <algorithm>

#include "keelson/base/log.h"

#include "apps/policy/engine/cel/cel_policy.h"

namespace keelson::policy::serve {
namespace {

const Resource* find_admission_kind(const ApiResources& api, std::string_view kind) {
  const auto found = std::ranges::find_if(api.entries, [&](const ApiResource& entry) {
    return entry.resource.kind == kind && entry.resource.group == "admissionregistration.k8s.io";
  });
  return found != api.entries.end() ? &found->resource : nullptr;
}

// Whether it was generated from a policy that scans report on, whose results it would repeat.
bool repeats_its_owner(const Object& generated, const PolicySet& policy_set) {
  return std::ranges::any_of(
      generated.metadata()["ownerReferences"].items(), [&](const Value& owner) {
        const PolicySet::Entry* entry = policy_set.find(owner["uid"].as_string());
        return entry != nullptr && entry->policy && !entry->object.label(kReportsDisabledLabel) &&
               std::ranges::any_of(entry->policy->rules, [&](const auto& rule) {
                 return is_scanned(*entry->policy, *rule);
               });
      });
}

}  // namespace

bool KubernetesPolicies::is_loaded(std::unique_ptr<Cache>& cache, Query query) {
  if (!cache || cache->options().query.resource != query.resource) {
    cache = std::make_unique<Cache>(client_, CacheOptions{.query = std::move(query)},
                                    [this](std::span<const Change> /*changes*/) { on_change_(); });
  }
  return cache->state() != Cache::State::loading;
}

void KubernetesPolicies::add_to(PolicySet& policy_set, const Settings& settings) {
  const std::array<std::pair<std::string, bool>, 2> kinds = {
      {{"ValidatingAdmissionPolicy", settings.validating_admission_policy_reports},
       {"MutatingAdmissionPolicy", settings.mutating_admission_policy_reports}}};
  const LabelSelector wants_reports =
      LabelSelector::from_labels(Value::map({{"reports.kyverno.io/enabled", "true"}}));
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const auto& [kind, is_wanted] = kinds.at(i);
    const Resource* policies = find_admission_kind(*policy_set.api, kind);
    const Resource* bindings = find_admission_kind(*policy_set.api, kind + "Binding");
    if (!is_wanted || policies == nullptr || bindings == nullptr) continue;
    Watches& watches = watches_.at(i);
    const bool has_policies =
        is_loaded(watches.policies, {.resource = *policies, .labels = wants_reports});
    const std::vector<Object> found = watches.policies->snapshot().list();
    if (!has_policies ||
        (!found.empty() && !is_loaded(watches.bindings, {.resource = *bindings}))) {
      policy_set.awaits_kubernetes_policies = true;
      continue;
    }
    for (const Object& policy : found) {
      if (repeats_its_owner(policy, policy_set)) continue;
      policy_set.kubernetes_policies.push_back(entry_of(policy, watches.bindings->snapshot()));
    }
  }
  compiled_ = policy_set.kubernetes_policies;
}

PolicySet::Entry KubernetesPolicies::entry_of(const Object& policy,
                                              const Snapshot& bindings) const {
  std::vector<Value> its_bindings;
  std::string version(policy.resource_version());
  for (const auto& [key, binding] : bindings.objects()) {
    if (binding.at({"spec", "policyName"}).as_string() != policy.name() ||
        binding.label(kReportsDisabledLabel)) {
      continue;
    }
    its_bindings.push_back(binding.value());
    version.append(" ").append(binding.resource_version());
  }
  const Object object = identity_of(policy).with({"metadata", "resourceVersion"}, version);
  for (const PolicySet::Entry& known : compiled_) {
    if (known.object.value() == object.value()) return known;
  }
  const auto compiled = compile_admission_policy(policy.value(), its_bindings);
  if (compiled) return {.object = object, .policy = *compiled};
  log::warning("cannot report on one of Kubernetes' admission policies",
               {{"policy", std::string(policy.name())}, {"cause", compiled.error().message()}});
  return {.object = object, .problem = compiled.error().message()};
}

}  // namespace keelson::policy::serve
