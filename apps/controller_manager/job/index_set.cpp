#include "apps/controller_manager/job/index_set.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller_manager {

IndexSet IndexSet::parse(std::string_view text, std::int64_t completions) {
  IndexSet set;
  for (const std::string_view range : split(text, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (first && last && *first <= *last && *first < completions)
      set.add(*first, std::min(*last, completions - 1));
  }
  return set;
}

void IndexSet::add(const IndexSet& other) {
  for (const auto& [first, last] : other.last_by_first_) add(first, last);
}

void IndexSet::add(std::int64_t first, std::int64_t last) {
  auto at = last_by_first_.upper_bound(first);
  if (at != last_by_first_.begin() && std::prev(at)->second + 1 >= first) --at;
  for (; at != last_by_first_.end() && at->first <= last + 1; at = last_by_first_.erase(at)) {
    first = std::min(first, at->first);
    last = std::max(last, at->second);
  }
  last_by_first_.emplace_hint(at, first, last);
}

bool IndexSet::contains(std::int64_t index) const {
  const auto after = last_by_first_.upper_bound(index);
  return after != last_by_first_.begin() && std::prev(after)->second >= index;
}

std::int64_t IndexSet::size() const {
  std::int64_t count = 0;
  for (const auto& [first, last] : last_by_first_) count += last - first + 1;
  return count;
}

std::vector<std::int64_t> IndexSet::first_missing(std::int64_t count,
                                                  std::int64_t completions) const {
  std::vector<std::int64_t> missing;
  auto range = last_by_first_.begin();
  for (std::int64_t index = 0; index < completions && std::ssize(missing) < count; ++index) {
    if (range != last_by_first_.end() && range->first == index) {
      index = (range++)->second;
    } else {
      missing.push_back(index);
    }
  }
  return missing;
}

std::string IndexSet::text() const {
  std::string text;
  for (const auto& [first, last] : last_by_first_) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", first);
    if (last > first) text += fmt::format("{}{}", last == first + 1 ? ',' : '-', last);
  }
  return text;
}

}  // namespace keelson::controller_manager
