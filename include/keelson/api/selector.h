#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson {

// Selects objects by their labels. Immutable: any thread. The empty selector matches everything.
class LabelSelector {
 public:
  enum class Operator : std::uint8_t { in, not_in, exists, absent, greater, less };
  struct Requirement {
    std::string key;
    Operator op = Operator::in;
    std::vector<std::string> values;
  };

  LabelSelector() = default;
  // kubectl's syntax: "tier=web,env in (dev, prod),!legacy".
  static Result<LabelSelector> parse(std::string_view text);
  // The API's form: {matchLabels, matchExpressions}.
  static Result<LabelSelector> from_value(const Value& selector);
  // Every label of the map must be there, as in a Service's selector.
  static LabelSelector from_labels(const Value& labels);

  bool matches(const Value& labels) const;
  const std::vector<Requirement>& requirements() const { return requirements_; }
  // In kubectl's syntax; equal selectors give equal text.
  std::string text() const;

 private:
  explicit LabelSelector(std::vector<Requirement> requirements);

  std::vector<Requirement> requirements_;
};

// Selects objects by their fields. Immutable: any thread. The empty selector matches everything.
class FieldSelector {
 public:
  struct Requirement {
    std::string field;
    bool equal = true;
    std::string value;
  };

  FieldSelector() = default;
  explicit FieldSelector(std::vector<Requirement> requirements);
  // kubectl's syntax: "spec.nodeName=a,status.phase!=Failed".
  static Result<FieldSelector> parse(std::string_view text);

  // Reads each field as a dotted path, and a missing one as "". The API server also has aliases
  // and defaults for a few fields, such as "false" for spec.hostNetwork, which this does not know.
  bool matches(const Value& object) const;
  const std::vector<Requirement>& requirements() const { return requirements_; }
  // In kubectl's syntax, with values escaped; equal selectors give equal text.
  std::string text() const;

 private:
  std::vector<Requirement> requirements_;
};

}  // namespace keelson
