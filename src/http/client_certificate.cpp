#include "src/http/client_certificate.h"

#include <fmt/ranges.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "src/http/certificate_chain.h"
#include "src/http/openssl_pointer.h"

namespace keelson::http {
namespace {

constexpr const char* kKubernetesUidAttribute = "1.3.6.1.4.1.57683.2";

// One that is not text is given as empty.
std::vector<std::string> subject_entries(const X509* certificate, const ASN1_OBJECT* kind) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  std::vector<std::string> entries;
  for (int at = X509_NAME_get_index_by_OBJ(subject, kind, -1); at >= 0;
       at = X509_NAME_get_index_by_OBJ(subject, kind, at)) {
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    entries.emplace_back(text, text + std::max(size, 0));
    OPENSSL_free(text);
  }
  return entries;
}

Timestamp expiry_of(const X509* certificate) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts) != 1) return {};
  // Certificates that never expire name the year 9999, which a Timestamp cannot hold.
  const auto latest = std::chrono::floor<std::chrono::seconds>(Duration::max());
  return Timestamp(std::min(std::chrono::seconds(timegm(&parts)), latest));
}

}  // namespace

std::optional<Timestamp> client_trusted_until(const SSL& session, X509_STORE* authorities) {
  const OpensslPointer<X509_STORE_CTX, X509_STORE_CTX_free> verification(X509_STORE_CTX_new());
  if (!verification ||
      X509_STORE_CTX_init(verification.get(), authorities, SSL_get0_peer_certificate(&session),
                          SSL_get_peer_cert_chain(&session)) != 1) {
    return std::nullopt;
  }
  // Which keys are strong enough is for the cluster's authority to say, not for this machine.
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(verification.get()), 0);
  std::vector<X509*> path;
  if (verify_chain(verification.get(), PeerRole::client, &path) != X509_V_OK) return std::nullopt;
  Timestamp until = Timestamp::max();
  for (const X509* certificate : path) until = std::min(until, expiry_of(certificate));
  return until;
}

Peer::Certificate client_subject(const SSL& session) {
  const X509* certificate = SSL_get0_peer_certificate(&session);
  const OpensslPointer<ASN1_OBJECT, ASN1_OBJECT_free> uid(OBJ_txt2obj(kKubernetesUidAttribute, 1));
  std::array<unsigned char, 32> digest{};
  if (!uid || X509_digest(certificate, EVP_sha256(), digest.data(), nullptr) != 1) {
    fatal("out of memory");
  }
  const std::vector<std::string> names = subject_entries(certificate, OBJ_nid2obj(NID_commonName));
  // Of several common names, Kubernetes takes the last.
  return {.common_name = names.empty() ? "" : names.back(),
          .organizations = subject_entries(certificate, OBJ_nid2obj(NID_organizationName)),
          .not_after = expiry_of(certificate),
          .uids = subject_entries(certificate, uid.get()),
          .fingerprint = fmt::format("{:02x}", fmt::join(digest, ""))};
}

}  // namespace keelson::http
