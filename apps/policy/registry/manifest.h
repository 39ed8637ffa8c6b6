#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

#include "apps/policy/sigstore/digest.h"

namespace keelson::policy::registry {

// How one document names another. A plain value.
struct Descriptor {
  std::string media_type;
  std::string artifact_type;
  sigstore::Digest digest;
  std::size_t size = 0;
  Value annotations;
  Value platform;
};

// An image's manifest or an index, of OCI or of Docker's schema 2. A plain value.
struct Manifest {
  // `digest` is that of the bytes, which the caller has checked.
  static Result<Manifest> parse(std::string_view bytes, sigstore::Digest digest);

  bool is_index() const { return document["manifests"].is_array(); }
  // Its artifactType, or else the type of its config.
  std::string_view artifact_type() const;
  // Of an index, the entry for linux/amd64, or nullptr.
  const Descriptor* default_platform() const;

  sigstore::Digest digest;
  Value document;
  // An index's manifests, or else the layers.
  std::vector<Descriptor> children;
};

Result<Descriptor> parse_descriptor(const Value& written);

}  // namespace keelson::policy::registry
