#include "apps/proxy/fleet/view/scan.h"

namespace keelson::proxy::fleet {

Scan::Scan(const Contents& contents, Selection selection, const std::optional<Key>& after)
    : selection_(std::move(selection)),
      cursor_(contents, Selection::of(contents.layout(), selection_.range()), after) {}

const Entry* Scan::next() {
  while (taken_ == batch_.size()) {
    if (!cursor_.has_more()) return nullptr;
    fetch();
  }
  return batch_[taken_++];
}

void Scan::fetch() {
  constexpr std::size_t kBatchSize = 128;
  batch_.clear();
  taken_ = 0;
  while (batch_.size() < kBatchSize) {
    const Entry* entry = cursor_.next();
    if (entry == nullptr) break;
    __builtin_prefetch(&entry->key());
    __builtin_prefetch(&entry->labels());
    batch_.push_back(entry);
  }
  if (selection_.has_selectors()) {
    // A workload's objects are next to each other and share one labels value, so the selector need
    // not be tested again on labels that have just failed it.
    const Value* missed = nullptr;
    std::erase_if(batch_, [&](const Entry* entry) {
      if (missed != nullptr && entry->labels().shares_node_with(*missed)) return true;
      if (selection_.labels().matches(entry->labels())) return !selection_.matches(*entry);
      missed = &entry->labels();
      return true;
    });
  }
  for (const Entry* entry : batch_) {
    const std::string_view key = entry->key().text();
    __builtin_prefetch(key.data());
    __builtin_prefetch(key.data() + key.size());
  }
}

}  // namespace keelson::proxy::fleet
