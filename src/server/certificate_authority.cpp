#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/server/signing.h"

#include "src/server/openssl.h"

namespace keelson {
namespace x509 {
namespace {

struct Usage {
  std::string_view name;
  int extension;
  std::string_view openssl_name;
};

// In the order in which Go writes them.
constexpr auto kUsages = std::to_array<Usage>({
    {"signing", NID_key_usage, "digitalSignature"},
    {"digital signature", NID_key_usage, "digitalSignature"},
    {"content commitment", NID_key_usage, "nonRepudiation"},
    {"key encipherment", NID_key_usage, "keyEncipherment"},
    {"data encipherment", NID_key_usage, "dataEncipherment"},
    {"key agreement", NID_key_usage, "keyAgreement"},
    {"cert sign", NID_key_usage, "keyCertSign"},
    {"crl sign", NID_key_usage, "cRLSign"},
    {"encipher only", NID_key_usage, "encipherOnly"},
    {"decipher only", NID_key_usage, "decipherOnly"},
    {"any", NID_ext_key_usage, SN_anyExtendedKeyUsage},
    {"server auth", NID_ext_key_usage, SN_server_auth},
    {"client auth", NID_ext_key_usage, SN_client_auth},
    {"code signing", NID_ext_key_usage, SN_code_sign},
    {"email protection", NID_ext_key_usage, SN_email_protect},
    {"s/mime", NID_ext_key_usage, SN_email_protect},
    {"ipsec end system", NID_ext_key_usage, SN_ipsecEndSystem},
    {"ipsec tunnel", NID_ext_key_usage, SN_ipsecTunnel},
    {"ipsec user", NID_ext_key_usage, SN_ipsecUser},
    {"timestamping", NID_ext_key_usage, SN_time_stamp},
    {"ocsp signing", NID_ext_key_usage, SN_OCSP_sign},
    {"microsoft sgc", NID_ext_key_usage, SN_ms_sgc},
    {"netscape sgc", NID_ext_key_usage, SN_ns_sgc},
});

bool add_usages(X509* certificate, int extension, const std::vector<std::string>& usages) {
  std::vector<std::string> names;
  for (const Usage& usage : kUsages) {
    if (usage.extension != extension || std::ranges::count(usages, usage.name) == 0) continue;
    if (names.empty() || names.back() != usage.openssl_name) names.emplace_back(usage.openssl_name);
  }
  const std::string text = (extension == NID_key_usage ? "critical," : "") + join(names, ",");
  return names.empty() || add_extension(certificate, nullptr, extension, text.c_str());
}

// As in Go, the values of one attribute share a set. Naming the type of string lifts OpenSSL's
// limit of 64 characters, which the user of a Node with a long name exceeds.
bool add_attribute(X509_NAME* name, int attribute, std::span<const std::string> values) {
  return std::ranges::all_of(values, [&](const std::string& value) {
    const int size = static_cast<int>(value.size());
    const bool is_printable =
        !value.contains('\0') &&
        ASN1_PRINTABLE_type(unsigned_data(value), size) == V_ASN1_PRINTABLESTRING;
    return X509_NAME_add_entry_by_NID(
               name, attribute, is_printable ? V_ASN1_PRINTABLESTRING : V_ASN1_UTF8STRING,
               unsigned_data(value), size, -1, &value == values.data() ? 0 : -1) == 1;
  });
}

bool add_subject(X509_NAME* name, const CertificateSubject& subject) {
  const auto unless_empty = [](const std::string& text) {
    return std::span(&text, text.empty() ? 0 : 1);
  };
  return add_attribute(name, NID_countryName, subject.countries) &&
         add_attribute(name, NID_stateOrProvinceName, subject.provinces) &&
         add_attribute(name, NID_localityName, subject.localities) &&
         add_attribute(name, NID_streetAddress, subject.streets) &&
         add_attribute(name, NID_postalCode, subject.postal_codes) &&
         add_attribute(name, NID_organizationName, subject.organizations) &&
         add_attribute(name, NID_organizationalUnitName, subject.units) &&
         add_attribute(name, NID_commonName, unless_empty(subject.common_name)) &&
         add_attribute(name, NID_serialNumber, unless_empty(subject.serial_number));
}

bool append_names(GENERAL_NAMES* names, int type, const std::vector<std::string>& values) {
  return std::ranges::all_of(values, [&](const std::string& value) {
    Handle<ASN1_STRING> text(
        ASN1_STRING_type_new(type == GEN_IPADD ? V_ASN1_OCTET_STRING : V_ASN1_IA5STRING));
    if (!text || ASN1_STRING_set(text.get(), value.data(), static_cast<int>(value.size())) != 1)
      return false;
    GENERAL_NAME* name = GENERAL_NAME_new();
    if (name == nullptr) return false;
    GENERAL_NAME_set0_value(name, type, text.release());
    return sk_GENERAL_NAME_push(names, name) > 0;
  });
}

bool add_alternative_names(X509* certificate, const CertificateRequest& request) {
  const Handle<GENERAL_NAMES> names(GENERAL_NAMES_new());
  if (!names || !append_names(names.get(), GEN_DNS, request.dns_names) ||
      !append_names(names.get(), GEN_EMAIL, request.email_addresses) ||
      !append_names(names.get(), GEN_IPADD, request.ip_addresses) ||
      !append_names(names.get(), GEN_URI, request.uris)) {
    return false;
  }
  // RFC 5280 makes the extension critical where it is all that names the subject.
  const int is_critical = X509_NAME_entry_count(X509_get_subject_name(certificate)) == 0 ? 1 : 0;
  return sk_GENERAL_NAME_num(names.get()) == 0 ||
         X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), is_critical,
                           X509V3_ADD_DEFAULT) == 1;
}

bool add_authority_key_id(X509* certificate, X509* issuer) {
  return X509_get0_subject_key_id(issuer) == nullptr ||
         X509_NAME_cmp(X509_get_subject_name(certificate), X509_get_subject_name(issuer)) == 0 ||
         add_extension(certificate, issuer, NID_authority_key_identifier, "keyid");
}

}  // namespace
}  // namespace x509

struct CertificateAuthority::State {
  x509::Handle<X509> certificate;
  x509::Handle<EVP_PKEY> key;
  x509::Algorithm algorithm;
};

Result<CertificateAuthority> CertificateAuthority::parse(std::string_view certificate,
                                                         std::string_view key) {
  const x509::ErrorsCleared cleared;
  const x509::Handle<BIO> reader = x509::reader_of(certificate);
  State state{.certificate = x509::next_certificate(reader)};
  if (!state.certificate) return fail("there is no certificate in PEM");
  if (x509::next_certificate(reader)) return fail("there must be one certificate, not a chain");
  KEELSON_TRY(state.key, x509::private_key_in(key));
  KEELSON_TRY(state.algorithm, x509::algorithm_of(state.key.get()));
  if (X509_check_private_key(state.certificate.get(), state.key.get()) != 1)
    return fail("the key does not belong to the certificate");
  return CertificateAuthority(std::make_shared<const State>(std::move(state)));
}

Timestamp CertificateAuthority::not_after() const {
  return x509::timestamp_of(X509_get0_notAfter(state_->certificate.get()));
}

Result<std::string> CertificateAuthority::issue(const CertificateRequest& request,
                                                const CertificateTerms& terms) const {
  for (const std::string& usage : terms.usages) {
    if (std::ranges::count(x509::kUsages, usage, &x509::Usage::name) == 0)
      return Error(fmt::format("the usage {} is unknown", quote(usage)), "Invalid");
  }
  const x509::ErrorsCleared cleared;
  const unsigned char* der = x509::unsigned_data(request.public_key);
  const x509::Handle<EVP_PKEY> key(
      d2i_PUBKEY(nullptr, &der, static_cast<long>(request.public_key.size())));
  const x509::Handle<X509> owned(X509_new());
  X509* certificate = owned.get();
  X509* issuer = state_->certificate.get();
  const bool is_made =
      key && x509::begin_certificate(certificate, key.get(), terms.not_before, terms.not_after) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
      x509::add_subject(X509_get_subject_name(certificate), request.subject) &&
      x509::add_usages(certificate, NID_key_usage, terms.usages) &&
      x509::add_usages(certificate, NID_ext_key_usage, terms.usages) &&
      x509::add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
      x509::add_authority_key_id(certificate, issuer) &&
      x509::add_alternative_names(certificate, request) &&
      X509_sign(certificate, state_->key.get(), state_->algorithm.digest) > 0;
  if (!is_made) return fail("OpenSSL cannot make a certificate (error {:x})", ERR_peek_error());
  return x509::pem_of(certificate);
}

Result<CertificateValidity> certificate_validity(std::string_view pem) {
  const x509::ErrorsCleared cleared;
  const x509::Handle<X509> certificate = x509::next_certificate(x509::reader_of(pem));
  if (!certificate) return fail("there is no certificate in PEM");
  return CertificateValidity{x509::timestamp_of(X509_get0_notBefore(certificate.get())),
                             x509::timestamp_of(X509_get0_notAfter(certificate.get()))};
}

}  // namespace keelson
