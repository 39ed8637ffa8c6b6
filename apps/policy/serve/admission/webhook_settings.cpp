#include "apps/policy/serve/admission/webhook_settings.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/cel/type_check.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// The conditions are renamed, so that no two are alike and each shows where it came from.
constexpr std::string_view kFromPolicy = "policy-";
constexpr std::string_view kFromConfigMap = "configmap-";

void add_condition(Webhook& webhook, std::string_view name, const Value& expression) {
  const Value condition = Value::map({{"name", name}, {"expression", expression}});
  webhook.fields =
      webhook.fields.with("matchConditions", webhook.fields["matchConditions"].appended(condition));
}

void add_conditions(Webhook& webhook, std::string_view prefix, const Value& conditions) {
  for (std::size_t i = 0; i < conditions.items().size(); ++i) {
    add_condition(webhook, fmt::format("{}{}", prefix, i), conditions[i]["expression"]);
  }
}

// The API server tests those of a CEL policy's conditions that it can, and keelson all of them. A
// rule of autogen has conditions of its own, which hold only for its resources.
void add_cel_conditions(Webhook& webhook, const Policy& policy) {
  constexpr std::size_t kMaxConditions = 48;
  constexpr std::size_t kMaxBytes = 4096;
  std::vector<Value> conditions;
  const auto counts = [&](const auto& rule) { return !is_secondary_pass(policy, *rule); };
  for (const auto& rule : policy.rules) {
    if (!counts(rule)) continue;
    Value plurals = Value::array();
    for (const Interest& interest : rule->traits().interests)
      plurals = plurals.appended(interest.plural);
    for (const Value& condition : rule->traits().source["matchConditions"].items()) {
      std::string expression(condition["expression"].as_string());
      if (expression.size() > kMaxBytes || !suits_webhook(expression)) continue;
      if (std::ranges::count_if(policy.rules, counts) > 1) {
        expression = fmt::format("!(request.resource.resource in {}) || ({}\n)", to_json(plurals),
                                 expression);
      }
      if (conditions.size() < kMaxConditions)
        conditions.push_back(condition.with("expression", expression));
    }
  }
  add_conditions(webhook, kFromPolicy, Value::take_array(conditions));
  if (policy.ns.empty()) return;
  // The selector is tested first, so a tenant's conditions never run for another namespace.
  webhook.fields = webhook.fields.with(
      {"namespaceSelector", "matchLabels", "kubernetes.io/metadata.name"}, policy.ns);
}

// Beside wildcards, a pattern has only the characters of a namespace's name.
void exempt_by_wildcard(Webhook& webhook, const Settings& settings) {
  std::vector<std::string> patterns;
  for (const std::string& ns : settings.exempt_namespaces) {
    if (has_wildcard(ns)) patterns.push_back(replace_all(replace_all(ns, "?", "."), "*", ".*"));
  }
  if (patterns.empty()) return;
  add_condition(webhook, "exempt-namespaces",
                fmt::format("!has(request.namespace) || request.namespace == '' || "
                            "!request.namespace.matches('^({})$')",
                            join(patterns, "|")));
}

std::vector<Webhook> without_text(std::vector<Webhook> webhooks, std::string_view prefix) {
  for (Webhook& webhook : webhooks) {
    Value kept = Value::array();
    for (const Value& condition : webhook.fields["matchConditions"].items()) {
      if (!condition["name"].as_string().starts_with(prefix)) kept = kept.appended(condition);
    }
    webhook.fields = webhook.fields.with("matchConditions", kept);
    if (prefix != kFromConfigMap) continue;
    webhook.configuration_metadata = Value();
    webhook.fields = webhook.fields.without("namespaceSelector").without("objectSelector");
  }
  return webhooks;
}

}  // namespace

void add_webhook_settings(Webhook& webhook, const PolicySet& policy_set, const Settings& settings) {
  const Configuration& configuration = *policy_set.configuration;
  webhook.configuration_metadata = Value::map({{"labels", configuration.webhook_labels},
                                               {"annotations", configuration.webhook_annotations}});
  const std::optional<WebhookRoute> route = WebhookRoute::at(webhook.path);
  if (!route) return;
  exempt_by_wildcard(webhook, settings);
  if (configuration.namespace_selector.is_map()) {
    webhook.fields = webhook.fields.with("namespaceSelector", configuration.namespace_selector);
  }
  if (configuration.object_selector.is_map()) {
    webhook.fields = webhook.fields.with("objectSelector", configuration.object_selector);
  }
  // As in Kyverno, a policy's conditions take the place of the ConfigMap's, and the webhooks of the
  // CEL kinds have neither.
  if (route->takes_common_conditions()) {
    add_conditions(webhook, kFromConfigMap, configuration.match_conditions);
  }
  for (const PolicySet::Entry& entry : policy_set.entries) {
    if (!entry.policy || !route->is_own_webhook_of(*entry.policy)) continue;
    if (entry.policy->is_cel_kind()) {
      add_cel_conditions(webhook, *entry.policy);
    } else {
      add_conditions(webhook, kFromPolicy,
                     entry.object.at({"spec", "webhookConfiguration", "matchConditions"}));
    }
  }
}

std::vector<std::vector<Webhook>> plainer_webhooks(const std::vector<Webhook>& webhooks) {
  const std::vector<Webhook> without_policies = without_text(webhooks, kFromPolicy);
  return {without_policies, without_text(webhooks, kFromConfigMap),
          without_text(without_policies, kFromConfigMap)};
}

}  // namespace keelson::policy::serve
