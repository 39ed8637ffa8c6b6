#include "src/client/json_scan.h"

#include <algorithm>
#include <optional>

#include "keelson/base/text.h"

namespace keelson::detail {
namespace {

constexpr std::size_t kUnfinished = std::string_view::npos;

bool is_json_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

bool opens_value(char byte) { return byte == '"' || byte == '{' || byte == '['; }

// Past white space and at most one `mark`.
std::size_t skip_mark(std::string_view text, std::size_t at, char mark) {
  while (at < text.size() && is_json_space(text[at])) ++at;
  if (at < text.size() && text[at] == mark) ++at;
  while (at < text.size() && is_json_space(text[at])) ++at;
  return at;
}

std::size_t end_of_value(std::string_view text, std::size_t at) {
  if (at >= text.size() || !opens_value(text[at])) {
    return std::min(text.find_first_of(",}", at), text.size());
  }
  const std::size_t length = ValueScanner().advance(text.substr(at));
  return length == kUnfinished ? text.size() : at + length;
}

// Where a member's key and value begin.
struct MemberPlace {
  std::size_t key = 0;
  std::size_t value = 0;
};

std::optional<MemberPlace> place_in_object(std::string_view text, std::size_t at,
                                           std::string_view name) {
  if (!text.substr(at).starts_with('{')) return std::nullopt;
  at = skip_mark(text, at, '{');
  while (at < text.size() && text[at] == '"') {
    const std::size_t key_end = end_of_value(text, at);
    const std::size_t value = skip_mark(text, key_end, ':');
    if (text.substr(at + 1, key_end - at - 2) == name) return MemberPlace{at, value};
    at = skip_mark(text, end_of_value(text, value), ',');
  }
  return std::nullopt;
}

std::optional<MemberPlace> place_of(std::string_view text, MemberPath path) {
  std::optional<MemberPlace> place = MemberPlace{};
  for (const std::string_view name : path) {
    if (place) place = place_in_object(text, place->value, name);
  }
  return place;
}

}  // namespace

std::size_t ValueScanner::advance(std::string_view piece) {
  std::size_t at = 0;
  while (at < piece.size()) {
    if (in_string_) {
      at = skip_string(piece, at);
      if (!in_string_ && depth_ == 0) return at;
      continue;
    }
    const char byte = piece[at++];
    if (byte == '"') {
      in_string_ = true;
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if ((byte == '}' || byte == ']') && --depth_ == 0) {
      return at;
    }
  }
  return kUnfinished;
}

// Jumps from quote to quote: one that follows an odd number of backslashes is escaped.
std::size_t ValueScanner::skip_string(std::string_view piece, std::size_t at) {
  if (std::exchange(escaped_, false)) ++at;
  while (in_string_ && at < piece.size()) {
    const std::size_t stop = std::min(piece.find('"', at), piece.size());
    bool odd = false;
    for (std::size_t back = stop; back > at && piece[back - 1] == '\\'; --back) odd = !odd;
    if (stop == piece.size()) {
      escaped_ = odd;
      return stop;
    }
    in_string_ = odd;
    at = stop + 1;
  }
  return at;
}

std::string_view member_text(std::string_view object, MemberPath path) {
  const std::optional<MemberPlace> place = place_of(object, path);
  if (!place) return {};
  return object.substr(place->value, end_of_value(object, place->value) - place->value);
}

std::string_view without_member(std::string_view object, MemberPath path, std::string& buffer) {
  const std::optional<MemberPlace> place = place_of(object, path);
  if (!place) return object;
  std::string_view before = trim(object.substr(0, place->key));
  std::string_view after = trim(object.substr(end_of_value(object, place->value)));
  if (after.starts_with(',')) {
    after.remove_prefix(1);
  } else if (before.ends_with(',')) {
    before.remove_suffix(1);
  }
  return buffer.assign(before).append(after);
}

Result<std::string_view> JsonSplitter::next() {
  // An idle watch must not keep the room that its largest object took.
  constexpr std::size_t kLargestKept = 128U << 10U;
  if (!scanning_ && held_.capacity() > kLargestKept) std::string().swap(held_);
  while (!rest_.empty()) {
    if (!scanning_) {
      KEELSON_CHECK(step_between_values());
    } else if (const std::string_view value = scan_value(); !among_items_) {
      envelope_ += value;
    } else if (!value.empty()) {
      return value;
    }
    if (std::max(held_.size(), envelope_.size()) > kMaxObjectBytes) {
      return fail("an object is larger than the limit of {} MiB", kMaxObjectBytes >> 20U);
    }
  }
  return std::string_view();
}

// Returns the value once all of it has arrived. It is copied only if it spans several pieces.
std::string_view JsonSplitter::scan_value() {
  const std::size_t length = scanner_.advance(rest_);
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  scanning_ = length == kUnfinished;
  if (!scanning_ && held_.empty()) return taken;
  held_ += taken;
  return scanning_ ? std::string_view() : held_;
}

Result<> JsonSplitter::step_between_values() {
  const char byte = rest_.front();
  const bool opens_items =
      byte == '[' && (envelope_.ends_with(R"(,"items":)") || envelope_ == R"({"items":)");
  if (among_items_ ? byte == '{' : opens_value(byte) && !opens_items && !envelope_.empty()) {
    scanning_ = true;
    held_.clear();
    return {};
  }
  rest_.remove_prefix(1);
  if (is_json_space(byte) || (among_items_ && byte == ',')) return {};
  const bool closes_items = shape_ == Shape::list && byte == ']';
  if (among_items_ ? !closes_items : envelope_.empty() && byte != '{') {
    return Error("the answer is not made of JSON objects");
  }
  among_items_ = opens_items;
  envelope_ += byte;
  return {};
}

}  // namespace keelson::detail
