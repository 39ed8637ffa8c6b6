#include "apps/policy/registry/challenge.h"

#include <algorithm>
#include <vector>

#include "keelson/base/text.h"

namespace keelson::policy::registry {
namespace {

// Each of these removes what it has read from the front of `text`.

void skip_any_of(std::string_view& text, std::string_view letters) {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
}

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

// A bare word, or a quoted string.
std::string take_parameter_value(std::string_view& text) {
  if (!text.starts_with('"')) return std::string(take_until(text, ",; \t"));
  std::string value;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

// A word before "=" names a parameter, and any other word begins a challenge.
void add_challenges(std::string_view text, std::vector<Challenge>& challenges) {
  bool is_known = false;
  for (skip_any_of(text, ", \t"); !text.empty(); skip_any_of(text, ",; \t")) {
    const std::string word = to_lower(take_until(text, "=, \t"));
    skip_any_of(text, " \t");
    if (!text.starts_with('=')) {
      is_known = word == "basic" || word == "bearer";
      if (word == "basic") challenges.push_back({.scheme = Challenge::Scheme::basic});
      if (word == "bearer") challenges.push_back({.scheme = Challenge::Scheme::bearer});
      continue;
    }
    skip_any_of(text, "= \t");
    const std::string value = take_parameter_value(text);
    if (is_known && word == "realm") challenges.back().realm = value;
    if (is_known && word == "service") challenges.back().service = value;
  }
}

}  // namespace

std::optional<Challenge> find_challenge(const http::Headers& headers) {
  std::vector<Challenge> challenges;
  for (const std::string_view text : headers.all("www-authenticate")) {
    add_challenges(text, challenges);
  }
  if (challenges.empty()) return std::nullopt;
  const auto bearer = std::ranges::find(challenges, Challenge::Scheme::bearer, &Challenge::scheme);
  return bearer != challenges.end() ? *bearer : challenges.front();
}

std::string next_link(const http::Headers& headers) {
  for (std::string_view text : headers.all("link")) {
    for (take_until(text, "<"); !text.empty(); take_until(text, "<")) {
      text.remove_prefix(1);
      const std::string_view target = take_until(text, ">");
      const std::string parameters = to_lower(take_until(text, "<"));
      if (parameters.contains("rel=\"next\"") || parameters.contains("rel=next")) {
        return std::string(target);
      }
    }
  }
  return {};
}

}  // namespace keelson::policy::registry
