#pragma once

#include <optional>
#include <string>

#include "apps/policy/engine/cluster.h"
#include "apps/policy/engine/field.h"
#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// An entry of `context`. Immutable.
class ContextEntry {
 public:
  static Result<ContextEntry> compile(const Field& entry);

  const std::string& name() const { return name_; }
  // Nothing for a `variable`.
  std::optional<Cluster::Source> source() const { return source_; }
  Result<Value> load(Variables& variables) const;
  // The pieces of a string in its value, if the policy wrote any of them.
  std::optional<Text::Pieces> trace(std::string_view wanted, Variables& variables) const;

 private:
  Result<Value> load_variable(Variables& variables) const;
  Result<Value> load_config_map(Variables& variables) const;
  Result<Value> load_api_call(Variables& variables) const;
  Result<Value> load_global_entry(Variables& variables) const;
  Result<Value> load_image(Variables& variables) const;

  std::string name_;
  std::optional<Cluster::Source> source_;
  // A variable's `value`, or the other fields of a source.
  Template input_;
  bool has_input_ = false;
  Text url_;
  JmesPath path_;
  Template default_;
};

}  // namespace keelson::policy
