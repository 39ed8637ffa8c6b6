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
               Value remembered)
      : remembered_(std::move(remembered)) {
    for (const CacheOptions& cache : caches) {
      kinds_[kind_of(cache.query.resource)] = {.options = cache, .cached = Snapshot(cache.indexes)};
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

  Value remembered() const override { return remembered_; }
  Timestamp time() const override { return std::chrono::system_clock::now(); }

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
};

}  // namespace

View View::of(const std::vector<Object>& objects, const std::vector<CacheOptions>& caches,
              Value remembered) {
  return View(std::make_shared<FixedCluster>(objects, caches, std::move(remembered)));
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

Timestamp View::time() const { return backend_->time(); }

}  // namespace keelson
