#pragma once

#include "keelson/value/value.h"

#include "apps/policy/sigstore/signature.h"

namespace keelson::policy::sigstore {

// Requires the body of a Rekor entry to name this very signature, its signer and what it signed.
Result<> check_log_body(const Value& body, const Signature& signature);

// The entries that cosign may have logged for the signature, as Rekor's search takes them.
Value log_search(const Signature& signature, Hash hash);

}  // namespace keelson::policy::sigstore
