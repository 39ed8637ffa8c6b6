#include <charconv>
#include <cmath>
#include <ostream>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

void append_json_real(std::string& out, double real) {
  if (!std::isfinite(real)) {
    out += "null";
    return;
  }
  std::array<char, 40> buffer{};
  const char* end =
      std::to_chars(buffer.begin(), buffer.end(), real, std::chars_format::scientific).ptr;
  const std::string_view scientific(buffer.data(), end);
  const std::size_t mark = scientific.find('e');
  const std::int64_t exponent = parse_integer(scientific.substr(mark + 1)).value_or(0);
  if (exponent < -6 || exponent >= 21) {
    out += fmt::format("{}e{:+}", scientific.substr(0, mark), exponent);
  } else if (exponent < 16) {
    end = std::to_chars(buffer.begin(), buffer.end(), real, std::chars_format::fixed).ptr;
    out.append(std::string_view(buffer.data(), end));
  } else {
    // Go pads the shortest digits with zeros where to_chars would print the exact value.
    std::string digits(scientific.substr(0, mark));
    std::erase(digits, '.');
    digits.resize(static_cast<std::size_t>(exponent) + (real < 0 ? 2 : 1), '0');
    out += digits;
  }
}

void append_json_integer(std::string& out, std::int64_t number) {
  std::array<char, 20> buffer{};
  out.append(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
}

void append_pretty_json(std::string& out, const Value& value, std::size_t indent) {
  if (value.size() == 0) {
    append_json(out, value);
    return;
  }
  out += value.is_map() ? '{' : '[';
  for (std::size_t i = 0; i < value.size(); ++i) {
    out.append(i == 0 ? "\n" : ",\n").append(indent + 2, ' ');
    if (value.is_map()) {
      append_quoted(out, value.members()[i].name());
      out += ": ";
    }
    append_pretty_json(out, value.is_map() ? value.members()[i].value : value[i], indent + 2);
  }
  out.append("\n").append(indent, ' ') += value.is_map() ? '}' : ']';
}

}  // namespace

void append_json(std::string& out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null:
      out += "null";
      break;
    case Value::Kind::boolean:
      out += value.as_bool() ? "true" : "false";
      break;
    case Value::Kind::integer:
      append_json_integer(out, value.as_integer());
      break;
    case Value::Kind::real:
      append_json_real(out, value.as_real());
      break;
    case Value::Kind::string:
      append_quoted(out, value.as_string());
      break;
    case Value::Kind::array:
      out += '[';
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) out += ',';
        append_json(out, item);
      }
      out += ']';
      break;
    case Value::Kind::map:
      out += '{';
      for (const Member& member : value.members()) {
        if (&member != value.members().data()) out += ',';
        append_quoted(out, member.name());
        out += ':';
        append_json(out, member.value);
      }
      out += '}';
      break;
  }
}

std::string to_json(const Value& value) {
  std::string out;
  out.reserve(value.weight());
  append_json(out, value);
  return out;
}

std::string to_pretty_json(const Value& value) {
  std::string out;
  append_pretty_json(out, value, 0);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << to_json(value); }

}  // namespace keelson
