#include "src/server/x509.h"

#include <arpa/inet.h>

#include <array>

#include "keelson/base/text.h"

#include "src/server/openssl.h"

namespace keelson::x509 {
namespace {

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
  return identity.key && begin_certificate(certificate, identity.key.get(), from, until) &&
         X509_NAME_add_entry_by_NID(
             X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1;
}

bool sign(const Identity& subject, const Identity& issuer,
          std::initializer_list<std::pair<int, const char*>> extensions) {
  X509* certificate = subject.certificate.get();
  for (const auto& [id, text] : extensions) {
    if (!add_extension(certificate, issuer.certificate.get(), id, text)) return false;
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
  KEELSON_TRY(const Handle<EVP_PKEY> secret, private_key_in(key));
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
