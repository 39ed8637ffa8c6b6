#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "keelson/value/value.h"

namespace keelson::policy {

// What comparing a document with a pattern found.
struct PatternMatch {
  enum class Outcome : std::uint8_t {
    matched,
    mismatched,
    condition_unmet,  // A (key) anchor does not hold, so the pattern does not apply.
    global_unmet,     // The same for a <(key) anchor.
  };

  Outcome outcome = Outcome::matched;
  // Where a mismatch is, such as "/spec/containers/0/image/". Kyverno gives none, and calls the
  // mismatch an error, when the key of a (key) or ^(key) anchor was nowhere in the document.
  std::string path;
  std::string reason;

  bool matched() const { return outcome == Outcome::matched; }
  bool skipped() const { return outcome >= Outcome::condition_unmet; }
};

// A Kyverno validation pattern, whose variables have been substituted: anchors, wildcards and
// operators. Immutable: any thread.
class Pattern {
 public:
  struct Node;

  explicit Pattern(const Value& pattern);

  PatternMatch match(const Value& document) const;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace keelson::policy
