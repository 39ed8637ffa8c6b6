#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::policy {

// A container image's name, in the parts that Kyverno's `images` variable has. Any thread.
struct ImageReference {
  std::string registry;  // by default "docker.io", unless the image names one
  std::string path;      // "team/app"; Kyverno adds no "library/"
  std::string name;      // "app"
  std::string tag;       // "latest" when there is neither tag nor digest
  std::string digest;    // "sha256:...", or empty

  // registry/path@digest, or registry/path:tag when there is no digest.
  std::string reference() const;
  // registry/path:tag.
  std::string reference_with_tag() const;
};

struct Configuration;

// The configuration, if there is one, says which registry an image without one has, if any.
Result<ImageReference> parse_image_reference(std::string_view image,
                                             const Configuration* configuration = nullptr);

}  // namespace keelson::policy
