#include <algorithm>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

constexpr std::int64_t kMaxPrecision = 1000;

std::string non_finite_name(double number) {
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

// What %s gives.
Result<std::string> display(const Datum& datum) {
  if (datum.is(Kind::real)) {
    return std::isfinite(datum.as_real()) ? plain_decimal(datum.as_real())
                                          : non_finite_name(datum.as_real());
  }
  if (datum.is(Kind::timestamp)) {
    return expr::Moment{datum.as_timestamp().seconds, datum.as_timestamp().nanoseconds}.text(true);
  }
  const bool map = datum.is(Kind::map);
  if (!map && !datum.is(Kind::list)) return to_text(datum);
  std::vector<std::pair<std::string, std::string>> parts(datum.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    KEELSON_TRY(parts[i].first, display(datum.key_at(i)));
    KEELSON_TRY(parts[i].second, display(datum.at(i)));
  }
  if (map) std::sort(parts.begin(), parts.end());
  std::string out;
  for (const auto& part : parts) {
    if (&part != parts.data()) out += ", ";
    out += map ? part.first + ": " + part.second : part.second;
  }
  return map ? '{' + out + '}' : '[' + out + ']';
}

// Nothing when the verb does not take the value's type.
std::optional<std::string> format_in_base(char verb, const Datum& datum) {
  const std::string pattern = {'{', ':', verb, '}'};
  if (datum.is(Kind::integer)) return fmt::format(fmt::runtime(pattern), datum.as_integer());
  if (datum.is(Kind::unsigned_integer))
    return fmt::format(fmt::runtime(pattern), datum.as_unsigned());
  if (verb == 'b' && datum.is(Kind::boolean)) return datum.as_bool() ? "1" : "0";
  if ((verb != 'x' && verb != 'X') || !(datum.is(Kind::string) || datum.is(Kind::bytes)))
    return std::nullopt;
  const std::string hex = expr::encode_hex(datum.as_string());
  return verb == 'X' ? expr::upper_case(hex) : hex;
}

Result<std::string> format_clause(char verb, std::int64_t precision, const Datum& datum) {
  if (verb == 's' || (verb == 'd' && is_number(datum))) return display(datum);
  if ((verb == 'f' || verb == 'e') && is_number(datum)) {
    const double number = datum.as_real();
    if (!std::isfinite(number)) return non_finite_name(number);
    return verb == 'f' ? fmt::format("{:.{}f}", number, precision)
                       : fmt::format("{:.{}e}", number, precision);
  }
  if (std::string_view("boxX").contains(verb)) {
    if (auto text = format_in_base(verb, datum)) return *std::move(text);
  }
  return fail("error during formatting: the clause {} does not take {}",
              quote(std::string{'%', verb}), datum.type_name());
}

}  // namespace

Result<Datum> format_text(const Call& call) {
  std::string_view rest = call.text(0);
  std::string out;
  std::size_t used = 0;
  for (std::size_t at = 0; (at = rest.find('%')) != std::string_view::npos; rest.remove_prefix(1)) {
    out += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (rest.starts_with('%')) {
      out += '%';
      continue;
    }
    std::optional<std::int64_t> precision = 6;
    if (rest.starts_with('.')) {
      const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
      precision = parse_integer(rest.substr(1, end - 1));
      rest.remove_prefix(end);
    }
    if (rest.empty() || !precision || *precision > kMaxPrecision) {
      return fail(
          "could not parse formatting clause: it needs a verb, and a precision of at most {}",
          kMaxPrecision);
    }
    if (used == call[1].size()) return fail("index {} out of range", used);
    KEELSON_TRY(const std::string text, format_clause(rest[0], *precision, call[1].at(used++)));
    out += text;
    if (out.size() > kMaxWeight) return value_too_large();
  }
  return answer(out.append(rest));
}

}  // namespace keelson::cel
