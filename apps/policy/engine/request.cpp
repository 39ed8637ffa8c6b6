#include "apps/policy/engine/request.h"

#include <array>

#include "keelson/api/schema.h"

namespace keelson::policy {
namespace {

constexpr std::array<std::string_view, 4> kOperationNames = {"CREATE", "UPDATE", "DELETE",
                                                             "CONNECT"};

}  // namespace

std::string_view operation_name(Operation operation) {
  return kOperationNames.at(static_cast<std::size_t>(operation));
}

std::optional<Operation> parse_operation(std::string_view name) {
  for (std::size_t i = 0; i < kOperationNames.size(); ++i) {
    if (kOperationNames.at(i) == name) return static_cast<Operation>(i);
  }
  return std::nullopt;
}

MatchedNames matched_names(const Request& request, const Value& object) {
  const Value& metadata = object["metadata"];
  std::string_view name = metadata["name"].as_string();
  if (name.empty()) name = metadata["generateName"].as_string();
  if (name.empty()) name = request.admission["name"].as_string();
  return {request.resource.kind == "Namespace" ? name : request.ns, name};
}

Request creation_of(Value object) {
  Request request;
  request.resource = guess_resource(object["apiVersion"].as_string(), object["kind"].as_string());
  request.ns = object.at({"metadata", "namespace"}).as_string();
  request.object = std::move(object);
  return request;
}

}  // namespace keelson::policy
