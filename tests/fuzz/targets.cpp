#include "tests/fuzz/targets.h"

#include <array>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

namespace keelson::fuzz {
namespace {

constexpr auto kTargets = std::to_array<Target>({
    {"annotations", replicate_annotations},
    {"audit", audit_policy},
    {"bodies", member_bodies},
    {"bundle", sigstore_bundle},
    {"cel", cel_expression},
    {"challenge", registry_header},
    {"csr", signing_request},
    {"docker", docker_config},
    {"evidence", signing_evidence},
    {"fleet", fleet_query},
    {"formats", formats},
    {"http1", http1},
    {"jmespath", jmespath_expression},
    {"json", json},
    {"kubeconfig", kubeconfig},
    {"layer", cosign_layer},
    {"manifest", image_manifest},
    {"notary", notary_signature},
    {"patch", patch},
    {"path", request_path},
    {"policy", policy_document},
    {"protobuf", protobuf_object},
    {"quantity", quantity},
    {"selector", selector},
    {"trust", trust_material},
    {"tuf", tuf_repository},
    {"signed", signed_manifest},
    {"watch", watch_framing},
    {"x509", certificate},
    {"yaml", yaml},
});

Result<std::vector<std::string>> bytes_of(const Value& list) {
  std::vector<std::string> all;
  for (const Value& item : list.items()) {
    if (item.is_string()) {
      all.emplace_back(item.as_string());
      continue;
    }
    if (!item["base64"].is_string()) return Error("an input is neither text nor {base64: ...}");
    KEELSON_TRY(all.emplace_back(), decode_base64(item["base64"].as_string()));
  }
  return all;
}

}  // namespace

std::span<const Target> targets() { return kTargets; }

Result<Inputs> read_inputs(const Target& target) {
  const std::string path = fmt::format("tests/fuzz/inputs/{}.yaml", target.name);
  KEELSON_TRY(const std::string text, read_file(path));
  KEELSON_TRY(const Value file, parse_yaml(text, path));
  Inputs inputs;
  KEELSON_TRY(inputs.seeds, bytes_of(file["seeds"]));
  KEELSON_TRY(inputs.findings, bytes_of(file["findings"]));
  for (const std::string_view word : split(file["words"].as_string(), ' ')) {
    if (!word.empty()) inputs.words.emplace_back(word);
  }
  return inputs;
}

}  // namespace keelson::fuzz
