#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/validate/failure_action.h"
#include "apps/policy/engine/verify/image_check.h"

namespace keelson::policy {
namespace {

// What the two passes of a verifyImages rule share.
class VerifyImagesRule : public ClassicRule {
 public:
  struct Parts {
    ImageExtractors extractors;
    std::vector<ImageCheck> checks;
    FailureAction action;
  };

  VerifyImagesRule(Frame frame, Parts parts)
      : ClassicRule(std::move(frame)), parts_(std::move(parts)) {}

  bool enforces(Evaluation& evaluation) const override {
    return parts_.action.enforces(evaluation);
  }

 protected:
  const std::vector<ImageCheck>& checks() const { return parts_.checks; }

  std::vector<FoundImage> all_images(Variables& variables, const Value& object) const {
    return parts_.extractors.find(object, variables.evaluation().environment().configuration);
  }

  // Those that some item matches, and those that cannot be read.
  std::vector<FoundImage> matched_images(Variables& variables) const {
    std::vector<FoundImage> images = all_images(variables, variables.object());
    std::erase_if(images, [&](const FoundImage& image) {
      return image.parts && std::ranges::none_of(checks(), [&](const ImageCheck& check) {
               return check.matches(*image.parts);
             });
    });
    return images;
  }

 private:
  // An object must be able to lose its finalizers after its image's signature is gone.
  bool is_leaving(Variables& variables) const {
    const Value& before = variables.request().old_object;
    return before["metadata"].contains("deletionTimestamp") &&
           std::ranges::equal(all_images(variables, before),
                              all_images(variables, variables.object()), {}, &FoundImage::text,
                              &FoundImage::text);
  }

  bool prepare(Variables& variables) const override {
    if (matched_images(variables).empty()) {
      variables.evaluation().explain("  no match: imageReferences");
      return false;
    }
    if (is_leaving(variables)) {
      variables.evaluation().explain(
          "  no match: the object is being deleted, with the same images");
      return false;
    }
    if (!parts_.extractors.is_empty()) {
      const Result<Value> images = images_variable(all_images(variables, variables.object()));
      if (images) variables.bind("images", *images, true);
    }
    return true;
  }

  Parts parts_;
};

// The first pass, which runs with the mutations: it verifies each image, and pins that digest.
class VerifyAndPinRule : public VerifyImagesRule {
 public:
  using VerifyImagesRule::VerifyImagesRule;

 private:
  void apply(Variables& variables, Excepted /*excepted*/) const override {
    const std::vector<FoundImage> images = matched_images(variables);
    const std::vector<FoundImage> before = all_images(variables, variables.request().old_object);
    for (const FoundImage& image : images) {
      if (!image.parts) report(variables, Outcome::of(image.parts.error()));
    }
    ImageLookup lookup(variables.evaluation());
    for (const ImageCheck& check : checks()) {
      Result<ImageCheck::Run> run = ImageCheck::Run::start(check, variables, lookup);
      if (!run) {
        report(variables, Outcome::of(run.error()));
        continue;
      }
      for (const FoundImage& image : images) {
        if (!image.parts) continue;
        if (check.matches(*image.parts)) {
          const bool is_old = std::ranges::count(before, image.text, &FoundImage::text) > 0;
          verify_and_pin(variables, check, *run, image, is_old);
        } else if (check.has_signers()) {
          report(variables, skipped_image(variables.evaluation(), *image.parts));
        }
      }
    }
  }

  void verify_and_pin(Variables& variables, const ImageCheck& check, ImageCheck::Run& run,
                      const FoundImage& image, bool is_old) const {
    std::optional<Outcome> outcome = run.verify(image, is_old);
    ImageReference pinned = *image.parts;
    if (check.mutates_digest() && pinned.digest.empty()) {
      const Result<std::string> digest = pin(variables.evaluation(), run, image);
      if (!digest) report(variables, Outcome::of(digest.error().within("failed to update digest")));
      if (digest && !outcome) report(variables, {Status::pass, "mutated image digest"});
      pinned.digest = digest.value_or("");
    }
    if (!outcome) return;
    const Status status = outcome->status == Status::error ? Status::fail : outcome->status;
    report(variables, *std::move(outcome)).images =
        Value::map({{pinned.reference(), status_name(status)}});
  }

  static Result<std::string> pin(Evaluation& evaluation, ImageCheck::Run& run,
                                 const FoundImage& image) {
    Result<std::string> digest = run.digest(image);
    if (!digest) {
      return digest.error().within(
          fmt::format("failed to fetch image reference: {}, error", image.parts->reference()));
    }
    KEELSON_TRY(Value object,
                with_image(evaluation.object(), image, image.parts->reference() + "@" + *digest));
    evaluation.set_object(std::move(object));
    return digest;
  }
};

// The second pass, which runs with the validations. Kyverno reads the first pass's annotation here.
// Anyone can write that, so this verifies again, which the cache makes cheap.
class RequireVerifiedRule : public VerifyImagesRule {
 public:
  using VerifyImagesRule::VerifyImagesRule;

 private:
  struct Seen {
    std::optional<Outcome> failure;
    std::optional<Outcome> error;
    std::vector<std::string> skipped;
    bool has_passed = false;
  };

  void apply(Variables& variables, Excepted /*excepted*/) const override {
    ImageLookup lookup(variables.evaluation());
    const std::vector<FoundImage> images = matched_images(variables);
    Seen seen;
    for (const ImageCheck& check : checks()) {
      Result<ImageCheck::Run> run = ImageCheck::Run::start(check, variables, lookup);
      for (const FoundImage& image : images) {
        if (image.parts && !check.matches(*image.parts)) continue;
        std::optional<Outcome> outcome =
            image.parts ? judge(variables, check, run, image) : Outcome::of(image.parts.error());
        if (outcome) note(seen, *std::move(outcome), image);
      }
    }
    report(variables, summary_of(seen));
  }

  static std::optional<Outcome> judge(Variables& variables, const ImageCheck& check,
                                      Result<ImageCheck::Run>& run, const FoundImage& image) {
    const bool keeps_errors = may_forgive_errors(variables.evaluation());
    const std::string reference = image.parts->reference();
    if (check.verifies_digest() && image.parts->digest.empty()) {
      // The first pass cannot pin an image while its registry is down, and the failurePolicy says
      // what happens then.
      if (check.mutates_digest() && keeps_errors && run) {
        const Result<std::string> digest = run->digest(image);
        if (!digest && digest.error().reason() != kNotVerified) {
          return Outcome::of(digest.error().within("missing digest for " + reference));
        }
      }
      return Outcome{Status::fail, "missing digest for " + reference};
    }
    if (!check.is_required()) return std::nullopt;
    std::optional<Outcome> outcome = run ? run->verify(image, true) : Outcome::of(run.error());
    if (outcome && outcome->status != Status::fail &&
        (outcome->status != Status::error || keeps_errors)) {
      return outcome;
    }
    if (outcome) variables.evaluation().explain("  {}", outcome->message);
    return Outcome{Status::fail, "unverified image " + reference};
  }

  static void note(Seen& seen, Outcome outcome, const FoundImage& image) {
    if (outcome.status == Status::pass) {
      seen.has_passed = true;
    } else if (outcome.status == Status::skip) {
      seen.skipped.push_back(image.parts->reference());
    } else if (auto& first = outcome.status == Status::fail ? seen.failure : seen.error; !first) {
      first = std::move(outcome);
    }
  }

  static Outcome summary_of(const Seen& seen) {
    if (seen.failure) return *seen.failure;
    if (seen.error) return *seen.error;
    if (seen.skipped.empty()) return {Status::pass, "image verified"};
    return {seen.has_passed ? Status::pass : Status::skip,
            fmt::format("image {}, skipped images: {}", seen.has_passed ? "verified" : "skipped",
                        join(seen.skipped, " "))};
  }
};

bool has_extractor_expression(const Value& by_kind) {
  return std::ranges::any_of(by_kind.members(), [](const Member& kind) {
    return std::ranges::any_of(
        kind.value.items(), [](const Value& one) { return !one["jmesPath"].as_string().empty(); });
  });
}

// A rule is enforced if any of its items is. An item without an action of its own has that of the
// item before it, as far as `mutateDigest` is concerned.
Result<FailureAction> action_of(const Field& rule, const Field& spec) {
  const auto is_enforce = [](const Field& one) {
    return equal_ignoring_case(one.text(), "Enforce");
  };
  bool enforces = is_enforce(spec["validationFailureAction"]);
  Value chosen;
  for (const Field& item : rule["verifyImages"].items()) {
    if (const Field own = item["failureAction"]) {
      enforces = is_enforce(own);
      if (enforces || chosen.is_null()) chosen = own.value();
    }
    if (!item.value()["mutateDigest"].as_bool(true)) continue;
    if (!enforces) {
      return item["mutateDigest"].fault(
          "mutateDigest must be set to false for ‘Audit’ failure action");
    }
    if (has_extractor_expression(rule.value()["imageExtractors"])) {
      return item["mutateDigest"].fault(
          "jmespath may not be used in an image extractor when mutating digests with verify "
          "images");
    }
  }
  return FailureAction::compile(Field(Value().with("failureAction", chosen)), spec);
}

}  // namespace

CompiledRule compile_image_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  VerifyImagesRule::Parts parts;
  KEELSON_TRY(parts.extractors, ImageExtractors::compile(rule["imageExtractors"]));
  KEELSON_TRY(parts.checks, compile_each<ImageCheck>(rule["verifyImages"], ImageCheck::compile));
  KEELSON_TRY(parts.action, action_of(rule, spec));
  frame.traits.may_enforce = parts.action.may_enforce();
  if (frame.traits.type == RuleType::verify_images) {
    return std::make_unique<const VerifyAndPinRule>(std::move(frame), std::move(parts));
  }
  frame.traits.validates_images = true;
  return std::make_unique<const RequireVerifiedRule>(std::move(frame), std::move(parts));
}

}  // namespace keelson::policy
