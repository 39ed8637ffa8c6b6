#include "apps/policy/serve/background/generation.h"

#include <algorithm>

#include "keelson/value/json.h"

#include "apps/policy/engine/generated.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/background/rule_run.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kRetryAfterLookup = 30s;
// Clones are often Secrets in use, so they outlast a policy that is deleted and at once made again.
constexpr Duration kCloneGracePeriod = 5s;
// Tools written for Kyverno delete a target and then poll until they have seen it gone.
constexpr Duration kRestoreAfter = 1s;
// The content_digest() of the trigger for which an unsynchronized target was last written.
constexpr std::string_view kTriggerDigestAnnotation = "policy.keelson.io/trigger";

std::vector<Value> objects_of(const std::vector<RuleResult>& results) {
  std::vector<Value> objects;
  for (const RuleResult& result : results) {
    for (const Generated& generated : result.generated) objects.push_back(generated.object);
  }
  return objects;
}

bool may_make(const std::vector<TargetSpec>& specs, const Object& target) {
  return specs.empty() ||
         std::ranges::any_of(specs, [&](const TargetSpec& each) { return each.may_make(target); });
}

// One run of one rule for one trigger.
class Generation {
 public:
  Generation(RuleRun run, ReconcileContext& context)
      : run_(std::move(run)),
        binding_(*run_.binding),
        context_(context),
        synchronizes_(binding_.rule->traits().synchronizes),
        is_kyvernos_cel_(context.settings().kyverno_compat && binding_.policy->is_cel_kind()) {}

  Result<Plan> plan() {
    if (synchronizes_) owned_ = find_owned();
    if (owned_.empty() && !binding_.may_match_now(run_.trigger)) return run_.pass_over();
    const bool stands =
        synchronizes_ &&
        (binding_.rule->traits().covers_existing || !owned_.empty() ||
         (binding_.policy->admission && version_of(run_.trigger) > binding_.since.version));
    if (!run_.is_due() && !stands) return run_.rest();
    KEELSON_TRY(const std::vector<RuleResult> results, evaluate_rule());
    const bool has_error = run_.warn_of_errors(plan_, results);
    for (const RuleResult& result : results) {
      for (const Generated& generated : result.generated) KEELSON_CHECK(make(generated));
    }
    if (!context_.has_failed()) clean_up(results);
    plan_.on_refusal(Plan::OnRefusal::go_on);
    plan_.remember(
        run_.memory.with("checked", Value::take_array(checked_)).with("restore", restore_at_));
    if (context_.has_failed()) plan_.requeue_after(kRetryAfterLookup);
    if (has_error || is_unfinished_) return plan_.requeue_after(run_.period);
    return run_.finish(plan_);
  }

 private:
  struct Owned {
    const Resource* resource;
    Object object;
  };

  std::vector<Owned> find_owned() const {
    std::vector<Owned> owned;
    const Object& trigger = run_.trigger;
    for (const Resource& resource : context_.background().targets) {
      if (!context_.is_synced(resource)) continue;
      for (const std::string& term : {std::string(trigger.uid()),
                                      legacy_term(trigger.kind(), trigger.ns(), trigger.name())}) {
        for (const Object& found : context_.view().find(resource, kTriggerIndex, term)) {
          if (context_.background().rule_behind(found) == binding_.rule_id)
            owned.push_back({&resource, found});
        }
      }
    }
    return owned;
  }

  // A stored object stands for its creation, if the rule saw that, and for its last update.
  Result<std::vector<RuleResult>> evaluate_rule() {
    const bool saw_creation =
        run_.is_pass ||
        (synchronizes_ && (binding_.rule->traits().covers_existing || !owned_.empty() ||
                           creation_second(run_.trigger) >= binding_.since.second));
    Operation operation = run_.write.value_or(saw_creation ? Operation::create : Operation::update);
    KEELSON_TRY(std::vector<RuleResult> results, run_.run(context_, operation));
    if (is_mismatch(results) && (operation == Operation::update ? saw_creation : !owned_.empty())) {
      operation = operation == Operation::update ? Operation::create : Operation::update;
      KEELSON_TRY(results, run_.run(context_, operation));
    }
    std::vector<Value> objects = objects_of(results);
    if (!is_mismatch(results) &&
        (synchronizes_ || mentions(binding_.rule->traits().source, {"random"}))) {
      KEELSON_TRY(const std::vector<RuleResult> again, run_.run(context_, operation));
      is_random_ = objects_of(again) != objects;
      objects = objects_of(again);
    }
    for (const Value& object : objects) {
      names_again_.emplace(object.at({"metadata", "name"}).as_string());
    }
    return results;
  }

  Result<> make(const Generated& generated) {
    const Result<Target> target = Target::of(generated, context_.api());
    if (!target) return give_up_on(target.error());
    Object desired = target->object;
    desired_.emplace(target->resource.qualified_name(), desired.key());
    if (const Result<> ready = context_.require_target(target->resource); !ready) {
      return ready.error().reason() == kNotLoaded ? ready : give_up_on(ready.error());
    }
    const std::optional<Object> present = context_.view().get(target->resource, desired.key());
    if (is_kyvernos_cel_ && !synchronizes_) {
      KEELSON_TRY(const Object trigger, context_.whole(run_.trigger));
      desired = desired.with_annotation(kTriggerDigestAnnotation, content_digest(trigger));
    }
    if (present) return synchronizes_ ? synchronize(desired, *present) : refresh(desired, *present);
    if (was_made_under_another_name(*target) || waits_to_restore()) return {};
    if (!desired.ns().empty()) {
      const auto ns = context_.view().get(resources::namespaces(), "", desired.ns());
      if (ns && ns->is_deleting()) return {};
    }
    write_target(plan_, *binding_.policy, context_.settings(), desired, std::nullopt);
    return {};
  }

  // Only with --kyverno-compat, and only for a target that no write of its trigger asks for.
  bool waits_to_restore() {
    if (!context_.settings().kyverno_compat || run_.is_due() || run_.memory.is_null()) return false;
    const std::int64_t millisecond = context_.view().time().time_since_epoch() / 1ms;
    const std::int64_t due = run_.memory["restore"].as_integer(millisecond + kRestoreAfter / 1ms);
    if (millisecond >= due) return false;
    restore_at_ = due;
    plan_.requeue_after((due - millisecond) * 1ms);
    return true;
  }

  // A name that is random or tells the time is new at every run. Only an update of the trigger asks
  // for a further object of that kind.
  bool was_made_under_another_name(const Target& target) {
    const auto tells_time = [&](const TargetSpec& spec) {
      return spec.name.contains("time_now") && spec.may_make(target.object);
    };
    if (names_again_.contains(target.object.name()) &&
        std::ranges::none_of(target_specs_of(*binding_.rule), tells_time)) {
      return false;
    }
    is_random_ = true;
    return run_.write != Operation::update &&
           std::ranges::any_of(find_owned(), [&](const Owned& each) {
             return *each.resource == target.resource && !names_again_.contains(each.object.name());
           });
  }

  bool may_overwrite(const Object& desired, const Object& present) const {
    return serve::may_overwrite(*binding_.policy, *binding_.rule, context_.settings(), desired,
                                present);
  }

  // A watch also shows writes of the trigger's status, which must not undo an edit of the target.
  Result<> refresh(const Object& desired, const Object& present) {
    if (run_.write != Operation::update || !may_overwrite(desired, present))
      return confirm(present);
    KEELSON_TRY(const Object whole, context_.whole(present));
    if (whole.annotation(kTriggerDigestAnnotation) !=
        desired.annotation(kTriggerDigestAnnotation)) {
      write_target(plan_, *binding_.policy, context_.settings(), desired, whole);
    }
    return {};
  }

  // A rule that does not synchronize runs only once, so a target that the cache shows is read live
  // before the rule skips it.
  Result<> confirm(const Object& present) {
    if (run_.write != Operation::create ||
        origin_label(present, "trigger-uid") == run_.trigger.uid()) {
      return {};
    }
    const Result<Value> live = context_.LookupCluster::get(present.api_version(), present.kind(),
                                                           present.ns(), present.name());
    if (live) return {};
    if (live.error().reason() == kNotLoaded) return live.error();
    is_unfinished_ = true;
    return {};
  }

  Result<> give_up_on(const Error& error) {
    is_unfinished_ = true;
    plan_.requeue_after(kRetryAfterLookup)
        .warn(run_.trigger, "PolicyError",
              rule_error(*binding_.policy, *binding_.rule, error.message()));
    return {};
  }

  // The binding that keeps the object in step for another rule or trigger, or nullptr. Labels that
  // lead to none must not shield an edit.
  const RuleBinding* rival_for(const Object& present) const {
    const RuleBinding* rival = context_.background().binding_behind(present);
    const std::string_view uid = origin_label(present, "trigger-uid");
    if (rival == nullptr || !rival->rule->traits().synchronizes ||
        (rival == &binding_ && uid == run_.trigger.uid())) {
      return nullptr;
    }
    if (!context_.is_synced(rival->trigger)) return rival;
    const std::vector<Object> triggers = context_.view().find(rival->trigger, kUidIndex, uid);
    return !triggers.empty() && rival->concerns(triggers.front(), context_.settings()) ? rival
                                                                                       : nullptr;
  }

  // When two rules want one name, a cluster-wide policy wins. Between equals, the one whose trigger
  // was written last does.
  bool yields(const Object& present) const {
    const RuleBinding* rival = rival_for(present);
    if (rival == nullptr) return false;
    const bool is_cluster_wide = binding_.policy->ns.empty();
    return rival->policy->ns.empty() == is_cluster_wide ? !run_.write : !is_cluster_wide;
  }

  Result<> synchronize(const Object& desired, const Object& present) {
    if (present.is_deleting() || yields(present)) return {};
    // A target that has been stripped of its labels is still known by its uid.
    const Value uid = present.uid();
    if (!may_overwrite(desired, present) &&
        std::ranges::count(run_.memory["checked"].items(), uid) == 0) {
      if (is_kyvernos_cel_) {
        plan_.warn(
            run_.trigger, "PolicyError",
            fmt::format("policy {} leaves {} {} alone, which it did not generate for this object",
                        binding_.policy->key(), present.kind(), present.key().text()));
      }
      return {};
    }
    if (is_kyvernos_cel_) checked_.push_back(uid);
    if (!run_.write && is_random_ && !owned_.empty()) return {};
    // The server adds defaults, so the two never look equal. A pair that has been compared once is
    // remembered, or it would be written for ever.
    const Value pair = static_cast<std::int64_t>(std::hash<std::string>{}(
        std::string(present.resource_version()) + to_json(desired.value())));
    checked_.push_back(pair);
    if (std::ranges::count(run_.memory["checked"].items(), pair) > 0) return {};
    if (const Result<Object> whole = context_.whole(present)) {
      write_target(plan_, *binding_.policy, context_.settings(), desired, *whole);
    }
    return {};
  }

  bool has_lost_source(const Owned& owned, bool has_passed) const {
    const std::string_view uid = origin_label(owned.object, "source-uid");
    return !uid.empty() &&
           (has_passed || context_.has_missed(owned.object.kind(),
                                              origin_label(owned.object, "source-namespace"))) &&
           context_.view().find(*owned.resource, kUidIndex, uid).empty();
  }

  void clean_up(const std::vector<RuleResult>& results) {
    const bool has_passed = !results.empty() && !is_unfinished_ && !is_random_ &&
                            std::ranges::all_of(results, [](const RuleResult& result) {
                              return result.status == Status::pass;
                            });
    for (const Owned& owned : owned_) {
      const Object& target = owned.object;
      // One object may be cached in two versions.
      const bool is_first = desired_.emplace(owned.resource->qualified_name(), target.key()).second;
      if (!is_first || target.is_deleting()) continue;
      // The sweep releases what an edit of the rule has left behind.
      if (!may_make(binding_.target_specs->at(binding_.rule_id), target)) continue;
      if (is_mismatch(results)) {
        remove(target);
      } else if (has_lost_source(owned, has_passed)) {
        plan_.require_absent(*owned.resource, Key(origin_label(target, "source-namespace"), ""),
                             origin_label(target, "source-uid"));
        remove(target);
      } else if (has_passed && is_kyvernos_cel_) {
        remove(target);
      } else if (has_passed) {
        edit_object(plan_, context_.settings(), target, released(target));
      }
    }
  }

  void remove(const Object& target) {
    if (!is_proven_) {
      is_proven_ = context_.prove_reads(plan_, binding_.stored_as);
      plan_.require_unchanged(run_.trigger);
    }
    if (is_proven_) plan_.remove(target);
  }

  RuleRun run_;
  const RuleBinding& binding_;
  ReconcileContext& context_;
  bool synchronizes_;
  // A GeneratingPolicy under --kyverno-compat. It takes over no other object, and deletes the
  // targets that it no longer gives.
  bool is_kyvernos_cel_;
  // The rule gives other objects at each run, so it cannot tell whether a target was edited.
  bool is_random_ = false;
  bool is_unfinished_ = false;
  bool is_proven_ = false;
  std::vector<Owned> owned_;
  std::set<std::pair<std::string, Key>> desired_;
  // The names that a second run gives too, or would.
  std::set<std::string, std::less<>> names_again_;
  std::vector<Value> checked_;
  // In milliseconds since the epoch. Null unless a missing target waits.
  Value restore_at_;
  Plan plan_;
};

bool generates_on_deletion(const Rule& rule) {
  return std::ranges::any_of(rule.traits().interests, [](const Interest& interest) {
    return lists(interest, Operation::remove);
  });
}

Result<Plan> sweep_by_trigger(const Object& target, ReconcileContext& context) {
  const RuleBinding* binding = context.background().binding_behind(target);
  const std::string_view uid = origin_label(target, "trigger-uid");
  if (binding == nullptr || uid.empty() || !binding->rule->traits().synchronizes ||
      generates_on_deletion(*binding->rule)) {
    return Plan();
  }
  KEELSON_CHECK(context.require(binding->trigger));
  const std::vector<Object> triggers = context.view().find(binding->trigger, kUidIndex, uid);
  if (!triggers.empty() && !triggers.front().is_deleting()) {
    return Plan().remember(Value::array({uid, triggers.front().name()}));
  }
  const Value seen = context.view().remembered();
  const std::string_view seen_name = seen[0].as_string() == uid ? seen[1].as_string() : "";
  // The labels do not name the trigger. If it was never seen, it is searched for by its uid.
  Plan plan;
  if (triggers.empty()) {
    plan.require_absent(binding->trigger, Key(origin_label(target, "trigger-namespace"), seen_name),
                        uid);
  } else {
    plan.require_unchanged(triggers.front());
  }
  return context.prove_reads(plan, binding->stored_as) ? plan.remove(target) : plan;
}

Plan sweep_by_rule(const Object& target, ReconcileContext& context) {
  Plan plan;
  if (is_clone(target)) {
    const std::int64_t second = seconds_of(context.view().time());
    const std::int64_t due =
        context.view().remembered()["due"].as_integer(second + kCloneGracePeriod / 1s);
    if (second < due)
      return plan.remember(Value::map({{"due", due}})).requeue_after((due - second) * 1s);
  }
  const PolicyRef& policy = context.background().deleted_rules.at(owner_of(target));
  return context.prove_reads(plan, policy) ? plan.remove(target) : plan;
}

// Kyverno follows only sources that have this label, so a return to it finds them as it left them.
// A source that is itself generated would lose the label again.
void label_source(Plan& plan, const Object& target, const std::vector<TargetSpec>& specs,
                  ReconcileContext& context) {
  const std::string label = fmt::format("{}clone-source", kGenerateLabelPrefix);
  const std::string_view uid = origin_label(target, "source-uid");
  if (uid.empty()) return;
  for (const Object& source : context.view().find(context.view().resource(), kUidIndex, uid)) {
    const bool is_its_source = std::ranges::any_of(specs, [&](const TargetSpec& spec) {
      return spec.source_ns &&
             (*spec.source_ns == source.ns() ||
              (spec.source_ns->contains("{{") && origin_label(target, "policy-namespace").empty()));
    });
    if (is_its_source && owner_of(source).empty() && !source.label(label)) {
      edit_object(plan, context.settings(), source, source.with_label(label, ""));
    }
  }
}

}  // namespace

Result<Plan> plan_generation(const Key& key, ReconcileContext& context) {
  KEELSON_TRY(std::optional<RuleRun> run, RuleRun::of(key, context));
  if (!run) return Plan();
  return Generation(*std::move(run), context).plan();
}

Result<Plan> plan_sweep(const Key& key, ReconcileContext& context) {
  const BackgroundRules& background = context.background();
  const std::optional<Object> target = context.view().get(context.view().resource(), key);
  if (!target || target->is_deleting()) return Plan();
  const std::string owner = background.rule_behind(*target);
  Plan plan;
  if (background.goes_with_its_rule(*target)) return sweep_by_rule(*target, context);
  const auto rule = background.rules.find(owner);
  if (rule == background.rules.end()) return Plan();
  const std::vector<TargetSpec> specs = target_specs_of(*rule->second);
  if (!may_make(specs, *target)) {
    return edit_object(plan, context.settings(), *target, released(*target));
  }
  KEELSON_TRY(plan, sweep_by_trigger(*target, context));
  if (context.settings().kyverno_compat && plan.writes().empty())
    label_source(plan, *target, specs, context);
  return plan;
}

}  // namespace keelson::policy::serve
