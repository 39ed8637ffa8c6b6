#include "apps/policy/engine/variables/found_images.h"

#include "keelson/base/text.h"
#include "keelson/value/patch.h"

#include "apps/policy/engine/functions/functions.h"
#include "apps/policy/engine/pod_controllers.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

std::vector<std::string> steps_of_path(std::string_view path) {
  std::vector<std::string> steps;
  for (const std::string_view step : split(path, '/')) {
    if (!trim(step).empty()) steps.emplace_back(trim(step));
  }
  return steps;
}

std::string pointer_below(std::string pointer, std::string_view key) {
  append_pointer_token(pointer, key);
  return pointer;
}

}  // namespace

// Follows one extractor through an object.
class ImageExtractors::Search {
 public:
  Search(const Extractor& extractor, const Configuration* configuration,
         std::vector<FoundImage>& found)
      : extractor_(extractor), configuration_(configuration), found_(found) {}

  void visit(const Value& part, std::size_t depth, const std::string& pointer) {
    if (part.is_null()) return;
    const bool is_last = depth == extractor_.path.size();
    const bool takes_all = !is_last && extractor_.path[depth] == "*";
    if (!part.is_map() && !(takes_all && part.is_array())) {
      add(pointer, pointer, "", fail("invalid image config at {}", pointer));
    } else if (takes_all) {
      for (std::size_t i = 0; i < part.items().size(); ++i) {
        visit(part[i], depth + 1, pointer_below(pointer, std::to_string(i)));
      }
      for (const Member& member : part.members()) {
        visit(member.value, depth + 1, pointer_below(pointer, member.name()));
      }
    } else {
      const std::size_t outer = secrets_.size();
      for (const Value& secret : part["imagePullSecrets"].items()) {
        secrets_.emplace_back(secret["name"].as_string());
      }
      if (is_last) {
        take(part, pointer_below(pointer, extractor_.value));
      } else {
        const std::string& key = extractor_.path[depth];
        visit(part[key], depth + 1, pointer_below(pointer, key));
      }
      secrets_.resize(outer);
    }
  }

 private:
  void take(const Value& owner, const std::string& pointer) {
    Value text = owner[extractor_.value];
    if (trim(text.as_string()).empty()) return;
    const std::string_view key =
        extractor_.key.empty() ? pointer : owner[extractor_.key].as_string();
    if (extractor_.change) text = extractor_.change->evaluate(text).value_or(Value());
    if (!text.is_string()) {
      add(key, pointer, "", fail("jmespath {} must produce a string", extractor_.change->text()));
      return;
    }
    Result<ImageReference> parts = parse_image_reference(text.as_string(), configuration_);
    if (!parts) parts = parts.error().within("invalid image " + quote(text.as_string()));
    add(key, pointer, text.as_string(), std::move(parts));
  }

  void add(std::string_view key, const std::string& pointer, std::string_view text,
           Result<ImageReference> parts) {
    found_.push_back({extractor_.group, std::string(key), pointer, std::string(text),
                      std::move(parts), secrets_});
  }

  const Extractor& extractor_;
  const Configuration* configuration_;
  std::vector<FoundImage>& found_;
  std::vector<std::string> secrets_;
};

Result<ImageExtractors> ImageExtractors::compile(const Field& by_kind) {
  ImageExtractors compiled;
  for (const Member& kind : by_kind.value().members()) {
    if (kind.value.size() == 0) return by_kind[kind.name()].fault("needs at least one extractor");
    for (const Field& one : by_kind[kind.name()].items()) {
      Extractor extractor{one["name"].text(), steps_of_path(one["path"].text()),
                          one["value"].text(), one["key"].text()};
      if (extractor.group.empty()) extractor.group = "custom";
      if (extractor.value.empty()) {
        if (extractor.path.empty() || extractor.path.back() == "*") {
          return one["path"].fault("must end in the name of a field, unless `value` gives that");
        }
        extractor.value = extractor.path.back();
        extractor.path.pop_back();
      }
      if (const Field change = one["jmesPath"]; !change.text().empty()) {
        KEELSON_TRY(extractor.change, change.blame(compile_jmespath(change.text())));
      }
      compiled.by_kind_[std::string(kind.name())].push_back(std::move(extractor));
    }
  }
  return compiled;
}

std::vector<FoundImage> ImageExtractors::find(const Value& object,
                                              const Configuration* configuration) const {
  std::vector<FoundImage> found;
  if (const auto own = by_kind_.find(object["kind"].as_string()); own != by_kind_.end()) {
    for (const Extractor& each : own->second)
      Search(each, configuration, found).visit(object, 0, "");
    return found;
  }
  const std::string pointer = pod_spec_pointer(object);
  const Value* spec = pointer.empty() ? nullptr : find_pointer(object, pointer);
  for (const char* group : {"initContainers", "containers", "ephemeralContainers"}) {
    if (spec == nullptr || !(*spec)[group].is_array()) continue;
    const Extractor containers{group, {group, "*"}};
    Search(containers, configuration, found).visit(*spec, 0, pointer);
  }
  return found;
}

std::string pod_spec_pointer(const Value& object) {
  const std::string_view kind = object["kind"].as_string();
  const PodController* controller = find_pod_controller(kind);
  if (controller == nullptr) return kind == "Pod" ? "/spec" : "";
  return fmt::format("/{}/spec", replace_all(controller->path, ".", "/"));
}

Value image_variable(const FoundImage& image) {
  const ImageReference& parts = *image.parts;
  std::vector<Member> members = {
      {"registry", parts.registry},
      {"path", parts.path},
      {"name", parts.name},
      {"tag", parts.tag},
      {"digest", parts.digest},
      {"jsonPointer", image.pointer},
      {"reference", parts.reference()},
      {"referenceWithTag", parts.reference_with_tag()},
  };
  std::erase_if(members, [](const Member& member) { return member.value.as_string().empty(); });
  return Value::take_map(members);
}

Result<Value> images_variable(const std::vector<FoundImage>& images) {
  std::map<std::string_view, std::vector<Member>> groups;
  for (const FoundImage& image : images) {
    if (!image.parts) return image.parts.error();
    groups[image.group].push_back({image.key, image_variable(image)});
  }
  Value variable;
  for (auto& [group, members] : groups) variable = variable.with(group, Value::take_map(members));
  return variable;
}

Result<Value> with_image(const Value& object, const FoundImage& image, std::string_view text) {
  const Value step = Value::map({{"op", "replace"}, {"path", image.pointer}, {"value", text}});
  return apply_json_patch(object, Value::array({step}));
}

}  // namespace keelson::policy
