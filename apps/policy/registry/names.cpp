#include "apps/policy/registry/names.h"

#include "keelson/base/text.h"

#include "apps/policy/engine/image_reference.h"

namespace keelson::policy::registry {

std::string canonical_registry(std::string_view host) {
  std::string name = to_lower(host);
  return name == "docker.io" || name == "registry-1.docker.io" ? std::string(kDockerHub) : name;
}

Result<ImageName> ImageName::parse(std::string_view image) {
  KEELSON_TRY(ImageReference parts, parse_image_reference(image));
  ImageName name{.registry = canonical_registry(parts.registry),
                 .path = std::move(parts.path),
                 .tag = parts.digest.empty() ? parts.tag : "",
                 .digest = parts.digest};
  if (name.registry == kDockerHub && !name.path.contains('/')) name.path.insert(0, "library/");
  return name;
}

}  // namespace keelson::policy::registry
