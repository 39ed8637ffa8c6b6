#include "apps/policy/sigstore/tuf.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/testing/parts.h"
#include "apps/policy/sigstore/tests/outcome.h"
#include "apps/policy/sigstore/trust.h"
#include "apps/policy/sigstore/tuf_metadata.h"

namespace keelson::policy::sigstore {
namespace {

using TufFiles = std::map<std::string, std::string>;

Result<> update_from(TufClient& client, const TufFiles& files, Timestamp now = kNow) {
  client.begin(now);
  while (const std::optional<TufRequest> request = client.next()) {
    EXPECT_FALSE(request->path.contains("../")) << request->path;
    const auto file = files.find(request->path);
    KEELSON_CHECK(client.receive(
        file == files.end() ? std::nullopt : std::optional<std::string_view>(file->second)));
  }
  return {};
}

Value role_of(const std::vector<TestKey>& keys, int threshold = 1) {
  std::vector<Value> ids;
  for (const TestKey& key : keys) ids.emplace_back(tuf_key_id(key));
  return Value::map({{"keyids", Value::array(ids)}, {"threshold", threshold}});
}

// A repository with plain names, in which `online_` signs all but the roots.
class Tuf : public ::testing::Test {
 protected:
  Value root_body(int version, const std::vector<TestKey>& keys, int threshold = 1) const {
    Value body = tuf_body("root", version, kNow + 100h)
                     .with({"roles", "root"}, role_of(keys, threshold))
                     .with({"keys", tuf_key_id(online_)}, tuf_key(online_));
    for (const TestKey& key : keys) body = body.with({"keys", tuf_key_id(key)}, tuf_key(key));
    for (const char* role : {"timestamp", "snapshot", "targets"}) {
      body = body.with({"roles", role}, role_of({online_}));
    }
    return body;
  }

  TufClient start() const {
    return TufClient::make(tuf_sign(root_body(1, {offline_}), {&offline_, 1})).value();
  }

  std::string sign(const Value& body) const { return tuf_sign(body, {&online_, 1}); }

  Value listing(const TufFiles& targets, int version = 1) {
    Value body = tuf_body("targets", version, kNow + 50h);
    for (const auto& [name, content] : targets) {
      files_["targets/" + name] = content;
      body = body.with({"targets", name}, tuf_description(content));
    }
    return body;
  }

  // `roles` holds the signed part of each targets role, by name.
  void publish_roles(int version, const Value& roles) {
    Value snapshot = tuf_body("snapshot", version, kNow + 20h);
    for (const Member& role : roles.members()) {
      const std::string name = fmt::format("{}.json", role.name());
      files_[name] = sign(role.value);
      snapshot = snapshot.with({"meta", name, "version"}, role.value["version"]);
    }
    files_["snapshot.json"] = sign(snapshot);
    files_["timestamp.json"] = sign(tuf_body("timestamp", version, kNow + 10h)
                                        .with({"meta", "snapshot.json", "version"}, version));
  }

  void publish(int version) {
    publish_roles(version, Value().with("targets", listing(trust_, version)));
  }

  const TufFiles trust_ = {
      {"trusted_root.json",
       R"({"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"})"}};
  TestKey offline_;
  TestKey online_{TestKey::Type::ed25519};
  TufFiles files_;
};

TEST_F(Tuf, FetchesAPinnedRootAndTakesNoOther) {
  const Value body = root_body(3, {offline_});
  const std::string digest = Digest::of(canonical_json(body).value()).hex();
  TufClient client(TufPin{3, digest});
  publish(1);
  EXPECT_TRUE(refused(update_from(client, files_), "3.root.json: the mirror does not have it"));
  const TestKey stranger;
  files_["3.root.json"] = tuf_sign(root_body(3, {stranger}), {&stranger, 1});
  EXPECT_TRUE(refused(update_from(client, files_), "not the root that keelson trusts"));
  files_["3.root.json"] = tuf_sign(body, {&offline_, 1});
  EXPECT_EQ(outcome(update_from(client, files_)), "ok");
  files_.erase("3.root.json");
  EXPECT_EQ(outcome(update_from(client, files_)), "ok");
}

TEST(TufSnapshots, GiveTheTrustedRootUnlessAFileIsChangedOrMissing) {
  const TestTufRepository repository(TestSigstore(kNow).trusted_root_json(), kNow);
  TufClient client = TufClient::make(repository.root).value();
  ASSERT_EQ(outcome(update_from(client, repository.files)), "ok");
  EXPECT_EQ(client.expires(), kNow + 168h);
  for (const auto& [path, content] : repository.files) {
    // The first root is not fetched, and a target is named by its SHA-256 only.
    if (path == "1.root.json" || path.size() > 128) continue;
    TufFiles files = repository.files;
    ++files[path][content.find("\"20") + 4];
    EXPECT_TRUE(refused(update_from(client, files), path));
    files[path] = content + std::string(1U << 20U, ' ');
    EXPECT_TRUE(refused(update_from(client, files), "larger than"));
    files.erase(path);
    EXPECT_TRUE(refused(update_from(client, files), "does not have it"));
  }
  EXPECT_EQ(client.trusted_root().contents().rekor_logs.size(), 1U);
}

TEST_F(Tuf, FollowsARootThatBothTheOldAndTheNewKeysSigned) {
  publish(1);
  const TestKey next(TestKey::Type::rsa);
  TufClient client = start();
  const auto offer = [&](int version, const std::vector<TestKey>& signers) {
    files_["2.root.json"] = tuf_sign(root_body(version, {next}), signers);
    return update_from(client, files_);
  };
  EXPECT_TRUE(refused(offer(2, {next}), "under the previous root"));
  EXPECT_TRUE(refused(offer(2, {offline_}), "0 of the keys"));
  EXPECT_TRUE(refused(offer(3, {offline_, next}), "it has the version 3"));
  EXPECT_EQ(outcome(offer(2, {offline_, next})), "ok");
  files_["3.root.json"] = tuf_sign(root_body(3, {offline_}), {&offline_, 1});
  EXPECT_TRUE(refused(update_from(client, files_), "under the previous root"));
}

// CVE-2026-23992.
TEST_F(Tuf, CountsDifferentKeysTowardsAThreshold) {
  const TestKey second;
  const auto make = [](const Value& body, const std::vector<TestKey>& signers) {
    return TufClient::make(tuf_sign(body, signers));
  };
  const Value two = root_body(1, {offline_, second}, 2);
  EXPECT_EQ(outcome(make(two, {offline_, second})), "ok");
  EXPECT_TRUE(refused(make(two, {offline_, offline_}), "1 of the keys"));
  EXPECT_TRUE(refused(make(two, {offline_, online_}), "1 of the keys"));
  EXPECT_TRUE(refused(make(root_body(1, {offline_}, 0), {}), "no threshold"));

  const Value aliased = two.with({"keys", tuf_key_id(second)}, tuf_key(offline_));
  const Value file = parse_json(tuf_sign(aliased, {&offline_, 1})).value();
  const Value again = file["signatures"][0UZ].with("keyid", tuf_key_id(second));
  EXPECT_TRUE(
      refused(TufClient::make(to_json(file.with("signatures", file["signatures"].appended(again)))),
              "1 of the keys"));
}

// CVE-2022-29173.
TEST_F(Tuf, RefusesARollbackUntilTheKeysChange) {
  TufClient client = start();
  publish(5);
  ASSERT_EQ(outcome(update_from(client, files_)), "ok");
  publish(4);
  EXPECT_TRUE(refused(update_from(client, files_), "rolled back from version 5 to 4"));
  publish_roles(6, Value().with("targets", listing(trust_, 4)));
  EXPECT_TRUE(refused(update_from(client, files_), R"(rolls back "targets.json")"));
  publish(7);
  files_["targets.json"] = sign(listing(trust_, 5));
  EXPECT_TRUE(refused(update_from(client, files_), "it has the version 5, and not 7"));

  online_ = TestKey();
  files_["2.root.json"] = tuf_sign(root_body(2, {offline_}), {&offline_, 1});
  EXPECT_TRUE(refused(update_from(client, files_), "0 of the keys"));
  publish(1);
  EXPECT_EQ(outcome(update_from(client, files_)), "ok");
}

TEST_F(Tuf, RefusesExpiredMetadata) {
  publish(1);
  TufClient client = start();
  EXPECT_TRUE(refused(update_from(client, files_, kNow + 10h), "timestamp metadata expired"));
  EXPECT_TRUE(refused(update_from(client, files_, kNow + 100h), "root metadata expired"));
  const auto expiring = [&](int version, const Value& expires) {
    publish_roles(version, Value().with("targets", listing(trust_).with("expires", expires)));
    return update_from(client, files_);
  };
  EXPECT_TRUE(refused(expiring(2, format_timestamp(kNow)), "targets metadata expired"));
  EXPECT_EQ(outcome(expiring(3, "9999-12-31T23:59:59Z")), "ok");
  EXPECT_EQ(client.expires(), kNow + 10h);
}

TEST_F(Tuf, AsksTheRolesToWhichTheTargetIsDelegated) {
  const auto role = [&](std::string_view name, std::string_view path) {
    return role_of({online_}).with("name", name).with("paths", Value::array({path}));
  };
  const auto delegating = [&](std::string_view field, const Value& value) {
    return listing({})
        .with({"delegations", "keys", tuf_key_id(online_)}, tuf_key(online_))
        .with({"delegations", field}, value);
  };
  const auto update = [&](const Value& top) {
    const std::string bin = "bin-" + Digest::of("trusted_root.json").hex().substr(0, 2);
    publish_roles(1, Value::map({{"targets", top},
                                 {"loop", delegating("roles", Value::array({role("loop", "*")}))},
                                 {"b", listing(trust_)},
                                 {bin, listing(trust_)}}));
    TufClient client = start();
    return update_from(client, files_);
  };
  const auto through = [&](const Value& first, const Value& second) {
    return update(delegating("roles", Value::array({first, second})));
  };
  EXPECT_EQ(outcome(through(role("loop", "*"), role("b", "*.json"))), "ok");
  EXPECT_TRUE(refused(through(role("loop", "*"), role("b", "npm/*")), "has no trusted_root"));
  EXPECT_TRUE(refused(through(role("loop", "*").with("terminating", true), role("b", "*")),
                      "has no trusted_root"));
  EXPECT_TRUE(refused(through(role("../b", "*"), {}), "..%2Fb.json"));
  EXPECT_EQ(
      outcome(update(delegating(
          "succinct_roles", role_of({online_}).with("bit_length", 8).with("name_prefix", "bin")))),
      "ok");
}

// CVE-2026-24137.
TEST_F(Tuf, ReadsPemTargetsButUsesNoNameAsAPath) {
  const TestSigstore sigstore(kNow);
  const Value targets = listing({{"fulcio_v1.crt.pem", sigstore.roots()},
                                 {"rekor.pub", sigstore.rekor_keys()},
                                 {"ct.pem", sigstore.ct_log_keys()},
                                 {"../up.pub", TestKey().public_pem()}})
                            .with({"targets", "ct.pem", "custom", "sigstore", "usage"}, "CTFE")
                            .with({"targets", "../up.pub", "custom", "sigstore", "usage"}, "Rekor");
  publish_roles(1, Value().with("targets", targets));
  TufClient client = start();
  ASSERT_EQ(outcome(update_from(client, files_)), "ok");
  EXPECT_EQ(client.trusted_root().contents().rekor_logs.size(), 1U);
  const Digest image = Digest::of("");
  EXPECT_EQ(outcome(Verifier::make({}, client.trusted_root())
                        ->verify_signature(sigstore.sign(image), image, kNow)),
            "ok");
}

}  // namespace
}  // namespace keelson::policy::sigstore
