#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/image_lookup.h"
#include "apps/policy/engine/validate/failure_action.h"
#include "apps/policy/engine/verify/attestor_set.h"
#include "apps/policy/engine/verify/signed_manifest.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxManifestSignatures = 10;
// The reason of a signature that does not count, which Kyverno reports as an error.
constexpr std::string_view kBadSignature = "BadSignature";

// Checks one object against the entries of a rule's attestors.
class ManifestVerifier {
 public:
  ManifestVerifier(Evaluation& evaluation, const Value& object, Value manifests)
      : evaluation_(evaluation), lookup_(evaluation), object_(object), rule_(std::move(manifests)) {
    if (!rule_["annotationDomain"].as_string().empty())
      domain_ = rule_["annotationDomain"].as_string();
  }

  Outcome verify() {
    std::vector<std::string> reasons;
    for (std::size_t i = 0; i < rule_["attestors"].size(); ++i) {
      signers_.clear();
      const Tally tally =
          tally_attestors(rule_["attestors"][i], fmt::format(".attestors[{}]", i), {},
                          [this](const AttestorEntry& entry) { return check(entry); });
      const auto counts = fmt::format("verifiedCount {}; requiredCount {}; message", tally.verified,
                                      tally.required);
      if (!tally.holds()) return refusal(tally, counts);
      reasons.push_back(
          fmt::format("manifest verification succeeded; {} {}", counts, join(signers_, ",")));
    }
    return {Status::pass, "verified manifest signatures; " + join(reasons, ",")};
  }

 private:
  Outcome refusal(const Tally& tally, std::string_view counts) const {
    std::vector<std::string> failures;
    for (const Error& problem : tally.problems) failures.push_back(problem.message());
    const auto is_failure = [](const Error& one) { return one.reason() == kNotVerified; };
    if (std::ranges::all_of(tally.problems, is_failure) && !has_bad_signature_) {
      return {Status::fail,
              fmt::format("manifest verification failed; {} {}", counts, join(failures, ","))};
    }
    // Anyone can attach a wrong signature, so that must not be an error which is forgiven.
    const Error error = tally.error().within("error occurred during manifest verification");
    const bool fails = error.reason() == kNotVerified && may_forgive_errors(evaluation_);
    return {fails ? Status::fail : Status::error, error.message()};
  }

  const Value& annotation(std::string_view name, std::size_t index = 0) const {
    const std::string key = fmt::format("{}/{}", domain_, name);
    return object_["metadata"]["annotations"][index == 0 ? key : fmt::format("{}_{}", key, index)];
  }

  Result<> check(const AttestorEntry& entry) {
    evaluation_.explain("  signatures of the manifest for {}", entry.path);
    const Result<std::string> signer = signer_for(entry);
    if (signer) {
      // Tools match on Kyverno's spelling.
      signers_.push_back("singed by a valid signer: " + *signer);
      return {};
    }
    const Error error = signer.error().within(entry.path);
    if (error.reason() != kBadSignature) return error;
    has_bad_signature_ = true;
    return not_verified(error.message());
  }

  // The message is parsed only once a signature of it counts.
  Result<std::string> signer_for(const AttestorEntry& entry) {
    for (const auto& [key, wanted] : entry.attestor.annotations) {
      const std::string_view found = object_["metadata"]["annotations"][key].as_string();
      if (found == wanted) continue;
      return Error(
          fmt::format("annotations mismatch: {} does not match expected value {} for key {}", found,
                      wanted, key),
          kBadSignature);
    }
    if (!annotation("message").is_string()) {
      return not_verified("YAML manifest not found for this resource: message not found");
    }
    if (!message_) message_ = unpack_annotation(annotation("message").as_string());
    if (!*message_) {
      return Error(message_->error().within("failed to read the message").message(), kBadSignature);
    }
    KEELSON_TRY(std::string signer, find_signature(entry));
    if (!comparison_) comparison_ = compare();
    KEELSON_CHECK(*comparison_);
    return signer;
  }

  Result<std::string> find_signature(const AttestorEntry& entry) {
    ImageQuery query{.want = ImageQuery::Want::blob, .attestor = entry.attestor};
    query.attestor.annotations.clear();
    // `kubectl sigstore sign` with a key writes to no log unless it is told to.
    if (!query.attestor.key.empty() || !query.attestor.certificate.empty()) {
      query.attestor.ignores_log |= !entry.body.contains("rekor");
      query.attestor.ignores_sct |= !entry.body.contains("ctlog");
    }
    std::vector<std::string> trials;
    std::optional<Error> unknown;
    for (std::size_t i = 0; i < kMaxManifestSignatures && annotation("signature", i).is_string();
         ++i) {
      const auto unpacked = [&](std::string_view name) {
        return unpack_annotation(annotation(name, i).as_string()).value_or("");
      };
      query.blob = {**message_, decode_base64(annotation("signature", i).as_string()).value_or(""),
                    unpacked("certificate"), unpacked("bundle")};
      const Result<ImageAnswer> answer = lookup_.ask(query);
      if (answer) return answer->signer;
      if (answer.error().reason() != kNotVerified) unknown = answer.error();
      trials.push_back(fmt::format("[signature {}] error: {}", i + 1, answer.error().message()));
    }
    if (unknown) return *unknown;
    if (trials.empty()) return not_verified("failed to verify signature: signature not found");
    return Error(
        fmt::format("failed to verify signature: verification failed for {} signature. all "
                    "trials: {}",
                    trials.size(), join(trials, "; ")),
        kBadSignature);
  }

  Result<> compare() const {
    Result<std::vector<Value>> manifests = read_signed_manifests(**message_);
    if (!manifests) {
      return not_verified("failed to read YAMLs in the gzipped message: " +
                          manifests.error().message());
    }
    std::erase_if(*manifests, [&](const Value& one) { return one["kind"] != object_["kind"]; });
    if (manifests->empty()) {
      return not_verified(
          "YAML manifest not found for this resource: failed to find a YAML manifest in the "
          "gzipped "
          "message");
    }
    // The differences that are shown are those from the manifest of the same name.
    std::ranges::stable_partition(*manifests, [&](const Value& one) {
      return one["metadata"]["name"] == object_["metadata"]["name"];
    });
    Value shown;
    for (const Value& manifest : *manifests) {
      KEELSON_CHECK(evaluation_.step(object_.weight() / kBytesPerStep));
      const Value found = manifest_differences(manifest, object_, domain_, rule_["ignoreFields"]);
      if (found.size() == 0) return {};
      if (shown.is_null()) shown = found;
    }
    return not_verified("failed to verify signature. diff found; " +
                        to_json(Value::map({{"items", shown}})));
  }

  Evaluation& evaluation_;
  ImageLookup lookup_;
  const Value& object_;
  Value rule_;
  std::string domain_ = "cosign.sigstore.dev";
  std::optional<Result<std::string>> message_;
  std::optional<Result<>> comparison_;
  std::vector<std::string> signers_;
  bool has_bad_signature_ = false;
};

class ManifestRule : public ClassicRule {
 public:
  ManifestRule(Frame frame, Template manifests, FailureAction action)
      : ClassicRule(std::move(frame)),
        manifests_(std::move(manifests)),
        action_(std::move(action)) {}

  bool enforces(Evaluation& evaluation) const override { return action_.enforces(evaluation); }

 private:
  bool prepare(Variables& variables) const override { return !variables.object().is_null(); }

  void apply(Variables& variables, Excepted /*excepted*/) const override {
    if (variables.request().admission["dryRun"].as_bool()) {
      report(variables, {Status::pass, "allowed because of DryRun request"});
      return;
    }
    const Result<Value> rendered =
        render_attestors(manifests_, traits().source["validate"]["manifests"], variables);
    report(variables,
           rendered
               ? ManifestVerifier(variables.evaluation(), variables.object(), *rendered).verify()
               : Outcome::of(rendered.error()));
  }

  Template manifests_;
  FailureAction action_;
};

// With `repository`, the manifest and its signatures would be in an image.
Result<> refuse_repositories(const Field& part) {
  if (!part["repository"].text().empty()) {
    return part["repository"].fault("is not supported for manifests", kUnsupported);
  }
  for (const std::string_view list : {"attestors", "entries"}) {
    for (const Field& inner : part[list].items()) KEELSON_CHECK(refuse_repositories(inner));
  }
  return part["attestor"] ? refuse_repositories(part["attestor"]) : Result<>();
}

}  // namespace

CompiledRule compile_manifest_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  const Field validate = rule["validate"];
  const Field manifests = validate["manifests"];
  for (const char* check : {"pattern", "anyPattern", "deny", "foreach", "podSecurity", "cel"}) {
    if (validate[check]) return validate[check].fault("cannot be used with manifests");
  }
  if (manifests["attestors"].value().size() == 0)
    return manifests["attestors"].fault("is required");
  KEELSON_CHECK(check_attestor_sets(manifests["attestors"]));
  KEELSON_CHECK(refuse_repositories(manifests));
  if (const Field dry_run = manifests["dryRun"]["enable"]; dry_run.value().as_bool()) {
    return dry_run.fault("is not supported: list the defaulted fields in ignoreFields",
                         kUnsupported);
  }
  KEELSON_TRY(Template compiled, manifests.blame(Template::compile_plain(manifests.value())));
  KEELSON_TRY(FailureAction action, FailureAction::compile(validate, spec));
  frame.traits.may_enforce = action.may_enforce();
  return std::make_unique<const ManifestRule>(std::move(frame), std::move(compiled),
                                              std::move(action));
}

}  // namespace keelson::policy
