#include <openssl/rand.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/regex.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy::functions {
namespace {

constexpr std::size_t kMaxRandomPatternBytes = 1024;
constexpr std::size_t kMaxRandomSteps = 1U << 20U;
// How often `*` and `+` may repeat.
constexpr std::size_t kMaxOpenRepeats = 4096;

// A part of a pattern: one of `texts`, or one of `branches` with all its parts, repeated a number
// of times.
struct PatternPart {
  std::vector<std::string> texts;
  std::vector<std::vector<PatternPart>> branches;
  std::size_t fewest = 1;
  std::size_t most = 1;
};

// Takes apart a pattern that RE2 has accepted.
class PatternReader {
 public:
  explicit PatternReader(std::string_view pattern) : rest_(pattern) {}

  Result<PatternPart> read_group() {
    PatternPart group;
    group.branches.emplace_back();
    while (!rest_.empty() && !take(")")) {
      if (take("|")) {
        group.branches.emplace_back();
        continue;
      }
      KEELSON_TRY(PatternPart part, read_atom());
      read_repeats(part);
      group.branches.back().push_back(std::move(part));
    }
    return group;
  }

 private:
  bool take(std::string_view wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(wanted.size());
    return true;
  }

  std::string_view take_bytes(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::size_t class_length() const {
    std::size_t at = rest_.starts_with("[^") ? 2 : 1;
    for (bool first = true; at < rest_.size() && (first || rest_[at] != ']'); first = false) {
      const std::size_t named = rest_.substr(at).starts_with("[:") ? rest_.find(":]", at) : 0;
      if (named != 0 && named != std::string_view::npos) at = named + 1;
      at += rest_[at] == '\\' ? 2U : 1U;
    }
    return at + 1;
  }

  std::size_t escape_length() const {
    if (!std::string_view("pPx").contains(rest_[1])) return 2;
    if (rest_[2] == '{') return rest_.find('}') + 1;
    return rest_[1] == 'x' ? 4 : 3;
  }

  // RE2 says which characters a class holds; printable ASCII is preferred.
  static Result<PatternPart> members_of(std::string_view atom) {
    KEELSON_TRY(const auto regex, expr::Regex::compile(atom));
    PatternPart part;
    for (const auto& [first, last] : {std::pair{U' ', U'~'}, std::pair{U'\0', U'\uD7FF'}}) {
      for (char32_t character = first; character <= last; ++character) {
        std::string text;
        expr::append_character(text, character);
        if (regex.matches(text)) part.texts.push_back(std::move(text));
      }
      if (!part.texts.empty()) return part;
    }
    return fail("no character matches {}", quote(atom));
  }

  Result<PatternPart> read_atom() {
    for (const std::string_view assertion : {"^", "$", "\\A", "\\z", "\\b", "\\B"}) {
      if (take(assertion)) return PatternPart{.texts = {""}};
    }
    if (take("(")) {
      const bool flags_only =
          rest_.starts_with('?') && take_bytes(rest_.find_first_of(":>)") + 1).ends_with(')');
      return flags_only ? PatternPart{.texts = {""}} : read_group();
    }
    if (take("\\Q")) {
      const std::string quoted(take_bytes(rest_.find("\\E")));
      take("\\E");
      return PatternPart{.texts = {quoted}};
    }
    if (rest_[0] == '[') return members_of(take_bytes(class_length()));
    if (rest_[0] == '\\') return members_of(take_bytes(escape_length()));
    if (take(".")) return members_of(".");
    return PatternPart{.texts = {std::string(take_bytes(expr::character_offset(rest_, 1)))}};
  }

  bool read_counts(PatternPart& part) {
    const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (!rest_.starts_with('{') || end == std::string_view::npos || rest_[end] != '}') return false;
    const auto counts = split(rest_.substr(1, end - 1), ',');
    const auto fewest = parse_integer(counts.front());
    if (!fewest || counts.size() > 2) return false;
    part.fewest = static_cast<std::size_t>(*fewest);
    part.most = static_cast<std::size_t>(parse_integer(counts.back()).value_or(kMaxOpenRepeats));
    rest_.remove_prefix(end + 1);
    return true;
  }

  void read_repeats(PatternPart& part) {
    if (!rest_.empty() && std::string_view("*+?").contains(rest_[0])) {
      const std::string_view mark = take_bytes(1);
      part.fewest = mark == "+" ? 1 : 0;
      part.most = mark == "?" ? 1 : kMaxOpenRepeats;
    } else if (!read_counts(part)) {
      return;
    }
    take("?");
  }

  std::string_view rest_;
};

// Policies make passwords this way, so the choices come from OpenSSL.
class RandomWriter {
 public:
  Result<> write(const PatternPart& part) {
    KEELSON_TRY(const std::size_t extra, below(part.most - part.fewest + 1));
    for (std::size_t i = 0; i < part.fewest + extra; ++i) {
      if (++steps_ > kMaxRandomSteps) return fail("the pattern repeats too often");
      KEELSON_TRY(const std::size_t choice, below(part.texts.size() + part.branches.size()));
      if (part.branches.empty()) {
        text_ += part.texts[choice];
        continue;
      }
      for (const PatternPart& inner : part.branches[choice]) KEELSON_CHECK(write(inner));
    }
    return {};
  }

  const std::string& text() const { return text_; }

 private:
  static Result<std::size_t> below(std::size_t count) {
    std::uint64_t bits = 0;
    if (count > 1 && RAND_bytes(reinterpret_cast<unsigned char*>(&bits), sizeof bits) != 1) {
      return fail("no random numbers are available");
    }
    return bits % std::max(count, 1UZ);
  }

  std::string text_;
  std::size_t steps_ = 0;
};

}  // namespace

Result<Value> random_text(const Call& call) {
  const std::string_view pattern = text_at(call, 0);
  if (pattern.empty()) return fail("no pattern provided");
  if (pattern.size() > kMaxRandomPatternBytes) {
    return refuse(call, fmt::format("the pattern is longer than {} bytes", kMaxRandomPatternBytes));
  }
  KEELSON_CHECK(expr::Regex::compile(pattern));
  KEELSON_TRY(const PatternPart whole, PatternReader(pattern).read_group());
  RandomWriter writer;
  KEELSON_CHECK(writer.write(whole));
  return Value(writer.text());
}

}  // namespace keelson::policy::functions
