#include "apps/policy/registry/tests/service_fixture.h"

namespace keelson::policy::registry {
namespace {

class Verifying : public ImageServiceTest {
 protected:
  static constexpr std::string_view kScan = "https://example.com/scan";

  void put_bundle(std::string_view type, const Value& predicate, const sigstore::TestSigning& how) {
    registry_.refer(image_, MockRegistry::kBundle, MockRegistry::kBundle,
                    sigstore().bundle(digest(), type, predicate, how));
  }
  ImageQuery keyless_query() const {
    const sigstore::TestSigning usual;
    return {.want = Want::signatures,
            .image = pinned(image_),
            .attestor = {.identities = {
                             {.subject = "https://github.com/example/*", .issuer = usual.issuer}}}};
  }
  ImageQuery attested_query(Attestor::Format format) const {
    ImageQuery query = signed_query(format);
    query.want = Want::attestations;
    query.type = kScan;
    return query;
  }
  std::vector<Value> predicates(const ImageQuery& query) {
    const ImageAnswer answer = ask(query).value();
    std::vector<Value> found;
    for (const Value& statement : answer.statements.items())
      found.push_back(statement["predicate"]);
    return found;
  }
  static Value scan(int findings) { return Value::map({{"findings", findings}}); }
  void serve_tuf(const sigstore::TestTufRepository& tuf) {
    for (const auto& [path, bytes] : tuf.files) registry_.files["/tuf/" + path] = bytes;
  }
};

TEST_F(Verifying, MetadataIsThatOfLinuxOnAmd64) {
  const auto on = [&](std::string_view architecture) {
    return registry_.put_image("", architecture)
        .with("platform", Value::map({{"os", "linux"}, {"architecture", architecture}}));
  };
  const Value index =
      registry_.put_manifest(MockRegistry::index_of({on("arm64"), on("amd64")}), "v1");
  const Value metadata = ask(by_tag(Want::metadata)).value().metadata;
  EXPECT_EQ(metadata.at({"config", "config", "User"}), Value("amd64"));
  EXPECT_EQ(metadata["imageIndex"]["manifests"].size(), 2);
  EXPECT_EQ(metadata["digest"], index["digest"]);
  EXPECT_EQ(metadata["resolvedImage"].as_string(),
            fmt::format("{}/app:v1@{}", registry_.host(), index["digest"].as_string()));
  registry_.put_manifest(MockRegistry::index_of({on("arm64")}), "v1");
  EXPECT_HAS(outcome(by_tag(Want::metadata)), "no child with platform linux/amd64");
}

TEST_F(Verifying, ATagIsLookedUpEveryTimeAndADigestVerifiedOnce) {
  EXPECT_EQ(outcome(signed_query()), "fail: no signatures found");
  sign();
  EXPECT_EQ(outcome(signed_query()), "pass");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(ask(by_tag())->digest, digest().text());
  EXPECT_EQ(registry_.seen.back().method, "HEAD");

  registry_.seen.clear();
  ImageQuery query = signed_query();
  EXPECT_EQ(outcome(query), "pass");
  EXPECT_TRUE(registry_.seen.empty());
  query.attestor.key = sigstore::TestKey().public_pem();
  EXPECT_HAS(outcome(query), "fail: no matching signatures");

  const Value moved = registry_.put_image("v1", "second");
  EXPECT_EQ(ask(by_tag())->digest, moved["digest"].as_string());
  query = signed_query();
  query.image = pinned(moved);
  EXPECT_EQ(outcome(query), "fail: no signatures found");
}

TEST_F(Verifying, WithoutTheCacheARemovedSignatureIsNoticed) {
  sign();
  ImageQuery query = signed_query();
  EXPECT_EQ(outcome(query), "pass");
  registry_.manifests.erase(tag_for(digest()) + ".sig");
  query.uses_cache = false;
  EXPECT_EQ(outcome(query), "fail: no signatures found");
  EXPECT_EQ(outcome(signed_query()), "fail: no signatures found");
}

TEST_F(Verifying, AHundredAtOnceShareOneVerificationEvenWithNoCache) {
  options_.caches = false;
  sign();
  int passed = 0;
  Scope asking;
  const auto ask_one = [](ImageService* asked, ImageQuery query, int* count) -> Task<> {
    const auto reply = co_await asked->answer(std::make_shared<ImageQuery>(std::move(query)));
    if (reply && reply->answer.failure.empty()) ++*count;
  };
  for (int i = 0; i < 100; ++i) asking.spawn(ask_one(&service(), signed_query(), &passed));
  loop_.run(asking.join());
  EXPECT_EQ(passed, 100);
  EXPECT_EQ(registry_.count("/blobs/"), 1);
  EXPECT_EQ(outcome(signed_query()), "pass");
  EXPECT_EQ(registry_.count("/blobs/"), 2);
}

TEST_F(Verifying, EachFormatReadsItsOwnPlaceWithOrWithoutTheReferrersApi) {
  using enum Attestor::Format;
  for (const bool has_api : {true, false}) {
    registry_.has_referrers_api = has_api;
    image_ = registry_.put_image("v1", has_api ? "with" : "without");
    registry_.refer(image_, "application/example", "text/plain", "unrelated");
    put_bundle(sigstore::kCosignSignPredicate, Value::map(), with_key());
    EXPECT_EQ(outcome(signed_query(bundle)), "pass");
    EXPECT_EQ(outcome(signed_query(cosign_or_bundle)), "pass");
    EXPECT_EQ(outcome(signed_query(cosign)), "fail: no signatures found");
  }
}

TEST_F(Verifying, ARegistryMayLackTheReferrersApiInSeveralWays) {
  options_.caches = false;
  put_bundle(sigstore::kCosignSignPredicate, Value::map(), with_key());
  for (const int status : {200, 400, 405, 501}) {
    registry_.intercept = [&](const Seen& seen) -> Reply {
      if (!seen.target.contains("/referrers/")) return std::nullopt;
      return http::Response{.status = status, .body = std::string("<html>")};
    };
    EXPECT_EQ(outcome(signed_query(Attestor::Format::bundle)), "pass") << status;
  }
}

TEST_F(Verifying, AnAttestationThatIsTooLargeFailsOnlyItsOwnType) {
  options_.caches = false;
  const ImageQuery query = attested_query(Attestor::Format::cosign);
  const Value good =
      registry_.attach(image_, sigstore().attest(digest(), kScan, scan(1), with_key()), ".att");
  const auto add_large = [&](std::string_view type) {
    const Value large =
        good.with("size", kMaxBlobBytes + 1).with({"annotations", "predicateType"}, type);
    registry_.put_manifest(Value::map({{"layers", Value::array({large, good})}}),
                           tag_for(digest()) + ".att");
  };
  add_large("https://spdx.dev/Document");
  EXPECT_EQ(predicates(query), std::vector{scan(1)});
  add_large(kScan);
  EXPECT_HAS(outcome(query), "fail: layer size");
}

TEST_F(Verifying, ReferrersAreReadPageByPage) {
  put_bundle(sigstore::kCosignSignPredicate, Value::map(), with_key());
  registry_.intercept = [&](const Seen& seen) -> Reply {
    if (!seen.target.contains("/referrers/")) return std::nullopt;
    if (seen.target.ends_with("?page=2")) {
      return http::Response{
          .body = to_json(MockRegistry::index_of(registry_.referrers[digest().text()]))};
    }
    return http::Response{.headers = {{"link", "<?page=2>; rel=\"next\""}},
                          .body = to_json(MockRegistry::index_of({}))};
  };
  EXPECT_EQ(outcome(signed_query(Attestor::Format::bundle)), "pass");
}

TEST_F(Verifying, AStrangersSignatureHidesNoneAndTheNotesTellOfEach) {
  options_.checks_every_signature = true;
  const sigstore::TestSigning stranger{.key = sigstore::TestKey(), .log = false};
  put_bundle(sigstore::kCosignSignPredicate, Value::map(), stranger);
  registry_.attach(image_, {.payload = "not JSON"});
  sigstore::TestSigning annotated = with_key();
  annotated.annotations = Value::map({{"stage", "prod"}});
  registry_.attach(image_, sigstore().sign(digest(), annotated));
  ImageQuery query = signed_query(Attestor::Format::cosign_or_bundle);
  query.attestor.annotations = {{"stage", "prod"}};
  const ImageAnswer answer = ask(query).value();
  EXPECT_EQ(answer.failure, "");
  const std::string notes = to_json(answer.notes);
  EXPECT_EQ(answer.notes.size(), 3) << notes;
  EXPECT_HAS(notes, "signature 1 of 2 in the tag .sig: does not count: ");
  EXPECT_HAS(notes, "signature 2 of 2 in the tag .sig: verified: signed with the key");
  query.attestor.annotations = {{"stage", "test"}};
  EXPECT_EQ(outcome(query), "fail: no signature matched the required annotations");
}

TEST_F(Verifying, SignaturesMayBeInAnotherRepository) {
  MockRegistry elsewhere;
  elsewhere.attach(image_, sigstore().sign(digest(), with_key()));
  ImageQuery query = signed_query();
  query.attestor.repository = elsewhere.host() + "/signatures";
  EXPECT_EQ(outcome(query), "pass");
  EXPECT_EQ(outcome(signed_query()), "fail: no signatures found");
}

TEST_F(Verifying, AttestationsAreAllThoseOfTheTypeByTheAttestor) {
  const ImageQuery query = attested_query(Attestor::Format::cosign_or_bundle);
  EXPECT_EQ(outcome(query), "fail: no matching attestations");
  put_bundle("https://example.com/other", scan(7), with_key());
  EXPECT_EQ(predicates(query), std::vector<Value>());

  registry_.attach(image_, sigstore().attest(digest(), kScan, scan(1), with_key()), ".att");
  put_bundle(kScan, scan(2), with_key());
  put_bundle(kScan, scan(3), {.key = sigstore::TestKey(), .log = false});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(predicates(query), (std::vector{scan(1), scan(2)}));

  // The one that cannot be read might be the one that fails the policy's conditions.
  const Value lost =
      registry_.attach(image_, sigstore().attest(digest(), kScan, scan(4), with_key()), ".att");
  registry_.blobs.erase(std::string(lost["digest"].as_string()));
  EXPECT_NE(outcome(attested_query(Attestor::Format::cosign)), "pass");
}

TEST_F(Verifying, NotarySignsImagesAndTheirReferrers) {
  const sigstore::TestNotary notary(wall_clock());
  const auto sign_with_notary = [&](const Value& target) {
    registry_.refer(target, "application/vnd.cncf.notary.signature", sigstore::kNotaryJws,
                    notary.sign(sigstore::kNotaryJws, target));
  };
  ImageQuery query = attested_query(Attestor::Format::notary);
  query.attestor = {.format = Attestor::Format::notary, .certificate = notary.certificate()};
  registry_.refer(image_, kScan, "application/json", to_json(scan(0)));
  // A registry lists another image's signed scan as this one's.
  const Value foreign = registry_.refer(registry_.put_image("v2", "second"), kScan,
                                        "application/json", to_json(scan(1)));
  sign_with_notary(foreign);
  registry_.referrers[digest().text()].push_back(foreign);
  EXPECT_HAS(outcome(query), "the attestation is about another image");
  sign_with_notary(registry_.refer(image_, kScan, "application/json", to_json(scan(2))));
  EXPECT_EQ(predicates(query), std::vector{scan(2)});

  query.want = Want::signatures;
  EXPECT_HAS(outcome(query), "no signature is associated");
  sign_with_notary(image_);
  EXPECT_EQ(outcome(query), "pass");
}

TEST_F(Verifying, TufIsReadOnceAndOnlyWhenItIsNeeded) {
  const sigstore::TestTufRepository tuf(sigstore().trusted_root_json(), wall_clock());
  options_.tuf_mirror = registry_.url() + "/tuf";
  options_.tuf_root_base64 = encode_base64(tuf.root);
  sign();
  registry_.attach(image_, sigstore().sign(digest()));
  EXPECT_EQ(outcome(signed_query()), "pass");
  EXPECT_EQ(registry_.count("/tuf/"), 0);

  ImageQuery query = keyless_query();
  EXPECT_HAS(outcome(query), "error: cannot get the trusted root from the TUF repository");
  serve_tuf(tuf);
  EXPECT_EQ(outcome(query), "pass");
  registry_.seen.clear();
  query.attestor.identities.front().subject = "someone@example.com";
  EXPECT_HAS(outcome(query), "fail: subject mismatch: expected someone@example.com, received ");
  EXPECT_EQ(registry_.count("/tuf/"), 0);
}

TEST_F(Verifying, TrustMayComeFromAFileOrFromThePolicy) {
  const sigstore::TestSigstore other(wall_clock());
  options_.trusted_root_file = folder_.write("root.json", other.trusted_root_json());
  registry_.attach(image_, sigstore().sign(digest()));
  ImageQuery query = keyless_query();
  EXPECT_HAS(outcome(query), "fail: no matching signatures");
  query.attestor.trusted_root = sigstore().trusted_root_json();
  EXPECT_EQ(outcome(query), "pass");

  const sigstore::TestTufRepository tuf(sigstore().trusted_root_json(), wall_clock());
  serve_tuf(tuf);
  query = keyless_query();
  query.attestor.tuf_mirror = registry_.url() + "/tuf/";
  query.attestor.tuf_root = tuf.root;
  EXPECT_EQ(outcome(query), "pass");
  // What one policy trusts is not what the others do.
  EXPECT_HAS(outcome(keyless_query()), "fail: ");
  query.attestor.tuf_mirror = "file://" + folder_.path();
  EXPECT_HAS(outcome(query), "does not begin with https://");
  query.attestor = {.key = "not a key", .ignores_log = true};
  EXPECT_HAS(outcome(query), "fail: ");
}

TEST_F(Verifying, RekorIsAskedOnlyWhenNoEntryIsAttached) {
  MockRegistry rekor;
  ImageQuery query = signed_query();
  query.attestor = {
      .key = key_.public_pem(), .rekor_url = rekor.url(), .rekor_key = sigstore().rekor_keys()};
  sign();
  EXPECT_HAS(outcome(query), "error: Rekor: ");
  rekor.files[std::string(sigstore::kLogQueryPath)] = "[]";
  EXPECT_HAS(outcome(query), "fail: no matching signatures");
  rekor.intercept = [](const Seen& seen) -> Reply {
    return http::Response{.body = sigstore().log_reply(seen.body)};
  };
  EXPECT_EQ(outcome(query), "pass");

  rekor.seen.clear();
  image_ = registry_.put_image("v2", "second");
  registry_.attach(image_, sigstore().sign(digest(), {.key = key_}));
  query.image = pinned(image_);
  EXPECT_EQ(outcome(query), "pass");
  EXPECT_TRUE(rekor.seen.empty());
}

TEST_F(Verifying, ABlobNeedsNoRegistry) {
  ImageQuery query{.want = Want::blob,
                   .attestor = signed_query().attestor,
                   .blob = {.bytes = "manifest", .signature = key_.sign("manifest")}};
  EXPECT_EQ(outcome(query), "pass");
  query.blob.bytes = "changed";
  EXPECT_HAS(outcome(query), "fail: ");
}

}  // namespace
}  // namespace keelson::policy::registry
