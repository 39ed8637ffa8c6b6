#include "apps/controller_manager/identity/certificates/request.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"

namespace keelson::controller_manager::identity {
namespace {

// The messages of these checks end up in the condition Failed, and are kube-controller-manager's.

Result<> check_node_group(const CertificateRequest& request) {
  if (request.subject.organizations == std::vector<std::string>{"system:nodes"}) return {};
  return fail("subject organization is not system:nodes");
}

Result<> check_node_user(const CertificateRequest& request) {
  if (request.subject.common_name.starts_with("system:node:")) return {};
  return fail("subject common name does not begin with system:node:");
}

Result<> check_none(const std::vector<std::string>& names, std::string_view type) {
  if (names.empty()) return {};
  return fail("{} subjectAltNames are not allowed", type);
}

// Only an RSA key can encipher, so that usage is optional.
Result<> check_kubelet_usages(const Object& csr, const std::string& purpose) {
  const std::vector<std::string> listed = usages_of(csr);
  std::set<std::string> usages(listed.begin(), listed.end());
  usages.emplace("key encipherment");
  const std::set<std::string> wanted = {"digital signature", "key encipherment", purpose};
  if (usages == wanted) return {};
  return fail("usages did not match [{}]", join(std::vector(wanted.begin(), wanted.end()), " "));
}

Result<> check_kubelet_client(const Object& csr, const CertificateRequest& request) {
  KEELSON_CHECK(check_node_group(request));
  KEELSON_CHECK(check_none(request.dns_names, "DNS"));
  KEELSON_CHECK(check_none(request.email_addresses, "Email"));
  KEELSON_CHECK(check_none(request.ip_addresses, "IP"));
  KEELSON_CHECK(check_none(request.uris, "URI"));
  KEELSON_CHECK(check_node_user(request));
  return check_kubelet_usages(csr, "client auth");
}

Result<> check_kubelet_serving(const Object& csr, const CertificateRequest& request) {
  KEELSON_CHECK(check_node_group(request));
  if (request.dns_names.empty() && request.ip_addresses.empty())
    return fail("DNS or IP subjectAltName is required");
  KEELSON_CHECK(check_none(request.email_addresses, "Email"));
  KEELSON_CHECK(check_none(request.uris, "URI"));
  KEELSON_CHECK(check_kubelet_usages(csr, "server auth"));
  return check_node_user(request);
}

Result<> check_api_client(const Object& csr) {
  const std::vector<std::string> usages = usages_of(csr);
  for (const std::string& usage : usages) {
    if (usage != "client auth" && usage != "digital signature" && usage != "key encipherment")
      return fail("invalid usage for client certificate: {}", usage);
  }
  if (std::ranges::count(usages, "client auth") > 0) return {};
  return fail("missing required usage for client certificate: client auth");
}

Result<> check_signers_rules(const Object& csr, const CertificateRequest& request) {
  const std::string_view signer = Csr(csr).spec().signer_name();
  if (signer == kKubeletClientSigner) return check_kubelet_client(csr, request);
  if (signer == "kubernetes.io/kubelet-serving") return check_kubelet_serving(csr, request);
  if (signer == "kubernetes.io/kube-apiserver-client") return check_api_client(csr);
  if (signer == "kubernetes.io/legacy-unknown") return {};
  return fail("{} is not a built-in signer", quote(signer));
}

}  // namespace

std::optional<CsrCondition> condition_of(const Object& csr, std::string_view type) {
  for (const CsrCondition condition : Csr(csr).status().conditions()) {
    if (condition.type() == type) return condition;
  }
  return std::nullopt;
}

bool is_issued(const Object& csr) { return !Csr(csr).status().certificate().empty(); }

Object with_true_condition(const Object& csr, std::string_view type, std::string_view reason,
                           std::string_view message) {
  const Value condition =
      Value::map({{"type", type}, {"status", "True"}, {"reason", reason}, {"message", message}});
  return csr.with({"status", "conditions"},
                  Csr(csr).status().conditions().value().appended(condition));
}

std::vector<std::string> usages_of(const Object& csr) {
  std::vector<std::string> usages;
  for (const std::string_view usage : Csr(csr).spec().usages()) usages.emplace_back(usage);
  return usages;
}

Result<CertificateRequest> checked_request(const Object& csr) {
  const Result<std::string> pem = decode_base64(Csr(csr).spec().request());
  Result<CertificateRequest> request = pem ? CertificateRequest::parse(*pem) : pem.error();
  if (!request) return request.error().within("spec.request is malformed");
  KEELSON_CHECK(check_signers_rules(csr, *request));
  return request;
}

}  // namespace keelson::controller_manager::identity
