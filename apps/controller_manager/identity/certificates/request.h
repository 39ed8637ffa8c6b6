#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/server/signing.h"
#include "keelson/types/certificates_v1.h"

// What the three controllers of CertificateSigningRequests read in one.
namespace keelson::controller_manager::identity {

using Csr = types::certificates_v1::CertificateSigningRequest;
using CsrCondition = types::certificates_v1::CertificateSigningRequestCondition;

inline constexpr std::string_view kKubeletClientSigner =
    "kubernetes.io/kube-apiserver-client-kubelet";

std::optional<CsrCondition> condition_of(const Object& csr, std::string_view type);
bool is_issued(const Object& csr);
// With one more condition that is true. The API server gives it its times.
Object with_true_condition(const Object& csr, std::string_view type, std::string_view reason,
                           std::string_view message);
std::vector<std::string> usages_of(const Object& csr);

// Its parsed request, or why that is malformed or against the rules of its built-in signer.
Result<CertificateRequest> checked_request(const Object& csr);

}  // namespace keelson::controller_manager::identity
