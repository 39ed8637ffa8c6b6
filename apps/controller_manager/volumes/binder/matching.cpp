#include "apps/controller_manager/volumes/binder/matching.h"

#include <algorithm>
#include <tuple>

#include "keelson/base/text.h"

#include "apps/controller_manager/volumes/binder/annotations.h"
#include "apps/controller_manager/volumes/claims.h"

namespace keelson::controller_manager::volumes {
namespace {

constexpr std::string_view kReservedIndex = "reserved for";
constexpr std::string_view kAvailableIndex = "available in class";
constexpr std::string_view kBoundClaimIndex = "bound to";

std::vector<std::string> reserved_terms(const Object& volume) {
  if (!PersistentVolume(volume).spec().claim_ref().exists()) return {};
  return {std::string(claim_key_of(volume).text())};
}

// Volumes of one class and size are spread over this many terms, so that a claim need not look at
// them all.
std::string shard_term(const Object& object, const Value& resources, std::string_view seed) {
  constexpr std::size_t kShards = 256;
  return fmt::format("{} {} {}", class_name_of(object), resources["storage"].as_string(),
                     std::hash<std::string_view>{}(seed) % kShards);
}

std::vector<std::string> available_terms(const Object& volume) {
  const PersistentVolume typed(volume);
  if (typed.spec().claim_ref().exists() || typed.status().phase() != "Available") return {};
  return {std::string(class_name_of(volume)),
          shard_term(volume, typed.spec().capacity(), volume.name())};
}

std::vector<std::string> bound_claim_terms(const Object& claim) {
  if (!claim.annotation(kBindCompleted)) return {};
  return {std::string(PersistentVolumeClaim(claim).spec().volume_name())};
}

// As mismatch(), but for the class, which a reserved volume need not have.
std::string_view shortcoming(const Object& volume, const Object& claim) {
  const auto offered = PersistentVolume(volume).spec();
  const auto wanted = PersistentVolumeClaim(claim).spec();
  if (storage_of(offered.capacity()) < storage_of(wanted.resources().requests()))
    return "requested PV is too small";
  if (offered.volume_attributes_class_name() != wanted.volume_attributes_class_name())
    return "volumeAttributesClassName does not match";
  if (!has_same_volume_mode(volume, claim)) return "incompatible volumeMode";
  const bool has_modes = std::ranges::all_of(wanted.access_modes(), [&](std::string_view mode) {
    return std::ranges::count(offered.access_modes(), mode) > 0;
  });
  return has_modes ? "" : "incompatible accessMode";
}

std::optional<Object> best_of(const std::vector<Object>& volumes, const Object& claim) {
  // Claims that come together break ties differently, so that they do not all try one volume.
  const std::size_t seed = std::hash<std::string_view>{}(claim.uid());
  const Object* best = nullptr;
  std::tuple<bool, std::size_t, Quantity, std::size_t> best_rank;
  for (const Object& volume : volumes) {
    const auto spec = PersistentVolume(volume).spec();
    const bool is_its_own = refers_to(volume, claim);
    const std::tuple rank(!is_its_own, spec.access_modes().size(), storage_of(spec.capacity()),
                          seed ^ std::hash<std::string_view>{}(volume.name()));
    if (best != nullptr && rank >= best_rank) continue;
    // A binding that was cut short is finished, or the claim and the volume would both be stuck.
    const bool is_half_bound = is_its_own && PersistentVolume(volume).status().phase() == "Bound";
    if ((volume.is_deleting() && !is_half_bound) || !shortcoming(volume, claim).empty()) continue;
    best = &volume;
    best_rank = rank;
  }
  return best != nullptr ? std::optional(*best) : std::nullopt;
}

std::optional<Object> best_under(std::string_view term, const Object& claim,
                                 const LabelSelector& selector, const View& view) {
  std::vector<Object> volumes = view.find(PersistentVolume::resource(), kAvailableIndex, term);
  if (!selector.requirements().empty())
    std::erase_if(volumes, [&](const Object& each) { return !selector.matches(each.labels()); });
  std::optional<Object> best = best_of(volumes, claim);
  while (best && is_owed_to_a_claim(*best, view)) {
    std::erase(volumes, *best);
    best = best_of(volumes, claim);
  }
  return best;
}

}  // namespace

std::string_view class_name_of(const Object& object) {
  return object.annotation(kBetaClass).value_or(object["spec"]["storageClassName"].as_string());
}

bool is_reserved_for(const Object& volume, const Object& claim) {
  return claim_key_of(volume) == claim.key() &&
         (PersistentVolume(volume).spec().claim_ref().uid().empty() || refers_to(volume, claim));
}

bool has_same_volume_mode(const Object& volume, const Object& claim) {
  return PersistentVolume(volume).spec().volume_mode("Filesystem") ==
         PersistentVolumeClaim(claim).spec().volume_mode("Filesystem");
}

std::string mismatch(const Object& volume, const Object& claim) {
  if (volume.is_deleting()) return "the volume is marked for deletion " + quote(volume.name());
  const std::string_view lack = shortcoming(volume, claim);
  const bool is_other_class = class_name_of(volume) != class_name_of(claim);
  return std::string(is_other_class && !lack.ends_with("small") ? "storageClassName does not match"
                                                                : lack);
}

bool is_owed_to_a_claim(const Object& volume, const View& view) {
  return !view.find(PersistentVolumeClaim::resource(), kBoundClaimIndex, volume.name()).empty();
}

std::optional<Object> reserved_volume(const Object& claim, const View& view) {
  std::vector<Object> volumes =
      view.find(PersistentVolume::resource(), kReservedIndex, claim.key().text());
  std::erase_if(volumes, [&](const Object& volume) { return !is_reserved_for(volume, claim); });
  return best_of(volumes, claim);
}

Result<std::optional<Object>> best_available_volume(const Object& claim, const View& view) {
  const auto wanted = PersistentVolumeClaim(claim).spec();
  LabelSelector selector;
  if (wanted.selector().exists()) {
    KEELSON_TRY(selector, LabelSelector::from_value(wanted.selector().value()));
  }
  // No volume is better than one of the very size and access modes.
  std::optional<Object> exact = best_under(
      shard_term(claim, wanted.resources().requests(), claim.uid()), claim, selector, view);
  if (exact && (*exact)["spec"]["accessModes"] == wanted.access_modes().value()) return exact;
  return best_under(class_name_of(claim), claim, selector, view);
}

std::vector<Index> volume_matching_indexes() {
  return {{.name = std::string(kReservedIndex), .terms = reserved_terms},
          {.name = std::string(kAvailableIndex), .terms = available_terms}};
}

Index bound_claim_index() {
  return {.name = std::string(kBoundClaimIndex), .terms = bound_claim_terms};
}

}  // namespace keelson::controller_manager::volumes
