#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

namespace keelson::cel {

struct Token {
  enum class Kind : std::uint8_t {
    end,
    symbol,
    name,
    quoted_name,
    integer,
    unsigned_integer,
    real,
    string,
    bytes
  };

  Kind kind = Kind::end;
  std::size_t offset = 0;
  // As written.
  std::string_view text;
  // What a string, bytes or a quoted name stands for.
  std::string content;
};

// The last token is the end.
Result<std::vector<Token>> tokenize(std::string_view source);

// A compile error, whose code is the offset.
inline Error error_at(std::size_t offset, std::string cause) {
  return Error(std::move(cause), {}, static_cast<int>(offset));
}

}  // namespace keelson::cel
