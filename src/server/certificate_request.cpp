// Those who approve a request read it with Go's parser, and so does the admission plugin that keeps
// the group system:masters out. That parser passes over some encodings that OpenSSL reads. A name
// in one of those must never reach a certificate, so this file takes no more than Go would see.

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/server/signing.h"

#include "src/server/openssl.h"

namespace keelson::x509 {
namespace {

Result<std::string> request_in_pem(std::string_view text) {
  constexpr std::string_view kAnyBegin = "-----BEGIN";
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE REQUEST-----";
  const std::size_t begin = text.find(kBegin);
  const std::size_t end = text.find("-----END CERTIFICATE REQUEST-----", begin + kBegin.size());
  if (begin == std::string_view::npos || end == std::string_view::npos)
    return fail("there is no PEM block of the type CERTIFICATE REQUEST");
  if (text.find(kAnyBegin) != text.rfind(kAnyBegin)) return fail("there are several PEM blocks");
  std::string body(text.substr(0, end).substr(begin + kBegin.size()));
  std::erase_if(body, [](char c) { return c == ' ' || c == '\t'; });
  return decode_base64(body);
}

// DER is the shortest encoding, so anything else has another size once it is encoded again. Unlike
// a comparison of bytes, this accepts the unsorted sets that older versions of Go wrote.
bool has_size(int encoded, std::string_view read) { return std::cmp_equal(encoded, read.size()); }

template <class T>
Handle<T> from_der(std::string_view der, T* (*decode)(T**, const unsigned char**, long),
                   int (*encode)(const T*, unsigned char**)) {
  const unsigned char* at = unsigned_data(der);
  Handle<T> decoded(decode(nullptr, &at, static_cast<long>(der.size())));
  return decoded && has_size(encode(decoded.get(), nullptr), der) ? std::move(decoded) : nullptr;
}

// OpenSSL keeps the bytes of a name as it read them, so this encodes a copy of its entries.
bool is_der(const X509_NAME* name) {
  const Handle<X509_NAME> copy(X509_NAME_new());
  int last_set = -1;
  for (int at = 0; at < X509_NAME_entry_count(name); ++at) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, at);
    const int set = X509_NAME_ENTRY_set(entry);
    if (X509_NAME_add_entry(copy.get(), entry, -1, set == last_set ? -1 : 0) != 1) return false;
    last_set = set;
  }
  return i2d_X509_NAME(copy.get(), nullptr) == i2d_X509_NAME(name, nullptr);
}

// Where the value of the next such attribute goes, or nullptr for an attribute that is left out.
std::string* place_for(int attribute, CertificateSubject& subject) {
  switch (attribute) {
    case NID_countryName:
      return &subject.countries.emplace_back();
    case NID_stateOrProvinceName:
      return &subject.provinces.emplace_back();
    case NID_localityName:
      return &subject.localities.emplace_back();
    case NID_streetAddress:
      return &subject.streets.emplace_back();
    case NID_postalCode:
      return &subject.postal_codes.emplace_back();
    case NID_organizationName:
      return &subject.organizations.emplace_back();
    case NID_organizationalUnitName:
      return &subject.units.emplace_back();
    case NID_commonName:
      return &subject.common_name;
    case NID_serialNumber:
      return &subject.serial_number;
    default:
      return nullptr;
  }
}

Result<CertificateSubject> read_subject(const X509_NAME* name) {
  constexpr unsigned long kTextTypes = B_ASN1_PRINTABLESTRING | B_ASN1_UTF8STRING |
                                       B_ASN1_IA5STRING | B_ASN1_NUMERICSTRING | B_ASN1_T61STRING |
                                       B_ASN1_BMPSTRING;
  if (!is_der(name)) return fail("the subject is not in DER");
  CertificateSubject subject;
  for (int at = 0; at < X509_NAME_entry_count(name); ++at) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, at);
    const ASN1_STRING* value = X509_NAME_ENTRY_get_data(entry);
    if ((ASN1_tag2bit(ASN1_STRING_type(value)) & kTextTypes) == 0) continue;
    std::string* place = place_for(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)), subject);
    if (place == nullptr) continue;
    unsigned char* text = nullptr;
    const int size = ASN1_STRING_to_UTF8(&text, value);
    const Handle<unsigned char> owned(text);
    if (size < 0) return fail("the subject has malformed text");
    *place = bytes_of(text, static_cast<std::size_t>(size));
  }
  return subject;
}

// The DER of the requested subjectAltName, or nothing. X509_REQ_get_extensions() would read
// Microsoft's attribute too, which Go does not.
Result<std::string> requested_names(const X509_REQ* request) {
  const int at = X509_REQ_get_attr_by_NID(request, NID_ext_req, -1);
  if (at < 0) return "";
  if (X509_REQ_get_attr_by_NID(request, NID_ext_req, at) >= 0)
    return fail("extensions are requested twice");
  const ASN1_TYPE* value = X509_ATTRIBUTE_get0_type(X509_REQ_get_attr(request, at), 0);
  if (value == nullptr) return "";
  const Handle<X509_EXTENSIONS> extensions =
      ASN1_TYPE_get(value) == V_ASN1_SEQUENCE
          ? from_der(bytes_of(value->value.sequence), d2i_X509_EXTENSIONS, i2d_X509_EXTENSIONS)
          : nullptr;
  if (!extensions) return fail("the requested extensions are malformed");
  const int names = X509v3_get_ext_by_NID(extensions.get(), NID_subject_alt_name, -1);
  if (names < 0) return "";
  if (X509v3_get_ext_by_NID(extensions.get(), NID_subject_alt_name, names) >= 0)
    return fail("subjectAltName is requested twice");
  return std::string(bytes_of(X509_EXTENSION_get_data(X509v3_get_ext(extensions.get(), names))));
}

Result<> read_names(std::string_view der, CertificateRequest& request) {
  constexpr std::string_view kMappedIpv4("\0\0\0\0\0\0\0\0\0\0\xFF\xFF", 12);
  const Handle<GENERAL_NAMES> names = from_der(der, d2i_GENERAL_NAMES, i2d_GENERAL_NAMES);
  if (!names) return fail("subjectAltName is malformed");
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), at), &type);
    if (type != GEN_DNS && type != GEN_EMAIL && type != GEN_URI && type != GEN_IPADD) continue;
    std::string_view name = bytes_of(static_cast<const ASN1_STRING*>(value));
    if (type == GEN_IPADD) {
      if (name.size() == 16 && name.starts_with(kMappedIpv4)) name.remove_prefix(12);
      if (name.size() != 4 && name.size() != 16)
        return fail("subjectAltName has an IP address of {} bytes", name.size());
      request.ip_addresses.emplace_back(name);
      continue;
    }
    if (std::ranges::any_of(name, [](unsigned char c) { return c > 0x7F; }))
      return fail("subjectAltName has {}, which is not ASCII", quote(name));
    if (type == GEN_DNS) request.dns_names.emplace_back(name);
    if (type == GEN_EMAIL) request.email_addresses.emplace_back(name);
    if (type == GEN_URI) request.uris.emplace_back(name);
  }
  return {};
}

Result<CertificateRequest> read_request(std::string_view der) {
  const ErrorsCleared cleared;
  const Handle<X509_REQ> parsed = from_der(der, d2i_X509_REQ, i2d_X509_REQ);
  if (!parsed) return fail("it is not a PKCS #10 request in DER");
  EVP_PKEY* key = X509_REQ_get0_pubkey(parsed.get());
  KEELSON_CHECK(algorithm_of(key));
  if (X509_REQ_verify(parsed.get(), key) != 1) return fail("its signature does not match its key");
  // This drops the signed bytes that OpenSSL has kept, so that they are encoded again too.
  i2d_re_X509_REQ_tbs(parsed.get(), nullptr);
  if (!has_size(i2d_X509_REQ(parsed.get(), nullptr), der)) return fail("it is not in DER");

  CertificateRequest request{.public_key = der_of(X509_REQ_get_X509_PUBKEY(parsed.get()))};
  KEELSON_TRY(request.subject, read_subject(X509_REQ_get_subject_name(parsed.get())));
  KEELSON_TRY(const std::string names, requested_names(parsed.get()));
  if (!names.empty()) KEELSON_CHECK(read_names(names, request));
  return request;
}

}  // namespace
}  // namespace keelson::x509

keelson::Result<keelson::CertificateRequest> keelson::CertificateRequest::parse(
    std::string_view pem) {
  KEELSON_TRY(const std::string der, x509::request_in_pem(pem));
  return x509::read_request(der);
}
