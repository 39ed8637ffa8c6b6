#include "apps/policy/engine/cel/image_library.h"

#include <array>

#include "apps/policy/engine/cel/libraries.h"

namespace keelson::policy {
namespace {

// The short names that `cosign attest --type` takes.
constexpr auto kPredicateTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"custom", "https://cosign.sigstore.dev/attestation/v1"},
    {"vuln", "https://cosign.sigstore.dev/attestation/vuln/v1"},
    {"slsaprovenance", "https://slsa.dev/provenance/v0.2"},
    {"slsaprovenance02", "https://slsa.dev/provenance/v0.2"},
    {"slsaprovenance1", "https://slsa.dev/provenance/v1"},
    {"spdx", "https://spdx.dev/Document"},
    {"spdxjson", "https://spdx.dev/Document"},
    {"cyclonedx", "https://cyclonedx.org/bom"},
    {"link", "https://in-toto.io/Link/v1"},
    {"openvex", "https://openvex.dev/ns"},
});

std::string_view predicate_type_named(std::string_view name) {
  for (const auto& [short_name, type] : kPredicateTypes) {
    if (short_name == name) return type;
  }
  return name;
}

// A member of `attestors`. Its expressions are evaluated only when it is used.
class AttestorDatum : public cel::Opaque {
 public:
  explicit AttestorDatum(const CelAttestor& attestor) : attestor_(attestor) {}
  std::string_view type_name() const override { return "imageverify.attestor"; }
  const CelAttestor& attestor() const { return attestor_; }

 private:
  const CelAttestor& attestor_;
};

Result<ImageScope*> image_scope_of(const cel::Call& call) { return CelScope::of(call).images(); }

Result<cel::Datum> verify_image_signatures(const cel::Call& call) {
  KEELSON_TRY(ImageScope* const scope, image_scope_of(call));
  return scope->count_signers(call.text(0), "", call[1]);
}

Result<cel::Datum> verify_attestation_signatures(const cel::Call& call) {
  KEELSON_TRY(ImageScope* const scope, image_scope_of(call));
  if (call.text(1).empty()) return fail("the name of the attestation is empty");
  return scope->count_signers(call.text(0), call.text(1), call[2]);
}

Result<cel::Datum> extract_payload(const cel::Call& call) {
  KEELSON_TRY(ImageScope* const scope, image_scope_of(call));
  return scope->payload(call.text(0), call.text(1));
}

// In an ImageValidatingPolicy's validations, it has the policy's credentials.
Result<cel::Datum> image_metadata(const cel::Call& call) {
  const Result<ImageScope*> scope = image_scope_of(call);
  const Result<ImageAnswer> answer =
      scope ? (*scope)->metadata(call.text(0))
            : ImageLookup(CelScope::of(call).evaluation())
                  .ask({.want = ImageQuery::Want::metadata, .image = std::string(call.text(0))});
  if (!answer) return answer.error().within("failed to get image data");
  return answer->metadata;
}

}  // namespace

ImageScope::ImageScope(CelScope& scope, const ImageDeclarations& declared, Value images)
    : scope_(scope), declared_(declared), images_(std::move(images)), lookup_(scope.evaluation()) {
  scope_.set_images(this);
}

Result<cel::Datum> ImageScope::attestors() const {
  std::vector<cel::Datum::Entry> entries;
  for (const CelAttestor& attestor : declared_.attestors) {
    entries.emplace_back(Value(attestor.name()),
                         cel::Datum(std::make_shared<const AttestorDatum>(attestor)));
  }
  return cel::Datum::map(std::move(entries));
}

Value ImageScope::attestations() const {
  Value names = Value::map();
  for (const Member& one : declared_.attestations.members())
    names = names.with(one.name(), one.key);
  return names;
}

Result<cel::Datum> ImageScope::count_signers(std::string_view image, std::string_view attestation,
                                             const cel::Datum& attestors) {
  KEELSON_TRY(const bool matches, declared_.match.matches(image, scope_.evaluation()));
  if (!matches) return Value(0);
  if (!attestation.empty() && !declared_.attestations.contains(attestation)) {
    return fail("attestation not found in policy: {}", attestation);
  }
  const ImageQuery common{.image = std::string(image), .credentials = declared_.credentials};
  if (const Result<std::string> digest = lookup_.digest(common); !digest) {
    if (digest.error().reason() == kNotLoaded) ask_for_the_others(common);
    was_refused_ |= digest.error().reason() == kNotVerified;
    return digest.error().within("failed to get imagedata");
  }
  std::int64_t count = 0;
  std::optional<Error> unknown;
  for (std::size_t i = 0; i < attestors.size(); ++i) {
    const cel::Datum item = attestors.at(i);
    const auto* named = item.as_opaque<AttestorDatum>();
    if (named == nullptr) return fail("a {} is not one of `attestors`", item.type_name());
    const Result<bool> holds = is_signed(common, named->attestor(), attestation);
    if (!holds && (!unknown || holds.error().reason() == kNotLoaded)) unknown = holds.error();
    if (holds.value_or(false)) ++count;
  }
  // One attestor that cannot be checked does not undo another that holds.
  if (unknown && (count == 0 || unknown->reason() == kNotLoaded)) return *unknown;
  if (attestors.size() > 0) checked_ = checked_.with(image, count > 0 || checked_[image].as_bool());
  return Value(count);
}

Result<bool> ImageScope::is_signed(ImageQuery query, const CelAttestor& attestor,
                                   std::string_view attestation) {
  query.want = ImageQuery::Want::signatures;
  if (!attestation.empty()) {
    const Value& written = declared_.attestations[attestation];
    query.want = ImageQuery::Want::attestations;
    query.type = attestor.is_notary() ? written["referrer"]["type"].as_string()
                                      : predicate_type_named(written["intoto"]["type"].as_string());
    if (query.type.empty() && attestor.is_notary()) {
      return fail("notary verifier only supports oci 1.1 referrers as attestations");
    }
    if (query.type.empty()) return false;
  }
  KEELSON_CHECK(attestor.fill(query, scope_));
  Evaluation& evaluation = scope_.evaluation();
  evaluation.explain("  {} of {} for attestor {}",
                     attestation.empty() ? "signatures" : "attestations", query.image,
                     attestor.name());
  const Result<ImageAnswer> answer = lookup_.ask(query);
  if (!answer) {
    evaluation.explain("    {}", answer.error().message());
    if (answer.error().reason() == kNotLoaded) ask_for_the_others(query);
    return answer.error().reason() == kNotVerified ? Result<bool>(false) : answer.error();
  }
  bool has_type = false;
  for (const Value& statement : answer->statements.items()) {
    if (attestation.empty() || statement["predicateType"].as_string() != query.type) continue;
    has_type = true;
    payloads_ = payloads_.with({query.image, attestation},
                               attestor.is_notary() ? statement["predicate"] : statement);
  }
  return has_type || attestation.empty();
}

// An expression stops at the first answer that it lacks. It will most likely ask the same about
// the other images, so those answers are fetched at the same time.
void ImageScope::ask_for_the_others(ImageQuery query) {
  const std::string asked = query.image;
  for (const Member& group : images_.members()) {
    for (const Value& image : group.value.items()) {
      query.image = image.as_string();
      if (query.image == asked) continue;
      if (lookup_.digest(query) && query.want != ImageQuery::Want::digest) {
        std::ignore = lookup_.ask(query);
      }
    }
  }
}

Result<cel::Datum> ImageScope::payload(std::string_view image, std::string_view attestation) const {
  if (!declared_.attestations.contains(attestation)) {
    return fail("attestation not found in policy: {}", attestation);
  }
  if (const Value* found = payloads_[image].find(attestation)) return *found;
  return fail("failed to get payload: verifyAttestationSignatures must first verify {} for {}",
              attestation, image);
}

Result<ImageAnswer> ImageScope::metadata(std::string_view image) {
  return lookup_.ask({.want = ImageQuery::Want::metadata,
                      .image = std::string(image),
                      .credentials = declared_.credentials});
}

void add_image_metadata_library(std::vector<cel::Function>& functions) {
  for (const std::string_view name : {"image.GetMetadata", "image.getMetadata"}) {
    functions.push_back({name, "string", image_metadata, false});
  }
}

void add_image_verification_library(std::vector<cel::Function>& functions) {
  functions.insert(
      functions.end(),
      {{"verifyImageSignatures", "string,list", verify_image_signatures, false},
       {"verifyAttestationSignatures", "string,string,list", verify_attestation_signatures, false},
       {"extractPayload", "string,string", extract_payload, false},
       {"getImageData", "string", image_metadata, false}});
}

}  // namespace keelson::policy
