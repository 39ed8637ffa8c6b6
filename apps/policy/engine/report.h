#pragma once

#include <array>
#include <cstddef>

#include "keelson/base/time.h"

#include "apps/policy/engine/evaluation.h"

// Results as policy reports hold them. Any thread.
namespace keelson::policy {

// A failure is a warning when the policy is unscored, or when it is audited and `audit_warns`.
Status reported_status(const Policy& policy, const RuleResult& result, bool audit_warns = false);

// A result's `source`, such as "kyverno" or "KyvernoValidatingPolicy".
std::string report_source(const Policy& policy);

// {apiVersion, kind, namespace, name, uid}, without what the object lacks.
Value object_reference(const Value& object);

// An entry of a report's `results`, without its `resources`.
Value report_entry(const Policy& policy, const RuleResult& result, Timestamp time,
                   bool audit_warns = false);

// How many results have each status.
class Summary {
 public:
  void add(Status status, std::size_t count = 1) {
    counts_.at(static_cast<std::size_t>(status)) += count;
  }
  void add(const Summary& other);
  std::size_t operator[](Status status) const {
    return counts_.at(static_cast<std::size_t>(status));
  }
  // A report's `summary`.
  Value value() const;

 private:
  std::array<std::size_t, 5> counts_{};
};

}  // namespace keelson::policy
