#include "apps/endpoints/packing.h"

#include <algorithm>
#include <array>
#include <functional>

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

using EndpointId = std::array<std::string_view, 4>;
// The endpoints of one shape that have no slice yet.
using Unplaced = std::map<EndpointId, const Value*>;

EndpointId endpoint_id(const Value& endpoint) {
  return {endpoint["addresses"][0].as_string(), endpoint["hostname"].as_string(),
          target_name(endpoint), endpoint["targetRef"]["namespace"].as_string()};
}

bool is_up_to_date(const Value& present, const Value& wanted) {
  return present["conditions"] == wanted["conditions"] &&
         present["addresses"] == wanted["addresses"] && present["nodeName"] == wanted["nodeName"] &&
         present["zone"] == wanted["zone"] && have_same_target(present, wanted);
}

Draft revise(const Object& slice, const Shape& shape, Unplaced& unplaced) {
  Draft draft{.shape = shape, .current = slice, .is_changing = false};
  for (const Value& present : slice["endpoints"].items()) {
    const auto wanted = unplaced.extract(endpoint_id(present));
    const bool stays = wanted && is_up_to_date(present, *wanted.mapped());
    if (wanted) draft.endpoints.push_back(stays ? present : *wanted.mapped());
    if (!stays) draft.is_changing = true;
  }
  return draft;
}

void top_up(Draft& draft, Unplaced& unplaced, std::size_t capacity) {
  while (!unplaced.empty() && draft.endpoints.size() < capacity) {
    draft.endpoints.push_back(*unplaced.extract(unplaced.begin()).mapped());
    draft.is_changing = true;
  }
}

void place(Unplaced& unplaced, const Shape& shape, std::vector<Draft>& drafts,
           std::size_t capacity) {
  if (unplaced.empty()) return;
  std::ranges::stable_sort(drafts, std::greater(),
                           [](const Draft& draft) { return draft.endpoints.size(); });
  for (Draft& draft : drafts) {
    if (draft.is_changing) top_up(draft, unplaced, capacity);
  }
  while (unplaced.size() >= capacity) top_up(drafts.emplace_back(shape), unplaced, capacity);
  if (unplaced.empty()) return;
  // One new slice is fewer writes than spreading the rest over several.
  const auto tightest = std::ranges::find_if(drafts, [&](const Draft& draft) {
    return draft.endpoints.size() + unplaced.size() <= capacity;
  });
  top_up(tightest != drafts.end() ? *tightest : drafts.emplace_back(shape), unplaced, capacity);
}

}  // namespace

Shape Shape::of(const Object& slice) {
  return {slice["addressType"].as_string(), read_ports(slice["ports"])};
}

void Packing::reuse_spares() {
  for (Draft& draft : drafts) {
    if (draft.current) continue;
    const auto found = std::ranges::find_if(spare, [&](const Object& slice) {
      return slice["addressType"].as_string() == draft.shape.address_type;
    });
    if (found == spare.end()) continue;
    draft.current = *found;
    spare.erase(found);
  }
}

Packing pack(const EndpointsByShape& wanted, const std::vector<Object>& slices, const Value& labels,
             std::size_t capacity) {
  Packing packing;
  std::map<Shape, std::vector<Object>> slices_by_shape;
  for (const Object& slice : slices) {
    const Shape shape = Shape::of(slice);
    (wanted.contains(shape) ? slices_by_shape[shape] : packing.spare).push_back(slice);
  }
  for (const auto& [shape, endpoints] : wanted) {
    Unplaced unplaced;
    for (const Value& endpoint : endpoints) unplaced[endpoint_id(endpoint)] = &endpoint;
    std::vector<Draft> drafts;
    for (const Object& slice : slices_by_shape[shape]) {
      Draft draft = revise(slice, shape, unplaced);
      if (draft.is_changing && draft.endpoints.empty()) {
        packing.spare.push_back(slice);
        continue;
      }
      if (slice.labels() != labels) draft.is_changing = true;
      drafts.push_back(std::move(draft));
    }
    place(unplaced, shape, drafts, capacity);
    std::ranges::move(drafts, std::back_inserter(packing.drafts));
  }
  return packing;
}

}  // namespace keelson::endpoints
