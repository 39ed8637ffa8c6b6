#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "keelson/controller/plan.h"
#include "keelson/controller/view.h"

#include "apps/endpoints/packing.h"

// Finding and writing EndpointSlices, for the two controllers that make them.
namespace keelson::endpoints {

// Finds slices by their manager and Service.
Index slice_index();

// The slices that `manager` keeps for a Service, except those that are being deleted.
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

// Creates, then updates, then deletes, so that an endpoint that moves is seldom in no slice.
void write_slices(Packing packing, const SliceMetadata& metadata, Plan& plan);

}  // namespace keelson::endpoints
