#pragma once

#include <span>

#include "apps/policy/sigstore/trust.h"

namespace keelson::policy::sigstore {

// Requires the path's leaf to embed a signed certificate timestamp (RFC 6962) from one of the logs.
Result<> check_sct(const CertificatePath& path, std::span<const TrustedLog> logs);

}  // namespace keelson::policy::sigstore
