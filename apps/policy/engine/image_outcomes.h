#pragma once

#include <span>

#include "apps/policy/engine/evaluation.h"

// What depends on all the results about one request's images. It is read from RuleResult::images:
// - the first pass of verifyImages has {image: "pass", "fail" or "skip"};
// - an ImageValidatingPolicy has {checked: {image: whether some attestor held}, required: [image]}.
namespace keelson::policy {

// Whether the rule is either pass of a rule about images.
inline bool is_about_images(const Rule& rule) {
  return rule.type() == RuleType::verify_images || rule.traits().validates_images;
}

// Whether a verifyImages rule, as written, has a second pass.
bool has_second_pass(const Value& rule);

// Of the two passes of a rule, one stands for it in counts, statuses and reports: the first if the
// rule names signers or has no other, and the second of an ImageValidatingPolicy. This is true for
// the other one.
bool is_secondary_pass(const Policy& policy, const Rule& rule);

// Leaves one result of each first pass, the gravest, since a report has one entry for each rule.
void keep_gravest_image_results(std::vector<RuleResult>& results);

// The object with Kyverno's annotations, which tell people what the first pass found. Nothing in
// keelson reads them.
Value with_image_annotations(Value object, std::span<const PolicyResult> results);

// Fails each ImageValidatingPolicy with `required` that passed an image which no policy verified.
void enforce_required_images(std::span<PolicyResult> results);

}  // namespace keelson::policy
