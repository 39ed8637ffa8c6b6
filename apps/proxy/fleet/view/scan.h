#pragma once

#include <optional>
#include <vector>

#include "apps/proxy/store/contents.h"

namespace keelson::proxy::fleet {

// A Cursor for searches that reject most entries. Such a search spends its time on CPU cache
// misses, so this prefetches a batch of entries before it tests any. One owner.
class Scan {
 public:
  Scan(const Contents& contents, Selection selection, const std::optional<Key>& after);

  // nullptr at the end. The entry lasts as long as the contents.
  const Entry* next();

 private:
  void fetch();

  Selection selection_;
  Cursor cursor_;
  std::vector<const Entry*> batch_;
  std::size_t taken_ = 0;
};

}  // namespace keelson::proxy::fleet
