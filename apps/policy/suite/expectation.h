#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

// An entry of a test's `results`, in its present form or an older one.
struct Expectation {
  explicit Expectation(const Field& result);

  // Whether it names the resource. The kind is not compared.
  bool names(const Value& resource) const;
  // The names of the resources that it may name, without their namespaces.
  std::set<std::string> bare_names() const;
  bool covers(const Policy& candidate) const;
  bool covers(const Rule& candidate) const;
  // Without the namespace.
  std::string_view policy_name() const;

  Field field;
  std::string policy;
  std::string rule;
  std::string kind;
  Status status = Status::pass;
  std::optional<Operation> operation;
  // "name" or "namespace/name".
  std::set<std::string, std::less<>> resources;
  // The files that hold the patched or generated objects.
  std::vector<std::string> files;
  // Whether they are generated ones.
  bool expects_generated = false;
  bool requires_objects = false;
};

}  // namespace keelson::policy
