#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/request.h"

namespace keelson::policy {

// What a values file says in place of a cluster and an admission request. A plain value.
class ValuesFile {
 public:
  // A whole file, or the `values` of a test.
  static Result<ValuesFile> parse(const Field& values);
  static Result<ValuesFile> load(const std::string& path);

  // Takes "name=value", which overrides the file.
  Result<> set(std::string_view assignment);

  // For Environment. A name such as "request.operation" has become nested maps.
  Value variables(std::string_view policy, std::string_view resource) const;
  Value rule_variables(std::string_view policy) const;

  // Namespace objects, by name.
  const Value& namespaces() const { return namespaces_; }
  // A request to create `object`, or to the subresource whose kind it is.
  Request request_for(const Value& object) const;

 private:
  struct PolicyValues {
    // Both by name.
    std::map<std::string, Value, std::less<>> resources;
    Value rules;
  };

  Value global_;
  Value assigned_;
  std::map<std::string, PolicyValues, std::less<>> policies_;
  Value namespaces_;
  Value subresources_;
};

// From a file of kind UserInfo.
Result<Requester> load_requester(const std::string& path);

}  // namespace keelson::policy
