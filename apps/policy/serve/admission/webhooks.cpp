#include "apps/policy/serve/admission/webhooks.h"

#include <algorithm>
#include <array>
#include <set>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/wildcard.h"

namespace keelson::policy::serve {
namespace {

// A cluster, or keelson, cannot recover without writing these, so "*" leaves them out.
constexpr auto kVitalResources = std::to_array<std::string_view>(
    {"/bindings", "/events", "/nodes", "apiregistration.k8s.io/apiservices",
     "authentication.k8s.io/selfsubjectreviews", "authentication.k8s.io/tokenreviews",
     "authorization.k8s.io/selfsubjectaccessreviews", "authorization.k8s.io/subjectaccessreviews",
     "coordination.k8s.io/leases", "events.k8s.io/events"});

// Patterns and pod security have nothing to say of a deletion.
bool judges_deletions(const Rule& rule) {
  const Value& validate = rule.traits().source["validate"];
  return !validate.contains("pattern") && !validate.contains("anyPattern") &&
         !validate.contains("podSecurity");
}

template <class Texts>
Value array_of_texts(const Texts& texts) {
  return Value::array(std::vector<Value>(texts.begin(), texts.end()));
}

Value webhook_rule(std::string_view group, std::string_view version, std::string_view resource,
                   Value operations) {
  return Value::map({{"apiGroups", Value::array({group})},
                     {"apiVersions", Value::array({version})},
                     {"resources", Value::array({resource})},
                     {"operations", std::move(operations)}});
}

// Gathers what one lane's rules are interested in.
class Coverage {
 public:
  void add(const Catalog& catalog, const Policy& policy, const Rule& rule) {
    for (const Interest& interest : rule.traits().interests) {
      const std::vector<Operation> operations = reviewed_operations(rule, interest);
      if (operations.empty()) continue;
      timeout_seconds_ =
          std::max(timeout_seconds_,
                   policy.webhook_timeout_seconds > 0 ? policy.webhook_timeout_seconds : 10);
      if (names_every_kind(interest)) {
        add_every_kind(interest, operations);
        continue;
      }
      for (const Catalog::Entry& entry : catalog.entries) add_entry(entry, interest, operations);
    }
  }

  bool empty() const { return operations_.empty(); }

  Webhook webhook(Lane lane, const Settings& settings) const {
    std::vector<Value> rules;
    rules.reserve(operations_.size());
    for (const auto& [what, operations] : operations_) {
      rules.push_back(webhook_rule(what[0], what[1], what[2], array_of_texts(operations)));
    }
    Value fields = Value::map(
        {{"rules", Value::take_array(rules)}, {"matchConditions", conditions(settings)}});
    if (lane.mutating) fields = fields.with("reinvocationPolicy", "IfNeeded");
    // Denials quote the name, and people's scripts know Kyverno's.
    return {.name = fmt::format("{}.kyverno.svc-{}", lane.mutating ? "mutate" : "validate",
                                lane.fail_open ? "ignore" : "fail"),
            .path = lane.path(),
            .mutating = lane.mutating,
            .fail_open = lane.fail_open,
            .timeout = 1s * std::min<std::int64_t>(timeout_seconds_, 30),
            .fields = fields};
  }

 private:
  void add_every_kind(const Interest& interest, const std::vector<Operation>& operations) {
    const auto widened = [](const std::string& name) { return has_wildcard(name) ? "*" : name; };
    has_every_kind_ = true;
    include({widened(interest.group), widened(interest.version),
             interest.subresource.empty() ? "*" : "*/" + widened(interest.subresource)},
            operations);
  }

  void add_entry(const Catalog::Entry& entry, const Interest& interest,
                 const std::vector<Operation>& operations) {
    const Resource& resource = entry.resource;
    const bool covers_parent = interest.covers(resource, "");
    if (covers_parent) include({resource.group, resource.version, resource.plural}, operations);
    for (const std::string& name : entry.subresources) {
      if (interest.covers(resource, name) || (covers_parent && name == "ephemeralcontainers")) {
        include({resource.group, resource.version, resource.plural + "/" + name}, operations);
      }
    }
  }

  void include(const std::array<std::string, 3>& what, const std::vector<Operation>& operations) {
    for (const Operation operation : operations)
      operations_[what].insert(operation_name(operation));
    named_.insert(what[0] + "/" + what[2].substr(0, what[2].find('/')));
  }

  // The API server tests these itself, so they hold while keelson is down.
  Value conditions(const Settings& settings) const {
    std::vector<Value> all;
    const auto add = [&](std::string_view name, const std::string& expression) {
      all.push_back(Value::map({{"name", name}, {"expression", expression}}));
    };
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
      add("vital-resources",
          fmt::format("!((request.resource.group + '/' + request.resource.resource) in {})",
                      to_json(array_of_texts(vital))));
    }
    return Value::take_array(all);
  }

  // By group, version and resource.
  std::map<std::array<std::string, 3>, std::set<std::string_view>> operations_;
  std::set<std::string> named_;
  bool has_every_kind_ = false;
  std::int64_t timeout_seconds_ = 1;
};

// Deleting a policy is never reviewed.
Webhook policy_check_webhook(const Settings& settings) {
  std::vector<Value> rules;
  for (const CustomKind& kind : custom_kinds()) {
    if (kind.role == CustomKind::Role::report) continue;
    rules.push_back(webhook_rule(kind.group, "*", kind.plural, Value::array({"CREATE", "UPDATE"})));
  }
  return {.name = "validate-policy.kyverno.svc",
          .path = std::string(kPolicyCheckPath),
          .fail_open = settings.fail_open,
          .fields = Value::map({{"rules", Value::take_array(rules)}})};
}

}  // namespace

std::optional<Lane> Lane::at(std::string_view path) {
  for (const Lane lane : {Lane{false, false}, {false, true}, {true, false}, {true, true}}) {
    if (path.ends_with(lane.path())) return lane;
  }
  return std::nullopt;
}

Lane Lane::of(const Policy& policy, RuleType type, const Settings& settings) {
  const bool only_audits =
      type == RuleType::validate && std::ranges::none_of(policy.rules, [](const auto& rule) {
        return rule->traits().may_enforce;
      });
  return {.mutating = type == RuleType::mutate,
          .fail_open = only_audits || policy.ignores_errors || settings.fail_open};
}

std::string Lane::path() const {
  return std::string(mutating ? "/mutate" : "/validate") + (fail_open ? "/ignore" : "/fail");
}

std::vector<Operation> reviewed_operations(const Rule& rule, const Interest& interest) {
  if (rule.type() == RuleType::remove) return {};
  std::vector<Operation> operations = interest.operations;
  if (operations.empty()) {
    operations = {Operation::create, Operation::update};
    if (rule.type() == RuleType::validate && judges_deletions(rule)) {
      operations.push_back(Operation::remove);
    }
    if (rule.type() != RuleType::mutate && !interest.subresource.empty()) {
      operations.push_back(Operation::connect);
    }
  }
  if (acts_later(rule) && is_seen_by_watch(rule, interest)) {
    std::erase_if(operations, [](Operation each) { return each != Operation::remove; });
  }
  return operations;
}

std::vector<Webhook> webhooks_for(const Rulebook& book, const Settings& settings) {
  std::map<Lane, Coverage> lanes;
  for (const Rulebook::Entry& entry : book.entries) {
    if (!entry.policy || !entry.policy->admission) continue;
    for (const auto& rule : entry.policy->rules) {
      lanes[Lane::of(*entry.policy, rule->type(), settings)].add(*book.catalog, *entry.policy,
                                                                 *rule);
    }
  }
  std::vector<Webhook> webhooks = {policy_check_webhook(settings)};
  for (const auto& [lane, coverage] : lanes) {
    if (!coverage.empty()) webhooks.push_back(coverage.webhook(lane, settings));
  }
  return webhooks;
}

}  // namespace keelson::policy::serve
