#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/policy/engine/cel/cel_attestor.h"
#include "apps/policy/engine/cel/image_match.h"
#include "apps/policy/engine/image_lookup.h"

namespace keelson::policy {

// What an ImageValidatingPolicy declares for its expressions. Immutable.
struct ImageDeclarations {
  ImageMatch match;
  RegistryCredentials credentials;
  std::vector<CelAttestor> attestors;
  // As they are written, by name.
  Value attestations;
};

// The variables and functions of an ImageValidatingPolicy, for one request. One thread.
class ImageScope {
 public:
  // The scope has these variables for as long as this lives. `images` has lists by name.
  ImageScope(CelScope& scope, const ImageDeclarations& declared, Value images);
  ImageScope(const ImageScope&) = delete;
  ImageScope& operator=(const ImageScope&) = delete;
  ~ImageScope() { scope_.set_images(nullptr); }

  const Value& images() const { return images_; }
  Result<cel::Datum> attestors() const;
  Value attestations() const;

  // How many of the attestors signed the image or, if it is named, this attestation about it.
  Result<cel::Datum> count_signers(std::string_view image, std::string_view attestation,
                                   const cel::Datum& attestors);
  Result<cel::Datum> payload(std::string_view image, std::string_view attestation) const;
  Result<ImageAnswer> metadata(std::string_view image);

  // For each image that was checked, whether any attestor held.
  const Value& checked() const { return checked_; }
  // Whether a registry would not resolve a tag, because it is missing or the login is refused.
  bool was_refused() const { return was_refused_; }

 private:
  Result<bool> is_signed(ImageQuery query, const CelAttestor& attestor,
                         std::string_view attestation);
  void ask_for_the_others(ImageQuery query);

  CelScope& scope_;
  const ImageDeclarations& declared_;
  Value images_;
  ImageLookup lookup_;
  Value checked_;
  bool was_refused_ = false;
  // By image, and then by the name of the attestation.
  Value payloads_;
};

}  // namespace keelson::policy
