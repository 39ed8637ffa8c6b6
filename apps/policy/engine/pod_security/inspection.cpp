#include "apps/policy/engine/pod_security/inspection.h"

namespace keelson::policy {

PodField PodField::operator[](std::string_view name) const& {
  expect(value_->is_map(), "an object");
  PodField child((*value_)[name], name, *problem_);
  child.parent_ = this;
  return child;
}

std::vector<PodField> PodField::items() const& {
  expect(value_->is_array(), "a list");
  std::vector<PodField> result;
  for (const Value& value : value_->items()) {
    PodField item(value, {}, *problem_);
    item.parent_ = this;
    item.index_ = result.size();
    result.push_back(item);
  }
  return result;
}

std::optional<bool> PodField::flag() const {
  if (!expect(value_->is_bool(), "a boolean")) return std::nullopt;
  return value_->as_bool();
}

std::optional<std::int64_t> PodField::number() const {
  if (!expect(value_->is_number(), "a number")) return std::nullopt;
  return value_->as_integer();
}

std::string_view PodField::text() const {
  expect(value_->is_string(), "a string");
  return value_->as_string();
}

std::string PodField::path() const {
  if (parent_ == nullptr) return std::string(name_);
  if (name_.empty()) return fmt::format("{}[{}]", parent_->path(), index_);
  return fmt::format("{}.{}", parent_->path(), name_);
}

const Value* PodField::container() const {
  if (parent_ == nullptr) return nullptr;
  const std::string_view list = parent_->name_;
  return list == "containers" || list.ends_with("Containers") ? value_ : parent_->container();
}

bool PodField::expect(bool is_right, std::string_view type) const {
  if (!is_right && is_set() && !*problem_) *problem_ = fail("{} must be {}", path(), type);
  return is_right;
}

PodInspection::PodInspection(const Value& metadata, const Value& pod_spec, int minor_version)
    : minor_version_(minor_version),
      annotations_(&metadata["annotations"]),
      spec_(pod_spec, "spec", problem_),
      container_lists_{spec_["initContainers"], spec_["containers"], spec_["ephemeralContainers"]} {
  for (const PodField& list : container_lists_) {
    const std::vector<PodField> items = list.items();
    containers_.insert(containers_.end(), items.begin(), items.end());
  }
  contexts_.reserve(containers_.size() + 1);
  contexts_.push_back(spec_["securityContext"]);
  for (const PodField& container : containers_) contexts_.push_back(container["securityContext"]);
}

void PodInspection::forbid(const PodField& field, Value found) {
  violations_.push_back(
      {.field = field.path(), .found = std::move(found), .container = field.container()});
}

void PodInspection::forbid_annotation(const Member& annotation) {
  violations_.push_back({.field = fmt::format("metadata.annotations[{}]", annotation.name()),
                         .found = annotation.value});
}

void PodInspection::require(const PodField& field) {
  violations_.push_back(
      {.field = field.path(), .is_missing = true, .container = field.container()});
}

}  // namespace keelson::policy
