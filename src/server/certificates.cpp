#include "keelson/server/certificates.h"

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "src/server/ownership.h"
#include "src/server/renewal.h"
#include "src/server/x509.h"

namespace keelson {
namespace {

// A replica whose write conflicts reads the Secret again, and finds the other replica's
// certificate.
constexpr int kSecretAttempts = 5;

Result<std::string> read_pem_file(const std::string& path) {
  KEELSON_TRY(std::string text, read_file(path));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

Result<ServingCertificate> checked_certificate(const StoredCertificates& stored) {
  const auto& [certificate, key] = stored.serving;
  KEELSON_TRY(const x509::CertificateInfo info, x509::inspect_pair(certificate, key));
  // The bundle is rebuilt from its certificates alone, so that a private key in the same file is
  // never published with them.
  std::string authorities;
  for (const x509::CertificateInfo& each : x509::inspect(stored.authorities))
    authorities += each.pem;
  if (authorities.empty() && !stored.authorities.empty()) {
    return fail("the authorities hold no certificate in PEM");
  }
  return ServingCertificate{certificate, key, std::move(authorities), info.not_after};
}

StoredCertificates certificates_in(const Object& secret) {
  const auto field = [&secret](std::string_view name) {
    return decode_base64(secret["data"][name].as_string()).value_or("");
  };
  return {.serving = {field("tls.crt"), field("tls.key")},
          .next = {field("next.crt"), field("next.key")},
          .authorities = field("ca.crt")};
}

Object with_certificates(Object secret, const StoredCertificates& stored) {
  const auto set = [&secret](std::string_view name, std::string_view pem) {
    secret = pem.empty() ? secret.without({"data", name})
                         : secret.with({"data", name}, encode_base64(pem));
  };
  set("tls.crt", stored.serving.certificate);
  set("tls.key", stored.serving.key);
  set("next.crt", stored.next.certificate);
  set("next.key", stored.next.key);
  set("ca.crt", stored.authorities);
  return mark_as_managed(secret);
}

Task<Result<ServingCertificate>> read_and_renew(Client client, CertificateSecret wanted) {
  const Result<Object> found = co_await client.get(resources::secrets(), wanted.key);
  if (!found && found.error().reason() != "NotFound") co_return found.error();
  const Object secret = found
                            ? *found
                            : Object::make(resources::secrets(), wanted.key.ns(), wanted.key.name())
                                  .with({"type"}, "kubernetes.io/tls");
  const StoredCertificates stored = certificates_in(secret);
  // An empty Secret may be made beforehand, so that the program needs no right to create any.
  if (!is_managed(secret) && stored != StoredCertificates()) co_return checked_certificate(stored);

  KEELSON_CO_TRY(const StoredCertificates renewed,
                 renew_certificates(stored, wanted, std::chrono::system_clock::now()));
  if (renewed != stored) {
    const Object next = with_certificates(secret, renewed);
    auto write = found ? client.update(resources::secrets(), next)
                       : client.create(resources::secrets(), next);
    KEELSON_CO_CHECK(co_await write);
    log::info("stored a serving certificate", {{"secret", wanted.key.text()}});
  }
  co_return checked_certificate(renewed);
}

}  // namespace

Result<ServingCertificate> make_certificate(const std::vector<std::string>& hosts,
                                            Duration lifetime) {
  return x509::issue(hosts, std::chrono::system_clock::now(), lifetime);
}

Result<ServingCertificate> read_certificate(const CertificateFiles& files) {
  StoredCertificates stored;
  KEELSON_TRY(stored.serving.certificate, read_pem_file(files.certificate));
  KEELSON_TRY(stored.serving.key, read_pem_file(files.key));
  if (!files.authorities.empty()) {
    KEELSON_TRY(stored.authorities, read_pem_file(files.authorities));
    if (stored.authorities.empty()) return fail("{} is empty", files.authorities);
  }
  Result<ServingCertificate> checked = checked_certificate(stored);
  if (!checked) return checked.error().within(files.certificate + " with " + files.key);
  return checked;
}

Task<Result<ServingCertificate>> keep_certificate(Client client, CertificateSecret secret) {
  for (int attempt = 1;; ++attempt) {
    Result<ServingCertificate> kept = co_await read_and_renew(client, secret);
    if (kept) co_return kept;
    if (kept.error().code() != 409 || attempt == kSecretAttempts) {
      co_return kept.error().within(fmt::format("the Secret {}", secret.key.text()));
    }
  }
}

}  // namespace keelson
