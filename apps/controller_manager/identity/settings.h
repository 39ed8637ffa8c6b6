#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "keelson/command/command.h"

#include "apps/controller_manager/identity/certificates/signer.h"

namespace keelson::controller_manager {

// What the flags say to the controllers for certificates, tokens and roles. A plain value.
struct IdentitySettings {
  struct SigningFiles {
    std::string certificate;
    std::string key;
  };

  // Bound to these fields.
  std::vector<Flag> flags();
  // Works out what follows from the flags. It fails, naming the flag, on a wrong value.
  Result<> complete();

  SigningFiles signing_files;
  // For the four built-in signers.
  std::array<SigningFiles, 4> own_signing_files;
  Duration signing_duration = 8760h;
  std::string service_account_key_file;
  Duration legacy_token_clean_up_period = 8760h;

  // complete() reads these from the files. An error counts only if their controller is turned on.
  Result<identity::Authorities> authorities;
  Result<std::optional<TokenSigner>> token_signer;
};

}  // namespace keelson::controller_manager
