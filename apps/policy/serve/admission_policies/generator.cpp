#include "apps/policy/serve/admission_policies/generator.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/serve/state/events.h"
#include "apps/policy/serve/translation/translation.h"

namespace keelson::policy::serve {
namespace {

// An API server takes up a new admission policy within about a second.
constexpr std::int64_t kAdmissionPolicySpreadSeconds = 3;
constexpr Duration kRetryGenerationAfter = 1min;
constexpr std::string_view kExemptCondition = "keelson-exemptions";
constexpr std::string_view kManagerLabel = "app.kubernetes.io/managed-by";
constexpr std::string_view kExcludeReportingLabel = "reports.kyverno.io/disabled";

// The admission policies' resource and their bindings', or none if the cluster lacks them.
std::vector<Resource> admission_resources(const ApiResources& api, std::string_view policy_kind) {
  const std::string kind(admission_kind_of(policy_kind));
  for (const std::string_view version : {"v1", "v1beta1", "v1alpha1"}) {
    const std::string api_version = fmt::format("admissionregistration.k8s.io/{}", version);
    const Resource* policies = api.find(api_version, kind);
    const Resource* bindings = api.find(api_version, kind + "Binding");
    if (policies != nullptr && bindings != nullptr) return {*policies, *bindings};
  }
  return {};
}

// Without empty fields and those that the API server fills in, so that specs can be compared.
Value without_defaults(const Value& part) {
  static constexpr auto kDefaults = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"failurePolicy", "Fail"}, {"matchPolicy", "Equivalent"}, {"scope", "*"}});
  if (part.is_array()) {
    std::vector<Value> items;
    for (const Value& item : part.items()) items.push_back(without_defaults(item));
    return Value::take_array(items);
  }
  if (!part.is_map()) return part;
  std::vector<Member> members;
  for (const Member& member : part.members()) {
    const std::string_view key = member.name();
    Value kept = key == "matchLabels" ? member.value : without_defaults(member.value);
    // The empty selector of a paramRef selects every object, which no selector does not.
    const bool is_empty = kept.is_string()
                              ? kept.as_string().empty()
                              : kept.size() == 0 && (key != "selector" || !kept.is_map());
    if (is_empty || std::ranges::count(kDefaults, std::pair(key, kept.as_string())) > 0) continue;
    members.push_back({member.key, std::move(kept)});
  }
  return Value::take_map(members);
}

// What the webhooks let pass, the admission policy does too.
Value with_exemptions(Value spec, const Settings& settings) {
  std::vector<std::string> patterns = {settings.ns};
  for (const std::string& ns : settings.exempt_namespaces) {
    patterns.push_back(replace_all(replace_all(ns, "*", ".*"), "?", "."));
  }
  const std::vector<Value> groups(settings.exempt_groups.begin(), settings.exempt_groups.end());
  std::string expression = fmt::format(
      "!(has(request.namespace) && request.namespace.matches('^({})$'))", join(patterns, "|"));
  if (!groups.empty()) {
    expression += fmt::format(
        " && !(has(request.userInfo.groups) && request.userInfo.groups.exists(g, g in {}))",
        to_json(Value::array(groups)));
  }
  if (settings.fail_open) spec = spec.with("failurePolicy", "Ignore");
  return spec.with("matchConditions",
                   spec["matchConditions"].appended(
                       Value::map({{"name", kExemptCondition}, {"expression", expression}})));
}

// A policy that was restored from a backup has another uid, so Kyverno's label counts with its
// name.
bool is_generated_from(const Object& object, const Object& policy) {
  return std::ranges::any_of(object.metadata()["ownerReferences"].items(), [&](const Value& owner) {
    return owner["uid"].as_string() == policy.uid() ||
           (owner["kind"].as_string() == policy.kind() &&
            owner["name"].as_string() == policy.name() && object.label(kManagerLabel) == "kyverno");
  });
}

// One run for one policy. The webhook leaves a policy out only while its status says `generated`.
// So that is set once the API server has had time to take the admission policy up, and the
// admission policy is deleted only once the webhooks cover the policy again.
class GenerationRun {
 public:
  GenerationRun(View view, Client client, const GeneratorConfig* config, Object policy)
      : view_(std::move(view)),
        client_(std::move(client)),
        config_(config),
        policy_set_(view_.read(config->policies)),
        policy_(std::move(policy)) {}

  Task<Result<Plan>> run() {
    const PolicySet::Entry* entry = policy_set_->find(policy_.uid());
    if (entry == nullptr || !entry->policy || !has_same_content(entry->object, policy_)) {
      co_return Plan();
    }
    const bool asks = asks_for_admission_policy(policy_.value());
    const bool is_on = config_->generates(policy_.kind());
    if (asks || has_admission_policy(policy_.value())) {
      if (const Result<> read = co_await read_parts(); !read) {
        if (read.error().code() != 403) co_return read.error();
        if (is_on) co_return failure(read.error());
      }
    }
    if (!is_on) co_return withdrawal(fmt::format("skip generating {}: it is turned off.", kind()));
    const Translation made =
        translate(*entry->policy, {*policy_set_->api, policy_set_->exceptions, is_as_kyverno()});
    if (!made.refusal.empty()) co_return withdrawal(made.refusal);
    if (parts_.empty()) {
      co_return withdrawal(fmt::format(
          "skip generating {0}: requested but no {0} API/informers are available.", kind()));
    }
    for (const Part& part : parts_) {
      if (!part.stored || is_generated_from(*part.stored, policy_)) continue;
      co_return failure(fail("the {} {} belongs to someone else", part.resource.kind, part.name));
    }
    co_return co_await generate(made);
  }

 private:
  struct Part {
    Resource resource;
    std::string name;
    std::optional<Object> stored;
  };

  std::string_view kind() const { return admission_kind_of(policy_.kind()); }

  // From the API server. The caches have only metadata, and serve to wake this key.
  Task<Result<>> read_parts() {
    for (const Resource& resource : admission_resources(*policy_set_->api, policy_.kind())) {
      Part part{resource, admission_name_of(policy_.value()) + (parts_.empty() ? "" : "-binding")};
      const Key key("", part.name);
      if (view_.state(resource) == Cache::State::synced) view_.get(resource, key);
      const Result<Object> stored = co_await client_.get(resource, key);
      if (!stored && stored.error().code() != 404) co_return stored.error();
      if (stored) part.stored = *stored;
      parts_.push_back(std::move(part));
    }
    co_return {};
  }

  // One that Kyverno made keeps Kyverno's shape, so the two do not undo each other's writes.
  bool is_as_kyverno() const {
    if (config_->settings.kyverno_compat) return true;
    if (parts_.empty() || !parts_.front().stored) return false;
    return std::ranges::none_of(
        parts_.front().stored->at({"spec", "matchConditions"}).items(),
        [](const Value& condition) { return condition["name"].as_string() == kExemptCondition; });
  }

  Plan writes_for(const Part& part, const Value& spec) const {
    Object wanted = part.stored.value_or(Object::make(part.resource, "", part.name));
    if (without_defaults(wanted["spec"]) != without_defaults(spec)) {
      wanted = wanted.with({"spec"}, without_defaults(spec));
    }
    const auto is_this_policy = [&](const Value& owner) {
      return owner["uid"].as_string() == policy_.uid();
    };
    if (std::ranges::none_of(wanted.metadata()["ownerReferences"].items(), is_this_policy)) {
      wanted = wanted.with({"metadata", "ownerReferences"},
                           Value::array({Value::map({{"apiVersion", policy_.api_version()},
                                                     {"kind", policy_.kind()},
                                                     {"name", policy_.name()},
                                                     {"uid", policy_.uid()}})}));
    }
    wanted = wanted.with_label(kManagerLabel, "kyverno");
    if (part.resource.kind == kind() && policy_.label(kExcludeReportingLabel)) {
      wanted = wanted.with_label(kExcludeReportingLabel, "true");
    }
    return part.stored ? Plan().update(*part.stored, wanted) : Plan().create(wanted);
  }

  Task<Result<Plan>> generate(Translation made) {
    const std::array specs = {
        is_as_kyverno() ? made.spec : with_exemptions(made.spec, config_->settings),
        made.binding_spec};
    bool has_written = false;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      Plan writes = writes_for(parts_[i], specs.at(i));
      if (writes.empty()) continue;
      has_written = true;
      const Result<> written = co_await view_.execute(std::move(writes));
      if (written) continue;
      if (!Plan::is_refusal(written.error())) co_return written.error();
      co_return failure(written.error());
    }
    if (config_->is_dry_run) co_return Plan();
    const std::int64_t second =
        std::chrono::floor<std::chrono::seconds>(view_.time()).time_since_epoch().count();
    const std::int64_t since = has_written ? second : view_.remembered().as_integer(second);
    const std::int64_t wait = since + kAdmissionPolicySpreadSeconds - second;
    const bool is_announced = has_admission_policy(policy_.value());
    if (!is_announced && wait > 0) co_return Plan().remember(since).requeue_after(wait * 1s);
    Plan plan = status(true, "");
    if (!is_announced) announce(plan);
    if (made.expiry) plan.requeue_after(std::max<Duration>(*made.expiry - view_.time(), 1s));
    co_return plan;
  }

  void announce(Plan& plan) const {
    if (kind() != "ValidatingAdmissionPolicy") return;
    for (const Part& part : parts_) {
      Event event{.about = policy_,
                  .reason = "PolicyApplied",
                  .message = fmt::format(
                      "successfully generated validating admission policy {}{} from policy {}",
                      part.resource.kind == kind() ? "" : "binding ", part.name, policy_.name()),
                  .action = "Resource Generated",
                  .source = "kyverno-generate"};
      if (auto wanted =
              as_configured(std::move(event), config_->settings, *policy_set_->configuration)) {
        plan.record(*std::move(wanted));
      }
    }
  }

  bool is_in_webhooks() const {
    const std::shared_ptr<const Registration> registered = view_.read(config_->registration);
    const PolicySet::Entry* entry = registered->policy_set->find(policy_.uid());
    return registered->problem.empty() && entry != nullptr && !is_handed_over(entry->object) &&
           has_same_content(entry->object, policy_);
  }

  // Deletes what was generated, the binding first. The status changes last, so that a restart in
  // between still finds the work to do.
  Plan withdrawal(const std::string& message) const {
    Plan plan = status(false, message);
    Plan removals;
    for (std::size_t i = parts_.size(); i-- > 0;) {
      const std::optional<Object>& stored = parts_[i].stored;
      if (stored && is_generated_from(*stored, policy_)) removals.remove(*stored);
    }
    if (removals.empty()) return plan;
    // A policy that no longer asks is already on its way back to the webhook. Another may be held
    // out of it by its status.
    const bool asks = asks_for_admission_policy(policy_.value());
    if (asks && has_admission_policy(policy_.value())) return plan;
    if (!config_->is_dry_run && !is_in_webhooks()) return {};
    return plan.empty() ? removals : removals.update_status(policy_, status_with(false, message));
  }

  Plan failure(const Error& error) const {
    const std::string message =
        error.code() == 403 && error.message().contains("cannot ")
            ? fmt::format("insufficient permissions to generate {}ies",
                          kind().substr(0, kind().size() - 1))
            : fmt::format("failed to generate {}: {}", kind(), error.message());
    // Without the right to write, a delete would fail as well.
    Plan plan = error.code() == 403 ? status(false, message) : withdrawal(message);
    return plan
        .warn(policy_, "PolicyError",
              fmt::format("the webhook enforces this policy, since no {} could be generated: {}",
                          kind(), error.message()))
        .requeue_after(kRetryGenerationAfter);
  }

  Value status_with(bool is_generated, const std::string& message) const {
    const Value& before = policy_["status"];
    if (policy_.kind() == "ClusterPolicy") {
      return before.with("validatingadmissionpolicy",
                         Value::map({{"generated", is_generated}, {"message", message}}));
    }
    // While the policy is not ready, this message says why not.
    const Value after = before.with("generated", is_generated);
    return before.at({"conditionStatus", "ready"}).as_bool()
               ? after.with({"conditionStatus", "message"}, message)
               : after;
  }

  // The controller of readiness writes a policy's first status.
  Plan status(bool is_generated, const std::string& message) const {
    if (config_->is_dry_run || policy_["status"].size() == 0) return {};
    return Plan().update_status(policy_, status_with(is_generated, message));
  }

  View view_;
  Client client_;
  const GeneratorConfig* config_;
  std::shared_ptr<const PolicySet> policy_set_;
  Object policy_;
  // The admission policy and its binding.
  std::vector<Part> parts_;
};

// Kyverno also tells a policy that validates, and did not ask, why it has no admission policy.
bool concerns_generator(const Object& policy, const bool& tells_all) {
  const auto validates = [](const Value& rule) { return rule["validate"].size() > 0; };
  return asks_for_admission_policy(policy.value()) || has_admission_policy(policy.value()) ||
         (tells_all && (policy.kind() == "ValidatingPolicy" ||
                        std::ranges::any_of(policy.at({"spec", "rules"}).items(), validates)));
}

bool tells_all_policies(const GeneratorConfig& config) {
  return config.settings.kyverno_compat && config.generates_validating;
}

// A takeover does not rewrite every policy's status only to say that nothing was asked for.
bool is_left_as_found(const Object& policy, Timestamp started) {
  const Value& status = policy["status"];
  const Value& told =
      status[policy.kind() == "ClusterPolicy" ? "validatingadmissionpolicy" : "conditionStatus"];
  const auto created = parse_timestamp(policy.metadata()["creationTimestamp"].as_string());
  return !concerns_generator(policy, false) && told["message"].as_string().empty() && created &&
         *created + 1s < started;
}

Task<Result<Plan>> reconcile_admission_policy(Key key, View view, Client client,
                                              GeneratorConfig config) {
  const std::optional<Object> policy = view.get(view.resource(), key);
  // The garbage collector deletes what a deleted policy owned.
  if (!policy || policy->is_deleting() || is_left_as_found(*policy, config.started) ||
      !concerns_generator(*policy, tells_all_policies(config))) {
    co_return Plan();
  }
  GenerationRun run(view, client, &config, *policy);
  co_return co_await run.run();
}

Controller generator_for(const Resource& policies, const PolicySet& policy_set,
                         const GeneratorConfig& config) {
  Controller controller{.name = controller_name("translate", policies),
                        .resource = policies,
                        .reconcile = AsyncReconciler(&reconcile_admission_policy, config),
                        .wanted = {&concerns_generator, tells_all_policies(config)},
                        .concurrency = 4,
                        .failure_reason = "PolicyError",
                        .quiet = true};
  const auto asks = [&](const PolicySet::Entry& entry) {
    return entry.object.kind() == policies.kind && asks_for_admission_policy(entry.object.value());
  };
  if (config.is_dry_run || std::ranges::none_of(policy_set.entries, asks)) return controller;
  for (const Resource& resource : admission_resources(*policy_set.api, policies.kind)) {
    controller.caches.push_back(
        {.query = {.resource = resource, .metadata_only = true}, .gates_readiness = false});
  }
  return controller;
}

}  // namespace

Task<> keep_admission_policies(Runtime* runtime, GeneratorConfig config) {
  config.started = runtime->time();
  for (std::shared_ptr<const PolicySet> policy_set;;) {
    policy_set = co_await config.policies.next(policy_set);
    std::vector<Controller> controllers;
    for (const PolicySet::Kind& kind : policy_set->kinds) {
      if (admission_kind_of(kind.resource.kind).empty()) continue;
      controllers.push_back(generator_for(kind.resource, *policy_set, config));
    }
    set_controllers(*runtime, "translate", std::move(controllers));
  }
}

}  // namespace keelson::policy::serve
