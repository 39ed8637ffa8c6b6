#include "apps/policy/engine/tests/scripted_registry.h"

namespace keelson::policy {
namespace {

constexpr const char* kByFirstKey = "attestors: [{entries: [{keys: {publicKeys: 'KEY1'}}]}]";

Value verifying(const std::string& item, const std::string& spec = "") {
  return enforcing_policy("verifyImages: [{imageReferences: ['*.io/app:*'], " + item + "}]", spec);
}

class VerifyImages : public ::testing::Test, protected ScriptedRegistry {
 protected:
  std::string first_pass(const std::string& item, const std::string& image) {
    return review({verifying(item)}, pod_with_images({image}), {RuleType::verify_images});
  }
  Value first_image() const { return object["spec"]["containers"][std::size_t{0}]["image"]; }
};

TEST_F(VerifyImages, PinsAndAnnotatesWhatItVerified) {
  EXPECT_EQ(review({verifying(kByFirstKey)}, pod_with_images({"r.io/app:good", "other"})),
            "pass: verified image signatures for r.io/app:good\npass: image verified");
  EXPECT_EQ(first_image(), scripted_yaml("r.io/app:good@<a>"));
  EXPECT_EQ(object["metadata"]["annotations"], scripted_yaml(R"(
      kyverno.io/verify-images: '{"r.io/app@<a>":"pass"}'
      kyverno.io/verify-images-scoped: '{"version":1,"policies":{"/p":{"r":{"r.io/app@<a>":"pass"}}}}')"));
  EXPECT_TRUE(explanation.contains("for .attestors[0].entries[0].keys\n    it counts"))
      << explanation;
  EXPECT_EQ(review({verifying(kByFirstKey)}, pod_with_images({"other"})), "");
}

TEST_F(VerifyImages, PinsTheDigestThatItVerifiedThoughTheTagMoves) {
  tags["r.io/app:good"] = "bc";
  const std::string item = "attestors: [{entries: [{keys: {publicKeys: 'KEY1 KEY2'}}]}]";
  EXPECT_TRUE(first_pass(item, "r.io/app:good").starts_with("pass"));
  EXPECT_EQ(first_image(), scripted_yaml("r.io/app:good@<b>"));
  EXPECT_TRUE(first_pass(item, "r.io/app:good").starts_with("fail"));
}

TEST_F(VerifyImages, BelievesNoAnnotation) {
  review({verifying(kByFirstKey)}, pod_with_images({"r.io/app:good"}));
  const Value forged = rewrite_texts(object, [](std::string_view text) {
    return replace_all(text, scripted_digest('a'), scripted_digest('c'));
  });
  Request request = creation_of(forged);
  EXPECT_EQ(review({verifying(kByFirstKey)}, request, {RuleType::validate}),
            "fail: unverified image r.io/app@<c>");
  request.operation = Operation::update;
  request.old_object = forged;
  EXPECT_TRUE(review({verifying(kByFirstKey)}, request).starts_with("fail: failed to verify"));
  EXPECT_TRUE(
      object["metadata"]["annotations"]["kyverno.io/verify-images"].as_string().contains("fail"));
  request.old_object = forged.with({"metadata", "deletionTimestamp"}, "2025-01-01T00:00:00Z");
  EXPECT_EQ(review({verifying(kByFirstKey)}, request), "");
  request.object = pod_with_images({"r.io/app:bare"}).object;
  EXPECT_TRUE(review({verifying(kByFirstKey)}, request).starts_with("fail: failed to verify"));
}

TEST_F(VerifyImages, CountsTheEntriesOfEverySet) {
  const std::string both = "{keys: {publicKeys: 'KEY1'}}, {keys: {publicKeys: 'KEY2'}}";
  const std::string missing = "fail: failed to verify image r.io/app:good: .attestors";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"attestors: [{count: 1, entries: [" + both + "]}]", "pass"},
      {"attestors: [{entries: [" + both + "]}]",
       missing + "[0].entries[1].keys: no signatures found"},
      {"attestors: [{count: 1, entries: [{keys: {publicKeys: 'KEY2 KEY1'}}]}]", "pass"},
      {"attestors: [{entries: [{keyless: {subject: me}}]}, {entries: [{keyless: {subject: you}}]}]",
       missing + "[1].entries[0].keyless: no"},
      {"attestors: [{entries: [{attestor: {entries: [" + both + "]}}]}]",
       missing + "[0].entries[0].attestor.entries[1].keys: no"},
      {"key: 'KEY1'", "pass"},
      {"key: 'KEY2'", missing},
      {"subject: me, issuer: i", "pass"},
      {"subject: you", missing},
  };
  for (const auto& [item, wanted] : cases) {
    const std::string found = first_pass(item, "r.io/app:good");
    EXPECT_TRUE(found.starts_with(wanted)) << item << "\n" << found;
  }
}

TEST_F(VerifyImages, PassesEveryFieldOn) {
  Request request = pod_with_images({"r.io/app@<a>"});
  request.object = request.object.with({"spec", "imagePullSecrets"},
                                       scripted_yaml("[{name: own}, {name: ../other}]"));
  review({enforcing_policy(R"(verifyImages: [{image: '*', type: SigstoreBundle, useCache: false,
      repository: outer, annotations: {a: b}, imageRegistryCredentials: {secrets: [s]},
      attestors: [{entries: [{repository: inner, signatureAlgorithm: sha256, keyless: {
        subjectRegExp: s, issuerRegExp: i,
        roots: r, additionalExtensions: {e: f}, rekor: {url: u, pubkey: k, ignoreTlog: true},
        ctlog: {ignoreSCT: true, pubkey: c, tsaCertChain: t}}}]}]}])")},
         request);
  const ImageQuery wanted{
      .want = ImageQuery::Want::signatures,
      .image = "r.io/app@" + scripted_digest('a'),
      .credentials = {.secrets = {"s"}, .pod_secrets = {"shop/own"}},
      .uses_cache = false,
      .attestor = {.format = Attestor::Format::bundle,
                   .hash = "sha256",
                   .identities = {{.subject_regexp = "s", .issuer_regexp = "i"}},
                   .roots = "r",
                   .extensions = {{"e", "f"}},
                   .annotations = {{"a", "b"}},
                   .repository = "inner",
                   .rekor_url = "u",
                   .rekor_key = "k",
                   .ignores_log = true,
                   .ct_log_key = "c",
                   .ignores_sct = true,
                   .tsa_chain = "t"}};
  EXPECT_EQ(asked.at(0).name(), wanted.name());
}

TEST_F(VerifyImages, MatchesOnTheTagBeforeADigestButDoesNotSkipOnIt) {
  const std::string item = std::string("skipImageReferences: ['*:bare'], ") + kByFirstKey;
  EXPECT_EQ(review({verifying(item)}, pod_with_images({"r.io/app:bare"})),
            "skip: skipping image reference image r.io/app:bare, policy p ruleName r\n"
            "skip: image skipped, skipped images: r.io/app@<c>");
  EXPECT_TRUE(first_pass(item, "r.io/app:bare@<c>").starts_with("fail"));
  signed_by = Value();
  EXPECT_EQ(review({verifying(item)}, pod_with_images({"r.io/app:bare@<a>"}), {RuleType::validate}),
            "fail: unverified image r.io/app@<a>");
}

TEST_F(VerifyImages, LeavesOnlyWhatNobodyCanTellToTheFailurePolicy) {
  const Value lenient = verifying(kByFirstKey, "failurePolicy: Ignore");
  EXPECT_EQ(
      review({lenient}, pod_with_images({"down.io/app:1"})),
      "error: failed to update digest: failed to fetch image reference: down.io/app:1, error: "
      "connection refused\n"
      "error: failed to verify image down.io/app:1: .attestors[0].entries[0].keys: connection "
      "refused\nerror: missing digest for down.io/app:1: connection refused");
  for (const char* excuse : {"down.io/app:1@<a>", "Not An Image"}) {
    EXPECT_EQ(review({lenient}, pod_with_images({excuse, "r.io/app:x@<c>"}), {RuleType::validate}),
              "fail: unverified image r.io/app@<c>");
  }
  EXPECT_EQ(review({lenient}, pod_with_images({"r.io/app:good"}), {RuleType::validate}),
            "fail: missing digest for r.io/app:good");
}

TEST_F(VerifyImages, HoldsEveryStatementOfTheTypeToTheConditionsEachTime) {
  const auto attesting = [&](const std::string& statements, const std::string& more = "") {
    signed_by = scripted_yaml("{'<a>': {'KEY1': [" + statements + "]}}");
    return first_pass(std::string("attestations: [{name: scan, type: vuln, ") + kByFirstKey + R"(,
        conditions: [{all: [{key: '{{ found }}', operator: LessThan, value: 3, message: many},
          {key: '{{ image.tag }}{{ request.namespace }}', operator: Equals, value: goodshop}]}]}])" +
                          more,
                      "r.io/app:good");
  };
  const std::string clean = "{predicateType: vuln, predicate: {found: 1, request: {namespace: x}}}";
  const std::string failed =
      "fail: image attestations verification failed, verifiedCount: 0, requiredCount: 1, error: "
      ".attestations[0].attestors[0].entries[0].keys: ";
  EXPECT_EQ(attesting(clean), "pass: verified image attestations for r.io/app:good");
  EXPECT_EQ(attesting(clean + ", {predicateType: vuln, predicate: {found: 9}}"),
            failed + "attestation checks failed for r.io/app:good and predicate vuln: many");
  EXPECT_EQ(attesting("{predicateType: other, predicate: {found: 1}}"),
            failed + "attestions not found for predicate type vuln");
  EXPECT_TRUE(attesting("{predicateType: vuln, predicate: text}").starts_with(failed));
  EXPECT_EQ(attesting(clean, R"(, validate: {message: 'has {{ scan.found }}',
                deny: {conditions: [{key: '{{ scan.found }}', operator: Equals, value: 1}]}})"),
            "fail: validation in verifyImages failed: has 1");
  // Kyverno drops the old form of a key here, and then takes any signer.
  EXPECT_TRUE(first_pass("key: 'KEY2', attestations: [{predicateType: vuln}]", "r.io/app:good")
                  .starts_with("fail"));
  EXPECT_EQ(asked.at(asked.size() - 1).attestor.key, scripted_key("2"));
}

TEST_F(VerifyImages, ReadsKeysFromVariablesAndSecretsOfItsOwnNamespace) {
  objects = Value().with({"Secret/keys/k", "data", "cosign.pub"}, encode_base64(scripted_key("1")));
  const Value from_secret =
      verifying("attestors: [{entries: [{keys: {secret: {namespace: keys, name: k}}}]}]");
  const Request request = pod_with_images({"r.io/app:good"});
  const auto as_tenant = [](const Value& policy) {
    return policy.with("kind", "Policy").with({"metadata", "namespace"}, "shop");
  };
  EXPECT_TRUE(review({from_secret}, request).starts_with("pass"));
  EXPECT_TRUE(review({as_tenant(from_secret)}, request).contains("cannot reach namespace"));
  EXPECT_TRUE(
      review({as_tenant(verifying("key: 'KEY1', imageRegistryCredentials: {secrets: [keys/k]}"))},
             request)
          .contains("cannot reach the Secret"));
  EXPECT_TRUE(review({as_tenant(verifying(kByFirstKey))}, request).starts_with("pass"));
  EXPECT_EQ(asked.back().policy_ns, "shop");
  EXPECT_TRUE(first_pass("subject: \"{{ 'me' }}\"", "r.io/app:good").starts_with("pass"));
  EXPECT_TRUE(first_pass("subject: \"{{ request.object.x || '' }}\"", "r.io/app:good")
                  .contains("gives no text"));
}

TEST_F(VerifyImages, FindsImagesInControllersAndByExtractors) {
  const Value pod = pod_with_images({"r.io/app:good"}).object;
  const Value job = pod.with("apiVersion", "batch/v1")
                        .with("kind", "CronJob")
                        .with("spec", Value().with({"jobTemplate", "spec", "template"}, pod));
  EXPECT_TRUE(review({verifying(kByFirstKey)}, creation_of(job)).ends_with("pass: image verified"));
  const Request task =
      creation_of(scripted_yaml("{apiVersion: t.io/v1, kind: Task, metadata: {name: t}, steps: "
                                "{a/b: {run: 'r.io/app:good'}}}"));
  const std::string rule =
      "match: {resources: {kinds: [Task]}}, imageExtractors: {Task: [{path: /steps/*/run";
  review({enforcing_policy(rule + "}]}, verifyImages: [{image: '*', key: 'KEY1'}]")}, task);
  EXPECT_EQ(object["steps"]["a/b"]["run"], scripted_yaml("r.io/app:good@<a>"));
  const Value changing =
      enforcing_policy(rule + R"x(, jmesPath: "replace_all(@, 'good', 'both')"}]},
      verifyImages: [{image: '*', key: 'KEY2', mutateDigest: false, verifyDigest: false}])x");
  EXPECT_EQ(review({changing}, task),
            "pass: verified image signatures for r.io/app:both\npass: image verified");
}

TEST_F(VerifyImages, AsksAboutAllImagesAtOnceAndAboutNoMoreSignersThanItNeeds) {
  is_slow = true;
  const Value policy =
      verifying("attestors: [{count: 1, entries: [{keys: {publicKeys: 'KEY1 KEY2'}}]}]");
  for (const std::size_t wanted : {2, 2, 0}) {
    review({policy}, pod_with_images({"r.io/app:good", "r.io/app:both"}),
           {RuleType::verify_images});
    EXPECT_EQ(load(), wanted);
  }
}

TEST_F(VerifyImages, RefusesByNameWhatItCannotDo) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"failureAction: Audit", "mutateDigest must be set to false"},
      {"key: 'gcpkms://a'", ".key: KMS keys (gcpkms) are not supported"},
      {"key: /etc/key", ".key: must be a public key in PEM"},
      {"attestors: [{entries: []}]", ".attestors[0]: An entry is required"},
      {"attestors: [{entries: [{}]}]", ".entries[0]: keys, certificates, keyless, or a nested"},
      {"attestors: [{count: 2, entries: [{keyless: {}}]}]", "Count cannot exceed"},
      {"attestors: [{entries: [{keyless: {subjectRegex: a}}]}]", ".subjectRegex: unknown field"},
      {"attestors: [{entries: [{keyless: {issuerRegExp: '('}}]}]", ".issuerRegExp: "},
      {"type: Notary, key: 'KEY1'", "Keys field is not allowed for type notary"},
      {"attestations: [{type: a, conditions: [{al: []}]}]", ".conditions[0].al: unknown field"},
      {"validate: {deny: {}}", ".validate.deny: can only be used with attestations"},
  };
  for (const auto& [item, wanted] : faults) {
    const std::string found = first_pass(item, "other");
    EXPECT_TRUE(found.contains(wanted)) << item << "\n" << found;
  }
}

TEST_F(VerifyImages, ContextEntriesGiveWhatTheRegistryTells) {
  const Value policy = enforcing_policy(R"(validate: {message: '{{ data }}', deny: {}}, context: [{
      name: data, imageRegistry: {reference: '{{ request.object.spec.containers[0].image }}',
      jmesPath: '[configData.os, manifestList.schemaVersion, identifier]'}}])");
  tags["r.io/app:good@" + scripted_digest('a')] = "a";
  EXPECT_EQ(review({policy}, pod_with_images({"r.io/app:good@<a>"})),
            R"(fail: ["linux",2,"good@<a>"])");
}

TEST_F(VerifyImages, NamesANotaryEntryAsKyvernoDoes) {
  EXPECT_EQ(
      first_pass("type: Notary, attestors: [{entries: [{certificates: {cert: c}}]}]",
                 "r.io/app:bare"),
      "fail: failed to verify image r.io/app:bare: .attestors[0].entries[0]: no signatures found");
}

}  // namespace
}  // namespace keelson::policy
