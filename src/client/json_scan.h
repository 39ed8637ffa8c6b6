#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

#include "src/client/wire_format.h"

// Finds where JSON values begin and end, several times faster than parsing them. It validates
// nothing: what it finds goes to the parser.
namespace keelson::detail {

// Follows one string, array or object across any number of pieces. One owner.
class ValueScanner {
 public:
  // How much of `piece` completes the value, or npos when it goes on.
  std::size_t advance(std::string_view piece);

 private:
  std::size_t skip_string(std::string_view piece, std::size_t at);

  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

using MemberPath = std::initializer_list<std::string_view>;

// The text of a member's value; empty when there is none.
std::string_view member_text(std::string_view object, MemberPath path);
// The object's text without a member, written into `buffer` if it had one.
std::string_view without_member(std::string_view object, MemberPath path, std::string& buffer);

// Cuts a body into its objects as it arrives, holding at most one. One owner.
class JsonSplitter {
 public:
  using Shape = BodyShape;
  static constexpr std::size_t kMaxObjectBytes = 64U << 20U;

  explicit JsonSplitter(Shape shape) : shape_(shape), among_items_(shape == Shape::watch) {}

  // `piece` must last until next() has given an empty text.
  void feed(std::string_view piece) { rest_ = piece; }
  // The next whole object, valid until the next call; empty when it needs another piece.
  Result<std::string_view> next();
  bool is_inside_value() const { return scanning_; }
  // What has come of a list, with its `items` empty.
  const std::string& envelope() const { return envelope_; }

 private:
  std::string_view scan_value();
  Result<> step_between_values();

  Shape shape_;
  bool among_items_;
  bool scanning_ = false;
  ValueScanner scanner_;
  std::string_view rest_;
  // The value that began in an earlier piece.
  std::string held_;
  std::string envelope_;
};

}  // namespace keelson::detail
