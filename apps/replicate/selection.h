#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

#include "apps/replicate/merge.h"

namespace keelson::replicate {

// Which keys to copy, and under which names. Immutable: any thread. The empty one copies all.
class KeySelection {
 public:
  KeySelection() = default;
  // "ca.crt,tls.crt=server.pem".
  static Result<KeySelection> parse(std::string_view list);

  bool empty() const { return choices_.empty(); }
  Value apply(const Value& content) const;
  Names missing_from(const Value& content) const;

 private:
  struct Choice {
    std::string from;
    std::string to;
  };

  std::vector<Choice> choices_;
};

// Which annotations to copy. Immutable: any thread. The empty one copies none.
class AnnotationSelection {
 public:
  AnnotationSelection() = default;
  // Names, and prefixes that end in "*".
  static Result<AnnotationSelection> parse(std::string_view list);

  Value apply(const Value& annotations) const;

 private:
  Names patterns_;
};

}  // namespace keelson::replicate
