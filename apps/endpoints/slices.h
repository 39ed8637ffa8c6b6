#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "keelson/controller/plan.h"
#include "keelson/controller/view.h"

#include "apps/endpoints/edit_verb.h"
#include "apps/endpoints/packing.h"

// Finding and writing EndpointSlices, for the two controllers that make them.
namespace keelson::endpoints {

struct SliceSettings {
  // The most endpoints in one slice or, for mirroring, from one subset.
  std::size_t capacity = 0;
  EditVerb verb = EditVerb::patch;
};

// The slices of both controllers, with the index that find_slices() needs.
CacheOptions slice_cache();

// The slices that `manager` keeps for a Service, except any that are being deleted.
std::vector<Object> find_slices(const View& view, std::string_view manager, const Key& service);

// `labels`, and those by which find_slices() and kube-proxy know a slice.
Value slice_labels(const Value& labels, std::string_view manager, const Key& service);

struct SliceMetadata {
  // A Service, or Endpoints. No slice is created while it is being deleted.
  Object owner;
  Value labels;
  // Without these, a slice keeps the ones it has.
  std::optional<Value> annotations;
  // An optional last edit, applied only to a slice that is going to be written.
  std::function<Object(const Object&)> before_write = std::identity();
};

// Creates, then updates, then deletes, so that an endpoint that moves is seldom in no slice. A
// plan that deletes first asks the API server whether the owner is still as the cache shows it.
void write_slices(Packing packing, const SliceMetadata& metadata, EditVerb verb, Plan& plan);

}  // namespace keelson::endpoints
