#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::jmespath {

// Where one symbol begins another, the longer comes first.
enum class Symbol : std::uint8_t {
  filter,
  flatten,
  logical_or,
  logical_and,
  equal,
  not_equal,
  less_or_equal,
  greater_or_equal,
  less,
  greater,
  pipe,
  reference,
  logical_not,
  star,
  dot,
  comma,
  colon,
  current,
  open_paren,
  close_paren,
  open_bracket,
  close_bracket,
  open_brace,
  close_brace,
  unknown,
  name,
  quoted_name,
  number,
  json,
  raw_string,
  variable,
  end,
};

struct Token {
  Symbol symbol;
  std::size_t offset;
  Value value;
};

// The last token is Symbol::end.
Result<std::vector<Token>> tokenize(std::string_view text, bool with_variables);

// As Kyverno's messages call it.
std::string_view symbol_name(Symbol symbol);
// How tightly it holds the expression on its left.
int binding_power(Symbol symbol);
Error syntax_error(std::string_view message, std::size_t offset);

}  // namespace keelson::jmespath
