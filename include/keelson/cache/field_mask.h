#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/result.h"

namespace keelson {

// The fields of an object that a cache keeps, in the shape that the API gives them. Immutable: any
// thread, and a copy is O(1).
//
//   "spec.nodeName"                                 One field, with all that is under it.
//   "spec.containers.image"                         That field of each item of a list.
//   "status.conditions[type=Ready].status"          The same, of only the items that match.
//   "spec.volumes[ephemeral!=].name"                The same, of the items that have that field.
//   "metadata.labels[topology.kubernetes.io/zone]"  A key that contains dots.
//
// Every mask also keeps what identity_of() does, and the finalizers. The default mask is empty, and
// stands for the whole object.
class FieldMask {
 public:
  FieldMask() = default;
  // For paths that are written in the program. A malformed one ends the process.
  FieldMask(std::initializer_list<std::string_view> paths);
  static Result<FieldMask> parse(std::span<const std::string_view> paths);

  bool empty() const { return root_ == nullptr; }
  // Keeps what either of the two does.
  FieldMask merged(const FieldMask& other) const;

  Object select(const Object& object) const;
  // The mask as a tree of maps, such as {"spec": {"nodeName": true}}, so that a decoder can skip
  // the rest. It is null for the whole object.
  Value outline() const;
  // Whether all that is at this path of map keys is kept.
  bool covers(std::span<const std::string_view> path) const;
  // Whether nothing is kept but metadata, which the server can then send alone.
  bool has_only_metadata() const;
  // Whether the two differ in a field of the mask. The resourceVersion counts only if a path names
  // it.
  bool differs(const Object& left, const Object& right) const;

  friend bool operator==(const FieldMask& left, const FieldMask& right);

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace keelson
