#include "src/controller/source.h"

namespace keelson::controller {

std::uint64_t Source::mark_of(const Key& key) const {
  const std::size_t hash = std::hash<Key>{}(key) + id;
  return std::uint64_t{1} << (hash % 64) | std::uint64_t{1} << (hash / 64 % 64);
}

Source& Sources::of(const Resource& resource) {
  for (Source& source : sources_) {
    const Resource& known = source.resource;
    if (known.plural == resource.plural && known.group == resource.group &&
        known.version == resource.version) {
      return source;
    }
  }
  return sources_.emplace_back(
      Source{.id = sources_.size(), .resource = resource, .api_version = resource.api_version()});
}

Source* Sources::watching(const Object& object) {
  const std::string_view kind = object.kind();
  for (Source& source : sources_) {
    if (source.cache && source.resource.kind == kind &&
        source.api_version == object.api_version()) {
      return &source;
    }
  }
  return nullptr;
}

}  // namespace keelson::controller
