#include "apps/policy/engine/verify/signed_manifest.h"

#include "apps/policy/engine/gzip.h"
#include "apps/policy/engine/tests/scripted_registry.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kSignedDeployment = R"(
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 1, template: {spec: {containers: [{name: c, image: nginx}]}}})";

std::string packed(std::string_view bytes) { return gzip(bytes, 1U << 20U).value(); }

std::string tar_of(std::string_view name, std::string_view content) {
  std::string header(512, '\0');
  header.replace(0, name.size(), name).replace(124, 11, fmt::format("{:011o}", content.size()));
  return header.append(content).append(1024 + 512 - (content.size() % 512), '\0');
}

class SignedManifests : public ::testing::Test, protected ScriptedRegistry {
 protected:
  static Value signed_object(const std::string& message, std::string_view key = "1") {
    return parse_yaml(kSignedDeployment)
        .value()
        .with({"metadata", "annotations"},
              Value::map({{"cosign.sigstore.dev/message", encode_base64(packed(message))},
                          {"cosign.sigstore.dev/signature", "AAAA"},
                          {"cosign.sigstore.dev/signature_1",
                           encode_base64(scripted_key(key) + message)}}));
  }

  std::string judge(const Value& given, const std::string& more = "",
                    const std::string& spec = "") {
    return review(
        {enforcing_policy("match: {resources: {kinds: [Deployment]}}, validate: {manifests: {"
                          "attestors: [{entries: [{keys: {publicKeys: 'KEY1'}}]}], " +
                              more + "}}",
                          spec)},
        creation_of(given));
  }

  const Value good_ = signed_object(packed(tar_of("web.yaml", kSignedDeployment)));
};

TEST_F(SignedManifests, PassWithWhatTheServerFillsIn) {
  EXPECT_EQ(judge(good_),
            "pass: verified manifest signatures; manifest verification succeeded; verifiedCount 1; "
            "requiredCount 1; message singed by a valid signer: ");
  EXPECT_TRUE(judge(signed_object(std::string(kSignedDeployment))).starts_with("pass"));
  const Value stored =
      overlay(good_, scripted_yaml(R"({metadata: {uid: u, namespace: n}, status: {a: 1},
      spec: {strategy: {type: RollingUpdate}, template: {spec: {dnsPolicy: ClusterFirst, securityContext: {},
        containers: [{name: c, image: 'nginx:latest', resources: {}, imagePullPolicy: Always}]}}}})"));
  EXPECT_TRUE(judge(stored).starts_with("pass")) << judge(stored);
}

TEST_F(SignedManifests, FailWhenAnythingElseDiffers) {
  const Value scaled = good_.with({"spec", "replicas"}, 2);
  EXPECT_EQ(judge(scaled),
            "fail: manifest verification failed; verifiedCount 0; requiredCount 1; message "
            ".attestors[0].entries[0].keys: failed to verify signature. diff found; "
            R"({"items":[{"key":"spec.replicas","values":{"after":2,"before":1}}]})");
  const std::string ignoring = "ignoreFields: [{fields: [spec.replicas], objects: [{kind: ";
  EXPECT_TRUE(judge(scaled, ignoring + "Deployment}]}]").starts_with("pass"));
  EXPECT_TRUE(judge(scaled, ignoring + "Pod}]}]").starts_with("fail"));
  for (const char* change :
       {"metadata: {labels: {status: x}}", "metadata: {name: other}", "spec: {rules: [{}]}",
        "spec: {template: {spec: {securityContext: {runAsUser: 0}}}}"}) {
    EXPECT_TRUE(judge(overlay(good_, scripted_yaml(change))).contains("diff found")) << change;
  }
  EXPECT_TRUE(judge(good_.without({"metadata", "annotations"})).ends_with("message not found"));
  EXPECT_TRUE(judge(good_, "annotationDomain: example.com").ends_with("message not found"));
}

TEST_F(SignedManifests, WithAWrongSignatureAreNeverForgiven) {
  const Value strangers = signed_object(std::string(kSignedDeployment), "2");
  EXPECT_TRUE(judge(strangers).starts_with("error: error occurred during manifest verification"));
  EXPECT_TRUE(judge(strangers, "", "failurePolicy: Ignore").starts_with("fail"));
}

TEST_F(SignedManifests, ExpandOnlySoFar) {
  const std::string bomb = packed(std::string(kMaxSignedManifestBytes + 1, '\0'));
  EXPECT_EQ(unpack_annotation(encode_base64(bomb)).error().reason(), kGzipTooLarge);
  EXPECT_EQ(read_signed_manifests(bomb).error().reason(), kGzipTooLarge);
  EXPECT_EQ(read_signed_manifests(packed(tar_of("a.yaml", "kind: A").replace(124, 3, "777")))
                .error()
                .message(),
            "tar: a file has a wrong size");
}

TEST_F(SignedManifests, RefuseByNameWhatIsNotSupported) {
  EXPECT_TRUE(judge(good_, "dryRun: {enable: true}").contains(".dryRun.enable: is not supported"));
  EXPECT_TRUE(judge(good_, "repository: r.io/a").contains(".repository: is not supported"));
}

}  // namespace
}  // namespace keelson::policy
