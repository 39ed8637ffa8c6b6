#include "apps/controller_manager/daemonset/placement.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/tolerations.h"

namespace keelson::controller_manager {
namespace {

namespace core = types::core_v1;

constexpr std::string_view kNodeNameField = "metadata.name";

core::NodeSelector required_nodes(const Object& pod) {
  return core::Pod(pod)
      .spec()
      .affinity()
      .node_affinity()
      .required_during_scheduling_ignored_during_execution();
}

// It takes the place of one that differs only in having a tolerationSeconds.
void tolerate(std::vector<Value>& tolerations, std::string_view condition,
              std::string_view effect) {
  const Value wanted = Value::map({{"effect", effect},
                                   {"key", fmt::format("node.kubernetes.io/{}", condition)},
                                   {"operator", "Exists"}});
  bool is_there = false;
  for (Value& toleration : tolerations) {
    if (toleration.without("tolerationSeconds") != wanted) continue;
    toleration = wanted;
    is_there = true;
  }
  if (!is_there) tolerations.push_back(wanted);
}

// A daemon is often what mends a Node, so it must run on one that is in trouble.
Value daemon_tolerations(core::PodSpec spec) {
  const auto given = spec.tolerations().value().items();
  std::vector<Value> tolerations(given.begin(), given.end());
  for (const char* condition : {"not-ready", "unreachable"}) {
    tolerate(tolerations, condition, "NoExecute");
  }
  for (const char* condition :
       {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"}) {
    tolerate(tolerations, condition, "NoSchedule");
  }
  if (spec.host_network()) tolerate(tolerations, "network-unavailable", "NoSchedule");
  return Value::array(std::move(tolerations));
}

bool meets(std::optional<std::string_view> text, core::NodeSelectorRequirement requirement) {
  const std::string_view op = requirement.operator_();
  if (op == "Exists" || op == "DoesNotExist") return text.has_value() == (op == "Exists");
  if (op == "In" || op == "NotIn") {
    return (text && std::ranges::count(requirement.values(), *text) > 0) == (op == "In");
  }
  const auto number = parse_integer(text.value_or(""));
  const auto bound = parse_integer(requirement.values()[0]);
  return number && bound && (op == "Gt" ? *number > *bound : *number < *bound);
}

bool meets(const Object& node, core::NodeSelectorTerm term) {
  if (term.match_expressions().empty() && term.match_fields().empty()) return false;
  const auto by_label = [&](core::NodeSelectorRequirement requirement) {
    return meets(node.label(requirement.key()), requirement);
  };
  const auto by_name = [&](core::NodeSelectorRequirement requirement) {
    return meets(requirement.key() == kNodeNameField ? node.name() : "", requirement);
  };
  return std::ranges::all_of(term.match_expressions(), by_label) &&
         std::ranges::all_of(term.match_fields(), by_name);
}

Result<> check_operators(const Object& pod) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"});
  for (const auto term : required_nodes(pod).node_selector_terms()) {
    for (const auto requirements : {term.match_expressions(), term.match_fields()}) {
      for (const auto requirement : requirements) {
        if (std::ranges::count(kKnown, requirement.operator_()) > 0) continue;
        return fail("the node affinity's operator {} is not supported",
                    quote(requirement.operator_()));
      }
    }
  }
  for (const auto toleration : core::Pod(pod).spec().tolerations()) {
    const std::string_view op = toleration.operator_("Equal");
    if (op != "Equal" && op != "Exists") {
      return fail("the toleration's operator {} is not supported", quote(op));
    }
  }
  return {};
}

}  // namespace

Result<Placement> Placement::of(const Object& set) {
  const auto pod_template = types::apps_v1::DaemonSet(set).spec().template_();
  Object pod = pod_from_template(pod_template, set)
                   .with({"spec", "tolerations"}, daemon_tolerations(pod_template.spec()));
  KEELSON_CHECK(check_operators(pod));
  return Placement(std::move(pod));
}

Fit Placement::fit(const Object& node) const {
  const core::PodSpec spec = core::Pod(pod_).spec();
  const auto has_label = [&](const Member& label) {
    return node.labels()[label.name()] == label.value;
  };
  const auto is_met = [&](core::NodeSelectorTerm term) { return meets(node, term); };
  const core::NodeSelector required = required_nodes(pod_);
  if ((!spec.node_name().empty() && spec.node_name() != node.name()) ||
      !std::ranges::all_of(spec.node_selector().members(), has_label) ||
      (required.exists() && std::ranges::none_of(required.node_selector_terms(), is_met))) {
    return Fit::unwanted;
  }
  Fit fit = Fit::wanted;
  for (const core::Taint taint : core::Node(node).spec().taints()) {
    const auto is_for_it = [&](core::Toleration toleration) {
      return tolerates(toleration, taint);
    };
    if (std::ranges::any_of(spec.tolerations(), is_for_it)) continue;
    if (taint.effect() == "NoExecute") return Fit::unwanted;
    if (taint.effect() == "NoSchedule") fit = Fit::kept;
  }
  return fit;
}

Object Placement::pod_for(std::string_view node) const {
  const Value by_name =
      Value::map({{"key", kNodeNameField}, {"operator", "In"}, {"values", Value::array({node})}});
  return pod_.with({"spec", "affinity", "nodeAffinity",
                    "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"},
                   Value::array({Value::map({{"matchFields", Value::array({by_name})}})}));
}

std::string_view target_node_of(const Object& pod) {
  if (const std::string_view node = core::Pod(pod).spec().node_name(); !node.empty()) return node;
  for (const auto term : required_nodes(pod).node_selector_terms()) {
    for (const auto field : term.match_fields()) {
      if (field.key() != kNodeNameField || field.operator_() != "In") continue;
      return field.values().size() == 1 ? field.values()[0] : std::string_view();
    }
  }
  return {};
}

}  // namespace keelson::controller_manager
