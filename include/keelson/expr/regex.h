#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

namespace re2 {
class RE2;
}

namespace keelson::expr {

// A regular expression with Go's syntax and results. Immutable and cheap to copy: any thread.
class Regex {
 public:
  // The whole match and then each group; a group that took no part is empty.
  using Match = std::vector<std::string_view>;

  static Result<Regex> compile(std::string_view pattern);

  // Anywhere in the text.
  bool matches(std::string_view text) const;
  // At most `limit` matches that do not overlap, or all when it is negative.
  Result<std::vector<Match>> find(std::string_view text, std::int64_t limit = -1) const;
  // Unless `literal`, $1, ${1} and ${name} in the replacement stand for groups.
  Result<std::string> replace(std::string_view text, std::string_view replacement,
                              bool literal) const;
  std::size_t group_count() const;
  // Roughly the work that a byte of text may take.
  std::size_t complexity() const;

 private:
  explicit Regex(std::shared_ptr<const re2::RE2> compiled) : compiled_(std::move(compiled)) {}
  void expand(std::string& out, std::string_view replacement, const Match& match) const;

  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace keelson::expr
