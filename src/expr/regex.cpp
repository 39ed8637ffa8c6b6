#include "keelson/expr/regex.h"

#include <re2/re2.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

namespace keelson::expr {
namespace {

constexpr std::size_t kMaxCapturedTexts = 4U << 20U;

// Some releases of RE2 do not take a std::string_view.
re2::StringPiece as_piece(std::string_view text) { return {text.data(), text.size()}; }

bool is_group_name_character(char c) {
  return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
}

// Takes "name" or "{name}" from the front; nothing when neither is there.
std::string_view take_group_name(std::string_view& text) {
  const std::size_t braces = text.starts_with('{') ? 1 : 0;
  const std::string_view name(
      text.begin() + braces,
      std::find_if_not(text.begin() + braces, text.end(), is_group_name_character));
  if (name.empty() || (braces == 1 && !text.substr(1 + name.size()).starts_with('}'))) return {};
  text.remove_prefix(name.size() + (2 * braces));
  return name;
}

}  // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  auto compiled = std::make_shared<const RE2>(as_piece(pattern), RE2::Quiet);
  if (compiled->ok()) return Regex(std::move(compiled));
  const std::string_view problem = compiled->error();
  return fail("error parsing regexp: {}: `{}`", problem.substr(0, problem.find(": ")),
              compiled->error_arg().substr(0, 200));
}

bool Regex::matches(std::string_view text) const {
  return compiled_->Match(as_piece(text), 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

Result<std::vector<Regex::Match>> Regex::find(std::string_view text, std::int64_t limit) const {
  std::vector<Match> found;
  std::vector<re2::StringPiece> groups(group_count() + 1);
  std::size_t from = 0;
  while (std::ssize(found) != limit && from <= text.size() &&
         compiled_->Match(as_piece(text), from, text.size(), RE2::UNANCHORED, groups.data(),
                          static_cast<int>(groups.size()))) {
    if (found.size() * groups.size() > kMaxCapturedTexts) return text_too_long();
    // An empty match right after another match does not count.
    if (found.empty() || groups[0].end() != found.back()[0].end()) {
      Match& match = found.emplace_back();
      for (const auto& group : groups) match.emplace_back(group.data(), group.size());
    }
    from = static_cast<std::size_t>(groups[0].end() - text.data());
    if (groups[0].empty()) from += std::max(character_offset(text.substr(from), 1), 1UZ);
  }
  return found;
}

void Regex::expand(std::string& out, std::string_view replacement, const Match& match) const {
  for (std::size_t at = 0;
       (at = replacement.find('$')) != std::string_view::npos && out.size() <= kMaxTextBytes;) {
    out += replacement.substr(0, at);
    replacement.remove_prefix(at + 1);
    const std::string_view name = take_group_name(replacement);
    if (name.empty()) {
      if (replacement.starts_with('$')) replacement.remove_prefix(1);
      out += '$';
      continue;
    }
    const auto& named = compiled_->NamedCapturingGroups();
    auto index = name.size() > 1 && name[0] == '0' ? std::nullopt : parse_integer(name);
    if (const auto entry = named.find(std::string(name)); !index && entry != named.end()) {
      index = entry->second;
    }
    if (index && *index < std::ssize(match)) out += match[static_cast<std::size_t>(*index)];
  }
  out += replacement;
}

Result<std::string> Regex::replace(std::string_view text, std::string_view replacement,
                                   bool literal) const {
  KEELSON_TRY(const auto found, find(text));
  std::string out;
  const char* copied = text.begin();
  for (const Match& match : found) {
    out.append(copied, match[0].begin());
    copied = match[0].end();
    if (literal) {
      out += replacement;
    } else {
      expand(out, replacement, match);
    }
    if (out.size() > kMaxTextBytes) return text_too_long();
  }
  return std::move(out.append(copied, text.end()));
}

std::size_t Regex::group_count() const {
  return static_cast<std::size_t>(compiled_->NumberOfCapturingGroups());
}

std::size_t Regex::complexity() const { return static_cast<std::size_t>(compiled_->ProgramSize()); }

}  // namespace keelson::expr
