#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/cel/cel_rule.h"
#include "apps/policy/engine/cel/image_library.h"
#include "apps/policy/engine/cel/validations.h"
#include "apps/policy/engine/variables/found_images.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

bool is_configured(const Rule& rule, std::string_view name) {
  return rule.traits().source["validationConfigurations"][name].as_bool(true);
}

// An exception that lists images exempts only those.
Result<bool> is_wanted_image(const ImageMatch& match, std::string_view image, CelScope& scope) {
  const auto lists_it = [&](const Value& pattern) {
    return wildcard_match(pattern.as_string(), image) ||
           wildcard_match(pattern.as_string(), image.substr(0, image.find('@')));
  };
  if (std::ranges::any_of(scope.exceptions()["allowedImages"].items(), lists_it)) return false;
  return match.matches(image, scope.evaluation());
}

std::vector<FoundImage> container_images(const Value& object, const Evaluation& evaluation) {
  return ImageExtractors().find(object, evaluation.environment().configuration);
}

// `mutateDigest`, which runs with the mutations. It reports nothing but errors.
class PinImagesRule : public CelRule {
 public:
  PinImagesRule(Frame frame, ImageDeclarations declared)
      : CelRule(std::move(frame)), declared_(std::move(declared)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    ImageLookup lookup(scope.evaluation());
    std::vector<std::string> problems;
    for (const FoundImage& image : container_images(scope.object(), scope.evaluation())) {
      if (!image.parts || !image.parts->digest.empty()) continue;
      if (const Result<> pinned = pin(image, lookup, scope); !pinned) {
        problems.push_back(fmt::format("failed to resolve digest for image {}: {}",
                                       image.parts->reference(), pinned.error().message()));
      }
    }
    if (problems.empty()) return {};
    return fail("failed to update digest: {}", join(problems, "; "));
  }

  Result<> pin(const FoundImage& image, ImageLookup& lookup, CelScope& scope) const {
    KEELSON_TRY(const bool is_wanted, is_wanted_image(declared_.match, image.text, scope));
    if (!is_wanted) return {};
    const std::string reference = image.parts->reference();
    KEELSON_TRY(const std::string digest,
                lookup.digest({.image = reference, .credentials = declared_.credentials}));
    // An image that no longer matched once it was pinned would not be verified.
    for (const std::string& written : {reference, image.text}) {
      const std::string pinned = fmt::format("{}@{}", written, digest);
      if (!is_wanted_image(declared_.match, pinned, scope).value_or(false)) continue;
      KEELSON_TRY(Value object, with_image(scope.evaluation().object(), image, pinned));
      scope.evaluation().set_object(std::move(object));
      break;
    }
    return {};
  }

  ImageDeclarations declared_;
};

class ImageValidatingRule : public CelRule {
 public:
  struct Parts {
    ImageDeclarations declared;
    NamedPrograms extractors;
    Validations validations;
  };

  ImageValidatingRule(Frame frame, Parts parts)
      : CelRule(std::move(frame)), parts_(std::move(parts)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    const Result<> done = validate(scope);
    return done ? done : done.error().within("failed to evaluate policy");
  }

  Result<> validate(CelScope& scope) const {
    Evaluation& evaluation = scope.evaluation();
    KEELSON_TRY(const Value groups, matched_images(scope));
    std::vector<Value> all;
    for (const Member& group : groups.members()) {
      std::ranges::copy(group.value.items(), std::back_inserter(all));
    }
    const Result<std::string> unpinned =
        is_configured(*this, "verifyDigest") ? first_unpinned(all, evaluation) : std::string();
    if (unpinned && !unpinned->empty()) {
      evaluation.report(Status::fail, fmt::format("image {} does not have a digest", *unpinned))
          .enforced = traits().may_enforce;
      return {};
    }
    const ImageScope images(scope, parts_.declared, groups);
    std::optional<Validations::Violation> violation = parts_.validations.check(scope);
    // One image whose registry is down does not excuse another that fails.
    if (!unpinned && (!violation || violation->is_error)) return unpinned.error();
    // A tag that is missing now may be pushed once the Pod is in.
    if (violation && violation->is_error &&
        !(images.was_refused() && may_forgive_errors(evaluation))) {
      return Error(std::move(violation->message));
    }
    const Value properties =
        violation ? violation->properties : parts_.validations.annotations(scope);
    RuleResult& result = violation ? evaluation.report(Status::fail, std::move(violation->message))
                                   : evaluation.report(Status::pass, "success");
    result.enforced = violation && traits().may_enforce;
    result.properties = properties;
    result.images = Value::map({{"checked", images.checked()}});
    if (is_configured(*this, "required")) {
      result.images = result.images.with("required", Value::take_array(all));
    }
    return {};
  }

  // Empty when all have a digest. An image cannot be pinned while its registry is down, and that is
  // an error, for the failurePolicy to decide on.
  Result<std::string> first_unpinned(const std::vector<Value>& images,
                                     Evaluation& evaluation) const {
    const bool was_pinned = is_configured(*this, "mutateDigest") && may_forgive_errors(evaluation);
    ImageLookup lookup(evaluation);
    Result<std::string> unpinned = std::string();
    for (const Value& image : images) {
      std::string text(image.as_string());
      if (text.contains('@')) continue;
      if (!was_pinned) return text;
      const auto digest =
          lookup.digest({.image = text, .credentials = parts_.declared.credentials});
      if (digest || digest.error().reason() == kNotVerified) return text;
      unpinned = digest.error().within(fmt::format("image {} does not have a digest", text));
    }
    return unpinned;
  }

  // The variable `images`.
  Result<Value> matched_images(CelScope& scope) const {
    const Evaluation& evaluation = scope.evaluation();
    const Value& object =
        scope.object().is_null() ? evaluation.request().old_object : scope.object();
    std::map<std::string, std::vector<Value>> groups;
    if (!evaluation.policy().takes_payloads && !pod_spec_pointer(object).empty()) {
      groups = {{"containers", {}}, {"initContainers", {}}, {"ephemeralContainers", {}}};
      for (const FoundImage& image : container_images(object, evaluation)) {
        groups[image.group].emplace_back(image.text);
      }
    }
    for (const NamedProgram& extractor : parts_.extractors) {
      KEELSON_TRY(const Value list, scope.evaluate_json(extractor.program));
      if (!list.is_array() || !std::ranges::all_of(list.items(), &Value::is_string)) {
        return fail("images.{} must be a list of strings", extractor.name);
      }
      groups[extractor.name].assign(list.items().begin(), list.items().end());
    }
    Value matched = Value::map();
    for (const auto& [name, images] : groups) {
      std::vector<Value> kept;
      for (const Value& image : images) {
        KEELSON_TRY(const bool is_wanted,
                    is_wanted_image(parts_.declared.match, image.as_string(), scope));
        if (is_wanted) kept.push_back(image);
      }
      matched = matched.with(name, Value::take_array(kept));
    }
    return matched;
  }

  Parts parts_;
};

Result<ImageDeclarations> declare_images(const CelCompiler& compiler, const Field& spec) {
  ImageDeclarations declared{.credentials = credentials_of(spec["credentials"].value())};
  KEELSON_TRY(declared.match, ImageMatch::compile(spec["matchImageReferences"]));
  for (const Field& written : spec["attestors"].items()) {
    KEELSON_TRY(CelAttestor attestor, CelAttestor::compile(compiler, written));
    if (std::ranges::count(declared.attestors, attestor.name(), &CelAttestor::name) > 0) {
      return written["name"].fault("two attestors are named " + quote(attestor.name()));
    }
    declared.attestors.push_back(std::move(attestor));
  }
  for (const Field& written : spec["attestations"].items()) {
    const std::string name = written["name"].text();
    if (!written["intoto"] && !written["referrer"])
      return written.fault("needs intoto or referrer");
    if (declared.attestations.contains(name)) {
      return written["name"].fault("two attestations are named " + quote(name));
    }
    declared.attestations = declared.attestations.with(name, written.value());
  }
  return declared;
}

}  // namespace

CompiledCelRule compile_image_validating_rule(const Field& spec, RuleType type) {
  CelCompiler compiler(Dialect::kyverno, RuleType::verify_images);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, type));
  frame.traits.may_enforce = has_action(spec.value(), "Deny");
  ImageValidatingRule::Parts parts;
  KEELSON_TRY(parts.declared, declare_images(compiler, spec));
  if (type == RuleType::verify_images) {
    return std::make_unique<const PinImagesRule>(std::move(frame), std::move(parts.declared));
  }
  frame.traits.validates_images = true;
  KEELSON_TRY(parts.extractors, compiler.compile_conditions(spec["images"]));
  KEELSON_TRY(parts.validations,
              Validations::compile(compiler, spec["validations"], spec["auditAnnotations"]));
  return std::make_unique<const ImageValidatingRule>(std::move(frame), std::move(parts));
}

}  // namespace keelson::policy
