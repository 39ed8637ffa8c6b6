#include "apps/policy/engine/image_reference.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/configuration.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kDefaultRegistry = "docker.io";
constexpr std::string_view kLowerAlphanumerics = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::size_t kMaxImagePathLength = 255;
constexpr std::size_t kMaxTagLength = 128;

bool is_made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_alphanumeric_but_for(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [others](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.contains(c);
  });
}

bool is_registry_host(std::string_view host) {
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && host.back() != ']') {
    if (!is_made_of(host.substr(colon + 1), "0123456789")) return false;
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    return is_made_of(host.substr(1, host.size() - 2), "0123456789abcdefABCDEF:");
  }
  return std::ranges::all_of(split(host, '.'), [](std::string_view label) {
    return is_alphanumeric_but_for(label, "-") && label.front() != '-' && label.back() != '-';
  });
}

// Lower-case words joined by "/", ".", "_", "__" or dashes.
bool is_repository_path(std::string_view path) {
  if (path.empty() || !kLowerAlphanumerics.contains(path.front())) return false;
  for (std::size_t at = 0;
       (at = path.find_first_not_of(kLowerAlphanumerics, at)) != std::string_view::npos;) {
    const std::size_t next = path.find_first_of(kLowerAlphanumerics, at);
    if (next == std::string_view::npos) return false;
    const std::string_view joint = path.substr(at, next - at);
    if (joint != "/" && joint != "." && joint != "_" && joint != "__" && !is_made_of(joint, "-")) {
      return false;
    }
    at = next;
  }
  return true;
}

Result<> check_digest(std::string_view digest) {
  const std::size_t colon = digest.find(':');
  const std::string_view algorithm = digest.substr(0, colon);
  const std::string_view hex = digest.substr(colon + 1);
  if (colon == std::string_view::npos || hex.size() < 32 ||
      !is_made_of(hex, "0123456789abcdefABCDEF")) {
    return fail("invalid reference format");
  }
  if (algorithm != "sha256" && algorithm != "sha384" && algorithm != "sha512") {
    return fail("unsupported digest algorithm");
  }
  if (parse_integer(algorithm.substr(3)) != std::ssize(hex) * 4) {
    return fail("invalid checksum digest length");
  }
  if (!is_made_of(hex, "0123456789abcdef")) return fail("invalid checksum digest format");
  return {};
}

bool names_a_registry(std::string_view image) {
  const std::string_view first = image.substr(0, image.find('/'));
  return first.size() < image.size() && (first.find_first_of(".:") != std::string_view::npos ||
                                         first == "localhost" || to_lower(first) != first);
}

Result<ImageReference> parse_qualified_image(std::string_view image) {
  ImageReference parts;
  if (const std::size_t at = image.find('@'); at != std::string_view::npos) {
    parts.digest = image.substr(at + 1);
    KEELSON_CHECK(check_digest(parts.digest));
    image = image.substr(0, at);
  }
  if (const std::size_t at = image.find_last_of(":/");
      at != std::string_view::npos && image[at] == ':') {
    parts.tag = image.substr(at + 1);
    if (!is_alphanumeric_but_for(parts.tag, "_.-") || parts.tag.size() > kMaxTagLength ||
        parts.tag[0] == '.' || parts.tag[0] == '-') {
      return fail("invalid reference format");
    }
    image = image.substr(0, at);
  }
  const std::size_t slash = image.find('/');
  if (slash == std::string_view::npos) return fail("invalid reference format");
  parts.registry = image.substr(0, slash);
  parts.path = image.substr(slash + 1);
  // A first part such as "my_host.example" is no host name, but it is a valid path.
  const std::string_view path = is_registry_host(parts.registry) ? parts.path : image;
  if (!is_repository_path(path)) {
    return Error(is_repository_path(to_lower(path)) ? "repository name must be lowercase"
                                                    : "invalid reference format");
  }
  if (path.size() > kMaxImagePathLength) {
    return fail("repository name must not be more than {} characters", kMaxImagePathLength);
  }
  parts.name = image.substr(image.rfind('/') + 1);
  if (parts.tag.empty() && parts.digest.empty()) parts.tag = "latest";
  return parts;
}

}  // namespace

std::string ImageReference::reference() const {
  if (digest.empty()) return reference_with_tag();
  return fmt::format("{}{}{}@{}", registry, registry.empty() ? "" : "/", path, digest);
}

std::string ImageReference::reference_with_tag() const {
  return fmt::format("{}{}{}:{}", registry, registry.empty() ? "" : "/", path, tag);
}

Result<ImageReference> parse_image_reference(std::string_view image,
                                             const Configuration* configuration) {
  const std::string_view registry =
      configuration != nullptr ? configuration->default_registry : kDefaultRegistry;
  const bool adds_registry = configuration == nullptr || configuration->adds_default_registry;
  const bool is_qualified = names_a_registry(image);
  const std::string qualified =
      is_qualified ? std::string(image) : fmt::format("{}/{}", registry, image);
  auto parts = parse_qualified_image(qualified);
  if (!parts) {
    return fail("bad image: {}, defaultRegistry: {}, enableDefaultRegistryMutation: {}: {}",
                qualified, registry, adds_registry, parts.error().message());
  }
  if (!is_qualified && !adds_registry) parts->registry.clear();
  return parts;
}

}  // namespace keelson::policy
