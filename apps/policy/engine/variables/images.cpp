#include "apps/policy/engine/variables/images.h"

#include "keelson/base/text.h"
#include "keelson/value/patch.h"

#include "apps/policy/engine/image_reference.h"
#include "apps/policy/engine/pod_controllers.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

Result<Value> describe_image(std::string_view text, const std::string& pointer,
                             const Configuration* configuration) {
  const Result<ImageReference> image = parse_image_reference(text, configuration);
  if (!image) return image.error().within("invalid image " + quote(text));
  std::vector<Member> members = {
      {"registry", image->registry},
      {"path", image->path},
      {"name", image->name},
      {"tag", image->tag},
      {"digest", image->digest},
      {"jsonPointer", pointer},
      {"reference", image->reference()},
      {"referenceWithTag", image->reference_with_tag()},
  };
  std::erase_if(members, [](const Member& member) { return member.value.as_string().empty(); });
  return Value::take_map(members);
}

}  // namespace

Result<Value> find_images(const Value& object, const Configuration* configuration) {
  const std::string_view kind = object["kind"].as_string();
  const PodController* controller = find_pod_controller(kind);
  if (controller == nullptr && kind != "Pod") return Value();
  const std::string pod =
      controller != nullptr ? "/" + replace_all(controller->path, ".", "/") : "";
  Value images;
  for (const std::string_view group : {"initContainers", "containers", "ephemeralContainers"}) {
    const std::string pointer = fmt::format("{}/spec/{}", pod, group);
    const Value* containers = find_pointer(object, pointer);
    std::vector<Member> members;
    for (std::size_t i = 0; containers != nullptr && i < containers->items().size(); ++i) {
      const Value& container = (*containers)[i];
      const std::string_view image = container["image"].as_string();
      if (trim(image).empty()) continue;
      KEELSON_TRY(Value parts,
                  describe_image(image, fmt::format("{}/{}/image", pointer, i), configuration));
      members.push_back({container["name"].as_string(), std::move(parts)});
    }
    if (!members.empty()) images = images.with(group, Value::take_map(members));
  }
  return images;
}

}  // namespace keelson::policy
