#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "apps/policy/sigstore/certificate.h"

namespace keelson::policy::sigstore {

// Bytes of which perhaps only a digest is known. It does not own them.
class Content {
 public:
  explicit Content(std::string_view bytes) : bytes_(bytes) {}
  explicit Content(Digest digest) : digest_(std::move(digest)) {}

  const std::optional<std::string_view>& bytes() const { return bytes_; }
  // Nothing if only a digest under another hash is known.
  std::optional<Digest> digest(Hash hash) const {
    if (bytes_) return Digest::of(*bytes_, hash);
    return digest_.hash == hash ? std::optional(digest_) : std::nullopt;
  }
  // Under SHA-256, or whichever hash is known.
  Digest usual_digest() const { return bytes_ ? Digest::of(*bytes_) : digest_; }

 private:
  std::optional<std::string_view> bytes_;
  Digest digest_;
};

// The policy's key, or else the certificate that came with a signature and its key.
struct Signer {
  PublicKey key;
  std::optional<Certificate> certificate;
};

// A signature that its signer's key has verified. The log and the timestamps must be about this.
struct Signature {
  Signer signer;
  std::string_view bytes;
  // What the key signed.
  Content message;
  // Both for a DSSE envelope only. A bundle does not keep the envelope's own bytes.
  std::optional<std::string_view> payload;
  std::optional<std::string_view> envelope;
};

}  // namespace keelson::policy::sigstore
