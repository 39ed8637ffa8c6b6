#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <vector>

#include "keelson/base/text.h"
#include "keelson/base/time.h"

// Keys, CAs and requests for the tests of signers, made with OpenSSL and none of the code under
// test. Text is PEM.
namespace keelson::pki {

template <class T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Fields = std::vector<std::pair<std::string, std::string>>;

inline void require(bool has_succeeded) {
  if (!has_succeeded) fatal("OpenSSL has failed in a test");
}

inline std::string text_of(auto write) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  require(write(out.get()) == 1);
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

template <class T, auto kFree>
Owned<T, kFree> from_pem(const std::string& pem, auto read) {
  const Owned<BIO, BIO_free> in(BIO_new_mem_buf(pem.c_str(), -1));
  Owned<T, kFree> parsed(read(in.get(), nullptr, nullptr, nullptr));
  require(parsed != nullptr);
  return parsed;
}
inline auto read_key(const std::string& pem) {
  return from_pem<EVP_PKEY, EVP_PKEY_free>(pem, PEM_read_bio_PrivateKey);
}
inline auto read_x509(const std::string& pem) {
  return from_pem<X509, X509_free>(pem, PEM_read_bio_X509);
}

// "RSA", "ED25519", or a curve such as "P-256".
inline std::string make_key(const std::string& kind, std::size_t rsa_bits = 2048) {
  const auto generate = [&] {
    if (kind == "RSA") return EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", rsa_bits);
    if (kind == "ED25519") return EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
    return EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", kind.c_str());
  };
  const Owned<EVP_PKEY, EVP_PKEY_free> key(generate());
  // kubeadm writes the traditional forms, and Ed25519 has none.
  const auto write =
      kind == "ED25519" ? PEM_write_bio_PrivateKey : PEM_write_bio_PrivateKey_traditional;
  return text_of(
      [&](BIO* out) { return write(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

inline void add_attribute(X509_NAME* name, const std::string& field, std::string_view value,
                          int type = V_ASN1_UTF8STRING) {
  require(X509_NAME_add_entry_by_txt(name, field.c_str(), type,
                                     reinterpret_cast<const unsigned char*>(value.data()),
                                     static_cast<int>(value.size()), -1, 0) == 1);
}

// Extensions are as in openssl.cnf. `edit` is called before it is signed.
inline std::string make_request(const std::string& key_pem, const Fields& subject,
                                const Fields& extensions = {}, void (*edit)(X509_REQ*) = nullptr,
                                int attribute = NID_ext_req) {
  const auto key = read_key(key_pem);
  const Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  for (const auto& [field, value] : subject)
    add_attribute(X509_REQ_get_subject_name(request.get()), field, value);
  X509_EXTENSIONS* list = sk_X509_EXTENSION_new_null();
  for (const auto& [name, text] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf(nullptr, nullptr, name.c_str(), text.c_str());
    require(extension != nullptr && sk_X509_EXTENSION_push(list, extension) > 0);
  }
  require(extensions.empty() || X509_REQ_add_extensions_nid(request.get(), list, attribute) == 1);
  sk_X509_EXTENSION_pop_free(list, X509_EXTENSION_free);
  if (edit != nullptr) edit(request.get());
  require(X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
          X509_REQ_sign(request.get(), key.get(), nullptr) > 0);
  return text_of([&](BIO* out) { return PEM_write_bio_X509_REQ(out, request.get()); });
}

inline std::string make_authority(const std::string& key_pem, const std::string& name,
                                  Timestamp not_after) {
  const auto key = read_key(key_pem);
  const Owned<X509, X509_free> made(X509_new());
  X509* authority = made.get();
  X509_set_version(authority, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(authority), 1);
  ASN1_TIME_set(X509_getm_notBefore(authority), 0);
  ASN1_TIME_set(X509_getm_notAfter(authority), not_after.time_since_epoch() / 1s);
  add_attribute(X509_get_subject_name(authority), "CN", name);
  X509_set_issuer_name(authority, X509_get_subject_name(authority));
  for (const auto& [id, text] : {std::pair(NID_basic_constraints, "critical,CA:TRUE"),
                                 std::pair(NID_subject_key_identifier, "0A:0B:0C:0D")}) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, id, text));
    require(X509_add_ext(authority, extension.get(), -1) == 1);
  }
  require(X509_set_pubkey(authority, key.get()) == 1 &&
          X509_sign(authority, key.get(), nullptr) > 0);
  return text_of([&](BIO* out) { return PEM_write_bio_X509(out, authority); });
}

inline bool is_signed_by(const std::string& certificate, const std::string& authority) {
  return X509_verify(read_x509(certificate).get(), X509_get0_pubkey(read_x509(authority).get())) ==
         1;
}

inline Timestamp time_of(const ASN1_TIME* time) {
  std::tm fields{};
  require(ASN1_TIME_to_tm(time, &fields) == 1);
  return Timestamp(std::chrono::seconds(::timegm(&fields)));
}

// Its algorithm, issuer, subject and extensions, as `openssl x509 -text` shows them, on one line.
inline std::string describe(const X509* certificate) {
  constexpr unsigned long kLeftOut = X509_FLAG_NO_HEADER | X509_FLAG_NO_VERSION |
                                     X509_FLAG_NO_SERIAL | X509_FLAG_NO_VALIDITY |
                                     X509_FLAG_NO_PUBKEY | X509_FLAG_NO_SIGDUMP;
  const Owned<X509, X509_free> copy(X509_dup(certificate));
  const std::string text =
      text_of([&](BIO* out) { return X509_print_ex(out, copy.get(), XN_FLAG_ONELINE, kLeftOut); });
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(text), '\n')) lines.emplace_back(trim(line));
  return join(lines, " ");
}

}  // namespace keelson::pki
