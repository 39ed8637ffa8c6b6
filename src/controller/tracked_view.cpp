#include "src/controller/tracked_view.h"

#include <algorithm>

#include "keelson/base/log.h"

#include "src/controller/describe.h"

namespace keelson::controller {

std::optional<Object> TrackedView::get(const Resource& resource, const Key& key) {
  const Source& source = read(resource);
  if (work_ != nullptr) shared_->dependencies.read_object(*work_, source, key, false);
  const Object* found = source.snapshot.get(key);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::vector<Object> TrackedView::list(const Resource& resource, std::string_view ns,
                                      const LabelSelector& selector) {
  Source& source = read(resource);
  if (work_ != nullptr) shared_->dependencies.read_list(*work_, source, ns, selector);
  return source.snapshot.list(ns, selector);
}

std::vector<Object> TrackedView::find(const Resource& resource, std::string_view index,
                                      std::string_view term) {
  Source& source = read(resource);
  if (!source.is_loaded()) return {};
  if (work_ != nullptr) shared_->dependencies.read_term(*work_, source, index, term);
  auto found = source.snapshot.find(index, term);
  if (found) return *std::move(found);
  misuse(source, fmt::format("a controller waits for the index {}, which its cache lacks", index));
  return {};
}

Result<Object> TrackedView::whole(const Object& cached) {
  const Source* source = open().sources.watching(cached);
  if (source == nullptr) return fail("{} is not from a cache", name_of(cached));
  if (!WholeObjects::are_needed_for(*source)) return cached;
  if (work_ == nullptr) return fail("a trigger cannot read the whole of {}", name_of(cached));
  work_->sources_read |= source->bit();
  shared_->dependencies.read_object(*work_, *source, cached.key(), true);

  const auto pinned = std::ranges::find_if(work_->pinned, [&](const Object& body) {
    return body.uid() == cached.uid() && body.resource_version() == cached.resource_version();
  });
  const auto body =
      pinned != work_->pinned.end() ? *pinned : shared_->whole_objects.find(*source, cached);
  if (body) return outcome_.whole_objects.emplace_back(*body);
  outcome_.missing.emplace_back(source, cached);
  return Error("the object is being fetched", "Pending");
}

Value TrackedView::remembered() const { return work_ != nullptr ? work_->memory : Value(); }

TrackedView::Outcome TrackedView::close() {
  work_ = nullptr;
  shared_ = nullptr;
  return std::move(outcome_);
}

SharedState& TrackedView::open() const {
  owner_.check();
  if (shared_ == nullptr) fatal("a view was used after its reconcile had ended");
  return *shared_;
}

Source& TrackedView::read(const Resource& resource) {
  Source& source = open().sources.of(resource);
  if (work_ != nullptr) work_->sources_read |= source.bit();
  if (!source.cache) misuse(source, "a controller waits for a resource that is not watched");
  if (!source.is_loaded()) outcome_.is_incomplete = true;
  return source;
}

void TrackedView::misuse(Source& source, std::string_view what) {
  outcome_.is_incomplete = true;
  if (std::exchange(source.has_reported_misuse, true)) return;
  log::warning(what, {{"resource", source.resource.qualified_name()}});
}

}  // namespace keelson::controller
