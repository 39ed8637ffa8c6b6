#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/expr/regex.h"

#include "apps/policy/sigstore/attestor.h"
#include "apps/policy/sigstore/certificate.h"

namespace keelson::policy::sigstore {

// Whom Fulcio issued a certificate to.
struct CertifiedIdentity {
  explicit CertifiedIdentity(const Certificate& certificate);

  // Empty if the certificate lacks it. `number` is the last part of the extension's OID.
  std::string_view extension(int number) const;
  std::string_view issuer() const;

  std::vector<std::string> subjects;
  std::map<int, std::string> extensions;
};

class IdentityMatcher {
 public:
  static Result<IdentityMatcher> compile(const Identity& identity);

  // The error has the reason kIdentityMismatch.
  Result<> check(const CertifiedIdentity& identity) const;

 private:
  // Without `regex`, the text must be equal.
  struct Pattern {
    std::string text;
    std::optional<expr::Regex> regex;

    bool matches(std::string_view other) const {
      return regex ? regex->matches(other) : other == text;
    }
  };
  struct ExtensionPattern {
    std::string name;
    int number = 0;
    Pattern pattern;
  };

  static Result<Pattern> compile_text(const std::string& text, bool wildcards);
  static Result<std::vector<Pattern>> compile_both(const std::string& text, bool wildcards,
                                                   const std::string& regexp,
                                                   std::string_view what);

  std::vector<Pattern> subject_;
  std::vector<Pattern> issuer_;
  std::vector<ExtensionPattern> extensions_;
};

}  // namespace keelson::policy::sigstore
