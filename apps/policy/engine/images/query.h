#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/value/value.h"

// What a policy asks about an image, through Cluster::image(), and what it is told. The engine
// resolves a tag once, and then asks only about that digest. Plain values.
//
// An answer is one of three things:
// - an ImageAnswer without `failure`;
// - an ImageAnswer with `failure`, when the registry gave a clear no: 401, 403, 404, or no
//   signature that counts. The rule fails;
// - an Error, when nobody can tell: a refused connection, a timeout, a 5xx, an exceeded limit, no
//   trust root. The rule has an error, and its failurePolicy decides.
namespace keelson::policy {

// The reason of an error that means that nothing reads registries here.
inline constexpr std::string_view kNoRegistry = "NoRegistry";

// A policy's `imageRegistryCredentials` or `credentials`.
struct RegistryCredentials {
  bool allows_insecure = false;
  // Of "default", "amazon", "azure", "google" and "github".
  std::vector<std::string> providers;
  // Pull Secrets, as "name" or "namespace/name". A bare name is in the policy's namespace, or in
  // keelson's for a cluster-wide policy.
  std::vector<std::string> secrets;
  // The reviewed object's own `imagePullSecrets`, as "namespace/name". They may be missing.
  std::vector<std::string> pod_secrets;
};

// One signer that a policy trusts, with its variables and expressions worked out. Keys and
// certificates are PEM: the engine has already read those that a Secret holds.
struct Attestor {
  enum class Format : std::uint8_t {
    // `type: Cosign`: the tags .sig and .att. Its subject, issuer and extensions are wildcards.
    cosign,
    // `type: SigstoreBundle`: bundles among the referrers.
    bundle,
    // An ImageValidatingPolicy's `cosign`: a signature of either form counts.
    cosign_or_bundle,
    // `certificate` and `chain` together are the trust store.
    notary,
  };
  // An empty field asks for nothing. The regular expressions are not anchored.
  struct Identity {
    std::string subject;
    std::string subject_regexp;
    std::string issuer;
    std::string issuer_regexp;
  };

  Format format = Format::cosign;

  // One public key. With neither this, `certificate` nor `chain`, the attestor is keyless.
  std::string key;
  // "sha224", "sha256", "sha384" or "sha512". Empty is sha256.
  std::string hash;
  // Alone, it is only a key.
  std::string certificate;
  // Alone, it is the roots to which a signature's own certificate must chain.
  std::string chain;

  // For keyless. One of them must match; with none, any signer will do.
  std::vector<Identity> identities;
  // In place of Fulcio's.
  std::string roots;
  // By OID, or by cosign's name such as "githubWorkflowTrigger".
  std::map<std::string, std::string> extensions;

  // What a signature must be annotated with.
  std::map<std::string, std::string> annotations;
  // Where the signatures are, when that is not the image's repository.
  std::string repository;
  // What stands before "sha256-" in the tags of signatures.
  std::string tag_prefix;
  // cosignOCI11: signatures of the `cosign` format may be referrers too.
  bool reads_referrers = false;

  // Empty is the public Rekor.
  std::string rekor_url;
  std::string rekor_key;
  bool ignores_log = false;
  std::string ct_log_key;
  bool ignores_sct = false;
  // For Notary, its `tsaCerts`.
  std::string tsa_chain;

  // The JSON of a trusted_root.json, in place of TUF's.
  std::string trusted_root;
  // In place of the flags'. The root is the JSON of a root.json.
  std::string tuf_mirror;
  std::string tuf_root;
};

// A signature over bytes that are not in a registry, from the annotations of a signed manifest.
struct SignedBlob {
  std::string bytes;
  // Not in base64.
  std::string signature;
  // PEM, or empty.
  std::string certificate;
  // The JSON of cosign's Rekor bundle ({SignedEntryTimestamp, Payload}), or empty.
  std::string log_entry;
};

struct ImageQuery {
  enum class Want : std::uint8_t {
    // The digest that `image` names now: for a multi-arch image, that of its index.
    digest,
    // That, and `metadata`.
    metadata,
    // Whether `attestor` signed `image`, which has a digest.
    signatures,
    // The `statements` of `type` that `attestor` signed about `image`, which has a digest.
    attestations,
    // Whether `attestor` signed `blob`. There is no image.
    blob,
  };

  // Equal for equal queries, and different for others.
  std::string name() const;

  Want want = Want::digest;
  // As in a Pod: "nginx:1.27" or "registry.example/team/app@sha256:...".
  std::string image;
  RegistryCredentials credentials;
  // Empty for a cluster-wide policy. A namespaced one may use no login but those in this
  // namespace's Secrets. ConfinedCluster sets it.
  std::string policy_ns;
  // False for `useCache: false`.
  bool uses_cache = true;

  Attestor attestor;
  // A predicateType or, for Notary, the artifactType of a referrer.
  std::string type;
  SignedBlob blob;
};

struct ImageAnswer {
  // For the places that keep the answers to every kind of lookup.
  Value to_value() const;
  static ImageAnswer of(const Value& value);

  // Why not, in Kyverno's words, such as "no signatures found", "no matching signatures: ...",
  // "subject mismatch: expected A, received B" or "image tag not found: ...".
  std::string failure;
  // "sha256:...".
  std::string digest;
  // As CEL's image.GetMetadata() gives it: {image, resolvedImage, registry, repository, identifier,
  // tag, digest, imageIndex, manifest, config}. `imageIndex` is absent unless there is one, and
  // `manifest` and `config` are then those of linux/amd64.
  Value metadata;
  // A list of in-toto statements, as they were signed. For Notary each is {predicateType: the
  // artifactType, predicate: the referrer's JSON}. When the attestor signed only statements of
  // other types, it is empty and there is no failure.
  Value statements;
  // Who signed a blob: the subject of the certificate.
  std::string signer;
  // A list of lines for --explain: each signature that was found, and why it did or did not count.
  Value notes;
};

}  // namespace keelson::policy
