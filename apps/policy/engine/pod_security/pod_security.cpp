#include "apps/policy/engine/pod_security/pod_security.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/image_reference.h"
#include "apps/policy/engine/pod_controllers.h"
#include "apps/policy/engine/pod_security/checks.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

constexpr int kLatestStandard = std::numeric_limits<int>::max();
constexpr int kLatestStandardInKyverno = 34;

// Where a kind keeps its Pod.
struct PodLocation {
  const Value* metadata;
  const Value* spec;
  std::string_view spec_prefix;
};

struct FailedCheck {
  const PodCheck* check;
  std::vector<Violation> violations;
  // As in Kyverno, these include the containers that an exclusion then excuses.
  std::vector<const Value*> containers;
};

Result<PodLocation> locate_pod(const Value& resource) {
  const std::string_view kind = resource["kind"].as_string();
  if (kind == "Pod") return PodLocation{&resource["metadata"], &resource["spec"], ""};
  if (kind == "CronJob") {
    // For a CronJob, Kyverno reads the annotations of the Job template. Those of the Pod are
    // checked only when the Pod is created.
    const Value& job = resource.at({"spec", "jobTemplate"});
    return PodLocation{&job["metadata"], &job.at({"spec", "template", "spec"}),
                       "spec.jobTemplate.spec.template."};
  }
  const Value& pod = resource.at({"spec", "template"});
  if (find_pod_controller(kind) != nullptr || pod["spec"].contains("containers")) {
    return PodLocation{&pod["metadata"], &pod["spec"], "spec.template."};
  }
  return fail("podSecurity applies to Pods and their controllers, not to {}", quote(kind));
}

Result<int> parse_standard_version(std::string_view version) {
  if (version.empty() || version == "latest") return kLatestStandard;
  const auto minor = version.starts_with("v1.") ? parse_integer(version.substr(3)) : std::nullopt;
  if (!minor || *minor < 0 || *minor > kLatestStandard) {
    return fail("podSecurity.version must be latest or v1.N, not {}", quote(version));
  }
  return static_cast<int>(*minor);
}

std::string shown_text(const Value& scalar) {
  return scalar.is_string() ? std::string(scalar.as_string()) : to_json(scalar);
}

std::vector<std::string> shown_texts(const Value& found) {
  std::vector<std::string> texts;
  for (const Value& item : found.items()) texts.push_back(shown_text(item));
  if (!found.is_array() && !found.is_null() && found != "") texts.push_back(shown_text(found));
  return texts;
}

// The field's path as exclusions write it, with `*` for each run of digits.
std::string generic_field(std::string_view field) {
  std::string result;
  for (const char each : field) {
    if (std::isdigit(static_cast<unsigned char>(each)) == 0) {
      result += each;
    } else if (!result.ends_with('*')) {
      result += '*';
    }
  }
  return result;
}

bool fits_a_wildcard(std::span<const std::string> patterns, std::string_view text) {
  return std::ranges::any_of(
      patterns, [text](const std::string& pattern) { return wildcard_match(pattern, text); });
}

bool covers_field(const PodSecurityExclusion& exclusion, const Violation& violation) {
  const std::string& field = exclusion.restricted_field;
  if (!field.empty() && field != violation.field && field != generic_field(violation.field)) {
    return false;
  }
  return exclusion.values.empty() ||
         std::ranges::all_of(shown_texts(violation.found), [&](const std::string& text) {
           return fits_a_wildcard(exclusion.values, text);
         });
}

// With images an exclusion is about those containers, and without any about the Pod's own fields.
bool covers_place(const PodSecurityExclusion& exclusion, const Violation& violation) {
  if (violation.container == nullptr) return exclusion.images.empty();
  return fits_a_wildcard(exclusion.images, (*violation.container)["image"].as_string());
}

// In Kyverno an exclusion without images also excuses, in one container, each field that a
// container with no settings at all would lack. Policies for single-container Pods rely on it.
void excuse_one_container(FailedCheck& failed, const PodSecurityExclusion& exclusion,
                          const PodLocation& pod, int minor_version) {
  const Value spec = pod.spec->without("initContainers")
                         .without("ephemeralContainers")
                         .with("containers", Value::array({Value::map()}));
  PodInspection blank(*pod.metadata, spec, minor_version);
  failed.check->run(blank);
  for (const Violation& lack : blank.take_violations()) {
    if (lack.container == nullptr || !covers_field(exclusion, lack)) continue;
    const auto same = std::ranges::find(failed.violations, generic_field(lack.field),
                                        [](const auto& each) { return generic_field(each.field); });
    if (same != failed.violations.end()) failed.violations.erase(same);
  }
}

void apply_exclusions(std::vector<FailedCheck>& failures,
                      std::span<const PodSecurityExclusion> exclusions, const PodLocation& pod,
                      int minor_version) {
  for (FailedCheck& failed : failures) {
    for (const PodSecurityExclusion& exclusion : exclusions) {
      if (exclusion.control_name != failed.check->control) continue;
      std::erase_if(failed.violations, [&](const Violation& violation) {
        return covers_place(exclusion, violation) && covers_field(exclusion, violation);
      });
      if (exclusion.images.empty()) excuse_one_container(failed, exclusion, pod, minor_version);
    }
  }
  std::erase_if(failures, [](const FailedCheck& failed) { return failed.violations.empty(); });
}

std::string describe_violation(const Violation& violation, const PodLocation& pod) {
  const std::string field = fmt::format(
      "{}{}", violation.field.starts_with("metadata") ? "spec.template." : pod.spec_prefix,
      violation.field);
  if (violation.is_missing) return field + ": Required value";
  const std::string found = join(shown_texts(violation.found), " ");
  if (found.empty()) return field + ": Forbidden";
  return fmt::format("{} is forbidden, forbidden values found: {}", field,
                     violation.found.is_array() ? "[" + found + "]" : found);
}

// Only AppArmor's reason has a plural: for several profiles, where each annotation counts as one.
bool names_several_profiles(const FailedCheck& failed) {
  const Violation& first = failed.violations.front();
  return failed.check->id == "appArmorProfile" &&
         std::ranges::any_of(std::span(failed.violations).subspan(1), [&](const Violation& other) {
           return other.found != first.found || other.field.starts_with("metadata");
         });
}

std::string describe_failure(const FailedCheck& failed, const PodLocation& pod) {
  std::vector<std::string> fields;
  fields.reserve(failed.violations.size());
  for (const Violation& each : failed.violations) fields.push_back(describe_violation(each, pod));
  return fmt::format("(Forbidden reason: {}{}, field error list: [{}])", failed.check->reason,
                     names_several_profiles(failed) ? "s" : "", join(fields, ", "));
}

Value failing_images(const FailedCheck& failed) {
  Value images;
  const Value* last = nullptr;
  for (const Value* container : failed.containers) {
    if (std::exchange(last, container) == container) continue;
    const auto image = parse_image_reference((*container)["image"].as_string());
    images = images.appended(image ? Value(image->reference()) : (*container)["name"]);
  }
  return images;
}

// Tools compare the text, so the keys are in Kyverno's order.
std::string controls_as_json(std::span<const FailedCheck> failures) {
  std::vector<std::string> controls;
  for (const FailedCheck& failed : failures) {
    controls.push_back(fmt::format(R"({{"ID":"{}","Name":"{}","Images":{}}})", failed.check->id,
                                   failed.check->control, to_json(failing_images(failed))));
  }
  return fmt::format("[{}]", join(controls, ","));
}

}  // namespace

Result<std::vector<PodSecurityExclusion>> parse_pod_security_exclusions(const Value& list) {
  if (!list.is_null() && !list.is_array()) return fail("Pod security exclusions must be a list");
  std::vector<PodSecurityExclusion> exclusions;
  for (const Value& entry : list.items()) {
    const std::string_view control = entry["controlName"].as_string();
    if (std::ranges::count(pod_checks(), control, &PodCheck::control) == 0) {
      return fail("{} is not a control of the Pod Security Standards", quote(control));
    }
    exclusions.push_back({.control_name = std::string(control),
                          .images = shown_texts(entry["images"]),
                          .restricted_field = std::string(entry["restrictedField"].as_string()),
                          .values = shown_texts(entry["values"])});
  }
  return exclusions;
}

Result<PodSecurity> PodSecurity::compile(const Value& pod_security) {
  PodSecurity result;
  result.level_ = pod_security["level"].as_string();
  if (result.level_ != "baseline" && result.level_ != "restricted" &&
      result.level_ != "privileged") {
    return fail("podSecurity.level must be baseline or restricted, not {}", quote(result.level_));
  }
  const Value& version = pod_security["version"];
  if (!version.is_null()) result.version_ = shown_text(version);
  KEELSON_TRY(result.minor_version_, parse_standard_version(result.version_));
  KEELSON_TRY(result.exclusions_, parse_pod_security_exclusions(pod_security["exclude"]));
  return result;
}

Result<PodSecurity::Verdict> PodSecurity::evaluate(std::string_view rule_name,
                                                   const Value& resource,
                                                   std::span<const PodSecurityExclusion> exceptions,
                                                   bool kyverno_compat) const {
  KEELSON_TRY(const PodLocation pod, locate_pod(resource));
  const int minor_version = kyverno_compat && minor_version_ == kLatestStandard
                                ? kLatestStandardInKyverno
                                : minor_version_;
  PodInspection inspection(*pod.metadata, *pod.spec, minor_version);
  // Kyverno runs every check at any other level, even at "privileged".
  const bool baseline = level_ == "baseline";
  std::vector<FailedCheck> failures;
  for (const PodCheck& check : pod_checks()) {
    if (check.restricted && baseline) continue;
    check.run(inspection);
    if (!inspection.has_violations()) continue;
    FailedCheck& failed = failures.emplace_back(&check, inspection.take_violations());
    for (const Violation& each : failed.violations) {
      if (each.container != nullptr) failed.containers.push_back(each.container);
    }
  }
  if (const std::optional<Error>& problem = inspection.problem()) return *problem;

  apply_exclusions(failures, exclusions_, pod, minor_version);
  if (failures.empty()) {
    return Verdict{.message = fmt::format("Validation rule '{}' passed.", rule_name)};
  }
  apply_exclusions(failures, exceptions, pod, minor_version);
  if (failures.empty()) return Verdict{.outcome = Verdict::Outcome::excepted};

  Verdict verdict{
      .outcome = Verdict::Outcome::fail,
      .message = fmt::format(R"(Validation rule '{}' failed. It violates PodSecurity "{}:{}": )",
                             rule_name, level_, version_)};
  for (const FailedCheck& failed : failures) {
    verdict.message += describe_failure(failed, pod);
    verdict.failed_checks.push_back(failed.check->id);
  }
  verdict.controls_json = controls_as_json(failures);
  return verdict;
}

}  // namespace keelson::policy
