#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson {

// The deepest nesting that any parser accepts. Code that walks a value may recurse this far.
inline constexpr std::size_t kMaxDepth = 512;

// Strict RFC 8259; a byte-order mark is skipped. Integers stay exact in int64, and larger ones
// become reals. The error never quotes the text, which may be a Secret. Any thread.
Result<Value> parse_json(std::string_view text);

// Compact, with keys in order. Reals print as Go prints them; NaN and infinities as null.
std::string to_json(const Value& value);
void append_json(std::string& out, const Value& value);
// Indented by two spaces, with no line break at the end.
std::string to_pretty_json(const Value& value);

}  // namespace keelson
