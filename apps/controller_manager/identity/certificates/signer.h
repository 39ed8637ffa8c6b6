#pragma once

#include <map>
#include <string>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/identity/certificates/authority_files.h"

namespace keelson::controller_manager::identity {

// By signerName.
using Authorities = std::map<std::string, AuthoritySource, std::less<>>;

// Signs the approved requests of these signers, for at most `longest`, or marks them as Failed. It
// needs no right beyond the stock role system:controller:certificate-controller.
Controller csr_signer(Authorities authorities, Duration longest);

}  // namespace keelson::controller_manager::identity
