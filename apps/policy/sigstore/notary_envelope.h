#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy::sigstore {

// A Notary signature in either of its two formats, not yet verified. Strings are raw bytes.
struct NotaryEnvelope {
  static Result<NotaryEnvelope> parse(std::string_view media_type, std::string_view bytes);

  // The protected headers, under JWS's names. COSE's times are seconds, and JWS's RFC 3339.
  Value headers;
  std::string payload;
  // What the key signed.
  std::string message;
  std::string signature;
  // From the signer's to the root.
  std::vector<std::string> certificates;
  // An RFC 3161 token, or empty.
  std::string timestamp;
};

}  // namespace keelson::policy::sigstore
