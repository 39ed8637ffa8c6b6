#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace keelson::controller_manager {

// Some of an Indexed Job's completion indexes, kept as ranges. A plain value.
class IndexSet {
 public:
  // Reads text such as "1,3-5". It leaves out what is malformed, and the indexes from `completions`
  // on, which an elastic Job no longer has.
  static IndexSet parse(std::string_view text, std::int64_t completions);

  void add(std::int64_t index) { add(index, index); }
  void add(const IndexSet& other);

  bool contains(std::int64_t index) const;
  std::int64_t size() const;
  // The lowest indexes below `completions` that it lacks, at most `count` of them.
  std::vector<std::int64_t> first_missing(std::int64_t count, std::int64_t completions) const;
  // As the Job's status has it: three or more in a row become a range.
  std::string text() const;

 private:
  void add(std::int64_t first, std::int64_t last);

  // No two ranges overlap or touch.
  std::map<std::int64_t, std::int64_t> last_by_first_;
};

}  // namespace keelson::controller_manager
