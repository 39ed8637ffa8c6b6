#include "apps/policy/engine/verify/signed_manifest.h"

#include <algorithm>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/gzip.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kTarBlock = 512;
constexpr std::size_t kMaxDifferences = 20;

// By kind, the fields that Kyverno lets differ.
constexpr auto kFilledInFields = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"*",
     "status metadata.namespace metadata.uid metadata.generation metadata.resourceVersion "
     "metadata.creationTimestamp metadata.selfLink metadata.managedFields metadata.finalizers "
     "metadata.labels.app.kubernetes.io/instance metadata.annotations.namespace "
     "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration "
     "metadata.annotations.control-plane.alpha.kubernetes.io/leader "
     "metadata.annotations.deprecated.daemonset.template.generation "
     "metadata.annotations.deployment.kubernetes.io/revision "
     "spec.dnsPolicy spec.restartPolicy spec.schedulerName spec.terminationGracePeriodSeconds "
     "spec.containers.*.imagePullPolicy spec.containers.*.terminationMessagePath "
     "spec.containers.*.terminationMessagePolicy"},
    {"Pod",
     "spec.volumes.*.name spec.volumes.*.projected spec.volumes.*.configMap.defaultMode "
     "spec.containers.*.volumeMounts spec.tolerations spec.enableServiceLinks "
     "spec.preemptionPolicy spec.priority spec.serviceAccount"},
    {"Deployment",
     "spec.progressDeadlineSeconds spec.revisionHistoryLimit spec.strategy "
     "spec.containers.*.ports.*.protocol spec.containers.*.resources"},
    {"Service",
     "spec.type spec.clusterIP spec.clusterIPs spec.ports.*.nodePort spec.sessionAffinity "
     "spec.ipFamilies spec.ipFamilyPolicy spec.internalTrafficPolicy"},
    {"ServiceAccount", "secrets.*.name imagePullSecrets.*.name"},
    {"CustomResourceDefinition", "spec.conversion.strategy spec.names.listKind"},
    {"Route", "spec.host"},
    {"*Policy",
     "spec.background spec.failurePolicy spec.validationFailureAction "
     "metadata.annotations.pod-policies.kyverno.io/autogen-controllers"},
});

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Result<> add_manifests(std::string_view yaml, std::vector<Value>& manifests) {
  KEELSON_TRY(const std::vector<YamlDocument> documents, parse_yaml_documents({yaml}));
  for (const YamlDocument& document : documents) {
    if (document.value["kind"].is_string()) manifests.push_back(document.value);
  }
  return {};
}

// Nothing is written to disk, so a file's name counts only for its ending.
Result<> add_archived_manifests(std::string_view tar, std::vector<Value>& manifests) {
  const auto field = [&](std::size_t at, std::size_t size) {
    const std::string_view padded = tar.substr(at, size);
    return trim(padded.substr(0, padded.find('\0')));
  };
  // A name of over 100 bytes is in an entry of its own, before its file.
  std::string_view long_name;
  while (!tar.empty() && tar.front() != '\0') {
    if (tar.size() < kTarBlock) return fail("tar: a header is cut short");
    const std::string_view digits = field(124, 12);
    std::size_t size = 0;
    const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), size, 8);
    if (problem != std::errc() || end != digits.end() || size > tar.size() - kTarBlock) {
      return fail("tar: a file has a wrong size");
    }
    const std::string_view content = tar.substr(kTarBlock, size);
    const char type = tar[156];
    const std::string_view name = long_name.empty() ? field(0, 100) : long_name;
    if ((type == '0' || type == '\0') && (name.ends_with(".yaml") || name.ends_with(".yml"))) {
      KEELSON_CHECK(add_manifests(content, manifests));
    }
    const std::size_t path = type == 'x' ? content.find(" path=") : std::string_view::npos;
    long_name = type == 'L' ? content.substr(0, content.find('\0')) : "";
    if (path != std::string_view::npos) {
      long_name = content.substr(path, content.find('\n', path) - path);
    }
    const std::size_t blocks = 1 + ((size + kTarBlock - 1) / kTarBlock);
    tar.remove_prefix(std::min(blocks * kTarBlock, tar.size()));
  }
  return {};
}

bool selects_object(const Value& reference, const Value& object) {
  const std::string_view api_version = object["apiVersion"].as_string();
  const std::size_t slash = api_version.find('/');
  const auto fits = [&](std::string_view key, std::string_view own) {
    return std::ranges::any_of(split(reference[key].as_string(), ','),
                               [&](std::string_view one) {
                                 return trim(one) == "-" ? own.empty()
                                                         : wildcard_match(trim(one), own);
                               }) ||
           reference[key].as_string().empty();
  };
  return fits("group", api_version.substr(0, slash == std::string_view::npos ? 0 : slash)) &&
         fits("version", api_version.substr(slash + 1)) &&
         fits("kind", object["kind"].as_string()) &&
         fits("name", object["metadata"]["name"].as_string()) &&
         fits("namespace", object["metadata"]["namespace"].as_string());
}

// Compares two documents leaf by leaf.
class ManifestComparison {
 public:
  ManifestComparison(const Value& object, std::string_view domain, const Value& ignore_fields) {
    for (const auto& [kind, fields] : kFilledInFields) {
      if (!wildcard_match(kind, object["kind"].as_string())) continue;
      for (const std::string_view field : split(fields, ' ')) filled_in_.push_back(field);
    }
    for (const char* name : {"message", "signature", "certificate", "bundle"}) {
      ignored_.push_back(fmt::format("metadata.annotations.{}/{}*", domain, name));
    }
    const auto selects = [&](const Value& reference) { return selects_object(reference, object); };
    for (const Value& binding : ignore_fields.items()) {
      if (binding["objects"].size() > 0 &&
          std::ranges::none_of(binding["objects"].items(), selects))
        continue;
      for (const Value& field : binding["fields"].items()) {
        ignored_.push_back(fmt::format("{}*", field.as_string()));
        ignored_.push_back(fmt::format("*.{}*", field.as_string()));
      }
    }
  }

  void compare(const std::string& key, const Value& before, const Value& after) {
    if (differences_.size() >= kMaxDifferences || before == after || is_ignored(key)) return;
    const auto below = [&](std::string_view name) {
      return fmt::format("{}{}{}", key, key.empty() ? "" : ".", name);
    };
    const auto are = [&](Value::Kind kind) {
      return (before.kind() == kind || before.is_null()) &&
             (after.kind() == kind || after.is_null());
    };
    if (are(Value::Kind::map)) {
      for (const Member& one : before.members())
        compare(below(one.name()), one.value, after[one.name()]);
      for (const Member& one : after.members()) {
        if (!before.contains(one.name())) compare(below(one.name()), Value(), one.value);
      }
    } else if (are(Value::Kind::array)) {
      for (std::size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
        const std::string item = below(std::to_string(i));
        // An empty item may mean a great deal, as in the `ingress` of a NetworkPolicy.
        const bool is_lone = i >= before.size() || i >= after.size();
        if (is_lone && is_hollow(before[i]) && is_hollow(after[i]) && !is_ignored(item)) {
          add(item, before[i], after[i]);
        } else {
          compare(item, before[i], after[i]);
        }
      }
    } else if (!are(Value::Kind::string) ||
               !is_same_text(key, before.as_string(), after.as_string())) {
      add(key, before, after);
    }
  }

  Value differences() { return Value::take_array(differences_); }

 private:
  static bool is_hollow(const Value& value) {
    if (!value.is_map() && !value.is_array()) return value.is_null() || value == Value("");
    return std::ranges::all_of(value.items(), is_hollow) &&
           std::ranges::all_of(value.members(), is_hollow, &Member::value);
  }

  // Some clusters write out an image's default registry or tag.
  static bool is_same_text(std::string_view key, std::string_view before, std::string_view after) {
    return before == after ||
           (key.ends_with(".image") && (after == fmt::format("docker.io/{}", before) ||
                                        after == fmt::format("{}:latest", before)));
  }

  // Kyverno looks for its built-in names anywhere in a key, so that `data.status` may change. Here
  // they count only from the top of the object or of a template, and "*" is an index.
  bool is_ignored(std::string_view key) const {
    const auto matches = [&](std::string_view pattern) { return wildcard_match(pattern, key); };
    if (std::ranges::any_of(ignored_, matches)) return true;
    std::string starred;
    for (const std::string_view step : split(key, '.')) {
      starred.append(starred.empty() ? "" : ".").append(parse_integer(step) ? "*" : step);
    }
    std::string_view inner = starred;
    for (const std::string_view outer :
         {"spec.jobTemplate.", "spec.template.", "spec.volumeClaimTemplates.*."}) {
      if (inner.starts_with(outer)) inner.remove_prefix(outer.size());
    }
    return std::ranges::count(filled_in_, inner) > 0;
  }

  void add(const std::string& key, const Value& before, const Value& after) {
    if (differences_.size() >= kMaxDifferences) return;
    differences_.push_back(
        Value::map({{"key", key}, {"values", Value::map({{"before", before}, {"after", after}})}}));
  }

  std::vector<std::string_view> filled_in_;
  std::vector<std::string> ignored_;
  std::vector<Value> differences_;
};

}  // namespace

Result<std::string> unpack_annotation(std::string_view text) {
  KEELSON_TRY(std::string bytes, decode_base64(text));
  if (!is_gzip(bytes)) return bytes;
  return gunzip(bytes, kMaxSignedManifestBytes);
}

Result<std::vector<Value>> read_signed_manifests(std::string_view message) {
  std::vector<Value> manifests;
  if (is_gzip(message)) {
    KEELSON_TRY(const std::string tar, gunzip(message, kMaxSignedManifestBytes));
    KEELSON_CHECK(add_archived_manifests(tar, manifests));
  } else {
    KEELSON_CHECK(add_manifests(message, manifests));
  }
  return manifests;
}

Value manifest_differences(const Value& manifest, const Value& object, std::string_view domain,
                           const Value& ignore_fields) {
  ManifestComparison comparison(object, domain, ignore_fields);
  comparison.compare("", manifest, object);
  return comparison.differences();
}

}  // namespace keelson::policy
