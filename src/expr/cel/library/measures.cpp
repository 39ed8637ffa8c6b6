#include <algorithm>
#include <array>

#include "keelson/api/quantity.h"
#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/library.h"

// Quantities and versions, which share their comparing functions.
namespace keelson::cel {
namespace {

struct WrittenQuantity {
  Quantity amount;
  // To Kubernetes "1000m" and "1.0" are not integers.
  bool has_decimals = false;

  std::optional<std::int64_t> to_integer() const {
    return has_decimals ? std::nullopt : amount.to_integer();
  }
  bool operator==(const WrittenQuantity& other) const { return amount == other.amount; }
};

const Quantity& amount_of(const Datum& datum) { return unbox<WrittenQuantity>(datum).amount; }

Result<Datum> make_quantity(const Call& call) {
  KEELSON_TRY(const Quantity amount, Quantity::parse(call.text(0)));
  return box(kQuantityType,
             WrittenQuantity{amount, expr::quantity_decimal_places(call.text(0)) > 0});
}

Result<Datum> quantity_as_integer(const Call& call) {
  const auto whole = unbox<WrittenQuantity>(call[0]).to_integer();
  return whole ? answer(*whole) : fail("cannot convert value to integer");
}

Result<Datum> add_or_subtract_quantity(const Call& call) {
  const auto& left = unbox<WrittenQuantity>(call[0]);
  const auto right = call[1].is(Kind::integer) ? WrittenQuantity{Quantity(call[1].as_integer())}
                                               : unbox<WrittenQuantity>(call[1]);
  KEELSON_TRY(const Quantity amount, call.name == ".add" ? left.amount.plus(right.amount)
                                                         : left.amount.minus(right.amount));
  return box(kQuantityType, WrittenQuantity{amount, left.has_decimals || right.has_decimals});
}

// Drops a "v" and leading zeros, and fills in a missing minor or patch number.
std::string normalize_version(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  std::vector<std::string> parts;
  for (std::string_view part : expr::split_text(text, ".", 3)) {
    while (part.size() > 1 && part[0] == '0' && part[1] >= '0' && part[1] <= '9')
      part.remove_prefix(1);
    parts.emplace_back(part);
  }
  parts.resize(3, "0");
  return join(parts, ".");
}

Result<expr::Version> read_version(const Call& call) {
  const bool normalize = call.arguments.size() > 1 && call[1].as_bool();
  return expr::Version::parse(normalize ? normalize_version(call.text(0)) : call.text(0));
}

Result<Datum> make_version(const Call& call) {
  KEELSON_TRY(expr::Version version, read_version(call));
  return box(kVersionType, std::move(version), call.text(0).size());
}

Result<Datum> is_version(const Call& call) { return answer(read_version(call).has_value()); }
Result<Datum> quantity_sign(const Call& call) { return answer(amount_of(call[0]).sign()); }

template <std::size_t part>
Result<Datum> version_number(const Call& call) {
  return answer(unbox<expr::Version>(call[0]).numbers[part]);
}

Result<Datum> compare_measures(const Call& call) {
  const auto order = call[0].type_name() == kQuantityType
                         ? amount_of(call[0]) <=> amount_of(call[1])
                         : unbox<expr::Version>(call[0]).compare(unbox<expr::Version>(call[1]));
  if (call.name == ".isLessThan") return answer(std::is_lt(order));
  if (call.name == ".isGreaterThan") return answer(std::is_gt(order));
  return answer((std::is_gt(order) ? 1 : 0) - (std::is_lt(order) ? 1 : 0));
}

constexpr std::string_view kTwoQuantities = "kubernetes.Quantity, kubernetes.Quantity";
constexpr std::string_view kTwoVersions = "kubernetes.Semver, kubernetes.Semver";

constexpr auto kMeasureFunctions = std::to_array<Function>({
    {"quantity", "string", make_quantity},
    {"isQuantity", "string",
     [](const Call& call) { return answer(Quantity::try_parse(call.text(0)).has_value()); }},
    {"sign", kQuantityType, quantity_sign},
    {".sign", kQuantityType, quantity_sign},
    {".isInteger", kQuantityType,
     [](const Call& call) {
       return answer(unbox<WrittenQuantity>(call[0]).to_integer().has_value());
     }},
    {".asInteger", kQuantityType, quantity_as_integer},
    {".asApproximateFloat", kQuantityType,
     [](const Call& call) { return answer(amount_of(call[0]).to_real()); }},
    {".add", "kubernetes.Quantity, int|kubernetes.Quantity", add_or_subtract_quantity},
    {".sub", "kubernetes.Quantity, int|kubernetes.Quantity", add_or_subtract_quantity},
    {".compareTo", kTwoQuantities, compare_measures},
    {".isLessThan", kTwoQuantities, compare_measures},
    {".isGreaterThan", kTwoQuantities, compare_measures},

    {"semver", "string", make_version},
    {"semver", "string, bool", make_version},
    {"isSemver", "string", is_version},
    {"isSemver", "string, bool", is_version},
    {".major", kVersionType, version_number<0>},
    {".minor", kVersionType, version_number<1>},
    {".patch", kVersionType, version_number<2>},
    {".compareTo", kTwoVersions, compare_measures},
    {".isLessThan", kTwoVersions, compare_measures},
    {".isGreaterThan", kTwoVersions, compare_measures},
});

}  // namespace

std::span<const Function> measure_functions() { return kMeasureFunctions; }

}  // namespace keelson::cel
