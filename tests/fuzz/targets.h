#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

namespace keelson::fuzz {

// Whether the parser took the input, or else the invariant that it broke.
using Verdict = Result<bool>;

struct Target {
  std::string_view name;
  Verdict (*run)(std::string_view input);
};

std::span<const Target> targets();

// From tests/fuzz/inputs/NAME.yaml, where bytes that are not text are written {base64: ...}.
struct Inputs {
  // The parser takes each of these.
  std::vector<std::string> seeds;
  // Each of these once broke it.
  std::vector<std::string> findings;
  // For the fuzzer to insert.
  std::vector<std::string> words;
};

Result<Inputs> read_inputs(const Target& target);

Verdict json(std::string_view input);
Verdict yaml(std::string_view input);
// YAML of {document, patch}.
Verdict patch(std::string_view input);
Verdict selector(std::string_view input);
// Two, with a space between them.
Verdict quantity(std::string_view input);
// Durations, times, base64, addresses, versions, URLs, schedules and images.
Verdict formats(std::string_view input);

Verdict jmespath_expression(std::string_view input);
Verdict cel_expression(std::string_view input);
Verdict policy_document(std::string_view input);
Verdict audit_policy(std::string_view input);
// What a signed manifest's annotation holds: YAML, or a tar.gz of it. The tar may be bare.
Verdict signed_manifest(std::string_view input);
// DER, of a certificate or a request for one.
Verdict certificate(std::string_view input);
// A CertificateSigningRequest's request, in PEM or as the DER inside.
Verdict signing_request(std::string_view input);

Verdict sigstore_bundle(std::string_view input);
// JSON of {payload, annotations, reply}, where the reply is Rekor's.
Verdict cosign_layer(std::string_view input);
// JWS or COSE.
Verdict notary_signature(std::string_view input);
// What those hold in base64: a timestamp, a certificate, or the body of a log entry.
Verdict signing_evidence(std::string_view input);
// A trusted_root.json, or a key or certificates in PEM.
Verdict trust_material(std::string_view input);
// A root.json, or a JSON array of a repository's files.
Verdict tuf_repository(std::string_view input);

Verdict kubeconfig(std::string_view input);
// A method, a space and a path.
Verdict request_path(std::string_view input);
// An object in protobuf, alone or in a frame of a watch.
Verdict protobuf_object(std::string_view input);
Verdict watch_framing(std::string_view input);
Verdict http1(std::string_view input);

// A registry's WWW-Authenticate, Link or Location.
Verdict registry_header(std::string_view input);
Verdict image_manifest(std::string_view input);
// Docker's config, or what a credential helper printed.
Verdict docker_config(std::string_view input);

// A search, a version or a continue token of the merged view, or a path into an object.
Verdict fleet_query(std::string_view input);
// What the proxy edits on its way to a member, or a list of metadata from one.
Verdict member_bodies(std::string_view input);
// YAML of a Secret's annotations.
Verdict replicate_annotations(std::string_view input);

}  // namespace keelson::fuzz
