#include "keelson/testing/http.h"

#include "apps/policy/registry/tests/service_fixture.h"

// Registries that lie, that are down or slow, and that send without end.
namespace keelson::policy::registry {
namespace {

using Faults = ImageServiceTest;

class EndlessBody : public http::Body::Source {
 public:
  Task<Result<std::string_view>> read() override { co_return std::string_view(piece_); }

 private:
  std::string piece_ = std::string(64U << 10U, ' ');
};

TEST_F(Faults, BytesThatDoNotHashToTheirDigestAreRefused) {
  const Value other = registry_.put_image("v2", "second");
  const Value layer = sign();
  registry_.blobs[std::string(layer["digest"].as_string())].back() = ' ';
  EXPECT_HAS(outcome(signed_query()), "error: digest mismatch");

  registry_.manifests[digest().text()] = registry_.manifests["v2"];
  EXPECT_HAS(outcome({.want = Want::metadata, .image = pinned(image_)}), "digest mismatch");

  registry_.intercept = [&](const Seen&) -> Reply {
    return http::Response{.headers = {{"docker-content-digest", digest().text()}},
                          .body = registry_.manifests["v2"]};
  };
  EXPECT_HAS(outcome(by_tag()), "digest mismatch");
}

TEST_F(Faults, ASignatureOfAnotherImageDoesNotCount) {
  const sigstore::Digest other = sigstore::Digest::of("other");
  registry_.attach(image_, sigstore().sign(other, with_key()));
  registry_.refer(
      image_, MockRegistry::kBundle, MockRegistry::kBundle,
      sigstore().bundle(other, sigstore::kCosignSignPredicate, Value::map(), with_key()));
  EXPECT_HAS(outcome(signed_query(Attestor::Format::cosign_or_bundle)),
             "fail: no matching signatures: ");
}

TEST_F(Faults, WhatIsMissingFailsAndWhatIsDownIsAnError) {
  EXPECT_HAS(outcome({.image = registry_.host() + "/app:v9"}), "fail: image tag not found: ");
  EXPECT_EQ(outcome(signed_query()), "fail: no signatures found");
  EXPECT_HAS(outcome({.image = fmt::format("127.0.0.1:{}/app", testing::free_port())}), "error: ");
  registry_.intercept = [](const Seen&) -> Reply { return http::Response{.status = 500}; };
  EXPECT_HAS(outcome(signed_query()), "error: GET ");

  int busy = 1;
  registry_.intercept = [&](const Seen&) -> Reply {
    return busy-- > 0 ? Reply(http::Response{.status = 503}) : std::nullopt;
  };
  EXPECT_EQ(outcome(by_tag()), "pass");
}

TEST_F(Faults, ASilentRegistryRunsOutOfTime) {
  options_.timeout = 50ms;
  registry_.silent_on = "/";
  EXPECT_HAS(outcome(by_tag()), "no answer within 50ms");
}

TEST_F(Faults, WhatIsSilentHoldsUpNothingElse) {
  registry_.silent_on = "/v2/slow/";
  Scope waiting;
  const auto wait = [](ImageService* asked, ImageQuery query) -> Task<> {
    (void)co_await asked->answer(std::make_shared<ImageQuery>(std::move(query)));
  };
  for (int i = 0; i < 50; ++i) {
    waiting.spawn(wait(&service(), {.image = fmt::format("{}/slow:{}", registry_.host(), i)}));
  }
  sign();
  EXPECT_EQ(outcome(signed_query()), "pass");
  EXPECT_EQ(waiting.size(), 50);

  // Nor does a silent signature beside a good one.
  image_ = registry_.put_image("v2", "second");
  registry_.silent_on = registry_.attach(image_, {.payload = "slow"})["digest"].as_string();
  sign();
  EXPECT_EQ(outcome(signed_query()), "pass");
}

TEST_F(Faults, EndlessAnswersAndRedirectsEnd) {
  sign();
  std::string endless = "/manifests/";
  registry_.intercept = [&](const Seen& seen) -> Reply {
    if (!seen.target.contains(endless)) return std::nullopt;
    return http::Response{.body = http::Body(std::make_unique<EndlessBody>())};
  };
  EXPECT_HAS(outcome(by_tag()), "longer than 4194304 bytes");
  endless = "/blobs/";
  EXPECT_HAS(outcome(signed_query()), "the answer is longer than");

  registry_.intercept = [](const Seen& seen) -> Reply {
    if (seen.target == "/v2/") return std::nullopt;
    return http::Response{.status = 302, .headers = {{"location", seen.target}}};
  };
  EXPECT_HAS(outcome(by_tag()), "more than 5 redirects");

  registry_.intercept = [](const Seen& seen) -> Reply {
    return http::Response{.headers = {{"link", fmt::format("<{}>; rel=\"next\"", seen.target)}},
                          .body = to_json(MockRegistry::index_of({}))};
  };
  EXPECT_HAS(outcome(signed_query(Attestor::Format::bundle)), "more than 20 pages");
}

// Whoever may push can cause each of these, so they are failures, which no failurePolicy forgives.
TEST_F(Faults, TooManyOrTooLargeSignaturesAreNotFetched) {
  const Value layer = sign();
  const std::string tag = tag_for(digest()) + ".sig";
  const auto publish = [&](std::size_t count, std::size_t size) {
    registry_.put_manifest(
        Value::map({{"layers", Value::array(std::vector(count, layer.with("size", size)))}}), tag);
  };
  publish(1, kMaxBlobBytes + 1);
  EXPECT_HAS(outcome(signed_query()), "fail: layer size 10485761 exceeds");
  publish(kMaxSignatureLayers + 1, 1);
  EXPECT_EQ(outcome(signed_query()), "fail: " + tag + " has more than 500 layers");
  registry_.referrers[digest().text()].assign(kMaxOpenedReferrers + 1,
                                              image_.with("artifactType", MockRegistry::kBundle));
  EXPECT_HAS(outcome(signed_query(Attestor::Format::bundle)),
             "fail: failed to fetch referrers: too many");
  EXPECT_EQ(registry_.count("/blobs/"), 0);

  publish(1, 1);
  EXPECT_HAS(outcome(signed_query()), "fail: GET ");
  registry_.manifests[tag] = registry_.manifests["v1"] = R"({"layers": [{"digest": "md5:0"}]})";
  EXPECT_HAS(outcome(signed_query()), "fail: the manifest sha256-");
  EXPECT_HAS(outcome(by_tag()), "fail: the manifest v1");
}

TEST_F(Faults, AStrangersCertificateFailsThoughRekorIsDown) {
  const sigstore::TestSigstore stranger(wall_clock());
  ImageQuery query = signed_query();
  query.attestor = {.identities = {{.subject = "me@example.com"}},
                    .rekor_url = fmt::format("http://127.0.0.1:{}", testing::free_port()),
                    .trusted_root = sigstore().trusted_root_json()};
  registry_.attach(image_, stranger.sign(digest(), {.subject = "me@example.com", .log = false}));
  EXPECT_HAS(outcome(query), "fail: no matching signatures: ");
  registry_.attach(image_, sigstore().sign(digest(), {.log = false}));
  EXPECT_HAS(outcome(query), "fail: subject mismatch");
  registry_.attach(image_, sigstore().sign(digest(), {.subject = "me@example.com", .log = false}));
  EXPECT_HAS(outcome(query), "error: Rekor: ");
}

TEST_F(Faults, ARegistrysWordsReachNoMessageUnlessTheyArePlain) {
  registry_.intercept = [](const Seen&) -> Reply {
    return MockRegistry::refusal(403, "DENIED\n\x1b[2J");
  };
  EXPECT_TRUE(outcome(by_tag()).contains("manifests/v1: unexpected status code 403"));
}

}  // namespace
}  // namespace keelson::policy::registry
