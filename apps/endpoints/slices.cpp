#include "apps/endpoints/slices.h"

#include "apps/endpoints/fields.h"
#include "apps/endpoints/names.h"

namespace keelson::endpoints {
namespace {

constexpr std::string_view kSliceIndex = "service";

std::string slice_term(std::string_view manager, std::string_view ns, std::string_view service) {
  return fmt::format("{}/{}/{}", ns, service, manager);
}

std::vector<std::string> slice_terms(const Object& slice) {
  const auto manager = slice.label(kSliceManagerLabel);
  const auto service = slice.label(kServiceNameLabel);
  if (!manager || !service || slice.is_deleting()) return {};
  return {slice_term(*manager, slice.ns(), *service)};
}

Object blank_slice(const Object& owner, std::string_view address_type) {
  return Object::make(slices_resource(), owner.ns(), "")
      .with({"metadata", "generateName"}, fmt::format("{}-", owner.name()))
      .with({"addressType"}, address_type)
      .with({"endpoints"}, Value::array());
}

// Leaves alone whatever `slice` has right, however it is spelled or ordered.
Object filled(Object slice, const Draft& draft, const SliceMetadata& metadata) {
  if (!slice.is_controlled_by(metadata.owner)) slice = slice.controlled_by(metadata.owner);
  slice = with_collection(slice, {"metadata", "labels"}, metadata.labels);
  if (metadata.annotations) {
    slice = with_collection(slice, {"metadata", "annotations"}, *metadata.annotations);
  }
  if (read_ports(slice["ports"]) != draft.shape.ports) {
    slice = slice.with({"ports"}, write_ports(draft.shape.ports));
  }
  return with_collection(slice, {"endpoints"}, Value::array(draft.endpoints));
}

}  // namespace

CacheOptions slice_cache() {
  const Result<LabelSelector> ours = LabelSelector::parse(
      fmt::format("{} in ({},{})", kSliceManagerLabel, kSliceManager, kMirrorManager));
  if (!ours) fatal(ours.error().message());
  // Other managers' slices do no harm in the cache, since the index's terms name the manager.
  return {.query = {.resource = slices_resource(), .labels = *ours},
          .indexes = {{.name = std::string(kSliceIndex), .terms = slice_terms}},
          .may_widen = true};
}

std::vector<Object> find_slices(const View& view, std::string_view manager, const Key& service) {
  return view.find(slices_resource(), kSliceIndex,
                   slice_term(manager, service.ns(), service.name()));
}

Value slice_labels(const Value& labels, std::string_view manager, const Key& service) {
  return labels.with(kSliceManagerLabel, manager).with(kServiceNameLabel, service.name());
}

void write_slices(Packing packing, const SliceMetadata& metadata, EditVerb verb, Plan& plan) {
  packing.reuse_spares();
  for (const Draft& draft : packing.drafts) {
    if (draft.current || metadata.owner.is_deleting()) continue;
    const Object blank = blank_slice(metadata.owner, draft.shape.address_type);
    plan.create(metadata.before_write(filled(blank, draft, metadata)));
  }
  for (const Draft& draft : packing.drafts) {
    if (!draft.current) continue;
    const Object desired = filled(*draft.current, draft, metadata);
    if (desired == *draft.current) continue;
    plan_edit(plan, verb, *draft.current, metadata.before_write(desired));
  }
  if (!packing.spare.empty()) plan.require_unchanged(metadata.owner);
  for (const Object& slice : packing.spare) plan.remove(slice);
}

}  // namespace keelson::endpoints
