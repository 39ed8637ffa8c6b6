#pragma once

#include <string>

#include "keelson/base/time.h"
#include "keelson/value/value.h"

// The cells that take more than a look at one field. Any thread.
namespace keelson::proxy::fleet {

// As kubectl shows ages: "90s", "5m30s", "3h", "2d4h".
std::string short_duration(Duration duration);
// The age of an RFC 3339 time.
std::string age_of(const Value& time);

std::string pod_ready(const Value& pod);
std::string pod_status(const Value& pod);
std::string pod_restarts(const Value& pod);
std::string pod_readiness_gates(const Value& pod);
std::string node_status(const Value& node);
std::string node_roles(const Value& node);
std::string service_external_addresses(const Value& service);
std::string service_ports(const Value& service);
std::string endpoints_addresses(const Value& endpoints);
// The load balancer addresses of a Service or an Ingress.
std::string balancer_addresses(const Value& object);
std::string job_status(const Value& job);
std::string job_completions(const Value& job);
std::string job_duration(const Value& job);
std::string access_modes(const Value& modes);

}  // namespace keelson::proxy::fleet
