#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/identity/certificates/approver.h"
#include "apps/controller_manager/identity/certificates/cleaner.h"
#include "apps/controller_manager/identity/certificates/signer.h"
#include "apps/controller_manager/identity/role_aggregation/controller.h"
#include "apps/controller_manager/identity/tokens/account_tokens.h"
#include "apps/controller_manager/identity/tokens/bootstrap.h"
#include "apps/controller_manager/identity/tokens/legacy_cleaner.h"

namespace keelson::controller_manager {
namespace identity {
namespace {

Made make_csr_signer(const Settings& settings) {
  KEELSON_TRY(Authorities authorities, settings.identity.authorities);
  if (authorities.empty()) return {};
  const Duration longest = settings.identity.signing_duration;
  if (longest <= 0s) return fail("--cluster-signing-duration must be positive");
  return std::vector{csr_signer(std::move(authorities), longest)};
}

Made make_account_token_controller(const Settings& settings) {
  KEELSON_TRY(const std::optional<TokenSigner> signer, settings.identity.token_signer);
  if (!signer) return {};
  return std::vector{account_token_controller(*signer, settings.root_ca)};
}

Made make_legacy_token_cleaner(const Settings& settings) {
  const Duration period = settings.identity.legacy_token_clean_up_period;
  if (period <= 0s) return fail("--legacy-service-account-token-clean-up-period must be positive");
  return std::vector{legacy_token_cleaner(period)};
}

}  // namespace
}  // namespace identity

std::vector<Descriptor> identity_descriptors() {
  return {
      {.name = {"certificatesigningrequest-approving-controller", "csrapproving"},
       .service_account = "certificate-controller",
       .event_source = "certificate-controller",
       .workqueue = "certificate",
       .make = from<identity::csr_approver>},
      {.name = {"certificatesigningrequest-signing-controller", "csrsigning"},
       .service_account = "certificate-controller",
       .event_source = "certificate-controller",
       .workqueue = "certificate",
       .make = identity::make_csr_signer},
      {.name = {"certificatesigningrequest-cleaner-controller", "csrcleaner"},
       .service_account = "certificate-controller",
       .event_source = "certificate-controller",
       .make = from<identity::csr_cleaner>},
      {.name = {"serviceaccount-token-controller", "serviceaccount-token"},
       .event_source = "tokens-controller",
       .workqueue = "serviceaccount_tokens_secret",
       .workers_flag = "concurrent-serviceaccount-token-syncs",
       .workers = 5,
       .make = identity::make_account_token_controller},
      {.name = {"legacy-serviceaccount-token-cleaner-controller",
                "legacy-service-account-token-cleaner"},
       .service_account = "legacy-service-account-token-cleaner",
       .event_source = "legacy-service-account-token-cleaner",
       .make = identity::make_legacy_token_cleaner},
      {.name = {"bootstrap-signer-controller", "bootstrapsigner"},
       .service_account = "bootstrap-signer",
       .event_source = "bootstrap-signer",
       .workqueue = "bootstrap_signer_queue",
       .make = from<identity::bootstrap_signer>,
       .is_on_by_default = false},
      {.name = {"token-cleaner-controller", "tokencleaner"},
       .service_account = "token-cleaner",
       .event_source = "token-cleaner",
       .workqueue = "token_cleaner",
       .make = from<identity::bootstrap_token_cleaner>,
       .is_on_by_default = false},
      {.name = {"clusterrole-aggregation-controller", "clusterrole-aggregation"},
       .service_account = "clusterrole-aggregation-controller",
       .event_source = "clusterrole-aggregation-controller",
       .workqueue = "ClusterRoleAggregator",
       .make = from<identity::role_aggregation_controller>,
       .field_manager = "clusterrole-aggregation-controller"},
  };
}

}  // namespace keelson::controller_manager
