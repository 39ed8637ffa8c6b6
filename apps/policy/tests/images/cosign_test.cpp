#include "apps/policy/registry/tests/real_registry.h"

// The commands, on images that the real cosign has signed in the real crane's registry.
namespace keelson::policy::registry {
namespace {

class SignedByCosign : public ::testing::Test {
 protected:
  static std::optional<RealRegistry>& shared() {
    static std::optional<RealRegistry> registry;
    return registry;
  }
  static void TearDownTestSuite() { shared().reset(); }

  void SetUp() override {
    SKIP_WITHOUT_IMAGE_TOOLS();
    if (shared()) return;
    RealRegistry& registry = shared().emplace();
    for (const char* tag : {"tagged", "bundled", "unsigned"}) registry.push(tag);
    const std::string scan = registry.folder().write("scan.json", R"({"critical":0})");
    registry.cosign({"sign"}, "tagged");
    registry.cosign({"sign"}, "bundled", true);
    registry.cosign({"attest", "--type=https://example.com/scan", "--predicate", scan}, "tagged");
  }

  static std::string policy_with(std::string_view rule) {
    return shared()->folder().write(
        "policy.yaml",
        fmt::format(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: images}}, "
            "spec: {{validationFailureAction: Enforce, rules: [{{name: check, match: {{any: "
            "[{{resources: {{kinds: [Pod]}}}}]}}, {}}}]}}}}",
            rule));
  }
  static std::string attestors() {
    return fmt::format(
        "attestors: [{{entries: [{{keys: {{publicKeys: {}, rekor: {{ignoreTlog: true}}}}}}]}}]",
        shared()->quoted_key());
  }
  static std::string verifying(std::string_view fields) {
    return policy_with(fmt::format("verifyImages: [{{imageReferences: ['*'], {}}}]", fields));
  }
  // One for each image, named after its tag.
  static std::string pods() {
    std::string text;
    for (const char* tag : {"tagged", "bundled", "unsigned"}) {
      text += fmt::format(
          "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{containers: "
          "[{{name: app, image: '{}'}}]}}}}\n",
          tag, shared()->image(tag));
    }
    return shared()->folder().write("pods.yaml", text);
  }

  static std::string keelson(std::vector<std::string> words) {
    words.insert(words.begin(), {KEELSON_BINARY, "policy"});
    const testing::Outcome done =
        testing::run(
            {.command = words, .environment = {"DOCKER_CONFIG=" + shared()->folder().path()}})
            .value();
    return done.output + done.errors;
  }
  // The Pods that the policy does not refuse.
  static std::string admitted(const std::string& policy) {
    const std::string output = keelson({"apply", policy, "-r", pods(), "--registry"});
    EXPECT_TRUE(output.contains("error: 0")) << output;
    std::vector<std::string> names = {"tagged", "bundled", "unsigned"};
    std::erase_if(names,
                  [&](const auto& name) { return output.contains("Pod/" + name + " failed"); });
    return join(names, " ");
  }
};

TEST_F(SignedByCosign, EachTypeFindsItsOwnSignatures) {
  EXPECT_EQ(admitted(verifying(attestors())), "tagged");
  EXPECT_EQ(admitted(verifying("type: SigstoreBundle, " + attestors())), "bundled");
}

TEST_F(SignedByCosign, AttestationsMeetTheirConditions) {
  const auto with_critical = [](int count) {
    return verifying(fmt::format(
        "attestations: [{{type: 'https://example.com/scan', {}, conditions: [{{all: [{{key: "
        "'{{{{ critical }}}}', operator: Equals, value: {}}}]}}]}}]",
        attestors(), count));
  };
  EXPECT_EQ(admitted(with_critical(0)), "tagged");
  EXPECT_EQ(admitted(with_critical(1)), "");
}

TEST_F(SignedByCosign, MetadataNeedsTheFlag) {
  const std::string policy = policy_with(
      "context: [{name: data, imageRegistry: {reference: '{{ "
      "request.object.spec.containers[0].image "
      "}}'}}], validate: {deny: {conditions: {all: [{key: '{{ length(data.manifest.layers) }}-{{ "
      "data.identifier }}', operator: Equals, value: 1-bundled}]}}}");
  EXPECT_EQ(admitted(policy), "tagged unsigned");
  EXPECT_TRUE(keelson({"apply", policy, "-r", pods()}).contains("pass: 0, fail: 0"));
}

TEST_F(SignedByCosign, ExplainTellsOfEachSignatureAndTestRunsSuites) {
  const std::string output = keelson({"apply", verifying(attestors()), "-r", pods(), "--explain"});
  EXPECT_TRUE(output.contains("signature 1 of 1 in the tag .sig: verified: signed with the key"))
      << output;
  EXPECT_TRUE(output.contains(".sig: there is none; cosign 3's bundles need")) << output;

  shared()->folder().write(
      "kyverno-test.yaml",
      "{name: images, policies: [policy.yaml], resources: [pods.yaml], results: ["
      "{policy: images, rule: check, kind: Pod, resources: [tagged], result: pass},"
      "{policy: images, rule: check, kind: Pod, resources: [unsigned], result: fail}]}");
  const std::string tested = keelson({"test", shared()->folder().path(), "--registry"});
  EXPECT_TRUE(tested.contains("tests passed and 0 tests failed")) << tested;
}

}  // namespace
}  // namespace keelson::policy::registry
