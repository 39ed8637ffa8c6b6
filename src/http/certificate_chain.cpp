#include "src/http/certificate_chain.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <vector>

#include "src/http/openssl_pointer.h"

namespace keelson::http {
namespace {

// Go's limit. It bounds the signatures that a peer can make us check, and the length of a path.
constexpr int kMaxIssuersTried = 100;

void free_certificates(STACK_OF(X509) * certificates) { sk_X509_pop_free(certificates, X509_free); }

// OpenSSL's own comparison ignores case, white space and the type of a string. Go's does not.
bool is_same_name(const X509_NAME* left, const X509_NAME* right) {
  const auto encoded = [](const X509_NAME* name) {
    const unsigned char* bytes = nullptr;
    std::size_t size = 0;
    X509_NAME_get0_der(name, &bytes, &size);
    return std::span(bytes, size);
  };
  return std::ranges::equal(encoded(left), encoded(right));
}

std::string_view encoded_alternative_names(const X509* certificate) {
  const int at = X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1);
  return at < 0 ? "" : bytes_of(X509_EXTENSION_get_data(X509_get_ext(certificate, at)));
}

// Authorities that sign each other form a loop, in which one holder has several certificates.
bool is_same_holder(const X509* left, const X509* right) {
  return is_same_name(X509_get_subject_name(left), X509_get_subject_name(right)) &&
         bytes_of(X509_get0_pubkey_bitstr(left)) == bytes_of(X509_get0_pubkey_bitstr(right)) &&
         encoded_alternative_names(left) == encoded_alternative_names(right);
}

// Checking a signature with a huge key is slow, so Go lets no peer send one.
bool has_oversized_key(const X509* certificate) {
  constexpr int kMaxKeyBits = 8192;
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  return key != nullptr && EVP_PKEY_get_bits(key) > kMaxKeyBits;
}

bool has_oversized_key(const STACK_OF(X509) * certificates) {
  for (int at = 0; at < sk_X509_num(certificates); ++at) {
    if (has_oversized_key(sk_X509_value(certificates, at))) return true;
  }
  return false;
}

// A depth-first search, from the peer's certificate upwards.
class PathSearch {
 public:
  PathSearch(X509_STORE_CTX* verification, PeerRole role)
      : verification_(verification),
        role_(role),
        security_level_(X509_VERIFY_PARAM_get_auth_level(X509_STORE_CTX_get0_param(verification))),
        path_{X509_STORE_CTX_get0_cert(verification)} {}

  int run() {
    X509* leaf = path_.front();
    if (has_oversized_key(leaf) || has_oversized_key(X509_STORE_CTX_get0_untrusted(verification_)))
      return kUnsupportedKey;
    if (!passes(check_certificate(leaf, role_, security_level_))) return cause_;
    if (role_ == PeerRole::server &&
        !passes(check_host(leaf, X509_STORE_CTX_get0_param(verification_)))) {
      return cause_;
    }
    return is_trusted(leaf) || extend() ? X509_V_OK : cause_;
  }

  // The valid path, once run() has found one.
  const std::vector<X509*>& path() const { return path_; }

 private:
  using Certificates = OpensslPointer<STACK_OF(X509), free_certificates>;

  // A wrong signature says least, since it is what every other authority of the same name gives.
  bool passes(int verdict) {
    const bool knows_little = cause_ == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                              cause_ == X509_V_ERR_CERT_SIGNATURE_FAILURE;
    if (verdict != X509_V_OK && knows_little) cause_ = verdict;
    return verdict == X509_V_OK;
  }

  Certificates trusted_named(const X509_NAME* name) const {
    return Certificates(X509_STORE_CTX_get1_certs(verification_, name));
  }

  // The system's store can mark a certificate as distrusted.
  bool is_distrusted(X509* certificate) const {
    const int purpose = role_ == PeerRole::server ? X509_TRUST_SSL_SERVER : X509_TRUST_SSL_CLIENT;
    return X509_check_trust(certificate, purpose, 0) == X509_TRUST_REJECTED;
  }

  bool is_trusted(const X509* certificate) const {
    const Certificates named = trusted_named(X509_get_subject_name(certificate));
    for (int at = 0; at < sk_X509_num(named.get()); ++at) {
      X509* trusted = sk_X509_value(named.get(), at);
      if (X509_cmp(trusted, certificate) == 0) return !is_distrusted(trusted);
    }
    return false;
  }

  // Those that have the name of the last certificate's issuer. A key identifier is only a hint, so
  // it decides the order and excludes none.
  std::vector<X509*> possible_issuers(const STACK_OF(X509) * certificates) const {
    X509* child = path_.back();
    std::vector<X509*> issuers;
    for (int at = 0; at < sk_X509_num(certificates); ++at) {
      X509* issuer = sk_X509_value(certificates, at);
      if (is_same_name(X509_get_subject_name(issuer), X509_get_issuer_name(child)) &&
          std::ranges::none_of(path_, [&](X509* used) { return is_same_holder(used, issuer); })) {
        issuers.push_back(issuer);
      }
    }
    std::ranges::partition(issuers, [&](X509* issuer) {
      return bytes_of(X509_get0_subject_key_id(issuer)) ==
             bytes_of(X509_get0_authority_key_id(child));
    });
    return issuers;
  }

  // Whether the path can be completed.
  bool extend() {
    const Certificates trusted = trusted_named(X509_get_issuer_name(path_.back()));
    const auto try_root = [&](X509* root) {
      return !is_distrusted(root) && try_issuer(root, true);
    };
    const auto try_intermediate = [&](X509* issuer) { return try_issuer(issuer, false); };
    return std::ranges::any_of(possible_issuers(trusted.get()), try_root) ||
           std::ranges::any_of(possible_issuers(X509_STORE_CTX_get0_untrusted(verification_)),
                               try_intermediate);
  }

  bool try_issuer(X509* issuer, bool is_root) {
    if (++issuers_tried_ > kMaxIssuersTried) return passes(X509_V_ERR_CERT_CHAIN_TOO_LONG);
    if (!passes(check_signature(path_.back(), issuer)) ||
        !passes(check_certificate(issuer, role_, security_level_)) ||
        !passes(check_authority(issuer, is_root, path_.size() - 1))) {
      return false;
    }
    path_.push_back(issuer);
    const bool is_complete = is_root ? passes(check_constraints(path_)) : extend();
    if (!is_complete) path_.pop_back();
    return is_complete;
  }

  X509_STORE_CTX* verification_;
  PeerRole role_;
  int security_level_;
  std::vector<X509*> path_;
  int issuers_tried_ = 0;
  int cause_ = X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
};

}  // namespace

int verify_chain(X509_STORE_CTX* verification, PeerRole role, std::vector<X509*>* found) {
  // Paths that were tried in vain leave errors, which the connection would take for its own.
  ERR_set_mark();
  PathSearch search(verification, role);
  const int verdict = search.run();
  ERR_pop_to_mark();
  if (found != nullptr && verdict == X509_V_OK) *found = search.path();
  return verdict;
}

}  // namespace keelson::http
