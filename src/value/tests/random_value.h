#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "keelson/value/value.h"

namespace keelson {

// Seeded values for property tests, with text that YAML and JSON Pointer find awkward.
class RandomValues {
 public:
  explicit RandomValues(unsigned seed) : generator_(seed) {}

  std::size_t below(std::size_t limit) { return generator_() % limit; }

  std::string text() {
    static constexpr std::array kPieces{"a",  "b",    "0",  "1",  "-",   "/",    "~",   " ",
                                        "\n", ": ",   " #", "on", "1e3", "null", "<<",  "\t",
                                        "\"", "'",    "é",  "😀", "\r",  "\\",   "---", "{",
                                        "]",  "\x01", ",",  "*",  "|",   "."};
    std::string result;
    for (std::size_t count = below(4); count > 0; --count) result += kPieces[below(kPieces.size())];
    return result;
  }

  Value value(int depth, bool with_nulls = true) {
    switch (below(depth > 0 ? 9 : 5)) {
      case 0:
        return with_nulls ? Value() : Value(true);
      case 1:
        return below(2) == 0 ? Value(false) : Value(static_cast<int>(below(5)) - 2);
      case 2:
        return static_cast<double>(generator_()) / static_cast<double>(generator_() + 1U);
      case 3:
      case 4:
        return text();
      case 5:
      case 6: {
        std::vector<Value> items(below(5));
        for (Value& item : items) item = value(depth - 1, with_nulls);
        return Value::array(std::move(items));
      }
      default:
        return map(depth, with_nulls);
    }
  }

  Value map(int depth, bool with_nulls = true) {
    std::vector<Member> members(below(5));
    for (Member& member : members) member = {text(), value(depth - 1, with_nulls)};
    return Value::map(std::move(members));
  }

  // A value that has much in common with `original`.
  Value edited(const Value& original, bool with_nulls = true) {
    if (below(6) == 0) return value(2, with_nulls);
    std::vector<Value> items;
    std::vector<Member> members;
    for (const Value& item : original.items()) {
      if (below(6) == 0) items.push_back(value(1, with_nulls));
      if (below(6) != 0) items.push_back(edited(item, with_nulls));
    }
    for (const Member& member : original.members()) {
      if (below(6) == 0) members.push_back({text(), value(1, with_nulls)});
      if (below(6) != 0) members.push_back({member.key, edited(member.value, with_nulls)});
    }
    if (original.is_array()) return Value::array(std::move(items));
    return original.is_map() ? Value::map(std::move(members)) : original;
  }

 private:
  std::mt19937 generator_;
};

}  // namespace keelson
