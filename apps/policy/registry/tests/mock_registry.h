#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/async/signal.h"
#include "keelson/base/text.h"
#include "keelson/http/server.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/testing/signers.h"

namespace keelson::policy::registry {

// A registry in memory, on loopback, that a test can make lie. Every repository holds the same
// things. One loop.
class MockRegistry {
 public:
  static constexpr std::string_view kManifest = "application/vnd.oci.image.manifest.v1+json";
  static constexpr std::string_view kIndex = "application/vnd.oci.image.index.v1+json";
  static constexpr std::string_view kBundle = "application/vnd.dev.sigstore.bundle.v0.3+json";
  static constexpr std::string_view kEmpty = "application/vnd.oci.empty.v1+json";

  struct Seen {
    std::string method;
    std::string target;
    std::string authorization;
    std::string body;
  };
  using Reply = std::optional<http::Response>;

  explicit MockRegistry(http::ServerOptions options = {}) {
    const http::Listener listener = http::Listener::bind("127.0.0.1:0").value();
    port_ = listener.port();
    server_ = http::Server::start(listener, std::move(options), [this](http::Incoming incoming) {
                return handle(std::move(incoming));
              }).value();
  }

  std::uint16_t port() const { return port_; }
  std::string host() const { return fmt::format("127.0.0.1:{}", port_); }
  std::string url() const { return "http://" + host(); }

  static sigstore::Digest digest_of(const Value& descriptor) {
    return sigstore::Digest::parse(descriptor["digest"].as_string()).value();
  }

  // Each of these gives the descriptor of what it stored.
  Value put_blob(std::string_view type, const std::string& bytes) {
    const std::string digest = sigstore::Digest::of(bytes).text();
    blobs[digest] = bytes;
    return Value::map({{"mediaType", type}, {"digest", digest}, {"size", bytes.size()}});
  }
  Value put_manifest(const Value& document, const std::string& tag = {}) {
    const std::string bytes = to_json(document.with("schemaVersion", 2));
    const std::string digest = sigstore::Digest::of(bytes).text();
    manifests[digest] = bytes;
    if (!tag.empty()) manifests[tag] = bytes;
    return Value::map(
        {{"mediaType", document["mediaType"]}, {"digest", digest}, {"size", bytes.size()}});
  }
  // Images differ by their user.
  Value put_image(const std::string& tag, std::string_view user) {
    const Value config = Value::map({{"os", "linux"}, {"architecture", "amd64"}});
    return put_manifest(
        manifest_of(Value::array(), put_blob("application/vnd.oci.image.config.v1+json",
                                             to_json(config.with({"config", "User"}, user)))),
        tag);
  }
  // Adds a layer to cosign's tag with this suffix.
  Value attach(const Value& image, const sigstore::Layer& layer, std::string_view suffix = ".sig") {
    const std::string tag = "sha256-" + digest_of(image).hex() + std::string(suffix);
    const std::string_view type = suffix == ".sig"
                                      ? "application/vnd.dev.cosign.simplesigning.v1+json"
                                      : "application/vnd.dsse.envelope.v1+json";
    Value blob = put_blob(type, layer.payload).with("annotations", layer.annotations);
    const Value earlier = parse_json(manifests[tag]).value_or(Value());
    put_manifest(manifest_of(earlier["layers"].appended(blob),
                             put_blob("application/vnd.oci.image.config.v1+json", "{}")),
                 tag);
    return blob;
  }
  // In the tagged index it has the type of its config, as cosign 3 writes it.
  Value refer(const Value& subject, std::string_view type, std::string_view layer_type,
              const std::string& bytes) {
    const Value made = put_manifest(
        manifest_of(Value::array({put_blob(layer_type, bytes)}), put_blob(kEmpty, "{}"))
            .with("artifactType", type)
            .with("subject", subject));
    const std::string digest = digest_of(subject).text();
    referrers[digest].push_back(made.with("artifactType", has_referrers_api ? type : kEmpty));
    put_manifest(index_of(referrers[digest]), "sha256-" + digest_of(subject).hex());
    return made;
  }

  static Value index_of(std::vector<Value> entries) {
    return Value::map({{"mediaType", kIndex}, {"manifests", Value::array(std::move(entries))}});
  }
  static http::Response refusal(int status, std::string_view code) {
    const Value error = Value::map({{"code", code}, {"message", "refused"}});
    return {.status = status, .body = to_json(Value::map({{"errors", Value::array({error})}}))};
  }

  std::size_t count(std::string_view part_of_target) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        seen, [&](const Seen& each) { return each.target.contains(part_of_target); }));
  }
  bool has_seen_login() const {
    return std::ranges::any_of(seen, [](const Seen& each) { return !each.authorization.empty(); });
  }

  std::map<std::string, std::string> blobs;
  // By tag and by digest.
  std::map<std::string, std::string> manifests;
  std::map<std::string, std::vector<Value>> referrers;
  // By path, for what is not a registry's.
  std::map<std::string, std::string> files;
  bool has_referrers_api = true;
  // It may answer in the registry's place.
  std::function<Reply(const Seen&)> intercept;
  // A request whose target holds this gets no answer.
  std::string silent_on;
  std::vector<Seen> seen;

 private:
  static Value manifest_of(const Value& layers, const Value& config) {
    return Value::map({{"mediaType", kManifest}, {"config", config}, {"layers", layers}});
  }

  Task<http::Response> handle(http::Incoming incoming) {
    const Seen request{incoming.method, incoming.target,
                       std::string(incoming.headers.get("authorization")),
                       (co_await incoming.body.read_all(1U << 20U)).value_or("")};
    seen.push_back(request);
    if (!silent_on.empty() && request.target.contains(silent_on))
      co_await sleep_until(Instant::max());
    Reply reply = intercept ? intercept(request) : std::nullopt;
    co_return reply ? *std::move(reply) : serve(request.target);
  }

  http::Response serve(const std::string& target) {
    const std::string name = target.substr(target.rfind('/') + 1);
    if (target == "/v2/") return {};
    if (files.contains(target)) return {.body = files[target]};
    if (target.contains("/blobs/") && blobs.contains(name)) return {.body = blobs[name]};
    if (target.contains("/referrers/") && has_referrers_api) {
      return {.headers = {{"content-type", std::string(kIndex)}},
              .body = to_json(index_of(referrers[name]))};
    }
    if (!target.contains("/manifests/") || !manifests.contains(name)) {
      return refusal(404, "MANIFEST_UNKNOWN");
    }
    const std::string& bytes = manifests[name];
    return {.headers = {{"content-type", std::string(bytes.contains(kIndex) ? kIndex : kManifest)},
                        {"docker-content-digest", sigstore::Digest::of(bytes).text()}},
            .body = bytes};
  }

  std::uint16_t port_ = 0;
  std::unique_ptr<http::Server> server_;
};

}  // namespace keelson::policy::registry
