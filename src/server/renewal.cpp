#include "src/server/renewal.h"

#include <algorithm>
#include <set>

#include "src/server/x509.h"

namespace keelson {
namespace {

// The certificate's details, if it matches its key and is valid at `time`.
std::optional<x509::CertificateInfo> usable_certificate(const StoredCertificates::Pair& pair,
                                                        Timestamp time) {
  Result<x509::CertificateInfo> info = x509::inspect_pair(pair.certificate, pair.key);
  if (!info || info->not_after <= time) return std::nullopt;
  return *std::move(info);
}

Timestamp made_at(const x509::CertificateInfo& info) { return info.not_before + x509::kBackdating; }

bool names_all(const x509::CertificateInfo& info, const std::set<std::string>& hosts) {
  return std::ranges::all_of(
      hosts, [&info](const std::string& host) { return std::ranges::count(info.hosts, host) > 0; });
}

std::string unexpired(std::string_view authorities, Timestamp time) {
  std::string kept;
  for (const x509::CertificateInfo& each : x509::inspect(authorities)) {
    if (each.not_after > time) kept += each.pem;
  }
  return kept;
}

}  // namespace

Result<StoredCertificates> renew_certificates(StoredCertificates stored,
                                              const CertificateSecret& wanted, Timestamp time) {
  stored.authorities = unexpired(stored.authorities, time);
  auto serving = usable_certificate(stored.serving, time);
  auto next = usable_certificate(stored.next, time);
  if (next &&
      (!serving || time >= made_at(*next) + (serving->not_after - made_at(*serving)) / 12)) {
    stored.serving = stored.next;
    serving = std::exchange(next, std::nullopt);
  }
  if (!next) stored.next = {};

  std::set<std::string> hosts;
  for (const std::string& host : wanted.hosts) hosts.insert(x509::canonical_host(host));
  const bool works = serving && names_all(*serving, hosts) && !stored.authorities.empty();
  if (works && (next || time < serving->not_after - (serving->not_after - made_at(*serving)) / 3)) {
    return stored;
  }
  // The hosts of the current certificate are kept. During a rolling update replicas may want
  // different names, and must not keep replacing each other's certificate.
  if (serving) hosts.insert(serving->hosts.begin(), serving->hosts.end());
  KEELSON_TRY(const ServingCertificate made,
              x509::issue(std::vector(hosts.begin(), hosts.end()), time, wanted.lifetime));
  stored.authorities += made.authorities;
  stored.next = {made.certificate, made.key};
  if (!works) stored.serving = std::exchange(stored.next, {});
  return stored;
}

}  // namespace keelson
