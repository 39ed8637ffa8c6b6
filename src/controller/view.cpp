#include "keelson/controller/view.h"

#include <algorithm>
#include <map>

#include "src/controller/describe.h"
#include "src/controller/view_backend.h"

namespace keelson {
namespace {

class FixedCluster final : public View::Backend {
 public:
  FixedCluster(const std::vector<Object>& objects, const std::vector<CacheOptions>& caches,
               Value remembered, ViewOptions options)
      : remembered_(std::move(remembered)), options_(std::move(options)) {
    for (const CacheOptions& cache : caches) {
      const auto [at, is_first] = kinds_.try_emplace(kind_of(cache.query.resource));
      const Result<CacheOptions> merged = is_first ? cache : at->second.options.merged(cache);
      const CacheOptions& kept = merged ? *merged : cache;
      at->second = {.options = kept, .cached = Snapshot(kept.indexes)};
    }
    for (const Object& object : objects) kinds_[kind_of(object)].add(object);
  }

  std::optional<Object> get(const Resource& resource, const Key& key) override {
    const Object* found = kinds_[kind_of(resource)].cached.get(key);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }

  std::vector<Object> list(const Resource& resource, std::string_view ns,
                           const LabelSelector& selector) override {
    return kinds_[kind_of(resource)].cached.list(ns, selector);
  }

  std::vector<Object> find(const Resource& resource, std::string_view index,
                           std::string_view term) override {
    auto found = kinds_[kind_of(resource)].cached.find(index, term);
    if (!found)
      fatal(fmt::format("View::of() was given no index {} of {}", index, resource.plural));
    return *std::move(found);
  }

  Result<Object> whole(const Object& cached) override {
    const Object* found = kinds_[kind_of(cached)].whole.get(cached.key());
    if (found == nullptr) return fail("{} is not in this view", controller::name_of(cached));
    return *found;
  }

  std::optional<Cache::State> state(const Resource& /*resource*/) override {
    return Cache::State::synced;
  }

  std::shared_ptr<const void> read_input(const std::shared_ptr<detail::Cell>& input,
                                         std::string_view /*part*/,
                                         View::RevisionOf /*revision_of*/) override {
    return detail::load(*input);
  }

  Task<Result<>> execute(Plan /*plan*/) override { co_return fail("View::of() cannot write"); }

  const Resource& resource() const override { return options_.resource; }
  Value remembered() const override { return remembered_; }
  std::optional<Failure> last_failure() const override { return options_.last_failure; }
  Timestamp time() const override {
    return options_.time.value_or(std::chrono::system_clock::now());
  }

 private:
  struct Kind {
    void add(const Object& object) {
      const Query& query = options.query;
      if (!query.ns.empty() && object.ns() != query.ns) return;
      if (!query.labels.matches(object.labels()) || !query.fields.matches(object.value())) return;
      const Object received =
          query.metadata_only ? identity_of(object).with({"metadata"}, object.metadata()) : object;
      cached = cached.with(options.project(received));
      whole = whole.with(CacheOptions().project(object));
    }

    CacheOptions options;
    Snapshot cached;
    Snapshot whole;
  };

  static std::string kind_of(const Resource& resource) {
    return resource.api_version() + " " + resource.kind;
  }
  static std::string kind_of(const Object& object) {
    return fmt::format("{} {}", object.api_version(), object.kind());
  }

  std::map<std::string, Kind> kinds_;
  Value remembered_;
  ViewOptions options_;
};

}  // namespace

View View::of(const std::vector<Object>& objects, const std::vector<CacheOptions>& caches,
              Value remembered, ViewOptions options) {
  return View(
      std::make_shared<FixedCluster>(objects, caches, std::move(remembered), std::move(options)));
}

std::optional<Object> View::get(const Resource& resource, const Key& key) const {
  return backend_->get(resource, key);
}

std::vector<Object> View::list(const Resource& resource, std::string_view ns,
                               const LabelSelector& selector) const {
  return backend_->list(resource, ns, selector);
}

std::vector<Object> View::find(const Resource& resource, std::string_view index,
                               std::string_view term) const {
  return backend_->find(resource, index, term);
}

Result<Object> View::whole(const Object& cached) const { return backend_->whole(cached); }

Value View::remembered() const { return backend_->remembered(); }

std::optional<Failure> View::last_failure() const { return backend_->last_failure(); }

const Resource& View::resource() const { return backend_->resource(); }

std::optional<Cache::State> View::state(const Resource& resource) const {
  return backend_->state(resource);
}

Timestamp View::time() const { return backend_->time(); }

Task<Result<>> View::execute(Plan plan) const { return backend_->execute(std::move(plan)); }

std::shared_ptr<const void> View::read_input(const std::shared_ptr<detail::Cell>& input,
                                             std::string_view part, RevisionOf revision_of) const {
  return backend_->read_input(input, part, revision_of);
}

}  // namespace keelson
