#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/engine/field.h"

// The manifests that `kubectl sigstore sign` keeps in an object's annotations.
namespace keelson::policy {

// The most that an annotation, and then the archive in it, may expand to.
inline constexpr std::size_t kMaxSignedManifestBytes = 4U << 20U;

// From base64 of a gzip. As in Kyverno, what is not compressed is taken as it is.
Result<std::string> unpack_annotation(std::string_view text);

// The objects in a signed message: YAML, or a tar.gz of YAML files.
Result<std::vector<Value>> read_signed_manifests(std::string_view message);

// How an object differs from a manifest, as a list of {key, values: {before, after}}. It leaves out
// the fields that the API server fills in, the signatures' annotations in `domain`, and a rule's
// `ignoreFields`.
Value manifest_differences(const Value& manifest, const Value& object, std::string_view domain,
                           const Value& ignore_fields);

}  // namespace keelson::policy
