#pragma once

#include <openssl/x509.h>

#include <vector>

#include "src/http/certificate_rules.h"

namespace keelson::http {

// Looks for a valid path from the peer's certificate to a trusted one, and takes the place of
// X509_verify_cert(). Returns X509_V_OK, or the code of the likeliest cause.
//
// Kubernetes is written in Go, so its users' certificates are those that Go's crypto/x509 accepts.
// Go tries every certificate that has the issuer's name. X509_verify_cert() settles on one before
// it checks a signature, so it fails on a bundle of two authorities with one name, and it takes a
// certificate with its authority's name for one that signed itself. No option changes either.
//
// `found` receives the valid path, whose certificates live as long as `verification`.
int verify_chain(X509_STORE_CTX* verification, PeerRole role, std::vector<X509*>* found = nullptr);

}  // namespace keelson::http
