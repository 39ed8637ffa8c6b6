#pragma once

#include <list>
#include <map>
#include <optional>

#include "src/controller/work.h"

namespace keelson::controller {

// Whole objects for the caches that keep only a part. The least recently used go first.
class WholeObjects {
 public:
  explicit WholeObjects(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // At exactly the version of `cached`.
  std::optional<Object> find(const Source& source, const Object& cached);
  // Gives the object as it is kept.
  Object keep(const Source& source, const Object& whole);
  // Drops a version that the change has left behind.
  void changed(const Source& source, const Change& change);
  void drop_all(const Source& source);

 private:
  using Kept = std::list<std::pair<ObjectId, Object>>;

  void drop(const ObjectId& id);

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  Kept by_use_;
  std::map<ObjectId, Kept::iterator> by_id_;
};

}  // namespace keelson::controller
