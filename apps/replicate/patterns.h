#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace keelson::replicate {

// Namespace names and regular expressions, from a comma-separated list. Immutable: any thread.
class Patterns {
 public:
  enum class Match : std::uint8_t { whole_name, anywhere };
  static constexpr std::size_t kMaxExpressions = 1000;

  Patterns() = default;
  // problem() describes the first bad pattern. One that compiles, but is surely a mistake, still
  // matches what it says.
  explicit Patterns(std::string_view list, Match match = Match::whole_name);

  bool matches(std::string_view name) const;
  const std::string& problem() const { return problem_; }
  // The plain names, in order. Without expressions, nothing else matches.
  const std::vector<std::string>& names() const { return names_; }
  bool has_expressions() const { return !expressions_.empty(); }
  bool empty() const { return names_.empty() && expressions_.empty(); }

 private:
  std::string add(std::string_view pattern);

  Match match_ = Match::whole_name;
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<const re2::RE2>> expressions_;
  std::int64_t instructions_ = 0;
  std::string problem_;
};

}  // namespace keelson::replicate
