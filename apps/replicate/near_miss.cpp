#include "apps/replicate/near_miss.h"

#include <algorithm>

#include "keelson/base/edit_distance.h"
#include "keelson/base/text.h"

#include "apps/replicate/annotations.h"

namespace keelson::replicate {
namespace {

constexpr std::array kWrittenByUsers = {annotation::kTo,
                                        annotation::kToMatching,
                                        annotation::kFrom,
                                        annotation::kAllowed,
                                        annotation::kAllowedNamespaces,
                                        annotation::kStripLabels,
                                        annotation::kKeepOwners,
                                        annotation::kAs,
                                        annotation::kNotTo,
                                        annotation::kKeys,
                                        annotation::kFromKeys,
                                        annotation::kAnnotations,
                                        annotation::kCleanup};

std::string_view after_prefix(std::string_view name) { return name.substr(name.find('/') + 1); }

// Other programs have a `replicate-to` of their own, so the prefix must resemble one of keelson's.
bool has_similar_prefix(std::string_view name, std::string_view meant) {
  if (!name.contains('/')) return name.starts_with("replicat");
  const std::string_view prefix = name.substr(0, name.find('/'));
  return prefix == "replicator" || prefix.contains("mittwald") || prefix.contains("keelson") ||
         edit_distance(prefix, meant.substr(0, meant.find('/'))) <= 3;
}

}  // namespace

std::string_view meant_by(std::string_view name) {
  // Every object's metadata passes through here, and nearly all is about something else.
  if (!name.contains("eplicat")) return {};
  const std::string lower = to_lower(name);
  const auto distance = [&](std::string_view known) {
    return edit_distance(after_prefix(lower), after_prefix(known));
  };
  const std::string_view nearest = *std::ranges::min_element(kWrittenByUsers, {}, distance);
  return distance(nearest) <= 2 && has_similar_prefix(lower, nearest) ? nearest : "";
}

std::string find_near_miss(const Object& object) {
  for (const Member& entry : object.annotations().members()) {
    // An unknown name under the right prefix is a bad annotation, which has a warning of its own.
    if (annotation::is_about_replication(entry.name())) continue;
    if (const std::string_view meant = meant_by(entry.name()); !meant.empty()) {
      if (object.annotation(meant)) continue;
      return fmt::format("the annotation {} has no effect; did you mean {}?", entry.name(), meant);
    }
  }
  // A replica has its source's labels, and the source is the one to mend.
  if (object.annotation(annotation::kVersion)) return {};
  for (const Member& entry : object.labels().members()) {
    if (!annotation::is_about_replication(entry.name())) continue;
    if (const std::string_view meant = meant_by(entry.name()); !meant.empty()) {
      if (object.annotation(meant)) continue;
      return fmt::format("the label {} has no effect; did you mean the annotation?", entry.name());
    }
  }
  return {};
}

}  // namespace keelson::replicate
