#pragma once

#include <map>
#include <memory>
#include <string>

#include "keelson/client/api_resources.h"
#include "keelson/types/autoscaling_v2.h"

namespace keelson::controller_manager::limits {

// Asks the resource, custom and external metrics APIs for one autoscaler, in one run. One loop.
class MetricsClient {
 public:
  using OneLoop = void;

  // `custom_version` is the version of the custom metrics API, if an earlier run has found it.
  MetricsClient(Client client, std::shared_ptr<const ApiResources> served, std::string ns,
                std::string pod_selector, std::string custom_version)
      : client_(std::move(client)),
        served_(std::move(served)),
        ns_(std::move(ns)),
        pod_selector_(std::move(pod_selector)),
        custom_version_(std::move(custom_version)) {}

  // The `items` of the API's answer, of which there is at least one. The metric's object must
  // outlive the task. A failed request keeps its code.
  Task<Result<Value>> items_of(types::autoscaling_v2::MetricSpec metric);
  // Empty when it is to be found anew.
  const std::string& custom_version() const { return custom_version_; }

 private:
  Task<Result<Value>> ask_for_resources();
  Task<Result<Value>> ask_for_custom(types::autoscaling_v2::MetricSpec metric);
  Task<Result<Value>> ask_for_external(types::autoscaling_v2::MetricIdentifier metric);
  Task<Result<>> find_custom_version();
  Task<Result<Value>> get(std::string target, std::string subject);

  Client client_;
  std::shared_ptr<const ApiResources> served_;
  std::string ns_;
  std::string pod_selector_;
  std::string custom_version_;
  // By target, since one answer serves all the metrics of resources.
  std::map<std::string, Result<Value>> answers_;
};

}  // namespace keelson::controller_manager::limits
