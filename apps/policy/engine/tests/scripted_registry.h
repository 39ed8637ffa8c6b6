#pragma once

#include <gtest/gtest.h>

#include <set>

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/engine/images/query.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {

inline std::string scripted_digest(char letter) { return "sha256:" + std::string(64, letter); }

inline std::string scripted_key(std::string_view name) {
  return fmt::format("-----BEGIN PUBLIC KEY-----{}-----END PUBLIC KEY-----", name);
}

// YAML in which <a> to <c> stand for digests, and KEY1 and KEY2 for keys.
inline Value scripted_yaml(std::string text) {
  for (const char letter : {'a', 'b', 'c'}) {
    text = replace_all(text, fmt::format("<{}>", letter), scripted_digest(letter));
  }
  for (const char* name : {"1", "2"}) {
    text = replace_all(text, fmt::format("KEY{}", name), scripted_key(name));
  }
  return parse_yaml(text).value();
}

// Answers as a registry and a verifier would. The host "down.io" refuses connections.
class ScriptedRegistry : public Cluster {
 public:
  Result<Value> get(std::string_view, std::string_view kind, std::string_view ns,
                    std::string_view name) override {
    if (const Value* found = objects.find(fmt::format("{}/{}/{}", kind, ns, name))) return *found;
    return Error("there is none", "NotFound");
  }
  Result<std::vector<Value>> list(std::string_view, std::string_view, std::string_view) override {
    return fail("it has no lists");
  }
  Result<Value> call(const ApiCall&) override { return fail("it takes no calls"); }
  Result<Value> global_entry(std::string_view) override { return fail("it has no entries"); }

  Result<ImageAnswer> image(const ImageQuery& query) override {
    asked.push_back(query);
    if (is_slow && !loaded.contains(query.name())) return Error("later", kNotLoaded);
    if (query.image.starts_with("down.io")) return fail("connection refused");
    if (query.want == ImageQuery::Want::blob) {
      const bool is_good = query.blob.signature == query.attestor.key + query.blob.bytes;
      return ImageAnswer{.failure = is_good ? "" : "invalid signature"};
    }
    if (query.want == ImageQuery::Want::digest || query.want == ImageQuery::Want::metadata) {
      return resolve(query.image);
    }
    const std::string signer = query.attestor.identities.empty()
                                   ? query.attestor.key + query.attestor.certificate
                                   : query.attestor.identities.front().subject;
    const Value& of_digest = signed_by[query.image.substr(query.image.find('@') + 1)];
    if (!of_digest.contains(signer)) return ImageAnswer{.failure = "no signatures found"};
    return ImageAnswer{.statements = of_digest[signer], .notes = Value::array({"it counts"})};
  }

  // Both passes, as a cluster runs them, with a line for each result.
  std::string review(const std::vector<Value>& documents, Request request,
                     std::vector<RuleType> types = {RuleType::verify_images, RuleType::validate}) {
    Policies policies;
    for (const Value& document : documents) {
      const auto policy = compile_policy(document);
      if (!policy) return policy.error().message();
      policies.push_back(*policy);
      for (const Error& warning : (*policy)->warnings) ADD_FAILURE() << warning.message();
    }
    std::vector<PolicyResult> results;
    for (const RuleType type : types) {
      for (const auto& policy : policies) {
        results.push_back(evaluate(*policy, type, request,
                                   {.cluster = *this, .exceptions = exceptions, .explain = true}));
        request.object = results.back().object;
      }
    }
    enforce_required_images(results);
    object = with_image_annotations(request.object, results);
    std::vector<std::string> lines;
    for (const PolicyResult& outcome : results) {
      explanation += join(outcome.explanation, "\n");
      for (const RuleResult& result : outcome.rules) {
        lines.push_back(fmt::format("{}: {}", status_name(result.status), result.message));
      }
    }
    std::string text = join(lines, "\n");
    for (const char letter : {'a', 'b', 'c'}) {
      text = replace_all(text, scripted_digest(letter), fmt::format("<{}>", letter));
    }
    return text;
  }

  // Answers what has been asked so far, and gives how many different questions that was.
  std::size_t load() {
    const std::size_t before = loaded.size();
    for (const ImageQuery& query : asked) loaded.insert(query.name());
    return loaded.size() - before;
  }

  // By image, the digest that each question about it gets. The last is repeated.
  std::map<std::string, std::string> tags = {
      {"r.io/app:good", "a"}, {"r.io/app:both", "b"}, {"r.io/app:bare", "c"}};
  // By digest and signer, the statements.
  Value signed_by = scripted_yaml("{'<a>': {'KEY1': [], me: []}, '<b>': {'KEY1': [], 'KEY2': []}}");
  Value objects;
  Exceptions exceptions;
  bool is_slow = false;

  std::set<std::string> loaded;
  std::vector<ImageQuery> asked;
  Value object;
  std::string explanation;

 private:
  ImageAnswer resolve(const std::string& image) {
    const auto tag = tags.find(image);
    if (tag == tags.end()) return {.failure = "image tag not found: " + image};
    const std::string digest = scripted_digest(tag->second.front());
    if (tag->second.size() > 1) tag->second.erase(0, 1);
    return {.digest = digest,
            .metadata = scripted_yaml("{config: {os: linux}, imageIndex: {schemaVersion: 2}}")
                            .with("digest", digest)};
  }
};

// The creation of a Pod in the namespace "shop".
inline Request pod_with_images(const std::vector<std::string>& images) {
  Value containers = Value::array();
  for (const std::string& image : images) {
    containers = containers.appended(
        scripted_yaml(fmt::format("{{name: c{}, image: '{}'}}", containers.size(), image)));
  }
  return creation_of(
      scripted_yaml("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}}")
          .with({"spec", "containers"}, containers));
}

// A ClusterPolicy that enforces one rule, for Pods unless the rule says otherwise.
inline Value enforcing_policy(const std::string& rule, const std::string& spec = "") {
  const Value written = overlay(scripted_yaml("{name: r, match: {resources: {kinds: [Pod]}}}"),
                                scripted_yaml("{" + rule + "}"));
  return scripted_yaml("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}}")
      .with("spec", overlay(scripted_yaml("{validationFailureAction: Enforce}"),
                            scripted_yaml("{" + spec + "}"))
                        .with("rules", Value::array({written})));
}

}  // namespace keelson::policy
