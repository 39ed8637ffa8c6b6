#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/controller/view.h"

// Which volume a claim may have.
namespace keelson::controller_manager::volumes {

// The class of a claim or a volume, or nothing.
std::string_view class_name_of(const Object& object);
// Whether the volume's claimRef has the claim's name, and its UID or none.
bool is_reserved_for(const Object& volume, const Object& claim);
bool has_same_volume_mode(const Object& volume, const Object& claim);
// Why the claim may not have this volume, in the words of the Event. Empty if it may.
std::string mismatch(const Object& volume, const Object& claim);
// Whether a bound claim names a volume that has lost its claimRef, and so is to get it back.
bool is_owed_to_a_claim(const Object& volume, const View& view);

// A volume that is reserved for the claim and serves it.
std::optional<Object> reserved_volume(const Object& claim, const View& view);
// Of the available volumes that fit, one with the fewest access modes, and of those the smallest.
// It fails on a selector that cannot be used.
Result<std::optional<Object>> best_available_volume(const Object& claim, const View& view);

// What those need.
std::vector<Index> volume_matching_indexes();
Index bound_claim_index();

}  // namespace keelson::controller_manager::volumes
