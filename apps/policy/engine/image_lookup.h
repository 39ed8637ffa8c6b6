#pragma once

#include <map>
#include <string>
#include <string_view>

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"
#include "apps/policy/engine/images/query.h"

namespace keelson::policy {

// The reason of an error that is a clear no, such as a missing signature. It fails a rule, whatever
// the failurePolicy is.
inline constexpr std::string_view kNotVerified = "NotVerified";

inline Error not_verified(std::string message) { return Error(std::move(message), kNotVerified); }

// The questions of one run of a rule. It resolves each tag once, so that what is verified is what
// is pinned. An answer's `failure` becomes an error with the reason kNotVerified. One thread.
class ImageLookup {
 public:
  explicit ImageLookup(Evaluation& evaluation) : evaluation_(evaluation) {}

  // `query.image` may have a tag, a digest or both.
  Result<std::string> digest(const ImageQuery& query);
  // Also reads the attestor's key, when that is "k8s://namespace/name".
  Result<ImageAnswer> ask(ImageQuery query);

 private:
  Result<ImageAnswer> send(const ImageQuery& query);
  Result<std::string> read_key(std::string_view key);

  Evaluation& evaluation_;
  std::map<std::string, std::string, std::less<>> digests_;
};

// From `imageRegistryCredentials` or `credentials`.
RegistryCredentials credentials_of(const Value& written);

// From `annotations` or `additionalExtensions`.
std::map<std::string, std::string> texts_by_key(const Value& map);

// Refuses a key that is neither in PEM nor in a Secret, and says what it is instead.
Result<> check_key(const Field& key);

// Whether a failurePolicy, or the server's flags, might let an error through. Kyverno reports some
// failures as errors and the reverse, and keelson copies that only where it decides nothing.
bool may_forgive_errors(const Evaluation& evaluation);

}  // namespace keelson::policy
