#include "apps/policy/engine/tests/scripted_registry.h"

namespace keelson::policy {
namespace {

Value image_policy(const std::string& expression, const std::string& spec = "") {
  const Value common = scripted_yaml(R"(
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      matchImageReferences: [{glob: "{r,down}.io/[a-c]pp*"}]
      attestors:
        - {name: one, cosign: {key: {data: "KEY1"}}}
        - {name: two, cosign: {key: {expression: "'KEY2'"}}}
        - {name: broken, cosign: {key: {expression: string(object.missing)}}}
        - {name: notary, notary: {certs: {value: authority}}}
      attestations: [{name: scan, intoto: {type: vuln}}, {name: sbom, referrer: {type: sbom}}])");
  const Value validation = Value::map({{"expression", expression}, {"message", "no"}});
  return scripted_yaml(
             "{apiVersion: policies.kyverno.io/v1, kind: ImageValidatingPolicy, metadata: {name: "
             "p}}")
      .with("spec", overlay(common, scripted_yaml("{" + spec + "}"))
                        .with("validations", Value::array({validation})));
}

constexpr const char* kAllSigned =
    "images.containers.all(i, verifyImageSignatures(i, [attestors.one]) > 0)";

class ImageValidatingPolicy : public ::testing::Test, protected ScriptedRegistry {
 protected:
  std::string judge(const std::string& expression, const std::string& image,
                    const std::string& spec = "") {
    return review({image_policy(expression, spec)}, pod_with_images({image, "other"}));
  }
};

TEST_F(ImageValidatingPolicy, PinsAndThenCountsSigners) {
  EXPECT_EQ(judge(kAllSigned, "r.io/app:good"), "pass: success");
  EXPECT_EQ(object, pod_with_images({"r.io/app:good@<a>", "other"}).object);
  EXPECT_EQ(judge(kAllSigned, "r.io/app:bare"), "fail: no");
  const std::string twice =
      "verifyImageSignatures(images.containers[0], [attestors.one, attestors.two]) == 2";
  EXPECT_EQ(judge(twice, "r.io/app:both"), "pass: success");
  EXPECT_EQ(judge(twice, "r.io/app:good"), "fail: no");
  EXPECT_TRUE(
      judge("verifyImageSignatures(images.containers[0], [attestors.broken]) > 0", "r.io/app:good")
          .contains("failed to evaluate compiled attestor: broken"));
  EXPECT_TRUE(judge(kAllSigned, "down.io/app@<a>").starts_with("error: failed to evaluate policy"));
  EXPECT_EQ(judge(kAllSigned, "r.io/app:good", "validationConfigurations: {mutateDigest: false}"),
            "fail: image r.io/app:good does not have a digest");
  EXPECT_EQ(
      judge(kAllSigned, "r.io/app:bare", "matchConditions: [{name: never, expression: 'false'}]"),
      "");
}

TEST_F(ImageValidatingPolicy, LeavesOnlyWhatNobodyCanTellToTheFailurePolicy) {
  const Value lenient = image_policy(kAllSigned, "failurePolicy: Ignore");
  const auto beside_one_that_is_down = [&](const std::string& image) {
    return review({lenient}, pod_with_images({"down.io/app:v1", image}), {RuleType::validate});
  };
  EXPECT_EQ(beside_one_that_is_down("r.io/app@<c>"), "fail: no");
  EXPECT_TRUE(beside_one_that_is_down("r.io/app@<a>").starts_with("error: "));

  const std::string by_tag = "validationConfigurations: {mutateDigest: false, verifyDigest: false}";
  EXPECT_TRUE(judge(kAllSigned, "r.io/app:later", by_tag).starts_with("error: "));
  const std::string missing =
      judge(kAllSigned, "r.io/app:later", by_tag + ", failurePolicy: Ignore");
  EXPECT_TRUE(missing.starts_with("fail: ") && missing.contains("tag not found")) << missing;
}

TEST_F(ImageValidatingPolicy, LetsNoImageEscapeByBeingPinned) {
  EXPECT_EQ(judge(kAllSigned, "r.io/app:bare", "matchImageReferences: [{glob: '*:bare'}]"),
            "fail: no");
  EXPECT_EQ(judge(kAllSigned, "r.io/app:bare",
                  "matchImageReferences: [{expression: \"ref.endsWith('bare')\"}]"),
            "fail: image r.io/app:bare does not have a digest");
}

TEST_F(ImageValidatingPolicy, GivesOnlyVerifiedPayloads) {
  signed_by = scripted_yaml(
      R"({'<a>': {authority: [{predicateType: sbom, predicate: {count: 2}}], 'KEY1': [
      {predicateType: 'https://cosign.sigstore.dev/attestation/vuln/v1', predicate: {count: 1}}],
      'KEY2': [{predicateType: other}]}})");
  const auto with = [&](const std::string& attestation, const std::string& attestor,
                        const std::string& test) {
    return judge(
        fmt::format("images.containers.all(i, verifyAttestationSignatures(i, attestations.{0}, "
                    "[attestors.{1}]) > 0 && extractPayload(i, attestations.{0}).{2})",
                    attestation, attestor, test),
        "r.io/app:good");
  };
  EXPECT_EQ(with("scan", "one", "predicate.count == 1"), "pass: success");
  EXPECT_EQ(with("sbom", "notary", "count == 2"), "pass: success");
  EXPECT_EQ(with("scan", "two", "count == 1"), "fail: no");
  EXPECT_TRUE(
      judge("extractPayload(images.containers[0], attestations.sbom).count == 2", "r.io/app:good")
          .contains("must first verify sbom"));
}

TEST_F(ImageValidatingPolicy, RequiresThatSomePolicyOfItsRankVerifiedEachImage) {
  const Value verifier = image_policy(kAllSigned);
  const Value tenants = verifier.with("kind", "NamespacedImageValidatingPolicy")
                            .with({"metadata", "namespace"}, "shop");
  const Request request = pod_with_images({"r.io/app@<a>"});
  EXPECT_EQ(review({image_policy("true"), verifier}, request), "pass: success\npass: success");
  EXPECT_EQ(review({image_policy("true"), tenants}, request),
            "fail: image r.io/app@<a> is not verified: no policy performed a signature or "
            "attestation check on it\npass: success");
  EXPECT_EQ(judge(fmt::format("!{}", kAllSigned), "r.io/app@<c>"),
            "fail: image r.io/app@<c> failed signature or attestation verification");
  EXPECT_EQ(judge("true", "r.io/app@<c>", "validationConfigurations: {required: false}"),
            "pass: success");
}

TEST_F(ImageValidatingPolicy, ReadsControllersPayloadsAndMetadata) {
  const Value pod = pod_with_images({"r.io/app:bare"}).object;
  const Value deployment = pod.with("apiVersion", "apps/v1")
                               .with("kind", "Deployment")
                               .with("spec", Value::map({{"template", pod}}));
  EXPECT_EQ(review({image_policy(kAllSigned)}, creation_of(deployment)), "fail: no");
  const Value selective =
      image_policy(kAllSigned)
          .with({"spec", "matchConstraints", "namespaceSelector"},
                scripted_yaml("matchExpressions: [{key: exempt, operator: DoesNotExist}]"));
  EXPECT_EQ(review({selective}, creation_of(deployment)), "fail: no");
  const Value of_json = image_policy(
      "images.own.all(i, image.GetMetadata(i).config.os == 'linux' && "
      "verifyImageSignatures(i, [attestors.one]) > 0)",
      "evaluation: {mode: JSON}, images: [{name: own, expression: '[object.run]'}], "
      "credentials: {secrets: [s]}, validationConfigurations: {verifyDigest: false}");
  // The signatures are those of the image whose metadata was read.
  tags["r.io/app:good"] = "ac";
  EXPECT_EQ(review({of_json}, {.object = scripted_yaml("run: r.io/app:good")}), "pass: success");
  EXPECT_EQ(asked.back().credentials.secrets, std::vector<std::string>{"s"});
}

TEST_F(ImageValidatingPolicy, HasExceptionsForObjectsAndForImages) {
  const Value exception =
      scripted_yaml(R"({apiVersion: policies.kyverno.io/v1, kind: PolicyException,
      metadata: {name: e}, spec: {policyRefs: [{name: p, kind: ImageValidatingPolicy}]}})");
  exceptions.push_back(
      compile_exception(exception.with({"spec", "images"}, Value::array({"*:bare"}))).value());
  EXPECT_EQ(judge(kAllSigned, "r.io/app:bare"), "pass: success");
  EXPECT_EQ(judge(kAllSigned, "r.io/app@<c>"), "fail: no");
  exceptions.push_back(compile_exception(exception).value());
  EXPECT_EQ(judge(kAllSigned, "r.io/app@<c>"), "skip: rule is skipped due to policy exception: e");
}

TEST_F(ImageValidatingPolicy, AsksAboutAllImagesAtOnce) {
  is_slow = true;
  for (const std::size_t wanted : {2, 0}) {
    review({image_policy(kAllSigned)}, pod_with_images({"r.io/app@<a>", "r.io/app@<b>"}));
    EXPECT_EQ(load(), wanted);
  }
}

TEST_F(ImageValidatingPolicy, RefusesByNameWhatItCannotDo) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"cosign: {key: {kms: 'awskms://a'}}", ".key.kms: KMS keys (awskms) are not supported"},
      {"cosign: {key: {}}", ".key: needs a value or an expression"},
      {"cosign: {keyless: {identities: []}}", ".identities: is required"},
      {"cosign: {}", ".cosign: needs exactly one of key, keyless and certificate"},
      {"cosign: {key: {data: 'KEY1'}, tuf: {root: {path: /a}}}",
       ".tuf.root.path: is not supported"},
  };
  for (const auto& [attestor, wanted] : faults) {
    const std::string found = judge("true", "a", "attestors: [{name: a, " + attestor + "}]");
    EXPECT_TRUE(found.contains(wanted)) << attestor << "\n" << found;
  }
}

}  // namespace
}  // namespace keelson::policy
