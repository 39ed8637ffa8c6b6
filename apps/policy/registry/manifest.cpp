#include "apps/policy/registry/manifest.h"

#include <algorithm>

#include "keelson/value/json.h"

namespace keelson::policy::registry {

Result<Descriptor> parse_descriptor(const Value& written) {
  KEELSON_TRY(sigstore::Digest digest, sigstore::Digest::parse(written["digest"].as_string()));
  const std::int64_t size = written["size"].as_integer(-1);
  if (size < 0) return fail("{} has no valid size", digest.text());
  return Descriptor{.media_type = std::string(written["mediaType"].as_string()),
                    .artifact_type = std::string(written["artifactType"].as_string()),
                    .digest = std::move(digest),
                    .size = static_cast<std::size_t>(size),
                    .annotations = written["annotations"],
                    .platform = written["platform"]};
}

Result<Manifest> Manifest::parse(std::string_view bytes, sigstore::Digest digest) {
  Manifest manifest{.digest = std::move(digest)};
  KEELSON_TRY(manifest.document, parse_json(bytes));
  const Value& document = manifest.document;
  if (!document.is_map()) return fail("it is not a JSON object");
  if (document["schemaVersion"].as_integer() == 1) return fail("schema 1 is not supported");
  // A runtime might take such a document for the one, while a policy judged the other.
  if (manifest.is_index() && (document.contains("layers") || document.contains("config"))) {
    return fail("it is both an index and an image's manifest");
  }
  for (const Value& child : document[manifest.is_index() ? "manifests" : "layers"].items()) {
    KEELSON_TRY(Descriptor descriptor, parse_descriptor(child));
    manifest.children.push_back(std::move(descriptor));
  }
  return manifest;
}

std::string_view Manifest::artifact_type() const {
  const std::string_view declared = document["artifactType"].as_string();
  return declared.empty() ? document.at({"config", "mediaType"}).as_string() : declared;
}

const Descriptor* Manifest::default_platform() const {
  const auto found = std::ranges::find_if(children, [](const Descriptor& child) {
    return child.platform.is_null() || (child.platform["os"].as_string() == "linux" &&
                                        child.platform["architecture"].as_string() == "amd64");
  });
  return found != children.end() ? &*found : nullptr;
}

}  // namespace keelson::policy::registry
