#include "apps/controller_manager/limits/autoscaler/metrics_client.h"

#include "keelson/api/paths.h"
#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/limits/autoscaler/references.h"

namespace keelson::controller_manager::limits {
namespace {

using types::autoscaling_v2::MetricIdentifier;
using types::autoscaling_v2::MetricSpec;

constexpr const char* kCustomMetricsGroup = "custom.metrics.k8s.io";

std::string with_selector(std::string target, std::string_view name, std::string_view selector) {
  if (selector.empty()) return target;
  return fmt::format("{}{}{}={}", target, target.contains('?') ? '&' : '?', name,
                     percent_encode(selector));
}

Result<std::string> selector_text(MetricIdentifier metric) {
  if (!metric.selector().exists()) return std::string();
  KEELSON_TRY(const LabelSelector selector, LabelSelector::from_value(metric.selector().value()));
  return selector.text();
}

// The aggregator gives no reason for an API that is not installed or is down. These are client-go's
// words for the two, which people search for.
Error explained(const Error& error, std::string_view subject) {
  const bool is_missing = error.code() == 404;
  if (!error.message().starts_with("the server answered") || (!is_missing && error.code() != 503))
    return error;
  return Error(fmt::format("the server {} (get {})",
                           is_missing ? "could not find the requested resource"
                                      : "is currently unable to handle the request",
                           subject),
               error.reason(), error.code());
}

}  // namespace

Task<Result<Value>> MetricsClient::items_of(MetricSpec metric) {
  const std::string_view type = metric.type();
  std::string_view api = "resource";
  Result<Value> answer;
  if (type == "Resource" || type == "ContainerResource") {
    answer = co_await ask_for_resources();
  } else if (type == "Pods" || type == "Object") {
    api = "custom";
    answer = co_await ask_for_custom(metric);
    if (!answer) custom_version_.clear();
  } else if (type == "External") {
    api = "external";
    answer = co_await ask_for_external(metric.external().metric());
  } else {
    co_return fail("unknown metric source type {}", quote(type));
  }
  if (!answer)
    co_return answer.error().within(
        fmt::format("unable to fetch metrics from {} metrics API", api));
  if ((*answer)["items"].items().empty())
    co_return fail("no metrics returned from {} metrics API", api);
  co_return (*answer)["items"];
}

Task<Result<Value>> MetricsClient::ask_for_resources() {
  const Resource pods{"metrics.k8s.io", "v1beta1", "pods", "PodMetrics"};
  KEELSON_CO_TRY(const std::string path, api_path(pods, ns_));
  co_return co_await get(with_selector(path, "labelSelector", pod_selector_),
                         pods.qualified_name());
}

Task<Result<Value>> MetricsClient::ask_for_custom(MetricSpec metric) {
  KEELSON_CO_CHECK(co_await find_custom_version());
  const bool is_of_pods = metric.type() == "Pods";
  const MetricIdentifier named = is_of_pods ? metric.pods().metric() : metric.object().metric();
  const auto object = metric.object().described_object();
  Resource resource{.group = kCustomMetricsGroup, .version = custom_version_, .plural = "pods"};
  std::string target;
  if (is_of_pods) {
    KEELSON_CO_TRY(target, api_path(resource, ns_, "*", named.name()));
    target = with_selector(target, "labelSelector", pod_selector_);
  } else if (object.kind() == "Namespace" && group_in(object.api_version()).empty()) {
    // Whatever name it gives, an autoscaler may see only its own namespace.
    resource.plural = "metrics";
    KEELSON_CO_TRY(target, api_path(resource, ns_, named.name()));
  } else {
    KEELSON_CO_TRY(const Resource described, resource_named_by(object, *served_));
    resource.plural = described.qualified_name();
    KEELSON_CO_TRY(target, api_path(resource, ns_, object.name(), named.name()));
  }
  KEELSON_CO_TRY(const std::string selector, selector_text(named));
  co_return co_await get(with_selector(target, "metricLabelSelector", selector),
                         resource.qualified_name());
}

Task<Result<Value>> MetricsClient::ask_for_external(MetricIdentifier metric) {
  // client-go lowers the name, and adapters rely on that.
  const Resource resource{
      .group = "external.metrics.k8s.io", .version = "v1beta1", .plural = to_lower(metric.name())};
  KEELSON_CO_TRY(const std::string path, api_path(resource, ns_));
  KEELSON_CO_TRY(const std::string selector, selector_text(metric));
  co_return co_await get(with_selector(path, "labelSelector", selector),
                         fmt::format("{}.{}", metric.name(), resource.group));
}

Task<Result<>> MetricsClient::find_custom_version() {
  if (!custom_version_.empty()) co_return {};
  const Result<Value> group =
      co_await get(fmt::format("/apis/{}", kCustomMetricsGroup), kCustomMetricsGroup);
  if (!group && group.error().code() == 404)
    co_return fail("no custom metrics API ({}) registered", kCustomMetricsGroup);
  KEELSON_CO_CHECK(group);
  // They come in the server's order of preference.
  for (const Value& served : (*group)["versions"].items()) {
    if (served["version"] != "v1beta2" && served["version"] != "v1beta1") continue;
    custom_version_ = served["version"].as_string();
    co_return {};
  }
  co_return fail("{} is served in neither v1beta1 nor v1beta2", kCustomMetricsGroup);
}

Task<Result<Value>> MetricsClient::get(std::string target, std::string subject) {
  if (const auto known = answers_.find(target); known != answers_.end()) co_return known->second;
  Result<Value> answer = co_await client_.call({.target = target});
  if (!answer) answer = explained(answer.error(), subject);
  answers_.emplace(std::move(target), answer);
  co_return answer;
}

}  // namespace keelson::controller_manager::limits
