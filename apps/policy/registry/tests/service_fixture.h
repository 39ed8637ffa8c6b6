#pragma once

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/testing/folder.h"

#include "apps/policy/registry/service.h"
#include "apps/policy/registry/tests/isolated.h"
#include "apps/policy/registry/tests/mock_registry.h"

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

namespace keelson::policy::registry {

// A service and a registry on one loop. The registry has the unsigned image app:v1.
class ImageServiceTest : public ::testing::Test {
 protected:
  using Want = ImageQuery::Want;
  using Reply = MockRegistry::Reply;
  using Seen = MockRegistry::Seen;

  void SetUp() override { SKIP_UNLESS_ISOLATED(); }

  static Timestamp wall_clock() { return std::chrono::system_clock::now(); }
  static const sigstore::TestSigstore& sigstore() {
    static const sigstore::TestSigstore shared(wall_clock());
    return shared;
  }

  // It is made on first use, with the options as they are then.
  ImageService& service() {
    if (!service_) {
      std::optional<Client> cluster;
      if (has_cluster_) {
        cluster = Client(http::Client::make({.url = api_server_.url()}).value());
      }
      service_.emplace(options_, cluster);
    }
    return *service_;
  }

  Result<ImageAnswer> ask(const ImageQuery& query) {
    KEELSON_TRY(const auto reply, loop_.run(service().answer(std::make_shared<ImageQuery>(query))));
    return reply.answer;
  }
  // "pass", "fail: WHY" or "error: WHY".
  std::string outcome(const ImageQuery& query) {
    const Result<ImageAnswer> answer = ask(query);
    if (!answer) return "error: " + answer.error().message();
    return answer->failure.empty() ? "pass" : "fail: " + answer->failure;
  }

  std::string pinned(const Value& image) const {
    return fmt::format("{}/app@{}", registry_.host(), image["digest"].as_string());
  }
  ImageQuery by_tag(Want want = Want::digest) const {
    return {.want = want, .image = registry_.host() + "/app:v1"};
  }
  // Whether app:v1 is signed with the key.
  ImageQuery signed_query(Attestor::Format format = Attestor::Format::cosign) const {
    return {.want = Want::signatures,
            .image = pinned(image_),
            .attestor = {.format = format, .key = key_.public_pem(), .ignores_log = true}};
  }
  sigstore::Digest digest() const { return MockRegistry::digest_of(image_); }
  sigstore::TestSigning with_key() const { return {.key = key_, .log = false}; }
  Value sign() { return registry_.attach(image_, sigstore().sign(digest(), with_key())); }

  void put_secret(std::string_view ns, std::string_view name, const Value& entry,
                  const std::string& host = {}) {
    const Value config = Value().with({"auths", host.empty() ? registry_.host() : host}, entry);
    api_server_.files[fmt::format("/api/v1/namespaces/{}/secrets/{}", ns, name)] =
        to_json(Value::map({{"type", "kubernetes.io/dockerconfigjson"}})
                    .with({"metadata", "name"}, name)
                    .with({"data", ".dockerconfigjson"}, encode_base64(to_json(config))));
  }
  static Value password(std::string_view text) {
    return Value::map({{"username", "ci"}, {"password", text}});
  }
  static std::string basic(std::string_view text) {
    return "Basic " + encode_base64(fmt::format("ci:{}", text));
  }
  static http::Response challenge(const std::string& header) {
    http::Response response = MockRegistry::refusal(401, "UNAUTHORIZED");
    response.headers.set("www-authenticate", header);
    return response;
  }
  void require_password() {
    registry_.intercept = [](const Seen& seen) -> Reply {
      if (seen.authorization == basic("right")) return std::nullopt;
      return challenge(R"(Basic realm="registry")");
    };
  }

  Loop loop_;
  testing::TemporaryFolder folder_;
  MockRegistry registry_;
  // It serves only Secrets.
  MockRegistry api_server_;
  bool has_cluster_ = true;
  Value image_ = registry_.put_image("v1", "first");
  sigstore::TestKey key_;
  Options options_{.timeout = 1min, .ns = "keelson", .reads_docker_config = false};
  std::optional<ImageService> service_;
};

}  // namespace keelson::policy::registry
