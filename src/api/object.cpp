#include "keelson/api/object.h"

#include <algorithm>

namespace keelson {
namespace {

std::optional<std::string_view> text_in(const Value& map, std::string_view name) {
  const Value* found = map.find(name);
  return found != nullptr ? std::optional(found->as_string()) : std::nullopt;
}

}  // namespace

Object::Object(Value document) {
  const Value& metadata = document["metadata"];
  Key key(metadata["namespace"].as_string(), metadata["name"].as_string());
  node_ =
      std::make_shared<const Node>(Node{.document = std::move(document), .key = std::move(key)});
}

Object Object::make(const Resource& resource, std::string_view ns, std::string_view name) {
  Value metadata = Value::map();
  if (!name.empty()) metadata = metadata.with("name", name);
  if (resource.namespaced && !ns.empty()) metadata = metadata.with("namespace", ns);
  return Object(Value::map(
      {{"apiVersion", resource.api_version()}, {"kind", resource.kind}, {"metadata", metadata}}));
}

std::string_view Object::api_version() const { return value()["apiVersion"].as_string(); }
std::string_view Object::kind() const { return value()["kind"].as_string(); }
const Value& Object::metadata() const { return value()["metadata"]; }
std::string_view Object::uid() const { return metadata()["uid"].as_string(); }
const Value& Object::labels() const { return metadata()["labels"]; }
const Value& Object::annotations() const { return metadata()["annotations"]; }
bool Object::is_deleting() const { return !metadata()["deletionTimestamp"].is_null(); }

std::string_view Object::resource_version() const {
  return metadata()["resourceVersion"].as_string();
}

std::optional<std::string_view> Object::label(std::string_view name) const {
  return text_in(labels(), name);
}

std::optional<std::string_view> Object::annotation(std::string_view name) const {
  return text_in(annotations(), name);
}

bool Object::is_controlled_by(const Object& owner) const {
  return !owner.uid().empty() &&
         std::ranges::any_of(metadata()["ownerReferences"].items(), [&](const Value& reference) {
           return reference["controller"].as_bool() && reference["uid"].as_string() == owner.uid();
         });
}

Object Object::with(Value::Path path, Value value) const {
  return Object(node_->document.with(path, std::move(value)));
}

Object Object::without(Value::Path path) const { return Object(value().without(path)); }

Object Object::with_label(std::string_view name, std::string_view text) const {
  return with({"metadata", "labels", name}, text);
}

Object Object::with_annotation(std::string_view name, std::string_view text) const {
  return with({"metadata", "annotations", name}, text);
}

Object Object::controlled_by(const Object& owner) const {
  std::vector<Value> references;
  for (const Value& reference : metadata()["ownerReferences"].items()) {
    if (!reference["controller"].as_bool() && reference["uid"].as_string() != owner.uid()) {
      references.push_back(reference);
    }
  }
  references.push_back(Value::map({{"apiVersion", owner.api_version()},
                                   {"kind", owner.kind()},
                                   {"name", owner.name()},
                                   {"uid", owner.uid()},
                                   {"controller", true},
                                   {"blockOwnerDeletion", true}}));
  return with({"metadata", "ownerReferences"}, Value::array(std::move(references)));
}

bool Object::differs_only_in_version(const Object& other) const {
  const Attachment* attached = node_->attachment.get();
  if (attached != nullptr ? !attached->equals_that_of(other) : other.node_->attachment != nullptr) {
    return false;
  }
  if (resource_version() == other.resource_version()) return value() == other.value();
  return value().with({"metadata", "resourceVersion"}, other.metadata()["resourceVersion"]) ==
         other.value();
}

Object Object::attach(std::shared_ptr<const Attachment> attachment) const {
  Object result = *this;
  result.node_ = std::make_shared<const Node>(value(), key(), std::move(attachment));
  return result;
}

}  // namespace keelson
