#include "src/controller/source.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller {
namespace {

// Whether the object is cached only because another reader needs it. A field that the reader did
// not declare proves nothing, and neither does "=", since the server gives some fields a default.
bool is_only_for_others(const CacheOptions& options, const Object& object) {
  const FieldSelector& selector = options.query.fields;
  if (!options.may_widen || options.projection || selector.matches(object.value())) return false;
  return std::ranges::all_of(selector.requirements(), [&](const auto& requirement) {
    return !requirement.equal && options.fields.covers(split(requirement.field, '.'));
  });
}

}  // namespace

bool CacheUse::is_affected_by(const Change& change) const {
  const auto concerns = [&](const std::optional<Object>& object) {
    return object && (options.query.metadata_only || !is_only_for_others(options, *object));
  };
  if (!concerns(change.before) && !concerns(change.after)) return false;
  // Where only metadata is kept, the version is all that tells of a change to the rest.
  if (!change.before || !change.after || options.query.metadata_only) return true;
  if (options.projection) return !change.after->differs_only_in_version(*change.before);
  return options.fields.empty() || options.fields.differs(*change.before, *change.after);
}

Result<CacheOptions> options_for(const std::vector<CacheUse>& uses) {
  const bool has_programs = std::ranges::count(uses, nullptr, &CacheUse::user) > 0;
  std::optional<CacheOptions> all;
  for (const CacheUse& use : uses) {
    if ((use.is_implicit && has_programs) || (use.is_fallback && uses.size() > 1)) continue;
    KEELSON_TRY(all, all ? all->merged(use.options) : use.options);
  }
  if (!all) fatal("a cache has no user");
  all->query.metadata_only |= all->fields.has_only_metadata();
  return *std::move(all);
}

Source& Sources::of(const Resource& resource) {
  const auto [first, last] = by_plural_.equal_range(resource.plural);
  for (auto at = first; at != last; ++at) {
    const Resource& known = at->second->resource;
    if (known.group == resource.group && known.version == resource.version) return *at->second;
  }
  Source& added = sources_.emplace_back(
      Source{.id = sources_.size(), .resource = resource, .api_version = resource.api_version()});
  by_plural_.emplace(resource.plural, &added);
  return added;
}

void Sources::drop_cache(Source& source) {
  if (source.is_partial()) source.partial_cache_dropped_at = ++partial_caches_dropped_;
  source.cache.reset();
  source.state = Cache::State::loading;
  source.is_current = false;
}

bool Sources::has_dropped_partial_cache(const Object& object, std::size_t since) const {
  return partial_caches_dropped_ > since &&
         std::ranges::any_of(sources_, [&](const Source& source) {
           return source.partial_cache_dropped_at > since && source.resource.kind == object.kind();
         });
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
