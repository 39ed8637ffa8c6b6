#include <gtest/gtest.h>

#include "keelson/testing/folder.h"

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/identity/certificates/cleaner.h"
#include "apps/controller_manager/identity/certificates/request.h"
#include "apps/controller_manager/identity/tokens/account_tokens.h"
#include "apps/controller_manager/identity/tokens/bootstrap.h"
#include "apps/controller_manager/identity/tokens/legacy_cleaner.h"
#include "apps/controller_manager/tests/objects.h"
#include "src/server/tests/pki.h"

namespace keelson::controller_manager::identity {
namespace {

using test::patched;
using test::yaml;

Timestamp noon() { return parse_timestamp("2025-03-01T12:00:00Z").value(); }

const std::string& any_key() {
  static const std::string kKey = pki::make_key("P-256");
  return kKey;
}

// For the first of the objects.
Result<Plan> plan_of(const Controller& controller, const std::vector<Object>& objects,
                     Value memory = {}) {
  View view = View::of(objects, controller.caches, std::move(memory), {.time = noon()});
  if (const auto* by_key = std::get_if<KeyReconciler>(&controller.reconcile))
    return (*by_key)(objects[0].key(), view);
  return std::get<ObjectReconciler>(controller.reconcile)(
      view.get(controller.resource, objects[0].key()).value(), view);
}

std::string steps_of(const Result<Plan>& plan) {
  if (!plan) return plan.error().message();
  std::vector<std::string> steps;
  for (const Write& write : plan->writes()) steps.push_back(write.describe());
  for (const std::string& wait : plan->waits()) steps.push_back("waits for " + wait);
  for (const Event& event : plan->events()) steps.push_back(event.reason);
  return join(steps, ", ");
}

Object approved_request(std::string_view patch = "{}") {
  const Object csr(yaml(R"(
    {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: r},
     spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth]},
     status: {conditions: [{type: Approved, status: "True"}]}})"));
  return patched(
      csr.with({"spec", "request"}, encode_base64(pki::make_request(any_key(), {{"CN", "a"}}))),
      patch);
}

class Signing : public ::testing::Test {
 protected:
  Signing() { replace_authority(noon() + 24h * 1000); }

  void replace_authority(Timestamp not_after) {
    const std::string key = pki::make_key("P-256");
    authority_ = pki::make_authority(key, "ca", not_after);
    files_ = {folder_.write("ca.crt", authority_), folder_.write("ca.key", key)};
  }

  static Result<std::vector<Controller>> made(IdentitySettings identity,
                                              std::vector<std::string> names = {"csrsigning"}) {
    KEELSON_CHECK(identity.complete());
    return make_controllers({.controllers = std::move(names), .identity = std::move(identity)});
  }
  Controller signer() const { return made({.signing_files = files_}).value().front(); }

  static std::string certificate_from(const Controller& controller, std::string_view patch = "{}") {
    const Plan plan = plan_of(controller, {approved_request(patch)}).value();
    return decode_base64(plan.writes().at(0).patch["status"]["certificate"].as_string()).value();
  }

  testing::TemporaryFolder folder_;
  std::string authority_;
  IdentitySettings::SigningFiles files_;
};

TEST_F(Signing, LifeIsTheLeastOfTheRequestTheFlagAndTheAuthority) {
  const auto life = [&](std::string_view patch) {
    const auto certificate = pki::read_x509(certificate_from(signer(), patch));
    EXPECT_EQ(pki::time_of(X509_get0_notBefore(certificate.get())), noon() - 5min);
    return pki::time_of(X509_get0_notAfter(certificate.get())) - noon();
  };
  EXPECT_EQ(life("{}"), 8760h - 5min);
  EXPECT_EQ(life("{spec: {expirationSeconds: 2147483647}}"), 8760h - 5min);
  EXPECT_EQ(life("{spec: {expirationSeconds: 28800}}"), 8h - 5min);
  EXPECT_EQ(life("{spec: {expirationSeconds: 28799}}"), 8h - 1s);
  EXPECT_EQ(life("{spec: {expirationSeconds: 1}}"), 10min);
  replace_authority(noon() + 1h);
  EXPECT_EQ(life("{}"), 1h);
  replace_authority(noon());
  EXPECT_EQ(steps_of(plan_of(signer(), {approved_request()})),
            "the CA of kubernetes.io/kube-apiserver-client expired at 2025-03-01T12:00:00Z");
}

TEST_F(Signing, FollowsItsFilesAndKeepsTheLastWholePair) {
  const Controller controller = signer();
  replace_authority(noon() + 24h);
  EXPECT_TRUE(pki::is_signed_by(certificate_from(controller), authority_));
  folder_.write("ca.key", any_key());
  EXPECT_TRUE(pki::is_signed_by(certificate_from(controller), authority_));
  const std::string next = pki::make_authority(any_key(), "next", noon() + 24h);
  folder_.write("ca.crt", next);
  EXPECT_TRUE(pki::is_signed_by(certificate_from(controller), next));
}

TEST_F(Signing, ALateCertificateIsNotCleanedUpAtOnce) {
  const Object csr =
      approved_request(
          R"({status: {conditions: [{type: Approved, lastUpdateTime: "2025-01-01T00:00:00Z"}]}})")
          .with({"status", "certificate"}, encode_base64(certificate_from(signer())));
  EXPECT_EQ(steps_of(plan_of(csr_cleaner(), {csr})),
            "waits for the time to delete it, at 2025-03-01T12:55:00Z");
}

TEST_F(Signing, AMalformedRequestFailsWithItsReason) {
  const Plan plan = plan_of(signer(), {approved_request("{spec: {request: bm8=}}")}).value();
  EXPECT_EQ(plan.writes().at(0).patch["status"]["conditions"][1], yaml(R"(
    {type: Failed, status: "True", reason: SignerValidationFailure, message:
     "spec.request is malformed: there is no PEM block of the type CERTIFICATE REQUEST"})"));
}

TEST_F(Signing, OnlyTheSignersThatHaveFilesSign) {
  const Controller controller = made({.own_signing_files = {{{}, files_}}}).value().front();
  EXPECT_EQ(steps_of(plan_of(controller, {approved_request()})),
            R"(waits for another program to sign for "kubernetes.io/kube-apiserver-client")");
  EXPECT_EQ(steps_of(plan_of(signer(), {approved_request("{status: null}")})),
            "waits for approval");
}

TEST_F(Signing, WrongFlagsAreNamedAndKeysAreNotQuoted) {
  const auto refusal = [](IdentitySettings identity, std::string name = "csrsigning") {
    return made(std::move(identity), {std::move(name)}).error().message();
  };
  EXPECT_TRUE(
      refusal({.signing_files = files_, .own_signing_files = {{files_}}})
          .starts_with("--cluster-signing-kube-apiserver-client-cert-file cannot be given"));
  EXPECT_TRUE(refusal({.own_signing_files = {{{}, {}, {.key = files_.key}}}})
                  .starts_with("--cluster-signing-kubelet-serving-cert-file and"));
  EXPECT_EQ(refusal({.signing_files = {files_.key, files_.key}}),
            fmt::format("--cluster-signing-cert-file and -key-file: {0} with {0}: there is no "
                        "certificate in PEM",
                        files_.key));
  EXPECT_EQ(refusal({.service_account_key_file = files_.certificate}, "serviceaccount-token"),
            "--service-account-private-key-file: there is no unencrypted key in PEM");
  EXPECT_TRUE(made({.signing_files = {"missing", "missing"}}, {"csrapproving"}));
}

TEST(CsrCleaner, DeletesEachKindOfRequestInItsTime) {
  const auto steps = [](const Object& csr) { return steps_of(plan_of(csr_cleaner(), {csr})); };
  const auto answered = [](std::string_view type, Duration ago) {
    return approved_request().with(
        {"status", "conditions"},
        Value::array(
            {Value::map({{"type", type}, {"lastUpdateTime", format_timestamp(noon() - ago)}})}));
  };
  const auto with_certificate = [](const Object& csr, Timestamp not_after) {
    return csr.with({"status", "certificate"},
                    encode_base64(pki::make_authority(any_key(), "a", not_after)));
  };
  const std::string deletes = "delete CertificateSigningRequest r";
  const std::string waits = "waits for the time to delete it, at 2025-03-01T12:01:00Z";
  for (const char* type : {"Denied", "Failed"}) {
    EXPECT_EQ(steps(answered(type, 61min)), deletes);
    EXPECT_EQ(steps(answered(type, 59min)), waits);
  }
  EXPECT_EQ(steps(answered("Approved", 48h)), "");
  EXPECT_EQ(steps(with_certificate(answered("Approved", 61min), noon() + 1h)), deletes);
  EXPECT_EQ(steps(with_certificate(answered("Approved", 1min), noon() + 1min)), waits);
  EXPECT_EQ(steps(approved_request(
                R"({metadata: {creationTimestamp: "2025-02-28T12:01:00Z"}, status: null})")),
            waits);
}

Object token_secret(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
     metadata: {namespace: a, name: t, uid: t1, creationTimestamp: "2020-01-01T00:00:00Z",
                annotations: {kubernetes.io/service-account.name: x}},
     data: {note: aGk=}})")),
                 patch);
}

Object listing_account() {
  return Object(yaml(R"({apiVersion: v1, kind: ServiceAccount,
                         metadata: {namespace: a, name: x, uid: x1}, secrets: [{name: t}]})"));
}

TEST(AccountTokens, ADryRunShowsNoTokenAndNoCacheHoldsOne) {
  const Controller controller = account_token_controller(*TokenSigner::parse(any_key()), "");
  const std::string steps = steps_of(plan_of(controller, {token_secret(), listing_account()}));
  EXPECT_TRUE(steps.contains(R"json("data":{"namespace":"(hidden)","token":"(hidden)"})json"))
      << steps;
  EXPECT_EQ(steps_of(plan_of(controller, {token_secret("{immutable: true}"), listing_account()})),
            "ImmutableToken");
  for (const Controller& each :
       {controller, legacy_token_cleaner(1h), bootstrap_signer(), bootstrap_token_cleaner()}) {
    for (const CacheOptions& cache : each.caches)
      EXPECT_TRUE(cache.query.resource != resources::secrets() || cache.fields.has_only_metadata());
  }
}

std::vector<Object> legacy_cluster(std::string_view labels, std::string_view since = "2020-01-01") {
  return {token_secret(fmt::format("{{metadata: {{labels: {{{}}}}}}}", labels)), listing_account(),
          Object::make(resources::config_maps(), "kube-system",
                       "kube-apiserver-legacy-service-account-token-tracking")
              .with({"data", "since"}, since)};
}

TEST(LegacyTokenCleaner, CountsWholeDaysFromTheLastUseAndFromTheInvalidation) {
  const auto steps = [](std::string_view labels, std::string_view since = "2020-01-01") {
    return steps_of(plan_of(legacy_token_cleaner(24h), legacy_cluster(labels, since)));
  };
  const std::string used = "kubernetes.io/legacy-token-last-used: ";
  const std::string invalid = "kubernetes.io/legacy-token-invalid-since: ";
  EXPECT_EQ(steps(used + "'2025-02-27'"),
            R"(update Secret a/t {"metadata":{"labels":)"
            R"({"kubernetes.io/legacy-token-invalid-since":"2025-03-01"}}})");
  EXPECT_EQ(steps(used + "'2025-02-28'"),
            "waits for the time to invalidate it, at 2025-03-02T00:00:00Z");
  EXPECT_EQ(steps("", "2025-02-28"),
            "waits for the time to invalidate it, at 2025-03-02T00:00:00Z");
  EXPECT_EQ(steps(invalid + "'2025-02-27'"), "delete Secret a/t");
  EXPECT_EQ(steps(invalid + "'2025-02-28'"),
            "waits for the time to delete it, at 2025-03-02T00:00:00Z");
  EXPECT_TRUE(steps(used + "lately").ends_with("to be a date"));
  EXPECT_EQ(steps("", ""), "waits for the API server to track the use of tokens");
}

TEST(LegacyTokenCleaner, FindsThePodThatUsesATokenAmongMany) {
  const auto steps = [](std::string_view spec) {
    std::vector<Object> objects = legacy_cluster("");
    for (int number = 100; number < 350; ++number) {
      const std::string name = fmt::format("p{}", number);
      objects.push_back(Object::make(resources::pods(), "a", name).with({"metadata", "uid"}, name));
    }
    objects.back() = objects.back().with({"spec"}, yaml(spec));
    Plan plan;
    for (int run = 0; run < 3; ++run) {
      EXPECT_TRUE(plan.writes().empty());
      plan = plan_of(legacy_token_cleaner(24h), objects, plan.memory().value_or(Value())).value();
    }
    return steps_of(plan);
  };
  for (const char* spec :
       {"{volumes: [{secret: {secretName: t}}]}", "{imagePullSecrets: [{name: t}]}",
        "{volumes: [{projected: {sources: [{secret: {name: t}}]}}]}",
        "{volumes: [{csi: {nodePublishSecretRef: {name: t}}}]}",
        "{initContainers: [{envFrom: [{secretRef: {name: t}}]}]}",
        "{containers: [{env: [{valueFrom: {secretKeyRef: {name: t}}}]}]}"}) {
    EXPECT_EQ(steps(spec), "waits for the end of the Pod p349, which uses it") << spec;
  }
  EXPECT_TRUE(steps("{volumes: [{name: t, configMap: {name: t}}]}").starts_with("update Secret"));
}

TEST(BootstrapTokenCleaner, DeletesOnlyWhatHasCertainlyExpired) {
  const auto steps = [](std::string_view expiration) {
    const Object token = Object::make(resources::secrets(), "kube-system", "bootstrap-token-abcdef")
                             .with({"type"}, "bootstrap.kubernetes.io/token")
                             .with({"data", "expiration"}, encode_base64(expiration));
    return steps_of(plan_of(bootstrap_token_cleaner(), {token}));
  };
  EXPECT_EQ(steps("2025-03-01T12:59:00+01:00"), "delete Secret kube-system/bootstrap-token-abcdef");
  EXPECT_EQ(steps("2025-03-01T12:01:00Z"), "waits for its expiration, at 2025-03-01T12:01:00Z");
  EXPECT_TRUE(steps("9999-12-31T23:59:59Z").starts_with("waits for its expiration"));
  EXPECT_EQ(steps("tomorrow"), "InvalidExpiration");
  EXPECT_EQ(steps(""), "");
}

}  // namespace
}  // namespace keelson::controller_manager::identity
