#include <array>
#include <charconv>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

Error cannot_convert(const Call& call) {
  return fail("type conversion error from '{}' to '{}'", call[0].type_name(), call.name);
}

Result<Datum> unchanged(const Call& call) { return call[0]; }
Result<Datum> type_of(const Call& call) { return Datum::type(call[0].type_name()); }
Result<Datum> to_bytes(const Call& call) { return Datum::bytes(call.text(0)); }

Result<Datum> to_int(const Call& call) {
  const Datum& from = call[0];
  if (from.is(Kind::timestamp)) return answer(from.as_timestamp().seconds);
  if (from.is(Kind::duration)) return answer(from.as_duration().count());
  if (from.is(Kind::string)) {
    const auto number = parse_integer(from.as_string());
    return number ? answer(*number) : cannot_convert(call);
  }
  if (from.is(Kind::real) && std::abs(from.as_real()) < 0x1p63)
    return answer(static_cast<std::int64_t>(from.as_real()));
  if (from.is(Kind::unsigned_integer) && std::in_range<std::int64_t>(from.as_unsigned()))
    return answer(from.as_unsigned());
  return fail("integer overflow");
}

Result<Datum> to_uint(const Call& call) {
  const Datum& from = call[0];
  if (from.is(Kind::string)) {
    const std::string_view text = from.as_string();
    std::uint64_t number = 0;
    const auto [end, status] = std::from_chars(text.begin(), text.end(), number);
    if (status != std::errc() || end != text.end()) return cannot_convert(call);
    return Datum::unsigned_integer(number);
  }
  if (from.as_real() >= 0 && from.as_real() < 0x1p64) {
    return Datum::unsigned_integer(from.is(Kind::real)
                                       ? static_cast<std::uint64_t>(from.as_real())
                                       : static_cast<std::uint64_t>(from.as_integer()));
  }
  return fail("unsigned integer overflow");
}

Result<Datum> to_double(const Call& call) {
  const auto number = is_number(call[0]) ? call[0].as_real() : expr::parse_real(call.text(0));
  return number ? answer(*number) : cannot_convert(call);
}

Result<Datum> to_bool(const Call& call) {
  const auto truth = parse_boolean(call.text(0));
  return truth ? answer(*truth) : cannot_convert(call);
}

Result<Datum> to_string_datum(const Call& call) {
  KEELSON_TRY(const std::string text, to_text(call[0]));
  return answer(text);
}

Result<Datum> size_of(const Call& call) {
  if (call[0].is(Kind::string)) return answer(expr::count_characters(call.text(0)));
  return answer(call[0].is(Kind::bytes) ? call.text(0).size() : call[0].size());
}

Result<Datum> base64_encode(const Call& call) { return answer(encode_base64(call.text(0))); }

// The padding may be left out.
Result<Datum> base64_decode(const Call& call) {
  std::string text(call.text(0));
  std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
  if (!text.contains('=')) text.append((4 - (text.size() % 4)) % 4, '=');
  KEELSON_TRY(const std::string bytes, decode_base64(text));
  return Datum::bytes(bytes);
}

constexpr auto kConversionFunctions = std::to_array<Function>({
    {"dyn", "dyn", unchanged},
    {"type", "dyn", type_of},
    {"int", "int", unchanged},
    {"int", "uint|double|string|timestamp|duration", to_int},
    {"uint", "uint", unchanged},
    {"uint", "int|double|string", to_uint},
    {"double", "number|string", to_double},
    {"bool", "bool", unchanged},
    {"bool", "string", to_bool},
    {"bytes", "bytes|string", to_bytes},
    {"string", "string", unchanged},
    {"string", "bool|number|bytes|timestamp|duration", to_string_datum},
    {"size", "string|bytes|list|map", size_of},
    {".size", "string|bytes|list|map", size_of},
    {"base64.encode", "bytes", base64_encode},
    {"base64.decode", "string", base64_decode},
});

}  // namespace

std::span<const Function> conversion_functions() { return kConversionFunctions; }

std::string plain_decimal(double number) {
  std::array<char, 400> buffer{};
  return {buffer.begin(),
          std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr};
}

Result<std::string> to_text(const Datum& datum) {
  switch (datum.kind()) {
    case Kind::null:
      return std::string("null");
    case Kind::boolean:
      return std::string(datum.as_bool() ? "true" : "false");
    case Kind::integer:
      return std::to_string(datum.as_integer());
    case Kind::unsigned_integer:
      return std::to_string(datum.as_unsigned());
    case Kind::real:
      return expr::format_real(datum.as_real(), 6);
    case Kind::bytes:
      if (!expr::is_utf8(datum.as_string()))
        return fail("invalid UTF-8 in bytes, cannot convert to string");
      [[fallthrough]];
    case Kind::string:
    case Kind::type:
      return std::string(datum.as_string());
    case Kind::timestamp:
      return datum.as_timestamp().text(true);
    case Kind::duration:
      return plain_decimal(to_seconds(datum.as_duration())) + 's';
    default:
      return no_such_overload("string", {&datum, 1});
  }
}

}  // namespace keelson::cel
