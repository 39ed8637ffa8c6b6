#include "apps/policy/engine/evaluation.h"

#include <algorithm>
#include <array>

#include "apps/policy/engine/configuration.h"

namespace keelson::policy {
namespace {

constexpr std::array<std::string_view, 5> kStatusNames = {"pass", "fail", "warn", "error", "skip"};

bool was_applied(const RuleResult& result) {
  return result.status == Status::pass || result.status == Status::fail;
}

}  // namespace

std::string_view status_name(Status status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

std::optional<Status> parse_status(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  if (found == kStatusNames.end()) return std::nullopt;
  return static_cast<Status>(found - kStatusNames.begin());
}

PolicyResult evaluate(const Policy& policy, RuleType type, const Request& request,
                      const Environment& environment) {
  const auto began = std::chrono::steady_clock::now();
  PolicyResult result = Evaluation(policy, request, environment).run(type);
  if (!result.rules.empty()) result.elapsed = std::chrono::steady_clock::now() - began;
  return result;
}

Evaluation::Evaluation(const Policy& policy, const Request& request, const Environment& environment)
    : request_(request),
      environment_(environment),
      cluster_(environment.cluster, policy.ns),
      result_{.policy = &policy, .object = request.object} {}

const Result<Value>& Evaluation::namespace_object() {
  if (!namespace_) {
    Result<Value> found = request_.ns.empty() ? Value() : cluster_.get_namespace(request_.ns);
    if (!found && found.error().reason() == "NotFound") found = Value();
    namespace_ = std::move(found);
  }
  return *namespace_;
}

std::vector<const Exception*> Evaluation::exceptions() const {
  std::vector<const Exception*> found;
  if (!environment_.exceptions || environment_.exceptions->get().empty()) return found;
  const Exceptions& all = *environment_.exceptions;
  if (is_explaining()) {
    // An explanation also says why each of the others does not apply.
    for (const auto& exception : all) found.push_back(exception.get());
  } else {
    found = all.reaching(policy(), request_);
  }
  std::erase_if(found, [&](const Exception* one) { return !one->names(policy(), rule()); });
  return found;
}

RuleResult& Evaluation::report(Status status, std::string message) {
  return result_.rules.emplace_back(
      RuleResult{.rule = rule_, .status = status, .message = std::move(message)});
}

Result<> Evaluation::step(std::size_t count) {
  if (abandoned_) return *abandoned_;
  steps_ += count;
  if (steps_ <= kMaxRuleSteps) return {};
  return abandon(fail("the rule takes more than {} steps", kMaxRuleSteps));
}

Error Evaluation::abandon(Error error) {
  if (!abandoned_) abandoned_ = error;
  return error;
}

void Evaluation::run_rule(const Rule& rule) {
  rule_ = &rule;
  steps_ = 0;
  abandoned_.reset();
  const std::size_t first = result_.rules.size();
  const Value before = result_.object;
  if (!rule.name().empty()) explain("rule {}", rule.name());
  rule.evaluate(*this);
  if (abandoned_) {
    result_.rules.resize(first);
    result_.object = before;
    report(Status::error, abandoned_->message()).enforced = rule.enforces(*this);
  }
  for (const RuleResult& result : std::span(result_.rules).subspan(first)) {
    explain("  {}: {}", status_name(result.status), result.message);
  }
}

PolicyResult Evaluation::run(RuleType type) && {
  if (!policy().ns.empty() && policy().ns != request_.ns) {
    explain("no match: the policy applies only in namespace {}", policy().ns);
    return std::move(result_);
  }
  for (const auto& rule : policy().rules) {
    if (rule->type() != type) continue;
    if (environment_.only_rule != nullptr && environment_.only_rule != rule.get()) continue;
    if (is_among(environment_.filtered, policy(), *rule, request_.resource, request_.subresource)) {
      continue;
    }
    if (environment_.selects_rule && !environment_.selects_rule(*rule)) continue;
    run_rule(*rule);
    if (policy().stops_at_first_rule && std::ranges::any_of(result_.rules, was_applied)) break;
  }
  result_.incomplete = cluster_.was_incomplete();
  return std::move(result_);
}

}  // namespace keelson::policy
