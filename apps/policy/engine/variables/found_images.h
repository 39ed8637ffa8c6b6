#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/expr/jmespath.h"

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/image_reference.h"

namespace keelson::policy {

// A place in an object that names an image. A plain value.
struct FoundImage {
  // Such as "containers", and the container's name.
  std::string group;
  std::string key;
  std::string pointer;
  std::string text;
  Result<ImageReference> parts;
  // The names in each `imagePullSecrets` on the way there.
  std::vector<std::string> pull_secrets;
};

// A rule's `imageExtractors`. The containers of Pods and their controllers need none. Immutable.
class ImageExtractors {
 public:
  ImageExtractors() = default;
  static Result<ImageExtractors> compile(const Field& by_kind);

  bool is_empty() const { return by_kind_.empty(); }
  // A place that cannot be read is among them, with its error, so that it hides no other.
  std::vector<FoundImage> find(const Value& object, const Configuration* configuration) const;

 private:
  struct Extractor {
    std::string group;
    // The keys that lead to a map, with "*" for every item or member.
    std::vector<std::string> path;
    // That map's fields for the image and for its key.
    std::string value = "image";
    std::string key = "name";
    std::optional<jmespath::Expression> change = {};
  };
  class Search;

  std::map<std::string, std::vector<Extractor>, std::less<>> by_kind_;
};

// The JSON pointer to the spec of a Pod or of its template. Empty for other kinds.
std::string pod_spec_pointer(const Value& object);

// The variable `images`: {containers: {name: {registry, tag, ...}}}. Null when there are none.
Result<Value> images_variable(const std::vector<FoundImage>& images);
// One of its entries, for an image that is valid.
Value image_variable(const FoundImage& image);

// The object with `text` in the image's place.
Result<Value> with_image(const Value& object, const FoundImage& image, std::string_view text);

}  // namespace keelson::policy
