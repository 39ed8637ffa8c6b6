#pragma once

#include <openssl/x509.h>

#include <cstdint>
#include <span>

// What Go's crypto/x509 requires of a path of certificates. OpenSSL does the parsing and the
// cryptography. Each function returns X509_V_OK or the code of a fault.
namespace keelson::http {

enum class PeerRole : std::uint8_t { server, client };

// Verdicts for which OpenSSL has no code.
inline constexpr int kNegativeSerialNumber = 1000;
inline constexpr int kUnsupportedKey = 1001;
const char* verdict_text(int verdict);

// For every certificate of a path, the trusted one included: its form, dates, key and extended key
// usage. Unlike Go, this also refuses a key that is too short for OpenSSL's `security_level`.
int check_certificate(X509* certificate, PeerRole role, int security_level);
// Whether a server's certificate is for the host or address that `wanted` names.
int check_host(X509* certificate, X509_VERIFY_PARAM* wanted);
int check_signature(X509* certificate, const X509* issuer);
// Whether `issuer` may sign certificates, with this many authorities between it and the peer.
int check_authority(X509* issuer, bool is_root, std::size_t intermediates);
// Name constraints and policies. `path` runs from the peer's certificate to the trusted one.
int check_constraints(std::span<X509* const> path);

}  // namespace keelson::http
