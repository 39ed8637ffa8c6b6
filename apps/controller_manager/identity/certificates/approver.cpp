#include "apps/controller_manager/identity/certificates/approver.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/identity/certificates/request.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::identity {
namespace {

bool awaits_automatic_approval(const Object& csr) {
  return Csr(csr).spec().signer_name() == kKubeletClientSigner && !is_issued(csr) &&
         !condition_of(csr, "Approved") && !condition_of(csr, "Denied");
}

// A review changes nothing, so a dry run sends it too.
Task<Result<bool>> requester_may_create(Client client, Object csr, std::string subresource) {
  const Resource reviews{"authorization.k8s.io", "v1", "subjectaccessreviews",
                         "SubjectAccessReview", false};
  Value spec = Value::map({{"user", Csr(csr).spec().username()},
                           {"resourceAttributes", Value::map({{"verb", "create"},
                                                              {"group", Csr::resource().group},
                                                              {"version", "*"},
                                                              {"resource", Csr::resource().plural},
                                                              {"subresource", subresource}})}});
  for (const std::string_view field : {"uid", "groups", "extra"}) {
    if (const Value* value = csr["spec"].find(field)) spec = spec.with(field, *value);
  }
  const Object question(
      Value::map({{"apiVersion", reviews.api_version()}, {"kind", reviews.kind}, {"spec", spec}}));
  const Result<Object> answer = co_await client.create(reviews, question);
  if (!answer) co_return answer.error().within("cannot review the requester's access");
  co_return answer->at({"status", "allowed"}).as_bool();
}

Plan approval(const Object& csr, std::string_view certificate) {
  const std::string message =
      fmt::format("Auto approving {} certificate after SubjectAccessReview.", certificate);
  return Plan().replace(csr, with_true_condition(csr, "Approved", "AutoApproved", message),
                        "approval");
}

Task<Result<Plan>> reconcile_approval(Key key, View view, Client client) {
  const std::optional<Object> csr = view.get(Csr::resource(), key);
  if (!csr || !awaits_automatic_approval(*csr)) co_return Plan();
  const Result<CertificateRequest> request = checked_request(*csr);
  if (!request) co_return Plan().warn(*csr, "NotAutoApproved", request.error().message());

  const std::string_view requester = Csr(*csr).spec().username();
  if (requester == request->subject.common_name) {
    KEELSON_CO_TRY(const bool may_renew,
                   co_await requester_may_create(client, *csr, "selfnodeclient"));
    if (may_renew) co_return approval(*csr, "self kubelet client");
  }
  KEELSON_CO_TRY(const bool may_join, co_await requester_may_create(client, *csr, "nodeclient"));
  if (may_join) co_return approval(*csr, "kubelet client");

  // No watch tells when an authorizer changes its mind. Waiting for as long as the request is old
  // doubles the pause each time.
  const Timestamp created =
      time_in(Csr(*csr).metadata().creation_timestamp()).value_or(Timestamp());
  co_return Plan()
      .requeue_after(std::clamp<Duration>(view.time() - created, 1s, 5min))
      .waiting_for(fmt::format(
          "the user {} to be allowed to create certificatesigningrequests/{}", quote(requester),
          requester == request->subject.common_name ? "selfnodeclient" : "nodeclient"));
}

}  // namespace

Controller csr_approver() {
  return {.name = "csrapproving",
          .resource = Csr::resource(),
          .reconcile = AsyncReconciler(reconcile_approval),
          .wanted = awaits_automatic_approval,
          .concurrency = 5,
          .caches = {{.query = {.resource = Csr::resource()}}}};
}

}  // namespace keelson::controller_manager::identity
