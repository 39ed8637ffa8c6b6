#include "apps/controller_manager/identity/certificates/authority_files.h"

#include "keelson/async/threads.h"
#include "keelson/base/file.h"
#include "keelson/base/log.h"

namespace keelson::controller_manager::identity {
namespace {

struct LoadedAuthority {
  // What the two files held.
  std::string text;
  CertificateAuthority authority;
};

struct AuthorityFiles {
  std::string certificate;
  std::string key;
  Published<std::optional<LoadedAuthority>> last_good;
};

Result<> reload(const AuthorityFiles& files) {
  KEELSON_TRY(const std::string certificate, read_file(files.certificate));
  KEELSON_TRY(const std::string key, read_file(files.key));
  const auto known = files.last_good.latest();
  if (*known && (*known)->text == certificate + key) return {};
  const Result<CertificateAuthority> authority = CertificateAuthority::parse(certificate, key);
  if (!authority) return authority.error().within(files.certificate + " with " + files.key);
  files.last_good.publish(LoadedAuthority{certificate + key, *authority});
  if (*known) log::info("loaded a new signing CA", {{"file", files.certificate}});
  return {};
}

CertificateAuthority current_authority(const AuthorityFiles& files) {
  if (const Result<> loaded = reload(files); !loaded) {
    log::warning("the signing CA's files are unusable, so the previous CA signs",
                 {{"error", loaded.error().message()}});
  }
  return files.last_good.latest()->value().authority;
}

}  // namespace

Result<AuthoritySource> authority_in_files(const std::string& certificate, const std::string& key) {
  const AuthorityFiles files{certificate, key, Published<std::optional<LoadedAuthority>>()};
  KEELSON_CHECK(reload(files));
  return AuthoritySource(current_authority, files);
}

}  // namespace keelson::controller_manager::identity
