#pragma once

#include <string>

#include "keelson/base/pure.h"
#include "keelson/server/signing.h"

namespace keelson::controller_manager::identity {

// Gives the CA to sign with now.
using AuthoritySource = Pure<CertificateAuthority()>;

// It fails if the files are unusable now. The source reads them again at each call, so a new CA
// signs the very next request and nothing polls. While they are unusable, as when only one has been
// replaced, it logs that and gives the last CA that was whole.
Result<AuthoritySource> authority_in_files(const std::string& certificate, const std::string& key);

}  // namespace keelson::controller_manager::identity
