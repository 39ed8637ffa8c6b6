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
  Source* source = open().sources.watching(cached);
  if (source == nullptr) return fail("{} is not from a cache", name_of(cached));
  if (!source->is_partial()) return cached;
  if (work_ == nullptr) return fail("a trigger cannot read the whole of {}", name_of(cached));
  source->is_read_whole = true;
  if (!depend_on(*source)) outcome_.is_incomplete = true;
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

std::optional<Cache::State> TrackedView::state(const Resource& resource) {
  const Source& source = open().sources.of(resource);
  const bool is_usable = depend_on(source);
  if (!source.cache) return std::nullopt;
  return is_usable ? source.state : Cache::State::loading;
}

std::shared_ptr<const void> TrackedView::read_input(const std::shared_ptr<detail::Cell>& input,
                                                    std::string_view part,
                                                    View::RevisionOf revision_of) {
  SharedState& shared = open();
  return work_ != nullptr ? shared.inputs.read(*work_, input, part, revision_of)
                          : detail::load(*input);
}

Task<Result<>> TrackedView::execute(Plan plan) {
  if (executor_ == nullptr) co_return fail("only a running AsyncReconciler may execute a plan");
  if (outcome_.is_incomplete || !outcome_.missing.empty()) {
    co_return Error("something that the reconciler read is not known yet", "Pending");
  }
  if (open().options.divert) {
    outcome_.diverted.in_parallel(plan);
    co_return {};
  }
  co_return co_await executor_->make_writes(std::move(plan));
}

const Resource& TrackedView::resource() const {
  static const Resource kNone;
  return source_ != nullptr ? source_->resource : kNone;
}

std::optional<Failure> TrackedView::last_failure() const {
  if (work_ == nullptr || !work_->last_failure) return std::nullopt;
  return *work_->last_failure;
}

Value TrackedView::remembered() const { return work_ != nullptr ? work_->memory : Value(); }

TrackedView::Outcome TrackedView::close() {
  work_ = nullptr;
  shared_ = nullptr;
  executor_ = nullptr;
  return std::move(outcome_);
}

SharedState& TrackedView::open() const {
  owner_.check();
  if (shared_ == nullptr) fatal("a view was used after its reconcile had ended");
  return *shared_;
}

// Gives whether the source is usable. A trigger only names keys, so a stale cache will do for it.
bool TrackedView::depend_on(const Source& source) {
  if (work_ == nullptr) return source.is_loaded();
  work_->sources_read |= source.bit();
  // Without a cache there may never be anything to wait for, so the key may be forgotten.
  if (source.cache && !source.is_usable()) work_->sources_awaited |= source.bit();
  return source.is_usable();
}

Source& TrackedView::read(const Resource& resource) {
  Source& source = open().sources.of(resource);
  if (!source.cache) misuse(source, "a controller waits for a resource that is not watched");
  if (!depend_on(source)) outcome_.is_incomplete = true;
  return source;
}

void TrackedView::misuse(Source& source, std::string_view what) {
  outcome_.is_incomplete = true;
  if (std::exchange(source.has_reported_misuse, true)) return;
  log::warning(what, {{"resource", source.resource.qualified_name()}});
}

}  // namespace keelson::controller
