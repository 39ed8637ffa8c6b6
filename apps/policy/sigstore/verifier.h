#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "apps/policy/sigstore/attestor.h"
#include "apps/policy/sigstore/digest.h"
#include "apps/policy/sigstore/trusted_root.h"

namespace keelson::policy::sigstore {

// One layer of the manifest that cosign tags sha256-D.sig or sha256-D.att.
struct Layer {
  // The blob: simple-signing JSON, or a DSSE envelope.
  std::string payload;
  // The `annotations` of the layer's descriptor.
  Value annotations;
  // Rekor's answer to Verifier::log_query(), if it was asked.
  std::optional<std::string> log_reply;
};

// The Error::reason() of a layer that is good so far, but has no log entry attached. POST
// Verifier::log_query() to this path of Rekor as JSON, and verify again with `log_reply` set.
inline constexpr std::string_view kNeedsLogEntry = "NeedsLogEntry";
inline constexpr std::string_view kLogQueryPath = "/api/v1/log/entries/retrieve";

// Checks signatures against one attestor. An error's message says why one does not count.
class Verifier {
 public:
  // Parses the attestor's keys, certificates and expressions, which costs more than a
  // verification, so keep the result. An error here is a fault of the policy.
  static Result<Verifier> make(const Attestor& attestor, const TrustedRoot& trust = {});

  // A layer of sha256-D.sig, which must claim `image`.
  Result<Verified> verify_signature(const Layer& layer, const Digest& image, Timestamp now) const;
  // A layer of sha256-D.att, whose statement must have `image` as a subject.
  Result<Verified> verify_attestation(const Layer& layer, const Digest& image, Timestamp now) const;
  Result<std::string> log_query(const Layer& layer) const;

  // A Sigstore bundle, v0.1 to v0.3, about the image or file with this digest.
  Result<Verified> verify_bundle(std::string_view json, const Digest& artifact,
                                 Timestamp now) const;
  // The same for a file's content, which also serves bundles that use another hash, or Ed25519.
  Result<Verified> verify_bundle_of(std::string_view json, std::string_view content,
                                    Timestamp now) const;

  // A signature over `layer.payload`, whatever that is, as validate.manifests has. The annotations
  // are a signature layer's; with a key and `ignore_tlog`, only kSignatureAnnotation is needed.
  Result<Verified> verify_blob(const Layer& layer, Timestamp now) const;

  struct Rules;

 private:
  explicit Verifier(std::shared_ptr<const Rules> rules) : rules_(std::move(rules)) {}

  std::shared_ptr<const Rules> rules_;
};

// In base64.
inline constexpr std::string_view kSignatureAnnotation = "dev.cosignproject.cosign/signature";
// Both in PEM.
inline constexpr std::string_view kCertificateAnnotation = "dev.sigstore.cosign/certificate";
inline constexpr std::string_view kChainAnnotation = "dev.sigstore.cosign/chain";
// Both in JSON.
inline constexpr std::string_view kLogEntryAnnotation = "dev.sigstore.cosign/bundle";
inline constexpr std::string_view kTimestampAnnotation = "dev.sigstore.cosign/rfc3161timestamp";

// The predicate type of the bundles that cosign 3's `sign` makes.
inline constexpr std::string_view kCosignSignPredicate = "https://sigstore.dev/cosign/sign/v1";

}  // namespace keelson::policy::sigstore
