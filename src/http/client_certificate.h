#pragma once

#include <openssl/types.h>

#include <optional>

#include "keelson/http/server.h"

// For a server's session whose client has shown a certificate.
namespace keelson::http {

// When the first certificate expires on the path to one of `authorities`. Nothing if there is no
// valid path now.
std::optional<Timestamp> client_trusted_until(const SSL& session, X509_STORE* authorities);
Peer::Certificate client_subject(const SSL& session);

}  // namespace keelson::http
