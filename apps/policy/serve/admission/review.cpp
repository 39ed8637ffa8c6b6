#include "apps/policy/serve/admission/review.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/serve/admission/api_versions.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/translation/translation.h"

namespace keelson::policy::serve {
namespace {

Resource reviewed_resource(const AdmissionRequest& admission, const ApiResources& api) {
  const Value& named = admission.value["resource"];
  Resource resource{.group = std::string(named["group"].as_string()),
                    .version = std::string(named["version"].as_string()),
                    .plural = std::string(named["resource"].as_string()),
                    .kind = std::string(admission.value.at({"kind", "kind"}).as_string()),
                    .namespaced = !admission.ns().empty()};
  // A subresource's request has a kind of its own, and a Namespace's has a namespace.
  for (const ApiResource& entry : api.entries) {
    if (entry.resource.plural != resource.plural || entry.resource.group != resource.group)
      continue;
    resource.kind = entry.resource.kind;
    resource.namespaced = entry.resource.namespaced;
    break;
  }
  return resource;
}

bool is_controlled_replica_set(const Request& request) {
  return request.resource.kind == "ReplicaSet" &&
         std::ranges::any_of(request.object.at({"metadata", "ownerReferences"}).items(),
                             [](const Value& owner) { return owner["controller"].as_bool(); });
}

bool is_fault(const RuleResult& result) {
  return result.status == Status::fail || result.status == Status::error;
}

std::string blocked_message(const Review& review, const Value& failures, bool has_images) {
  const Request& request = review.request;
  std::string listed = to_yaml(failures);
  // Kyverno 1.19 does not fold long messages, and scripts search them for phrases.
  if ((review.settings->kyverno_compat || has_images) && !mentions(failures, {"\n"})) {
    listed = replace_all(replace_all(listed, "\n    \\ ", "  "), "\n    ", " ");
  }
  return fmt::format("\n\nresource {}/{}/{} was blocked due to the following policies \n\n{}",
                     request.admission.at({"kind", "kind"}).as_string(), request.ns,
                     reviewed_name(request), listed);
}

// Kyverno warns of each image that `skipImageReferences` lets in.
bool skips_image(const RuleResult& result) {
  return result.status == Status::skip && result.images.size() > 0;
}

// In Kyverno's words, which differ between the two generations.
std::string line_about(const Policy& policy, const RuleResult& result) {
  if (!policy.is_cel_kind()) {
    return fmt::format("policy {}.{}: {}", policy.name, result.rule->name(), result.message);
  }
  return fmt::format("Policy {} {}: {}", policy.name,
                     result.status == Status::error ? "error" : "failed", result.message);
}

// Kyverno's words for a mutation that fails. Of classic policies, it names only the first.
std::string mutation_refusal(const Review& review, const std::vector<PolicyResult>& results) {
  std::vector<std::string> errors;
  for (const PolicyResult& outcome : results) {
    const Policy& policy = *outcome.policy;
    for (const RuleResult& result : outcome.rules) {
      if (!refuses(review, policy, result) || is_about_images(*result.rule)) continue;
      errors.push_back(fmt::format(
          "{}: {}", policy.is_cel_kind() ? "Policy " + policy.name : result.rule->name(),
          result.message));
    }
    if (policy.is_cel_kind() || errors.empty()) continue;
    return fmt::format("mutation policy {0} error: failed to apply policy {0} rules [{1}]",
                       policy.name, join(errors, " "));
  }
  const Value& admission = review.request.admission;
  return fmt::format("Resource: {}/{}, Kind: {}, Errors: [{}]", admission["namespace"].as_string(),
                     admission["name"].as_string(), admission["kind"]["kind"].as_string(),
                     join(errors, " "));
}

AdmissionVerdict verdict_on(const Review& review, const std::vector<PolicyResult>& results) {
  AdmissionVerdict verdict;
  Value failures;
  std::vector<std::string> refusals;
  bool is_mutation_refused = false;
  bool has_images = false;
  for (const PolicyResult& outcome : results) {
    const Policy& policy = *outcome.policy;
    for (const RuleResult& result : outcome.rules) {
      const bool tells_pass =
          result.status == Status::pass &&
          (review.route.mutating || (review.settings->kyverno_compat && !policy.is_cel_kind()));
      const bool is_refused = refuses(review, policy, result);
      is_mutation_refused |= is_refused && result.rule->type() == RuleType::mutate;
      if (is_refused && policy.is_cel_kind()) {
        refusals.push_back(line_about(policy, result));
      } else if (is_refused) {
        has_images |= is_about_images(*result.rule);
        failures = failures.with({policy.name, result.rule->name()}, result.message);
      } else if (result.status == Status::warn || skips_image(result) ||
                 (is_fault(result) && result.enforced) ||
                 (policy.emits_warnings && (is_fault(result) || tells_pass))) {
        verdict.warnings.push_back(line_about(policy, result));
      }
    }
  }
  if (!failures.is_null()) refusals.push_back(blocked_message(review, failures, has_images));
  verdict.allowed = refusals.empty();
  const bool is_kyvernos = is_mutation_refused && review.settings->kyverno_compat;
  verdict.message = is_kyvernos ? mutation_refusal(review, results) : join(refusals, "; ");
  return verdict;
}

// Kyverno's MutatingPolicies leave what its background rules write alone, unless they ask for it.
bool skips_own_write(const Review& review, const Policy& policy, RuleType type) {
  return review.is_own && review.settings->kyverno_compat && type == RuleType::mutate &&
         policy.is_cel_kind() && policy.rules.front()->traits().skips_background_requests;
}

// Kyverno denies for any error of a ValidatingPolicy. There, `failurePolicy: Ignore` covers only
// the match conditions, and a webhook that is too slow.
bool denies_every_error(const Review& review, const Policy& policy, const Rule& rule) {
  const auto is_late = [](const auto& answer) {
    return !answer.second && answer.second.error().reason() == too_late().reason();
  };
  return review.settings->kyverno_compat && policy.is_cel_kind() &&
         rule.type() == RuleType::validate && !is_about_images(rule) &&
         std::ranges::none_of(review.lookups.looked_up, is_late);
}

// Runs the rules of one type, each on the object that those before it left in `request`.
void run_policies(const Review& review, RuleType type, const Environment& environment,
                  Request& request, Decision& decision) {
  for (const PolicySet::Entry& entry : review.policy_set->entries) {
    const Policy* policy = entry.policy.get();
    if (policy == nullptr || !policy->admission || !policy->has(type)) continue;
    if (is_handed_over(entry.object) || (!policy->ns.empty() && policy->ns != request.ns)) continue;
    if (!review.route.serves(*policy, type, *review.settings)) continue;
    if (skips_own_write(review, *policy, type)) continue;
    decision.is_cut_short = now() >= review.deadline;
    if (decision.is_cut_short) break;
    PolicyResult result = evaluate(*policy, type, request, environment);
    for (RuleResult& each : result.rules) {
      // The requester has the object, but perhaps not what the rule looked up.
      if (each.status == Status::error) each.message = public_message("", each);
    }
    if (type == RuleType::mutate && result.incomplete) break;
    // Half of a policy's mutations may be worse than none, but each digest is good by itself.
    if (type != RuleType::mutate || std::ranges::none_of(result.rules, is_fault)) {
      request.object = result.object;
    }
    if (!result.rules.empty()) decision.results.push_back(std::move(result));
  }
}

}  // namespace

Filtered filter_request(const Request& request, const WebhookRoute& route,
                        const Configuration& configuration) {
  if (configuration.excludes(request.requester)) return Filtered::all_rules;
  const Filtered filtered = configuration.filtered(request.resource, request.subresource,
                                                   request.ns, reviewed_name(request));
  // A Deployment whose ReplicaSet has another template than its own makes a new one, without end.
  // So whatever the filters are, a rule for Pods does not change such a ReplicaSet.
  return filtered == Filtered::no_rules && route.mutating && is_controlled_replica_set(request)
             ? Filtered::implicit_rules
             : filtered;
}

std::string_view reviewed_name(const Request& request) {
  const std::string_view name = request.subject().at({"metadata", "name"}).as_string();
  return name.empty() ? request.admission["name"].as_string() : name;
}

Request request_of(const AdmissionRequest& admission, const ApiResources& api) {
  Request request{.operation = parse_operation(admission.operation()).value_or(Operation::create),
                  .object = admission.object(),
                  .old_object = admission.old_object(),
                  .resource = reviewed_resource(admission, api),
                  .subresource = std::string(admission.subresource()),
                  .requester = {.user_info = admission.value["userInfo"]},
                  .admission = admission.value.without("object").without("oldObject")};
  if (request.resource.namespaced) request.ns = admission.ns();
  return request;
}

bool Review::concerns(const Rule& rule) const {
  return !is_for_conversions || awaits_conversion(*policy_set->api, rule, request);
}

bool refuses(const Review& review, const Policy& policy, const RuleResult& result) {
  if (!is_fault(result)) return false;
  const bool forgives =
      review.settings->fail_open ||
      (policy.ignores_errors && !denies_every_error(review, policy, *result.rule));
  if (result.rule->type() == RuleType::mutate) return !forgives;
  return result.enforced && (result.status == Status::fail || !forgives);
}

Decision decide(const Review& review) {
  LookupCluster cluster(*review.policy_set->api, review.lookups);
  const Environment environment{
      .cluster = cluster,
      .exceptions = review.policy_set->exceptions,
      .configuration = review.policy_set->configuration.get(),
      .filtered = review.filtered,
      .selects_rule = [&](const Rule& rule) { return review.concerns(rule); },
      .kyverno_compat = review.settings->kyverno_compat};
  Request request = review.request;
  Decision decision;
  run_policies(review, review.route.mutating ? RuleType::mutate : RuleType::validate, environment,
               request, decision);
  if (!review.route.mutating) {
    enforce_required_images(decision.results);
  } else if (cluster.wanted().empty() && !decision.is_cut_short) {
    run_policies(review, RuleType::verify_images, environment, request, decision);
    request.object = with_image_annotations(request.object, decision.results);
  }
  if (!cluster.wanted().empty()) {
    return {.wanted = cluster.wanted(), .is_cut_short = decision.is_cut_short};
  }
  const auto faults_an_image = [](const PolicyResult& outcome) {
    return std::ranges::any_of(outcome.rules, [](const RuleResult& result) {
      return is_fault(result) && is_about_images(*result.rule);
    });
  };
  if (!cluster.refetches().empty() && !decision.is_cut_short &&
      std::ranges::any_of(decision.results, faults_an_image)) {
    return {.wanted = cluster.refetches()};
  }
  decision.verdict = verdict_on(review, decision.results);
  if (review.route.mutating && !request.object.is_null()) decision.verdict.object = request.object;
  return decision;
}

}  // namespace keelson::policy::serve
