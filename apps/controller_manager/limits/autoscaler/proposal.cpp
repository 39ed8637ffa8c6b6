#include "apps/controller_manager/limits/autoscaler/proposal.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/limits/quantities.h"

// The messages are the original's, so that a takeover changes no status and alerts keep matching.
namespace keelson::controller_manager::limits {
namespace {

using types::autoscaling_v2::MetricSpec;
using types::autoscaling_v2::MetricTarget;

// As Go prints the struct.
std::string selector_as_in_go(types::meta_v1::LabelSelector selector) {
  if (!selector.exists()) return "nil";
  std::string text = "&LabelSelector{MatchLabels:map[string]string{";
  for (const Member& label : selector.match_labels().members())
    text += fmt::format("{}: {},", label.name(), label.value.as_string());
  text += "},MatchExpressions:[]LabelSelectorRequirement{";
  for (const auto expression : selector.match_expressions()) {
    const std::vector<std::string> values(expression.values().begin(), expression.values().end());
    text += fmt::format("LabelSelectorRequirement{{Key:{},Operator:{},Values:[{}],}},",
                        expression.key(), expression.operator_(), join(values, " "));
  }
  return text + "},}";
}

Result<Milli> wanted_amount(const Value& target) {
  const Milli amount = milli_of(quantity_in(target).value_or(Quantity()));
  if (amount <= 0) return fail("the metric's target has no value above zero for its type");
  return amount;
}

// The status repeats what the spec says of the metric, with `current` in place of `target`.
Value metric_status(MetricSpec metric, std::string_view field, const Value& current) {
  return Value::map({{"type", metric.type()},
                     {field, metric.value()[field].without("target").with("current", current)}});
}

Result<Estimate> estimate_resource(std::string_view resource, std::string_view container,
                                   MetricTarget wanted, const Result<Value>& items,
                                   const ScaleTarget& target) {
  const Result<PodSamples> samples =
      items ? resource_samples(*items, resource, container) : items.error();
  if (!samples)
    return samples.error().within(fmt::format("unable to get metrics for resource {}", resource));
  if (wanted.average_value().is_null() && wanted.average_utilization() > 0) {
    return replicas_for_utilization(target, *samples, resource, container,
                                    wanted.average_utilization());
  }
  KEELSON_TRY(const Milli average, wanted_amount(wanted.average_value()));
  return replicas_for_average(target, *samples, resource, average);
}

Result<Proposal> propose_for_resource(MetricSpec metric, const Result<Value>& items,
                                      const ScaleTarget& target) {
  const bool is_of_container = metric.type() == "ContainerResource";
  const auto of_container = metric.container_resource();
  const std::string_view resource =
      is_of_container ? of_container.name() : metric.resource().name();
  const MetricTarget wanted = is_of_container ? of_container.target() : metric.resource().target();
  const Result<Estimate> estimate =
      estimate_resource(resource, of_container.container(), wanted, items, target);
  if (!estimate) {
    return estimate.error().within(
        fmt::format("failed to get {} {}", resource,
                    wanted.average_value().is_null() ? "utilization" : "usage"));
  }
  const auto format =
      resource == "memory" ? Quantity::Format::binary_si : Quantity::Format::decimal_si;
  Value current = Value::map({{"averageValue", milli_as_quantity(estimate->usage, format)}});
  std::string source = fmt::format("{} resource", resource);
  if (estimate->utilization) {
    current = current.with("averageUtilization", *estimate->utilization);
    source = fmt::format("{} {}resource utilization (percentage of request)", resource,
                         is_of_container ? "container " : "");
  }
  return Proposal{
      .replicas = estimate->replicas,
      .source = std::move(source),
      .status = metric_status(metric, is_of_container ? "containerResource" : "resource", current)};
}

Result<Proposal> propose_for_pods(MetricSpec metric, const Result<Value>& items,
                                  const ScaleTarget& target) {
  const std::string_view name = metric.pods().metric().name();
  const Result<PodSamples> samples = items ? custom_samples(*items) : items.error();
  if (!samples) return samples.error().within(fmt::format("unable to get metric {}", name));
  KEELSON_TRY(const Milli average, wanted_amount(metric.pods().target().average_value()));
  KEELSON_TRY(const Estimate estimate, replicas_for_average(target, *samples, "", average));
  const Value current = Value::map({{"averageValue", milli_as_quantity(estimate.usage)}});
  return Proposal{.replicas = estimate.replicas,
                  .source = fmt::format("pods metric {}", name),
                  .status = metric_status(metric, "pods", current)};
}

// For an object's metric or an external one. It leaves `source` empty.
Result<Proposal> propose_for_value(MetricSpec metric, std::string_view field, Milli value,
                                   bool is_shared, const ScaleTarget& target) {
  const std::string_view measure = is_shared ? "averageValue" : "value";
  KEELSON_TRY(const Milli wanted, wanted_amount(metric.value()[field]["target"][measure]));
  KEELSON_TRY(const Estimate estimate,
              is_shared ? Result<Estimate>(replicas_for_share(target, value, wanted))
                        : replicas_for_value(target, value, wanted));
  const Value current = Value::map({{measure, milli_as_quantity(estimate.usage)}});
  return Proposal{.replicas = estimate.replicas, .status = metric_status(metric, field, current)};
}

std::string external_source(types::autoscaling_v2::MetricIdentifier metric) {
  return fmt::format("external metric {}({})", metric.name(), selector_as_in_go(metric.selector()));
}

Result<Proposal> propose_for_object(MetricSpec metric, const Result<Value>& items,
                                    const ScaleTarget& target, std::string_view ns) {
  const auto named = metric.object().metric();
  const auto object = metric.object().described_object();
  Result<Milli> value = items ? sum_of_values(*items) : items.error();
  if (items && items->size() != 1)
    value = fail("the custom metrics API gave {} values for one object", items->size());
  if (!value) {
    return fail("unable to get metric {}: {} on {} {}/{}", named.name(), object.kind(), ns,
                object.name(), value.error().message());
  }
  const bool is_shared = metric.object().target().type() == "AverageValue";
  KEELSON_TRY(Proposal proposal, propose_for_value(metric, "object", *value, is_shared, target));
  proposal.source =
      is_shared ? external_source(named) : fmt::format("{} metric {}", object.kind(), named.name());
  return proposal;
}

Result<Proposal> propose_for_external(MetricSpec metric, const Result<Value>& items,
                                      const ScaleTarget& target, std::string_view ns) {
  const auto named = metric.external().metric();
  const Result<Milli> value = items ? sum_of_values(*items) : items.error();
  if (!value) {
    return value.error().within(fmt::format("unable to get external metric {}/{}/{}", ns,
                                            named.name(), selector_as_in_go(named.selector())));
  }
  const bool is_shared = !metric.external().target().average_value().is_null();
  KEELSON_TRY(Proposal proposal, propose_for_value(metric, "external", *value, is_shared, target));
  proposal.source = external_source(named);
  return proposal;
}

bool is_of_resource(MetricSpec metric) {
  return metric.type() == "Resource" || metric.type() == "ContainerResource";
}

}  // namespace

Result<Proposal> Proposal::of(MetricSpec metric, const Result<Value>& items,
                              const ScaleTarget& target, std::string_view ns) {
  const std::string_view type = metric.type();
  Result<Proposal> proposal;
  if (is_of_resource(metric)) {
    proposal = propose_for_resource(metric, items, target);
  } else if (type == "Pods") {
    proposal = propose_for_pods(metric, items, target);
  } else if (type == "Object") {
    proposal = propose_for_object(metric, items, target, ns);
  } else if (type == "External") {
    proposal = propose_for_external(metric, items, target, ns);
  } else {
    return Error("unknown metric source type " + quote(type), "InvalidMetricSourceType");
  }
  if (proposal) return proposal;
  return Error(proposal.error().message(), fmt::format("FailedGet{}Metric", type));
}

bool has_resource_metric(const Object& autoscaler) {
  return std::ranges::any_of(
      types::autoscaling_v2::HorizontalPodAutoscaler(autoscaler).spec().metrics(), is_of_resource);
}

}  // namespace keelson::controller_manager::limits
