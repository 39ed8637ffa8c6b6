#include "apps/policy/registry/authorities.h"

#include <openssl/x509.h>

#include "keelson/base/file.h"
#include "keelson/base/log.h"

#include "apps/policy/registry/keychain.h"

namespace keelson::policy::registry {

std::string authorities_with(const std::string& file) {
  if (file.empty()) return {};
  const Result<std::string> own = read_file(file);
  if (!own) log::error("cannot read --registry-ca-file", {{"cause", own.error().message()}});
  const std::string chosen = environment_variable(X509_get_default_cert_file_env());
  return own.value_or("") + "\n" +
         read_file(chosen.empty() ? X509_get_default_cert_file() : chosen).value_or("");
}

}  // namespace keelson::policy::registry
