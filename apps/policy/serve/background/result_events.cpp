#include "apps/policy/serve/background/result_events.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/state/events.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kAdmissionComponent = "kyverno-admission";
constexpr std::string_view kScanComponent = "kyverno-scan";

bool has_status(const PolicyResult& outcome, Status status) {
  return std::ranges::count(outcome.rules, status, &RuleResult::status) > 0;
}

// The Events of one policy about one object.
class PolicyEvents {
 public:
  PolicyEvents(const ResultEvents& context, const Policy& policy, std::string_view component)
      : context_(context), policy_(policy), component_(component) {}

  void on_policy(const RuleResult& result, bool is_blocked) {
    const std::string& rule = result.rule->name();
    const std::string message = public_message(subject().kind(), result);
    const bool is_error = result.status == Status::error && !is_compatible();
    add(policy_object(policy_, *context_.settings), is_error ? "PolicyError" : "PolicyViolation",
        fmt::format("{}: {}{}{}{}{}", subject_name(),
                    rule.empty() && is_compatible() ? "" : "[" + rule + "] ",
                    status_name(result.status), is_blocked ? " (blocked)" : "",
                    message.empty() ? "" : "; ", message),
        is_blocked ? "Resource Blocked" : "Resource Passed");
  }

  void on_subject(const RuleResult& result) {
    add(subject(), "PolicyViolation",
        fmt::format("policy {}/{} {}: {}", is_compatible() ? policy_.name : policy_.key(),
                    result.rule->name(), status_name(result.status),
                    public_message(subject().kind(), result)),
        "Resource Passed");
  }

  void on_success() {
    if (!context_.policy_set->configuration->success_events) return;
    const bool mutated = policy_.has(RuleType::mutate) && !policy_.has(RuleType::validate);
    add(policy_object(policy_, *context_.settings), "PolicyApplied",
        subject_name() + (mutated ? " is successfully mutated" : ": pass"),
        mutated ? "Resource Mutated" : "Resource Passed");
  }

  void on_exceptions(const RuleResult& result) {
    const std::string_view listed = result.properties["exceptions"].as_string();
    if (listed.empty() || result.status != Status::skip || policy_.is_cel_kind()) return;
    const std::vector<std::string_view> names = split(listed, ',');
    const std::string resource = fmt::format("{}/{}", subject().kind(), subject().key().text());
    std::vector<std::string> keys;
    for (const auto& exception : context_.policy_set->exceptions) {
      if (std::ranges::count(names, exception->name()) == 0 ||
          !exception->names(policy_, *result.rule)) {
        continue;
      }
      keys.push_back(exception->key());
      add(Object(exception->source()), "PolicySkipped",
          fmt::format("resource {} was skipped from policy rule {}/{}", resource, policy_.key(),
                      result.rule->name()),
          "Resource Passed");
    }
    add(policy_object(policy_, *context_.settings), "PolicySkipped",
        fmt::format("resource {} was skipped from rule {} due to policy exceptions {}", resource,
                    result.rule->name(), join(keys, ", ")),
        "Resource Passed");
  }

  std::vector<Event> take() { return std::move(events_); }

 private:
  const Object& subject() const { return context_.subject; }
  bool is_compatible() const { return context_.settings->kyverno_compat; }
  std::string subject_name() const {
    return fmt::format("{} {}", subject().kind(), subject().key().text());
  }

  void add(Object about, std::string_view reason, std::string message, std::string_view action) {
    Event event{.about = std::move(about),
                .reason = std::string(reason),
                .message = std::move(message),
                .action = std::string(action),
                .source = std::string(component_)};
    if (event.about.name().empty()) return;
    if (event.about.value() != subject().value()) event.related = subject();
    std::optional<Event> told =
        as_configured(std::move(event), *context_.settings, *context_.policy_set->configuration);
    if (told) events_.push_back(*std::move(told));
  }

  const ResultEvents& context_;
  const Policy& policy_;
  std::string_view component_;
  std::vector<Event> events_;
};

}  // namespace

bool is_own_event(const Object& object) {
  const std::string_view component =
      object[object.api_version() == "v1" ? "reportingComponent" : "reportingController"]
          .as_string();
  return object.kind() == "Event" &&
         (component == kProgramName || component.starts_with("kyverno-"));
}

// Kyverno names its CEL kinds in this version, whichever is stored.
Object policy_object(const Policy& policy, const Settings& settings) {
  const bool is_renamed =
      settings.kyverno_compat && policy.source["apiVersion"].as_string().starts_with("policies.");
  return Object(is_renamed ? policy.source.with("apiVersion", "policies.kyverno.io/v1beta1")
                           : policy.source);
}

std::string rule_error(const Policy& policy, const Rule& rule, std::string_view cause) {
  return fmt::format("policy {}/{} error: {}", policy.key(), rule.name(), cause);
}

std::vector<Event> ResultEvents::of_scan(const PolicyResult& outcome) const {
  PolicyEvents events(*this, *outcome.policy, kScanComponent);
  for (const RuleResult& result : outcome.rules) {
    if (!settings->kyverno_compat) {
      if (result.status == Status::fail) events.on_subject(result);
    } else if (result.status == Status::skip) {
      events.on_exceptions(result);
    } else if (result.status != Status::pass) {
      events.on_subject(result);
      events.on_policy(result, false);
    }
  }
  if (has_status(outcome, Status::pass) && !has_status(outcome, Status::fail)) events.on_success();
  return events.take();
}

std::vector<Event> ResultEvents::of_allowed(const PolicyResult& outcome) const {
  PolicyEvents events(*this, *outcome.policy, kAdmissionComponent);
  const bool is_compatible = settings->kyverno_compat;
  for (const RuleResult& result : outcome.rules) {
    const bool failed = result.status == Status::fail;
    if (result.status == Status::error || (failed && is_compatible))
      events.on_policy(result, false);
    if (!is_compatible) continue;
    if (failed || result.status == Status::error) events.on_subject(result);
    events.on_exceptions(result);
  }
  const auto passed = [](const RuleResult& result) { return result.status == Status::pass; };
  if (std::ranges::all_of(outcome.rules, passed)) events.on_success();
  return events.take();
}

std::vector<Event> ResultEvents::of_refusal(const Policy& policy, const RuleResult& result) const {
  PolicyEvents events(*this, policy, kAdmissionComponent);
  events.on_policy(result, true);
  return events.take();
}

}  // namespace keelson::policy::serve
