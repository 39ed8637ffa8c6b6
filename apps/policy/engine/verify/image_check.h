#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/guard.h"
#include "apps/policy/engine/image_lookup.h"
#include "apps/policy/engine/variables/found_images.h"

namespace keelson::policy {

// One item of a rule's `verifyImages`. Immutable.
class ImageCheck {
 public:
  static Result<ImageCheck> compile(const Field& item);

  bool has_signers() const;
  bool mutates_digest() const { return written_["mutateDigest"].as_bool(true); }
  bool verifies_digest() const { return written_["verifyDigest"].as_bool(true); }
  bool is_required() const { return written_["required"].as_bool(true); }
  // An image with both a tag and a digest matches by either.
  bool matches(const ImageReference& image) const;

  // The item for one request, with its variables substituted. One thread.
  class Run {
   public:
    // All three must outlive it.
    static Result<Run> start(const ImageCheck& check, Variables& variables, ImageLookup& lookup);

    Result<std::string> digest(const FoundImage& image);
    // Nothing when the item names no signers. Anyone may write any tag in front of a digest, so
    // such an image is skipped for its tag only with `asks_for_tag`, and if the registry agrees.
    std::optional<Outcome> verify(const FoundImage& image, bool asks_for_tag);

   private:
    Run(const ImageCheck& check, Variables& variables, ImageLookup& lookup, Value item)
        : check_(check), variables_(variables), lookup_(lookup), item_(std::move(item)) {}

    ImageQuery query_for(const FoundImage& image) const;
    bool skips(const FoundImage& image, bool asks_for_tag);
    Result<> verify_signatures(const ImageQuery& common);
    Result<> verify_attestation(std::size_t index, const ImageQuery& common,
                                const std::string& image);
    Result<> test_statements(std::size_t index, const Value& statements, const std::string& image);
    Outcome validate();

    const ImageCheck& check_;
    Variables& variables_;
    ImageLookup& lookup_;
    Value item_;
  };

 private:
  // With the deprecated fields rewritten, and without the conditions.
  Value written_;
  Template template_;
  std::vector<std::string> references_;
  // For each attestation.
  std::vector<std::vector<Conditions>> conditions_;
  std::optional<Conditions> deny_;
  std::string deny_message_;
};

// Kyverno's words for an image that an item leaves alone.
Outcome skipped_image(const Evaluation& evaluation, const ImageReference& image);

}  // namespace keelson::policy
