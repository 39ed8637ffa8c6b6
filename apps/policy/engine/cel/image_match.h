#pragma once

#include <string_view>
#include <vector>

#include "keelson/expr/cel.h"
#include "keelson/expr/regex.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

// The `matchImageReferences` of an ImageValidatingPolicy. With none, every image matches.
// Immutable.
class ImageMatch {
 public:
  ImageMatch() = default;
  static Result<ImageMatch> compile(const Field& references);

  // A glob is also tried without the image's digest, and with its default registry and tag, so that
  // another way to write the same image does not escape it.
  Result<bool> matches(std::string_view image, Evaluation& evaluation) const;

 private:
  std::vector<expr::Regex> globs_;
  std::vector<cel::Program> expressions_;
};

}  // namespace keelson::policy
