#include "src/http/certificate_rules.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "keelson/base/text.h"

#include "src/http/openssl_pointer.h"

namespace keelson::http {
namespace {

using AlternativeNames = OpensslPointer<GENERAL_NAMES, GENERAL_NAMES_free>;
using NameConstraints = OpensslPointer<NAME_CONSTRAINTS, NAME_CONSTRAINTS_free>;

// Null when the certificate has no such extension.
template <class Pointer>
Pointer extension_of(const X509* certificate, int id) {
  return Pointer(
      static_cast<Pointer::pointer>(X509_get_ext_d2i(certificate, id, nullptr, nullptr)));
}

bool is_known_name_type(const GENERAL_NAME* name) {
  return name->type == GEN_DNS || name->type == GEN_IPADD || name->type == GEN_EMAIL ||
         name->type == GEN_URI;
}

template <class Predicate>
bool has_alternative_name(const X509* certificate, Predicate is_wanted) {
  const auto names = extension_of<AlternativeNames>(certificate, NID_subject_alt_name);
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    if (is_wanted(sk_GENERAL_NAME_value(names.get(), at))) return true;
  }
  return false;
}

bool has_only_known_constraints(const X509* certificate) {
  const auto constraints = extension_of<NameConstraints>(certificate, NID_name_constraints);
  if (!constraints) return false;
  for (const auto* subtrees : {constraints->permittedSubtrees, constraints->excludedSubtrees}) {
    for (int at = 0; at < sk_GENERAL_SUBTREE_num(subtrees); ++at) {
      if (!is_known_name_type(sk_GENERAL_SUBTREE_value(subtrees, at)->base)) return false;
    }
  }
  return true;
}

bool may_be_critical(const X509* certificate, int extension) {
  constexpr std::array kUnderstood = {NID_basic_constraints,  NID_key_usage,
                                      NID_ext_key_usage,      NID_certificate_policies,
                                      NID_policy_constraints, NID_policy_mappings,
                                      NID_inhibit_any_policy, NID_crl_distribution_points};
  if (extension == NID_subject_alt_name)
    return has_alternative_name(certificate, is_known_name_type);
  if (extension == NID_name_constraints) return has_only_known_constraints(certificate);
  return std::ranges::find(kUnderstood, extension) != kUnderstood.end();
}

int check_extensions(X509* certificate) {
  if ((X509_get_extension_flags(certificate) & (EXFLAG_INVALID | EXFLAG_INVALID_POLICY)) != 0) {
    return X509_V_ERR_INVALID_EXTENSION;
  }
  for (int at = 0; at < X509_get_ext_count(certificate); ++at) {
    if (X509_get_version(certificate) != X509_VERSION_3)
      return X509_V_ERR_EXTENSIONS_REQUIRE_VERSION_3;
    X509_EXTENSION* extension = X509_get_ext(certificate, at);
    const ASN1_OBJECT* id = X509_EXTENSION_get_object(extension);
    const bool is_repeated = X509_get_ext_by_OBJ(certificate, id, at) >= 0;
    if (is_repeated) return X509_V_ERR_INVALID_EXTENSION;
    if (X509_EXTENSION_get_critical(extension) != 0 &&
        !may_be_critical(certificate, OBJ_obj2nid(id))) {
      return X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION;
    }
  }
  return X509_V_OK;
}

// RSA, Ed25519, or an uncompressed point on a NIST curve that is given by its name.
bool has_supported_key(const X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  if (key == nullptr) return false;
  const int type = EVP_PKEY_get_base_id(key);
  if (type == EVP_PKEY_RSA) return EVP_PKEY_get_bits(key) >= 1024;
  if (type != EVP_PKEY_EC) return type == EVP_PKEY_ED25519;
  X509_ALGOR* algorithm = nullptr;
  X509_PUBKEY_get0_param(nullptr, nullptr, nullptr, &algorithm, X509_get_X509_PUBKEY(certificate));
  int parameter_type = 0;
  const void* parameter = nullptr;
  X509_ALGOR_get0(nullptr, &parameter_type, &parameter, algorithm);
  if (parameter_type != V_ASN1_OBJECT) return false;
  const int curve = OBJ_obj2nid(static_cast<const ASN1_OBJECT*>(parameter));
  return (curve == NID_secp224r1 || curve == NID_X9_62_prime256v1 || curve == NID_secp384r1 ||
          curve == NID_secp521r1) &&
         bytes_of(X509_get0_pubkey_bitstr(certificate)).starts_with('\x04');
}

// "*.example.com" for "api.example.com", and nothing for a name of one label.
std::string wildcard_over(std::string_view host) {
  const std::size_t dot = host.find('.');
  return dot == std::string_view::npos || dot == 0 ? "" : "*" + std::string(host.substr(dot));
}

bool add_subtree(STACK_OF(GENERAL_SUBTREE) * subtrees, int type, const std::string& name) {
  OpensslPointer<GENERAL_SUBTREE, GENERAL_SUBTREE_free> subtree(GENERAL_SUBTREE_new());
  ASN1_IA5STRING* text = subtree ? ASN1_IA5STRING_new() : nullptr;
  if (text == nullptr) return false;
  GENERAL_NAME_set0_value(subtree->base, type, text);
  return ASN1_STRING_set(text, name.data(), static_cast<int>(name.size())) == 1 &&
         sk_GENERAL_SUBTREE_push(subtrees, subtree.get()) > 0 && subtree.release() != nullptr;
}

// A constraint covers more in Go than in OpenSSL, so this adds the difference. A domain also covers
// the e-mail addresses and URIs of its subdomains, and an excluded host also excludes a wildcard
// that would match it.
bool widen_subtrees(STACK_OF(GENERAL_SUBTREE) * subtrees, bool are_excluded) {
  for (int at = sk_GENERAL_SUBTREE_num(subtrees) - 1; at >= 0; --at) {
    const GENERAL_NAME* base = sk_GENERAL_SUBTREE_value(subtrees, at)->base;
    if (base->type != GEN_DNS && base->type != GEN_EMAIL && base->type != GEN_URI) continue;
    const std::string name(bytes_of(base->d.ia5));
    // In Go an empty exclusion covers every name, which OpenSSL cannot express for these types.
    if (name.empty() && are_excluded && base->type != GEN_DNS) return false;
    std::string added;
    if (base->type == GEN_DNS) {
      if (are_excluded) added = wildcard_over(name);
    } else if (!name.starts_with('.') && !name.contains('@')) {
      added = "." + name;
    }
    if (!added.empty() && !add_subtree(subtrees, base->type, added)) return false;
  }
  return true;
}

// Such a name, as "example.com.", would slip past a constraint that excludes "example.com".
bool is_malformed_host(std::string_view host) {
  return host.starts_with('.') || host.ends_with('.') || host.contains("..") ||
         std::ranges::any_of(host, [](unsigned char byte) { return byte <= ' ' || byte > '~'; });
}

// OpenSSL takes a URI's host to end at the first colon anywhere, and else at the first slash. Go
// parses the URI, and also refuses an IP address there.
bool has_unclear_host(std::string_view uri) {
  const std::size_t scheme_end = uri.find("://");
  if (scheme_end == std::string_view::npos) return true;
  const std::string_view rest = uri.substr(scheme_end + 3);
  const std::string_view host = rest.substr(0, rest.find(rest.contains(':') ? ':' : '/'));
  return rest.substr(0, rest.find('/')).contains('@') ||
         host.find_first_of("/?#%[*") != std::string_view::npos ||
         host.find_first_not_of("0123456789.") == std::string_view::npos || is_malformed_host(host);
}

bool is_malformed_name(const GENERAL_NAME* name) {
  if (name->type == GEN_DNS) return is_malformed_host(bytes_of(name->d.dNSName));
  if (name->type == GEN_URI) return has_unclear_host(bytes_of(name->d.ia5));
  if (name->type != GEN_EMAIL) return false;
  const std::string_view address = bytes_of(name->d.ia5);
  return std::ranges::count(address, '@') != 1 || address.starts_with('@') ||
         address.find_first_of("\"\\*") != std::string_view::npos ||
         is_malformed_host(address.substr(address.find('@') + 1));
}

int check_name_constraints(const X509* authority, std::span<X509* const> below) {
  const auto constraints = extension_of<NameConstraints>(authority, NID_name_constraints);
  if (!constraints) return X509_V_OK;
  if (!widen_subtrees(constraints->permittedSubtrees, false) ||
      !widen_subtrees(constraints->excludedSubtrees, true)) {
    return X509_V_ERR_UNSUPPORTED_CONSTRAINT_SYNTAX;
  }
  for (X509* certificate : below) {
    if (has_alternative_name(certificate, is_malformed_name))
      return X509_V_ERR_UNSUPPORTED_NAME_SYNTAX;
    const int verdict = NAME_CONSTRAINTS_check(certificate, constraints.get());
    if (verdict != X509_V_OK) return verdict;
  }
  return X509_V_OK;
}

void free_certificate_list(STACK_OF(X509) * list) { sk_X509_free(list); }
void free_policy_list(STACK_OF(ASN1_OBJECT) * list) { sk_ASN1_OBJECT_free(list); }

// Any policy will do, but an authority may require that the path has one.
int check_policies(std::span<X509* const> path) {
  const OpensslPointer<STACK_OF(X509), free_certificate_list> certificates(sk_X509_new_null());
  const OpensslPointer<STACK_OF(ASN1_OBJECT), free_policy_list> wanted(sk_ASN1_OBJECT_new_null());
  const auto add = [&](X509* certificate) {
    return sk_X509_push(certificates.get(), certificate) > 0;
  };
  if (!certificates || !wanted || !std::ranges::all_of(path, add) ||
      sk_ASN1_OBJECT_push(wanted.get(), OBJ_nid2obj(NID_any_policy)) <= 0) {
    return X509_V_ERR_OUT_OF_MEM;
  }
  X509_POLICY_TREE* tree = nullptr;
  int is_required = 0;
  const int outcome = X509_policy_check(&tree, &is_required, certificates.get(), wanted.get(), 0);
  X509_policy_tree_free(tree);
  if (outcome == X509_PCY_TREE_VALID) return X509_V_OK;
  return outcome == X509_PCY_TREE_FAILURE ? X509_V_ERR_NO_EXPLICIT_POLICY
                                          : X509_V_ERR_INVALID_POLICY_EXTENSION;
}

void free_text(char* text) { OPENSSL_free(text); }

}  // namespace

int check_certificate(X509* certificate, PeerRole role, int security_level) {
  if (X509_cmp_current_time(X509_get0_notBefore(certificate)) >= 0)
    return X509_V_ERR_CERT_NOT_YET_VALID;
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0)
    return X509_V_ERR_CERT_HAS_EXPIRED;
  if (const int verdict = check_extensions(certificate); verdict != X509_V_OK) return verdict;
  if (ASN1_STRING_type(X509_get0_serialNumber(certificate)) == V_ASN1_NEG_INTEGER) {
    return kNegativeSerialNumber;
  }
  if (!has_supported_key(certificate)) return kUnsupportedKey;
  constexpr std::array kBitsOfLevel = {0, 80, 112, 128, 192, 256};
  if (EVP_PKEY_get_security_bits(X509_get0_pubkey(certificate)) <
      kBitsOfLevel.at(static_cast<std::size_t>(std::clamp(security_level, 0, 5)))) {
    return kUnsupportedKey;
  }
  // Without the extension, every bit is set.
  const std::uint32_t usages = X509_get_extended_key_usage(certificate);
  const std::uint32_t wanted = role == PeerRole::server ? XKU_SSL_SERVER : XKU_SSL_CLIENT;
  return (usages & (wanted | XKU_ANYEKU)) != 0 ? X509_V_OK : X509_V_ERR_INVALID_PURPOSE;
}

int check_host(X509* certificate, X509_VERIFY_PARAM* wanted) {
  if (const char* host = X509_VERIFY_PARAM_get0_host(wanted, 0)) {
    // X509_check_host() would refuse a wildcard such as "*.svc", or a label with an underscore.
    const std::string wildcard = wildcard_over(host);
    const bool matches = has_alternative_name(certificate, [&](const GENERAL_NAME* name) {
      if (name->type != GEN_DNS) return false;
      const std::string_view text = bytes_of(name->d.dNSName);
      return !text.empty() &&
             (equal_ignoring_case(text, host) || equal_ignoring_case(text, wildcard));
    });
    return matches ? X509_V_OK : X509_V_ERR_HOSTNAME_MISMATCH;
  }
  const OpensslPointer<char, free_text> address(X509_VERIFY_PARAM_get1_ip_asc(wanted));
  const bool matches = address && X509_check_ip_asc(certificate, address.get(), 0) == 1;
  return matches ? X509_V_OK : X509_V_ERR_IP_ADDRESS_MISMATCH;
}

int check_signature(X509* certificate, const X509* issuer) {
  // The algorithms that TLS allows are Go's, but for SHA-1.
  int digest = NID_undef;
  std::uint32_t flags = 0;
  if (X509_get_signature_info(certificate, &digest, nullptr, nullptr, &flags) != 1 ||
      (flags & X509_SIG_INFO_TLS) == 0 || digest == NID_sha1) {
    return X509_V_ERR_CA_MD_TOO_WEAK;
  }
  if (!has_supported_key(issuer)) return kUnsupportedKey;
  return X509_verify(certificate, X509_get0_pubkey(issuer)) == 1
             ? X509_V_OK
             : X509_V_ERR_CERT_SIGNATURE_FAILURE;
}

int check_authority(X509* issuer, bool is_root, std::size_t intermediates) {
  // A certificate older than version 3 cannot say that it is an authority's.
  const bool is_old_root = is_root && X509_get_version(issuer) < X509_VERSION_3;
  if ((X509_get_extension_flags(issuer) & EXFLAG_CA) == 0 && !is_old_root)
    return X509_V_ERR_INVALID_CA;
  if ((X509_get_key_usage(issuer) & KU_KEY_CERT_SIGN) == 0) return X509_V_ERR_KEYUSAGE_NO_CERTSIGN;
  // Go counts an intermediate that has its issuer's name too, though RFC 5280 does not.
  const auto limit = X509_get_pathlen(issuer);
  return limit >= 0 && std::cmp_greater(intermediates, limit) ? X509_V_ERR_PATH_LENGTH_EXCEEDED
                                                              : X509_V_OK;
}

int check_constraints(std::span<X509* const> path) {
  for (std::size_t at = 1; at < path.size(); ++at) {
    const int verdict = check_name_constraints(path[at], path.first(at));
    if (verdict != X509_V_OK) return verdict;
  }
  return check_policies(path);
}

const char* verdict_text(int verdict) {
  if (verdict == kNegativeSerialNumber) return "a certificate has a negative serial number";
  if (verdict == kUnsupportedKey)
    return "a certificate's key is too weak, or of an unsupported type";
  return X509_verify_cert_error_string(verdict);
}

}  // namespace keelson::http
