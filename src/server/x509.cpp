#include "src/server/x509.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "keelson/base/text.h"

namespace keelson::x509 {
namespace {

struct Free {
  void operator()(ASN1_STRING* each) const { ASN1_STRING_free(each); }
  void operator()(BIGNUM* each) const { BN_free(each); }
  void operator()(BIO* each) const { BIO_free(each); }
  void operator()(EVP_PKEY* each) const { EVP_PKEY_free(each); }
  void operator()(GENERAL_NAMES* each) const { GENERAL_NAMES_free(each); }
  void operator()(X509* each) const { X509_free(each); }
  void operator()(X509_EXTENSION* each) const { X509_EXTENSION_free(each); }
};
template <class T>
using Handle = std::unique_ptr<T, Free>;

// What is left in OpenSSL's queue of errors would be blamed on this thread's next TLS call.
struct ErrorsCleared {
  ~ErrorsCleared() { ERR_clear_error(); }
};

// Without this, OpenSSL asks the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

Handle<BIO> reader_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return Handle<BIO>(
      BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

Handle<X509> next_certificate(const Handle<BIO>& reader) {
  return Handle<X509>(PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr));
}

template <class Write>
std::string written(Write write) {
  const Handle<BIO> out(BIO_new(BIO_s_mem()));
  write(out.get());
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string pem_of(const X509* certificate) {
  return written([certificate](BIO* out) { PEM_write_bio_X509(out, certificate); });
}

// "Never" is written as the year 9999, which a Timestamp cannot hold.
Timestamp timestamp_of(const ASN1_TIME* time) {
  std::tm fields{};
  ASN1_TIME_to_tm(time, &fields);
  fields.tm_year = std::clamp(fields.tm_year, 70, 300);
  return Timestamp(std::chrono::seconds(::timegm(&fields)));
}

std::string address_text(const ASN1_OCTET_STRING* address) {
  const int length = ASN1_STRING_length(address);
  if (length != 4 && length != 16) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(length == 4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(address), text.data(),
              text.size());
  return text.data();
}

CertificateInfo info_of(const X509* certificate) {
  CertificateInfo info{.pem = pem_of(certificate),
                       .not_before = timestamp_of(X509_get0_notBefore(certificate)),
                       .not_after = timestamp_of(X509_get0_notAfter(certificate))};
  const Handle<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    int type = 0;
    const auto* name = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), index), &type));
    if (type == GEN_IPADD) info.hosts.push_back(address_text(name));
    if (type == GEN_DNS) {
      info.hosts.emplace_back(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name)),
                              static_cast<std::size_t>(ASN1_STRING_length(name)));
    }
  }
  return info;
}

Result<std::string> alternative_names(std::span<const std::string> hosts) {
  if (hosts.empty()) return fail("a certificate needs a host");
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    const std::string name = canonical_host(host);
    if (Handle<ASN1_OCTET_STRING>(a2i_IPADDRESS(name.c_str()))) {
      names.push_back("IP:" + name);
    } else if (!name.empty() &&
               name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_*") ==
                   std::string::npos) {
      names.push_back("DNS:" + name);
    } else {
      return fail("{} is neither a DNS name nor an IP address", quote(host));
    }
  }
  return join(names, ",");
}

struct Identity {
  Handle<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  Handle<X509> certificate{X509_new()};
};

bool describe(const Identity& identity, const std::string& name, Timestamp from, Timestamp until) {
  X509* certificate = identity.certificate.get();
  const Handle<BIGNUM> serial(BN_new());
  return identity.key && certificate != nullptr && serial &&
         X509_set_version(certificate, X509_VERSION_3) == 1 &&
         X509_set_pubkey(certificate, identity.key.get()) == 1 &&
         BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         ASN1_TIME_set(X509_getm_notBefore(certificate), from.time_since_epoch() / 1s) != nullptr &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), until.time_since_epoch() / 1s) != nullptr &&
         X509_NAME_add_entry_by_NID(
             X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1;
}

bool sign(const Identity& subject, const Identity& issuer,
          std::initializer_list<std::pair<int, const char*>> extensions) {
  X509* certificate = subject.certificate.get();
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, text] : extensions) {
    const Handle<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, id, text));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get())) == 1 &&
         X509_sign(certificate, issuer.key.get(), EVP_sha256()) > 0;
}

}  // namespace

std::vector<CertificateInfo> inspect(std::string_view certificates) {
  const ErrorsCleared cleared;
  const Handle<BIO> reader = reader_of(certificates);
  std::vector<CertificateInfo> all;
  while (const Handle<X509> each = next_certificate(reader)) all.push_back(info_of(each.get()));
  return all;
}

Result<CertificateInfo> inspect_pair(std::string_view certificate, std::string_view key) {
  const ErrorsCleared cleared;
  const Handle<X509> parsed = next_certificate(reader_of(certificate));
  if (!parsed) return fail("there is no certificate in PEM");
  const Handle<EVP_PKEY> secret(
      PEM_read_bio_PrivateKey(reader_of(key).get(), nullptr, no_password, nullptr));
  if (!secret) return fail("there is no unencrypted key in PEM");
  if (X509_check_private_key(parsed.get(), secret.get()) != 1) {
    return fail("the key does not belong to the certificate");
  }
  return info_of(parsed.get());
}

std::string canonical_host(const std::string& host) {
  const ErrorsCleared cleared;
  const Handle<ASN1_OCTET_STRING> address(a2i_IPADDRESS(host.c_str()));
  return address ? address_text(address.get()) : to_lower(host);
}

Result<ServingCertificate> issue(std::span<const std::string> hosts, Timestamp time,
                                 Duration lifetime) {
  const ErrorsCleared cleared;
  KEELSON_TRY(const std::string names, alternative_names(hosts));
  const Identity authority;
  const Identity server;
  const Timestamp from = time - kBackdating;
  const bool made =
      describe(authority, "keelson authority " + format_timestamp(time), from, time + lifetime) &&
      describe(server, "keelson", from, time + lifetime) &&
      sign(authority, authority,
           {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
            {NID_key_usage, "critical,keyCertSign"},
            {NID_subject_key_identifier, "hash"}}) &&
      sign(server, authority,
           {{NID_key_usage, "critical,digitalSignature"},
            {NID_ext_key_usage, "serverAuth"},
            {NID_authority_key_identifier, "keyid"},
            {NID_subject_alt_name, names.c_str()}});
  if (!made) return fail("OpenSSL cannot make a certificate (error {:x})", ERR_peek_error());
  return ServingCertificate{
      .certificate = pem_of(server.certificate.get()),
      .key = written([&server](BIO* out) {
        PEM_write_bio_PrivateKey(out, server.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
      }),
      .authorities = pem_of(authority.certificate.get()),
      .not_after = timestamp_of(X509_get0_notAfter(server.certificate.get()))};
}

}  // namespace keelson::x509
