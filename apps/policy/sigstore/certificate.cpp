#include "apps/policy/sigstore/certificate.h"

#include <openssl/x509v3.h>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxCertificateBytes = 64U << 10U;

X509* decode_certificate(X509** /*unused*/, const unsigned char** at, long size) {
  return reinterpret_cast<X509*>(decode_without_keys(at, size, X509_it()));
}

std::string distinguished_name(const X509_NAME* name) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  X509_NAME_print_ex(out.get(), name, 0, XN_FLAG_RFC2253);
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return size > 0 ? std::string(text, static_cast<std::size_t>(size)) : std::string();
}

}  // namespace

Result<> Validity::check(Timestamp time, std::string_view what) const {
  if (time < start) {
    return fail("{} was not valid at {}, but only from {}", what, format_timestamp(time),
                format_timestamp(start));
  }
  if (time > end) {
    return fail("{} was not valid at {}, but only until {}", what, format_timestamp(time),
                format_timestamp(end));
  }
  return {};
}

Result<Certificate> Certificate::parse(std::string_view der) {
  if (der.size() > kMaxCertificateBytes) return Error("a certificate is larger than 64 KiB");
  const std::shared_ptr<X509> x509 = from_der<decode_certificate, X509_free>(der);
  // Asking for the flags also fills OpenSSL's cache of extensions, before any thread shares it.
  if (!x509 || (X509_get_extension_flags(x509.get()) & EXFLAG_INVALID) != 0) {
    return Error("a certificate is malformed");
  }
  KEELSON_TRY(PublicKey key, PublicKey::from_info(X509_get_X509_PUBKEY(x509.get())));
  KEELSON_TRY(const Timestamp start, time_of(X509_get0_notBefore(x509.get())));
  KEELSON_TRY(const Timestamp end, time_of(X509_get0_notAfter(x509.get())));
  return Certificate({x509, std::string(der), std::move(key), {start, end}});
}

Result<std::vector<Certificate>> Certificate::parse_all(std::span<const std::string> ders) {
  std::vector<Certificate> certificates;
  for (const std::string& der : ders) {
    KEELSON_TRY(Certificate certificate, parse(der));
    certificates.push_back(std::move(certificate));
  }
  return certificates;
}

Result<std::vector<Certificate>> Certificate::parse_pem(std::string_view pem, std::size_t limit) {
  KEELSON_TRY(const std::vector<std::string> ders, certificates_in_pem(pem, limit));
  return parse_all(ders);
}

Result<Certificate> Certificate::with_openssl_key() const {
  if (X509_get0_pubkey(openssl()) != nullptr) return *this;
  Parsed whole = *parsed_;
  whole.x509 = from_der<d2i_X509, X509_free>(der());
  if (!whole.x509) return Error("a certificate is malformed");
  X509_get_extension_flags(whole.x509.get());
  return Certificate(std::move(whole));
}

std::string Certificate::signed_part_without(int extension_nid) const {
  const auto copy = from_der<decode_certificate, X509_free>(der());
  if (!copy) return {};
  X509_EXTENSION_free(
      X509_delete_ext(copy.get(), X509_get_ext_by_NID(copy.get(), extension_nid, -1)));
  return to_der(i2d_re_X509_tbs, copy.get());
}

std::string Certificate::subject() const {
  return distinguished_name(X509_get_subject_name(openssl()));
}

std::string Certificate::issuer() const {
  return distinguished_name(X509_get_issuer_name(openssl()));
}

std::string Certificate::describe() const {
  // Fulcio leaves the subject empty.
  const std::string name = subject();
  return name.empty() ? "the signing certificate" : "the certificate " + quote(name);
}

bool Certificate::names_as_issuer(const Certificate& other) const {
  return X509_NAME_cmp(X509_get_issuer_name(openssl()), X509_get_subject_name(other.openssl())) ==
         0;
}

bool Certificate::is_signed_by(const Certificate& other) const {
  return X509_verify(openssl(), other.key().openssl()) == 1;
}

bool Certificate::has_critical(int extension_nid) const {
  const int at = X509_get_ext_by_NID(openssl(), extension_nid, -1);
  return at >= 0 && X509_EXTENSION_get_critical(X509_get_ext(openssl(), at)) == 1;
}

Result<std::vector<std::string>> certificates_in_pem(std::string_view pem, std::size_t limit) {
  KEELSON_TRY(std::vector<PemBlock> blocks, decode_pem(pem, limit));
  std::vector<std::string> ders;
  for (PemBlock& block : blocks) {
    if (block.label != "CERTIFICATE") {
      return fail("a PEM block is a {}, and not a certificate", quote(block.label));
    }
    ders.push_back(std::move(block.der));
  }
  return ders;
}

}  // namespace keelson::policy::sigstore
