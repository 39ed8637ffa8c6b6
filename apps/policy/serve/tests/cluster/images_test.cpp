#include <future>
#include <latch>

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/registry/tests/real_registry.h"
#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kVerifications = "keelson_policy_image_verifications_total";

// For the Pods of one namespace.
std::string image_policy(std::string_view ns, std::string_view fields) {
  return fmt::format(
      "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {0}}}, spec: {{"
      "webhookTimeoutSeconds: 30, rules: [{{name: signed, match: {{any: [{{resources: {{kinds: "
      "[Pod], namespaces: [{0}]}}}}]}}, verifyImages: [{{imageReferences: ['*'], failureAction: "
      "Enforce, {1}}}]}}]}}}}",
      ns, fields);
}

std::string signed_by(const registry::RealRegistry& images) {
  return fmt::format(
      "attestors: [{{entries: [{{keys: {{publicKeys: {}, rekor: {{ignoreTlog: true}}}}}}]}}]",
      images.quoted_key());
}

std::string pod_with_images(std::string_view ns, std::string_view name,
                            const std::vector<std::string>& images,
                            std::string_view annotations = "{}") {
  std::string containers;
  for (std::size_t i = 0; i < images.size(); ++i) {
    containers += fmt::format("{{name: c{}, image: '{}'}},", i, images[i]);
  }
  return fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{namespace: {}, name: {}, annotations: {}}}, "
      "spec: {{containers: [{}]}}}}",
      ns, name, annotations, containers);
}

std::string_view image_in(const Value& pod, std::size_t index) {
  return pod.at({"spec", "containers"})[index]["image"].as_string();
}

// Returns how many of them the API server created.
int create_pods_at_once(const testing::ControlPlane& plane, const std::string& image, int count) {
  std::latch connected(count);
  const auto create_one = [&](int index) {
    testing::HttpConnection connection(
        {.port = plane.port(), .authority_file = plane.authority_file()});
    const bool is_connected = connection.send({.target = "/livez"}).has_value();
    connected.arrive_and_wait();
    const Result<testing::HttpReply> reply = connection.send(
        {.method = "POST",
         .target = "/api/v1/namespaces/signed/pods?dryRun=All",
         .headers = {"Authorization: Bearer " + plane.token(), "Content-Type: application/json"},
         .body =
             to_json(*parse_yaml(pod_with_images("signed", fmt::format("p{}", index), {image})))});
    return is_connected && reply && reply->status == 201;
  };
  std::vector<std::future<bool>> results;
  for (int i = 0; i < count; ++i) results.push_back(std::async(std::launch::async, create_one, i));
  return static_cast<int>(std::ranges::count_if(results, [](auto& one) { return one.get(); }));
}

TEST_F(Serve, ImagesAreVerifiedOnceAndByTheirDigest) {
  SKIP_WITHOUT_IMAGE_TOOLS();
  registry::RealRegistry images;
  const std::string first = images.push("v1");
  const std::string second = images.push("v2");
  const std::string stranger = images.push("unsigned");
  images.cosign({"sign"}, "v1");
  images.cosign({"sign"}, "v2");
  const std::string v1 = images.image("v1");
  const std::string unsigned_image = images.image("unsigned") + "@" + stranger;
  create_namespace("signed");
  install(image_policy("signed", signed_by(images)));
  const auto refusal_of = [](const std::string& image, std::string_view annotations = "{}") {
    return message_of(
        try_create(pod_with_images("signed", "tried", {image}, annotations), "?dryRun=All"));
  };
  EXPECT_SOON(refusal_of(unsigned_image).contains("no signatures found"));

  const std::vector<std::string> passes = {R"(result="pass")"};
  const double earlier = metric(kVerifications, passes);
  EXPECT_EQ(create_pods_at_once(cluster(), v1, 100), 100);
  EXPECT_EQ(metric(kVerifications, passes) - earlier, 1);
  const Value pod = create(pod_with_images("signed", "web", {v1, v1}));
  EXPECT_EQ(image_in(pod, 1), v1 + "@" + first);

  // A forged annotation counts for nothing.
  const std::string forged = fmt::format(
      R"({{kyverno.io/verify-images: '{{"{}/app@{}":"pass"}}'}})", images.host(), stranger);
  EXPECT_TRUE(refusal_of(unsigned_image, forged).contains("no signatures found"));

  // The tag moves after its image has been cached.
  images.push("v1");
  EXPECT_TRUE(refusal_of(v1).contains("no signatures found"));

  // An update changes one image, and the other keeps the digest that was verified.
  const auto change_to = [](const std::string& image) {
    return try_patch(
        "pods/signed/web",
        fmt::format("[{{op: replace, path: /spec/containers/1/image, value: '{}'}}]", image));
  };
  EXPECT_TRUE(message_of(change_to(unsigned_image)).contains("no signatures found"));
  const Value updated = change_to(images.image("v2")).body;
  EXPECT_EQ(image_in(updated, 0), v1 + "@" + first) << updated;
  EXPECT_EQ(image_in(updated, 1), images.image("v2") + "@" + second);

  // A scan finds a Pod that is older than its policy.
  create_namespace("scanned");
  const Value old = create(pod_with_images("scanned", "old", {unsigned_image}));
  install(image_policy("scanned", signed_by(images)));
  const std::string report =
      fmt::format("policyreports/scanned/{}", old.at({"metadata", "uid"}).as_string());
  EXPECT_SOON(to_json(get(report)["results"]).contains("no signatures found"));
  remove("pods/signed/web");
  remove("pods/scanned/old");
}

TEST_F(Serve, ACachedAttestationMeetsConditionsAgainAndRefusesNothingAlone) {
  SKIP_WITHOUT_IMAGE_TOOLS();
  registry::RealRegistry images;
  images.push("v1");
  const auto attest = [&](std::string_view result) {
    const std::string file =
        images.folder().write("scan.json", fmt::format(R"({{"result":"{}"}})", result));
    images.cosign({"attest", "--replace", "--type=https://example.com/scan", "--predicate", file},
                  "v1");
  };
  attest("old");
  create_namespace("attested");
  install(image_policy(
      "attested", fmt::format("attestations: [{{type: 'https://example.com/scan', {}, conditions: "
                              "[{{all: [{{key: '{{{{ result }}}}', operator: Equals, value: '{{{{ "
                              "request.object.metadata.name }}}}'}}]}}]}}]",
                              signed_by(images))));
  const auto refusal_of = [&](std::string_view name) {
    return message_of(
        try_create(pod_with_images("attested", name, {images.image("v1")}), "?dryRun=All"));
  };
  EXPECT_SOON(refusal_of("new").contains("attestation checks failed"));
  EXPECT_EQ(refusal_of("old"), "");
  EXPECT_TRUE(refusal_of("new").contains("attestation checks failed"));
  attest("new");
  EXPECT_EQ(refusal_of("new"), "");
}

}  // namespace
}  // namespace keelson::policy::serve
