#include "apps/controller_manager/identity/certificates/signer.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/identity/certificates/request.h"

namespace keelson::controller_manager::identity {
namespace {

// For clients whose clocks are behind.
constexpr Duration kBackdating = 5min;
constexpr Duration kShortestLife = 10min;
// From this life on, the backdating counts as a part of it.
constexpr Duration kLongLife = 8h;

struct SignerSettings {
  Authorities authorities;
  Duration longest;
};

bool awaits_certificate(const Object& csr) {
  return !is_issued(csr) && !condition_of(csr, "Denied") && !condition_of(csr, "Failed");
}

Duration life_of(const Object& csr, Duration longest) {
  const auto spec = Csr(csr).spec();
  const std::chrono::seconds wanted(spec.expiration_seconds());
  if (!spec.has_expiration_seconds() || wanted.count() > longest / 1s) return longest;
  return std::max<Duration>(wanted, kShortestLife);
}

Plan refusal(const Object& csr, const Error& why) {
  return Plan().replace(
      csr, with_true_condition(csr, "Failed", "SignerValidationFailure", why.message()), "status");
}

Result<Plan> reconcile_signing(const Object& csr, View& view, const SignerSettings& settings) {
  if (!awaits_certificate(csr)) return Plan();
  const std::optional<CsrCondition> approved = condition_of(csr, "Approved");
  if (!approved || approved->status() != "True") return Plan().waiting_for("approval");
  const std::string_view signer = Csr(csr).spec().signer_name();
  const auto source = settings.authorities.find(signer);
  if (source == settings.authorities.end())
    return Plan().waiting_for(fmt::format("another program to sign for {}", quote(signer)));
  const Result<CertificateRequest> request = checked_request(csr);
  if (!request) return refusal(csr, request.error());

  const CertificateAuthority authority = source->second();
  const Timestamp time = view.time();
  if (time >= authority.not_after()) {
    return fail("the CA of {} expired at {}", signer, format_timestamp(authority.not_after()));
  }
  Duration life = life_of(csr, settings.longest);
  if (life >= kLongLife) life -= kBackdating;
  const Result<std::string> certificate =
      authority.issue(*request, {.usages = usages_of(csr),
                                 .not_before = time - kBackdating,
                                 .not_after = time + std::min(life, authority.not_after() - time)});
  if (!certificate && certificate.error().reason() == "Invalid")
    return refusal(csr, certificate.error());
  if (!certificate) return certificate.error();
  // The write names the version that was read, so it fails if that request has been replaced.
  return Plan().replace(csr, csr.with({"status", "certificate"}, encode_base64(*certificate)),
                        "status");
}

}  // namespace

Controller csr_signer(Authorities authorities, Duration longest) {
  return {.name = "csrsigning",
          .resource = Csr::resource(),
          .reconcile =
              ObjectReconciler(reconcile_signing, SignerSettings{std::move(authorities), longest}),
          .wanted = awaits_certificate,
          .concurrency = 20,
          .caches = {{.query = {.resource = Csr::resource()}}}};
}

}  // namespace keelson::controller_manager::identity
