#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"

// This folder does the I/O for policies about images. It reads registries, Secrets, TUF and Rekor,
// and has sigstore/ verify what it found. Start at service.h.
namespace keelson::policy::registry {

inline constexpr std::string_view kDockerHub = "index.docker.io";

// In lower case, and kDockerHub for each of Docker Hub's names.
std::string canonical_registry(std::string_view host);

// An image as a registry knows it: "nginx" is index.docker.io/library/nginx:latest. Every part can
// stand in a URL as it is. A plain value.
struct ImageName {
  static Result<ImageName> parse(std::string_view image);

  // "registry/path".
  std::string repository() const { return registry + "/" + path; }

  // With its port, if it has one.
  std::string registry;
  std::string path;
  // Empty when there is a digest, which alone decides what is pulled.
  std::string tag;
  std::string digest;
};

}  // namespace keelson::policy::registry
