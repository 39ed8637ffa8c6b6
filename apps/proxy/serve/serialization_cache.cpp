#include "apps/proxy/serve/serialization_cache.h"

#include <optional>

namespace keelson::proxy {

class SerializationCache::Serialization {
 public:
  Serialization(std::shared_ptr<SerializationCache> cache, std::shared_ptr<const Layout> layout,
                EntryPtr entry, Form form)
      : cache_(std::move(cache)),
        layout_(std::move(layout)),
        entry_(std::move(entry)),
        form_(std::move(form)) {}
  Serialization(const Serialization&) = delete;
  Serialization& operator=(const Serialization&) = delete;
  ~Serialization() {
    cache_->release(*this);
    cache_->known_.erase(form_);
  }

 private:
  friend SerializationCache;

  std::shared_ptr<SerializationCache> cache_;
  std::shared_ptr<const Layout> layout_;
  EntryPtr entry_;
  Form form_;
  std::string bytes_;
  // Its place in `held_`, while it has its bytes.
  std::optional<std::list<Serialization*>::iterator> place_;
};

std::shared_ptr<SerializationCache::Serialization> SerializationCache::find(
    std::shared_ptr<const Layout> layout, const Entry& entry, const Rendering& rendering) {
  Form form(&entry, rendering.metadata_only, rendering.is_item, rendering.encoding,
            rendering.version, rendering.annotation);
  std::weak_ptr<Serialization>& known = known_[form];
  std::shared_ptr<Serialization> found = known.lock();
  if (!found) {
    found = std::make_shared<Serialization>(shared_from_this(), std::move(layout),
                                            entry.shared_from_this(), std::move(form));
    known = found;
  }
  return found;
}

std::string_view SerializationCache::bytes_of(Serialization& serialization) {
  if (serialization.place_) {
    held_.splice(held_.end(), held_, *serialization.place_);
    return serialization.bytes_;
  }
  const auto& [entry, metadata_only, is_item, encoding, version, annotation] = serialization.form_;
  serialization.entry_->append_to(serialization.bytes_, *serialization.layout_,
                                  {metadata_only, is_item, version, annotation, encoding});
  // Metadata is cut from the whole object, and must not keep the room of that.
  if (metadata_only) serialization.bytes_.shrink_to_fit();
  held_bytes_ += serialization.bytes_.size();
  while (held_bytes_ > max_bytes_ && !held_.empty()) release(*held_.front());
  serialization.place_ = held_.insert(held_.end(), &serialization);
  return serialization.bytes_;
}

void SerializationCache::release(Serialization& serialization) {
  if (!serialization.place_) return;
  held_.erase(*serialization.place_);
  serialization.place_.reset();
  held_bytes_ -= serialization.bytes_.size();
  std::string().swap(serialization.bytes_);
}

}  // namespace keelson::proxy
