#include "apps/policy/sigstore/sct.h"

#include <openssl/ct.h>
#include <openssl/x509v3.h>

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr int kMaxScts = 16;

std::string_view sct_part(std::size_t (*get)(const SCT*, unsigned char**), const SCT* sct) {
  unsigned char* data = nullptr;
  const std::size_t size = get(sct, &data);
  return view_of(data, size);
}

// SCT_validate() would do this, but it takes its logs only from a file.
Result<> check_one_sct(const SCT* sct, const TrustedLog& log, const CertificatePath& path) {
  const std::string certificate = path.certificates[0].signed_part_without(NID_ct_precert_scts);
  const std::string_view extensions = sct_part(SCT_get0_extensions, sct);
  const std::uint64_t milliseconds = SCT_get_timestamp(sct);
  // Version 1 and "certificate_timestamp" are both 0, and "precert_entry" is 1.
  const std::string message = fmt::format(
      "{}{}{}{}{}{}{}{}", big_endian(0, 2), big_endian(milliseconds, 8), big_endian(1, 2),
      Digest::of(path.certificates[1].key().der()).bytes, big_endian(certificate.size(), 3),
      certificate, big_endian(extensions.size(), 2), extensions);
  if (!log.signed_this(message, sct_part(SCT_get0_signature, sct))) {
    return Error("the certificate's SCT has an invalid signature");
  }
  return log.validity.check(from_unix_seconds(static_cast<std::int64_t>(milliseconds / 1000)),
                            "the key of the certificate transparency log");
}

}  // namespace

Result<> check_sct(const CertificatePath& path, std::span<const TrustedLog> logs) {
  const Owned<STACK_OF(SCT), SCT_LIST_free> scts(static_cast<STACK_OF(SCT)*>(
      X509_get_ext_d2i(path.certificates[0].openssl(), NID_ct_precert_scts, nullptr, nullptr)));
  const int count = sk_SCT_num(scts.get());
  if (count <= 0 || path.certificates.size() < 2) {
    return Error("the certificate has no embedded SCT from a certificate transparency log");
  }
  if (count > kMaxScts) return fail("the certificate has more than {} SCTs", kMaxScts);
  Result<> outcome = Error("the certificate's SCT is from an unknown certificate transparency log");
  for (int i = 0; i < count; ++i) {
    const SCT* sct = sk_SCT_value(scts.get(), i);
    for (const TrustedLog& log : logs) {
      if (SCT_get_version(sct) != SCT_VERSION_V1 || log.id != sct_part(SCT_get0_log_id, sct)) {
        continue;
      }
      outcome = check_one_sct(sct, log, path);
      if (outcome) return outcome;
    }
  }
  return outcome;
}

}  // namespace keelson::policy::sigstore
