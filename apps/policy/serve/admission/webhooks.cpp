#include "apps/policy/serve/admission/webhooks.h"

#include <algorithm>
#include <array>
#include <set>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/serve/admission/api_versions.h"
#include "apps/policy/serve/admission/webhook_settings.h"
#include "apps/policy/serve/translation/translation.h"

namespace keelson::policy::serve {
namespace {

// A cluster, or keelson, cannot recover without writing these, so "*" leaves them out.
constexpr auto kVitalResources = std::to_array<std::string_view>(
    {"/bindings", "/events", "/nodes", "apiregistration.k8s.io/apiservices",
     "authentication.k8s.io/selfsubjectreviews", "authentication.k8s.io/tokenreviews",
     "authorization.k8s.io/selfsubjectaccessreviews", "authorization.k8s.io/subjectaccessreviews",
     "authorization.k8s.io/localsubjectaccessreviews", "coordination.k8s.io/leases",
     "events.k8s.io/events"});

constexpr std::string_view kGroupPath = "/group";

// Well under what the API server takes in one expression.
constexpr std::size_t kMaxConditionBytes = 64U << 10U;

// Patterns, pod security and signatures have nothing to say of a deletion.
bool judges_deletions(const Rule& rule) {
  const Value& validate = rule.traits().source["validate"];
  return !validate.contains("pattern") && !validate.contains("anyPattern") &&
         !validate.contains("podSecurity") && !validate.contains("manifests") &&
         !rule.traits().validates_images;
}

template <class Texts>
Value array_of_texts(const Texts& texts) {
  return Value::array(std::vector<Value>(texts.begin(), texts.end()));
}

// Gathers what one route's rules are interested in.
class Coverage {
 public:
  explicit Coverage(bool is_for_unchanged = false) : is_for_unchanged_(is_for_unchanged) {}

  void add(const ApiResources& api, const Policy& policy, const Rule& rule) {
    if (!versions_) versions_.emplace(api);
    if (!is_for_unchanged_) versions_->add(rule);
    for (const Interest& interest : rule.traits().interests) {
      if (is_for_unchanged_ && !watches_updates(rule, interest)) continue;
      const std::vector<Operation> operations =
          is_for_unchanged_ ? std::vector{Operation::update} : reviewed_operations(rule, interest);
      if (operations.empty()) continue;
      timeout_seconds_ =
          std::max(timeout_seconds_,
                   policy.webhook_timeout_seconds > 0 ? policy.webhook_timeout_seconds : 10);
      if (names_every_kind(interest)) {
        add_every_kind(policy, interest, operations);
        continue;
      }
      for (const ApiResource& entry : api.entries) {
        if (policy.ns.empty() || entry.resource.namespaced) {
          add_entry(policy, entry, interest, operations);
        }
      }
    }
  }

  std::vector<Webhook> webhooks(WebhookRoute route, const Settings& settings) const {
    if (!versions_ || operations_.empty()) return {};
    return versions_->complete(webhook(route, settings));
  }

 private:
  Webhook webhook(WebhookRoute route, const Settings& settings) const {
    std::vector<Value> rules;
    rules.reserve(operations_.size());
    for (const auto& [what, operations] : operations_) {
      rules.push_back(webhook_rule(what[0], what[1], what[2], array_of_texts(operations)));
    }
    Value fields = Value::map(
        {{"rules", Value::take_array(rules)}, {"matchConditions", conditions(settings)}});
    // Kyverno runs a MutatingPolicy once, whatever other webhooks change after it.
    if (route.mutating && !route.group.ends_with("mpol"))
      fields = fields.with("reinvocationPolicy", "IfNeeded");
    return {.name = route.name(),
            .path = route.path(),
            .mutating = route.mutating,
            .fail_open = route.fail_open,
            .timeout = 1s * std::min<std::int64_t>(timeout_seconds_, 30),
            .fields = fields};
  }

  void add_every_kind(const Policy& policy, const Interest& interest,
                      const std::vector<Operation>& operations) {
    // It matches nothing, and the API server would refuse every policy's webhooks for it.
    if (interest.version.empty()) return;
    const auto widened = [](const std::string& name) { return has_wildcard(name) ? "*" : name; };
    has_every_kind_ = true;
    covers_whole_cluster_ |= policy.ns.empty();
    include(policy,
            {widened(interest.group), widened(interest.version),
             interest.subresource.empty() ? "*" : "*/" + widened(interest.subresource)},
            operations);
    if (interest.covers(resources::pods(), "")) {
      include(policy, {"", "v1", "pods/ephemeralcontainers"}, operations);
    }
  }

  void add_entry(const Policy& policy, const ApiResource& entry, const Interest& interest,
                 const std::vector<Operation>& operations) {
    const Resource& resource = entry.resource;
    const bool covers_parent = interest.covers(resource, "");
    if (covers_parent) {
      include(policy, {resource.group, resource.version, resource.plural}, operations);
    }
    for (const std::string& name : entry.subresources) {
      if (interest.covers(resource, name) || (covers_parent && name == "ephemeralcontainers")) {
        include(policy, {resource.group, resource.version, resource.plural + "/" + name},
                operations);
      }
    }
  }

  void include(const Policy& policy, const std::array<std::string, 3>& what,
               const std::vector<Operation>& operations) {
    for (const Operation operation : operations) {
      operations_[what].insert(operation_name(operation));
      if (!policy.ns.empty()) continue;
      cluster_wide_.insert(fmt::format("{} {}/{}", operation_name(operation), what[0], what[2]));
    }
    if (!policy.ns.empty()) tenants_.insert(policy.ns);
    (policy.ns.empty() ? named_ : named_by_tenants_)
        .insert(what[0] + "/" + what[2].substr(0, what[2].find('/')));
  }

  // Whether the request is in a namespace that has policies of its own.
  std::string tenant_condition() const {
    const std::string names = to_json(array_of_texts(tenants_));
    return names.size() > kMaxConditionBytes
               ? "has(request.namespace)"
               : fmt::format("(has(request.namespace) && request.namespace in {})", names);
  }

  // The API server tests these itself, so they hold while keelson is down.
  Value conditions(const Settings& settings) const {
    const std::string_view resource = "(request.resource.group + '/' + request.resource.resource)";
    std::vector<Value> all;
    const auto add = [&](std::string_view name, const std::string& expression) {
      all.push_back(Value::map({{"name", name}, {"expression", expression}}));
    };
    if (is_for_unchanged_) add("unchanged", "object == oldObject");
    if (!settings.exempt_groups.empty()) {
      add("exempt-groups",
          fmt::format(
              "!has(request.userInfo.groups) || !request.userInfo.groups.exists(g, g in {})",
              to_json(array_of_texts(settings.exempt_groups))));
    }
    if (has_every_kind_) {
      std::set<std::string> vital(kVitalResources.begin(), kVitalResources.end());
      for (const CustomKind& kind : custom_kinds()) {
        vital.insert(fmt::format("{}/{}", kind.group, kind.plural));
      }
      std::erase_if(vital, [&](const std::string& name) { return named_.contains(name); });
      std::string passes = fmt::format("!({} in {})", resource, to_json(array_of_texts(vital)));
      if (!tenants_.empty()) {
        passes += fmt::format(" || ({} in {} && {})", resource,
                              to_json(array_of_texts(named_by_tenants_)), tenant_condition());
      }
      add("vital-resources", passes);
    }
    // A namespaced policy must not make the other namespaces depend on keelson.
    if (!tenants_.empty() && !covers_whole_cluster_) {
      add("namespaced-policies",
          fmt::format("{} || (request.operation + ' ' + {} + (has(request.subResource) && "
                      "request.subResource != '' ? '/' + request.subResource : '')) in {}",
                      tenant_condition(), resource, to_json(array_of_texts(cluster_wide_))));
    }
    return Value::take_array(all);
  }

  bool is_for_unchanged_;
  // By group, version and resource.
  std::map<std::array<std::string, 3>, std::set<std::string_view>> operations_;
  // "group/resource", by cluster-wide policies and by namespaced ones.
  std::set<std::string> named_;
  std::set<std::string> named_by_tenants_;
  // "OPERATION group/resource[/subresource]".
  std::set<std::string> cluster_wide_;
  std::set<std::string> tenants_;
  std::optional<VersionCoverage> versions_;
  bool has_every_kind_ = false;
  bool covers_whole_cluster_ = false;
  std::int64_t timeout_seconds_ = 1;
};

// Kyverno's denials of the other kinds quote the name of the Service that checks them.
std::string checker_name(const CustomKind& kind, const Settings& settings) {
  if (settings.kyverno_compat && kind.kind.ends_with("CleanupPolicy")) {
    return fmt::format("kyverno-cleanup-controller.{}.svc", settings.ns);
  }
  if (settings.kyverno_compat && !kind.kind.ends_with("Policy")) {
    return fmt::format("kyverno-svc.{}.svc", settings.ns);
  }
  return "validate-policy.kyverno.svc";
}

// Deleting a policy is never reviewed. Exceptions often live in keelson's own namespace, so the
// exempt ones are checked too, but only while keelson is up.
void add_policy_checks(std::vector<Webhook>& webhooks, const Settings& settings,
                       bool is_for_exempt) {
  std::map<std::string, std::vector<Value>> rules;
  for (const CustomKind& kind : custom_kinds()) {
    if (kind.role == CustomKind::Role::report || (is_for_exempt && !kind.namespaced)) continue;
    rules[checker_name(kind, settings)].push_back(
        webhook_rule(kind.group, "*", kind.plural, Value::array({"CREATE", "UPDATE"})));
  }
  for (auto& [name, its_rules] : rules) {
    webhooks.push_back({.name = is_for_exempt ? name + "-exempt" : name,
                        .path = std::string(kPolicyCheckPath),
                        .fail_open = settings.fail_open || is_for_exempt,
                        .for_exempt_namespaces = is_for_exempt,
                        .fields = Value::map({{"rules", Value::take_array(its_rules)}})});
  }
}

}  // namespace

Value webhook_rule(std::string_view group, std::string_view version, std::string_view resource,
                   Value operations) {
  return Value::map({{"apiGroups", Value::array({group})},
                     {"apiVersions", Value::array({version})},
                     {"resources", Value::array({resource})},
                     {"operations", std::move(operations)}});
}

std::optional<WebhookRoute> WebhookRoute::at(std::string_view path) {
  if (path.ends_with(kConvertedPath)) path.remove_suffix(kConvertedPath.size());
  for (WebhookRoute route :
       {WebhookRoute{false, false}, {false, true}, {true, false}, {true, true}}) {
    if (!path.ends_with(route.path())) continue;
    path.remove_suffix(route.path().size());
    const std::size_t slash = path.rfind('/');
    if (path.substr(0, slash).ends_with(kGroupPath)) route.group = path.substr(slash + 1);
    return route;
  }
  return std::nullopt;
}

WebhookRoute WebhookRoute::of(const Policy& policy, RuleType type, const Settings& settings) {
  const bool only_audits = (type == RuleType::validate || type == RuleType::verify_images) &&
                           std::ranges::none_of(policy.rules, [](const auto& rule) {
                             return rule->traits().may_enforce;
                           });
  return {.mutating = type == RuleType::mutate || type == RuleType::verify_images,
          .fail_open = only_audits || policy.ignores_errors || settings.fail_open};
}

std::string WebhookRoute::path() const {
  return (group.empty() ? "" : fmt::format("{}/{}", kGroupPath, group)) +
         (mutating ? "/mutate" : "/validate") + (fail_open ? "/ignore" : "/fail");
}

std::vector<Operation> reviewed_operations(const Rule& rule, const Interest& interest) {
  if (rule.type() == RuleType::remove) return {};
  std::vector<Operation> operations = interest.operations;
  if (operations.empty()) {
    operations = {Operation::create, Operation::update};
    if (rule.type() == RuleType::validate && judges_deletions(rule)) {
      operations.push_back(Operation::remove);
    }
    if (rule.type() != RuleType::mutate && !is_about_images(rule) &&
        !interest.subresource.empty()) {
      operations.push_back(Operation::connect);
    }
  }
  if (acts_later(rule) && is_seen_by_watch(rule, interest)) {
    std::erase_if(operations, [](Operation each) { return each != Operation::remove; });
  }
  return operations;
}

bool watches_updates(const Rule& rule, const Interest& interest) {
  return acts_later(rule) && is_seen_by_watch(rule, interest) &&
         (interest.operations.empty() || lists(interest, Operation::update));
}

std::vector<Webhook> webhooks_for(const PolicySet& policy_set, const Settings& settings) {
  const std::vector<std::string> groups = webhook_groups(policy_set, settings);
  std::map<WebhookRoute, Coverage> routes;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const PolicySet::Entry& entry = policy_set.entries[i];
    if (!entry.policy || !entry.policy->admission || is_handed_over(entry.object)) continue;
    for (const auto& rule : entry.policy->rules) {
      WebhookRoute route = WebhookRoute::of(*entry.policy, rule->type(), settings);
      route.group = groups[i];
      routes[route].add(*policy_set.api, *entry.policy, *rule);
      if (!settings.kyverno_compat || !acts_later(*rule)) continue;
      routes.try_emplace(WebhookRoute::of_unchanged(), true)
          .first->second.add(*policy_set.api, *entry.policy, *rule);
    }
  }
  std::vector<Webhook> webhooks;
  for (const bool is_for_exempt : {false, true})
    add_policy_checks(webhooks, settings, is_for_exempt);
  for (const auto& [route, coverage] : routes) {
    std::ranges::move(coverage.webhooks(route, settings), std::back_inserter(webhooks));
  }
  for (Webhook& webhook : webhooks) add_webhook_settings(webhook, policy_set, settings);
  // Mutations run in this order, and Kyverno's is by name.
  if (settings.kyverno_compat) std::ranges::sort(webhooks, {}, &Webhook::name);
  return webhooks;
}

}  // namespace keelson::policy::serve
