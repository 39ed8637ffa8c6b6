#pragma once

#include <memory>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::policy::sigstore {

// The certificate authorities, logs and timestamp authorities that a Sigstore instance consists of.
// Parsing takes milliseconds, so do it once and share the result.
class TrustedRoot {
 public:
  struct Contents;

  // Trusts nothing.
  TrustedRoot();
  explicit TrustedRoot(Contents contents);

  // Reads a trusted_root.json of at most 1 MiB.
  static Result<TrustedRoot> parse(std::string_view json);

  const Contents& contents() const { return *contents_; }

 private:
  std::shared_ptr<const Contents> contents_;
};

}  // namespace keelson::policy::sigstore
