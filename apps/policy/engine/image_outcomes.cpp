#include "apps/policy/engine/image_outcomes.h"

#include <algorithm>

#include "keelson/value/json.h"

namespace keelson::policy {
namespace {

bool names_signers(const Value& item) {
  return item["attestors"].size() + item["attestations"].size() > 0 ||
         std::ranges::any_of(std::array{"key", "issuer", "subject"},
                             [&](const char* name) { return !item[name].as_string().empty(); });
}

int gravity_of(Status status) {
  constexpr std::array kRising = {Status::skip, Status::pass, Status::warn, Status::error,
                                  Status::fail};
  return static_cast<int>(std::ranges::find(kRising, status) - kRising.begin());
}

// A later pass or skip of the same image does not hide a failure.
Value with_image_status(const Value& statuses, const Member& image) {
  const std::optional<Status> before = parse_status(statuses[image.name()].as_string());
  const Status now = parse_status(image.value.as_string()).value_or(Status::fail);
  if (before && gravity_of(*before) >= gravity_of(now)) return statuses;
  return statuses.with(image.name(), image.value);
}

// Null if no policy tried. What a tenant's policy verified does not count for a cluster-wide one.
Value was_verified(std::span<const PolicyResult> results, const Policy& asking,
                   std::string_view image) {
  Value verified;
  for (const PolicyResult& outcome : results) {
    if (!outcome.policy->ns.empty() && asking.ns.empty()) continue;
    for (const RuleResult& result : outcome.rules) {
      const Value& checked = result.images["checked"][image];
      if (checked.is_bool() && !verified.as_bool()) verified = checked;
    }
  }
  return verified;
}

}  // namespace

bool has_second_pass(const Value& rule) {
  return std::ranges::any_of(rule["verifyImages"].items(), [](const Value& item) {
    return item["verifyDigest"].as_bool(true) || item["required"].as_bool(true);
  });
}

bool is_secondary_pass(const Policy& policy, const Rule& rule) {
  if (!is_about_images(rule)) return false;
  const Value& source = rule.traits().source;
  const bool first_stands =
      !policy.is_cel_kind() && (!has_second_pass(source) ||
                                std::ranges::any_of(source["verifyImages"].items(), names_signers));
  return first_stands == rule.traits().validates_images;
}

void keep_gravest_image_results(std::vector<RuleResult>& results) {
  std::vector<RuleResult> kept;
  for (RuleResult& result : results) {
    if (kept.empty() || kept.back().rule != result.rule || !is_about_images(*result.rule)) {
      kept.push_back(std::move(result));
    } else if (gravity_of(result.status) > gravity_of(kept.back().status)) {
      kept.back() = std::move(result);
    }
  }
  results = std::move(kept);
}

Value with_image_annotations(Value object, std::span<const PolicyResult> results) {
  Value all;
  Value by_policy;
  for (const PolicyResult& outcome : results) {
    for (const RuleResult& result : outcome.rules) {
      if (result.rule->type() != RuleType::verify_images) continue;
      const std::string policy = fmt::format("{}/{}", outcome.policy->ns, outcome.policy->name);
      const std::string& rule = result.rule->name();
      for (const Member& image : result.images.members()) {
        all = with_image_status(all, image);
        by_policy =
            by_policy.with({policy, rule}, with_image_status(by_policy[policy][rule], image));
      }
    }
  }
  if (all.is_null()) return object;
  return object.with({"metadata", "annotations", "kyverno.io/verify-images"}, to_json(all))
      .with({"metadata", "annotations", "kyverno.io/verify-images-scoped"},
            fmt::format(R"({{"version":1,"policies":{}}})", to_json(by_policy)));
}

void enforce_required_images(std::span<PolicyResult> results) {
  for (PolicyResult& outcome : results) {
    for (RuleResult& result : outcome.rules) {
      if (!result.rule->traits().validates_images || result.status != Status::pass) continue;
      for (const Value& image : result.images["required"].items()) {
        const Value verified = was_verified(results, *outcome.policy, image.as_string());
        if (verified.as_bool()) continue;
        result.status = Status::fail;
        result.enforced = result.rule->traits().may_enforce;
        result.message = fmt::format(
            "image {} {}", image.as_string(),
            verified.is_null()
                ? "is not verified: no policy performed a signature or attestation check on it"
                : "failed signature or attestation verification");
        if (!outcome.explanation.empty())
          outcome.explanation.push_back("  fail: " + result.message);
        break;
      }
    }
  }
}

}  // namespace keelson::policy
