#pragma once

#include <string>
#include <vector>

#include "apps/policy/engine/cel/expression.h"
#include "apps/policy/engine/images/query.h"

namespace keelson::policy {

// One of the `attestors` of an ImageValidatingPolicy. Immutable.
class CelAttestor {
 public:
  static Result<CelAttestor> compile(const CelCompiler& compiler, const Field& written);

  const std::string& name() const { return name_; }
  bool is_notary() const { return fixed_.format == Attestor::Format::notary; }
  // Sets the query's attestor, with its expressions evaluated, and adds its pull Secrets.
  Result<> fill(ImageQuery& query, CelScope& scope) const;

 private:
  struct Computed {
    // Null for the subject of the identity with this index.
    std::string Attestor::* field = nullptr;
    std::size_t identity = 0;
    cel::Program program;
  };

  Result<> take(const CelCompiler& compiler, const Field& source, std::string Attestor::* field);
  Result<> compile_signer(const CelCompiler& compiler, const Field& cosign);
  Result<> compile_keyless(const CelCompiler& compiler, const Field& keyless);
  Result<> compile_trust(const CelCompiler& compiler, const Field& cosign);

  std::string name_;
  Attestor fixed_;
  std::vector<Computed> computed_;
  std::vector<std::string> secrets_;
};

}  // namespace keelson::policy
