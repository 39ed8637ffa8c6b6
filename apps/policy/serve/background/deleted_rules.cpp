#include "apps/policy/serve/background/deleted_rules.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy::serve {
namespace {

// A target may turn up this long after its rule has gone: from a slow write, or in a stale cache.
constexpr Duration kDeletedRuleLifetime = 5min;

}  // namespace

Task<> DeletedRules::confirm(Published<BackgroundRules> published) {
  const std::shared_ptr<const BackgroundRules> background = published.latest();
  const std::shared_ptr<const PolicySet> policy_set = background->policy_set;
  std::erase_if(first_confirmed_, [&](const auto& rule) {
    return background->rules.contains(rule.first) || !checkpoint_->rules.contains(rule.first);
  });
  const Checkpoint known = *checkpoint_;
  // Many rules share a CRD, and the schemas in Kyverno's have a megabyte.
  std::map<std::string, Result<std::vector<Object>>> definitions;
  for (const auto& [id, record] : known.rules) {
    if (background->rules.contains(id) || confirmed_.contains(id)) continue;
    const PolicySet::Entry* entry = policy_set->find(record.policy_uid);
    if (entry != nullptr && !entry->policy) continue;
    if (!definitions.contains(record.definition)) {
      Query query{.resource = resources::custom_resource_definitions(),
                  .fields = FieldSelector({{.field = "metadata.name", .value = record.definition}}),
                  .metadata_only = true};
      Result<std::vector<Object>> answer = co_await client_.list(std::move(query));
      if (published.latest()->policy_set != policy_set) co_return;
      definitions.emplace(record.definition, std::move(answer));
    }
    const Result<std::vector<Object>>& found = definitions.at(record.definition);
    if (!found) continue;
    const Object* crd = found->empty() ? nullptr : &found->front();
    // Uninstalling a CRD deletes its policies, and a restored backup may bring them late. Neither
    // means that anyone wants their targets gone.
    if (crd == nullptr || crd->is_deleting() || crd->uid() != record.definition_uid) {
      checkpoint_->rules.erase(id);
      continue;
    }
    const auto kind =
        std::ranges::find(policy_set->kinds, record.definition_uid, &PolicySet::Kind::definition);
    // An id is "generate/<namespace>/<policy>/<rule>".
    const std::vector<std::string_view> parts = split(id, '/');
    if (kind == policy_set->kinds.end() || parts.size() < 3) continue;
    confirmed_.emplace(id, PolicyRef{kind->resource, Key(parts[1], parts[2])});
    first_confirmed_.try_emplace(id, now());
  }
}

void DeletedRules::forget_finished(const BackgroundRules& background,
                                   const std::set<std::string>& with_targets) {
  for (const auto& [id, policy] : background.deleted_rules) {
    if (!confirmed_.contains(id) || with_targets.contains(id) ||
        now() < first_confirmed_[id] + kDeletedRuleLifetime)
      continue;
    confirmed_.erase(id);
    checkpoint_->rules.erase(id);
  }
}

}  // namespace keelson::policy::serve
