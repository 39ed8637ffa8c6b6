#pragma once

#include <memory>
#include <string_view>

#include "apps/policy/sigstore/attestor.h"
#include "apps/policy/sigstore/digest.h"

namespace keelson::policy::sigstore {

// The media types of the one layer of a Notary signature's manifest.
inline constexpr std::string_view kNotaryJws = "application/jose+json";
inline constexpr std::string_view kNotaryCose = "application/cose";

// Checks Notary Project signatures at the level "strict", for any identity. It cannot ask whether
// a certificate has been revoked, so it refuses one that names a place to ask, unless that
// certificate is itself trusted.
class NotaryVerifier {
 public:
  // The trust stores, in PEM. With `tsa_certificates`, a signature must have a timestamp, and its
  // chain is judged at that time instead of now.
  static Result<NotaryVerifier> make(std::string_view certificates,
                                     std::string_view tsa_certificates = {});

  // `target` is the digest of the manifest that must have been signed.
  Result<Verified> verify(std::string_view media_type, std::string_view bytes, const Digest& target,
                          Timestamp now) const;

 private:
  struct Stores;
  explicit NotaryVerifier(std::shared_ptr<const Stores> stores) : stores_(std::move(stores)) {}

  std::shared_ptr<const Stores> stores_;
};

}  // namespace keelson::policy::sigstore
