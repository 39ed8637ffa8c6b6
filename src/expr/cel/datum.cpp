#include <algorithm>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/value/json.h"

#include "src/expr/cel/operators.h"

namespace keelson::cel {
namespace {

// A timestamp's seconds and its offset in minutes share one integer.
constexpr int kOffsetBits = 12;
constexpr std::int64_t kOffsetBias = 1 << (kOffsetBits - 1);

bool fits_json(const Datum& datum) {
  return datum.json() != nullptr && (!datum.is(Kind::real) || std::isfinite(datum.as_real()));
}

// Booleans, then numbers, then strings.
std::partial_ordering compare_keys(const Datum& left, const Datum& right) {
  const auto rank = [](const Datum& key) { return is_number(key) ? Kind::integer : key.kind(); };
  if (rank(left) != rank(right)) return rank(left) <=> rank(right);
  return compare(left, right).value_or(std::partial_ordering::unordered);
}

// The sizes of what a new list or map holds.
struct Extent {
  std::size_t weight = 2;
  std::size_t depth = 1;
  bool json = true;

  void add(const Datum& part) {
    weight += part.weight();
    depth = std::max(depth, part.depth() + 1);
    json = json && fits_json(part);
  }

  Result<> check() const {
    if (weight > kMaxWeight) return value_too_large();
    if (depth > kMaxDepth) return value_too_deep();
    return {};
  }
};

Result<Value> collection_to_json(const Datum& collection) {
  std::vector<Value> items;
  std::vector<Member> members;
  for (std::size_t i = 0; i < collection.size(); ++i) {
    KEELSON_TRY(Value item, collection.at(i).to_json());
    if (collection.is(Kind::list)) {
      items.push_back(std::move(item));
      continue;
    }
    const Datum key = collection.key_at(i);
    if (!key.is(Kind::string)) return fail("a key of type {} has no JSON form", key.type_name());
    members.push_back({*key.json(), std::move(item)});
  }
  return collection.is(Kind::list) ? Value::array(std::move(items))
                                   : Value::map(std::move(members));
}

bool equal_collections(const Datum& left, const Datum& right) {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (left.key_at(i) != right.key_at(i) || left.at(i) != right.at(i)) return false;
  }
  return true;
}

}  // namespace

class Datum::Collection final : public Opaque {
 public:
  Collection(std::vector<Datum> sorted_keys, std::vector<Datum> items, const Extent& measured)
      : keys(std::move(sorted_keys)),
        values(std::move(items)),
        bytes(measured.weight),
        depth(measured.depth) {}
  std::string_view type_name() const override { return keys.empty() ? "list" : "map"; }
  std::size_t weight() const override { return bytes; }

  std::vector<Datum> keys;
  std::vector<Datum> values;
  std::size_t bytes;
  std::size_t depth;
};

const Datum::Collection* Datum::collection() const {
  return kind_ == Kind::opaque ? nullptr : static_cast<const Collection*>(box_.get());
}

Datum Datum::unsigned_integer(std::uint64_t number) { return {Kind::unsigned_integer, number}; }

Result<Datum> Datum::timestamp(const expr::Moment& moment) {
  if (moment.seconds < expr::Moment::kFirstSecond || moment.seconds > expr::Moment::kLastSecond) {
    return fail("timestamp overflow");
  }
  Datum datum(Kind::timestamp,
              (moment.seconds << kOffsetBits) + (moment.offset_seconds / 60) + kOffsetBias);
  datum.nanoseconds_ = moment.nanoseconds;
  return datum;
}

expr::Moment Datum::as_timestamp() const {
  if (!is(Kind::timestamp)) return {};
  const std::int64_t seconds = json_.as_integer() >> kOffsetBits;
  const std::int64_t minutes = json_.as_integer() - (seconds << kOffsetBits) - kOffsetBias;
  return {seconds, nanoseconds_, static_cast<std::int32_t>(minutes * 60)};
}

Result<Datum> Datum::list(std::vector<Datum> items) {
  Extent extent;
  for (const Datum& item : items) extent.add(item);
  KEELSON_CHECK(extent.check());
  if (extent.json) {
    std::vector<Value> values;
    values.reserve(items.size());
    for (Datum& item : items) values.push_back(std::move(item.json_));
    return answer(Value::take_array(values));
  }
  Datum datum(Kind::list, nullptr);
  datum.box_ = std::make_shared<const Collection>(std::vector<Datum>(), std::move(items), extent);
  return datum;
}

Result<Datum> Datum::map(std::vector<Entry> entries) {
  Extent extent;
  for (const auto& [key, value] : entries) {
    if (!key.is(Kind::string) && !key.is(Kind::boolean) && !key.is(Kind::integer) &&
        !key.is(Kind::unsigned_integer)) {
      return fail("unsupported key type: {}", key.type_name());
    }
    extent.add(key);
    extent.add(value);
    extent.json = extent.json && key.is(Kind::string);
  }
  KEELSON_CHECK(extent.check());
  std::sort(entries.begin(), entries.end(), [](const Entry& left, const Entry& right) {
    return std::is_lt(compare_keys(left.first, right.first));
  });
  if (const auto repeated = std::ranges::adjacent_find(entries, {}, &Entry::first);
      repeated != entries.end()) {
    return fail("insert failed: key {} already exists", to_text(repeated->first).value_or(""));
  }
  if (extent.json) {
    std::vector<Member> members;
    members.reserve(entries.size());
    for (auto& [key, value] : entries)
      members.push_back({std::move(key.json_), std::move(value.json_)});
    return answer(Value::take_map(members));
  }
  std::vector<Datum> keys;
  std::vector<Datum> values;
  for (auto& [key, value] : entries) {
    keys.push_back(std::move(key));
    values.push_back(std::move(value));
  }
  Datum datum(Kind::map, nullptr);
  datum.box_ = std::make_shared<const Collection>(std::move(keys), std::move(values), extent);
  return datum;
}

std::string_view Datum::type_name() const {
  return is(Kind::opaque) ? box_->type_name() : kKindNames[std::to_underlying(kind())];
}

std::uint64_t Datum::as_unsigned() const {
  return is(Kind::unsigned_integer) ? static_cast<std::uint64_t>(json_.as_integer()) : 0;
}

double Datum::as_real() const {
  if (is(Kind::unsigned_integer)) return static_cast<double>(as_unsigned());
  return is_number(*this) ? json_.as_real() : 0;
}

Datum Datum::value() const {
  if (!has_value()) return {};
  Datum inner = *this;
  --inner.wrappings_;
  return inner;
}

std::size_t Datum::size() const {
  if (has_value()) return 0;
  return collection() != nullptr ? collection()->values.size() : json_.size();
}

Datum Datum::at(std::size_t index) const {
  if (index >= size()) return {};
  if (collection() != nullptr) return collection()->values[index];
  return is(Kind::map) ? json_.members()[index].value : json_.items()[index];
}

Datum Datum::key_at(std::size_t index) const {
  if (!is(Kind::map) || index >= size()) return {};
  return collection() != nullptr ? collection()->keys[index] : json_.members()[index].key;
}

std::optional<Datum> Datum::find(const Datum& key) const {
  if (!is(Kind::map)) return std::nullopt;
  if (collection() == nullptr) {
    const Value* found = key.is(Kind::string) ? json_.find(key.as_string()) : nullptr;
    if (found == nullptr) return std::nullopt;
    return *found;
  }
  const auto& keys = collection()->keys;
  const auto found = std::partition_point(keys.begin(), keys.end(), [&key](const Datum& candidate) {
    return std::is_lt(compare_keys(candidate, key));
  });
  if (found == keys.end() || *found != key) return std::nullopt;
  return at(static_cast<std::size_t>(found - keys.begin()));
}

std::size_t Datum::depth() const {
  return wrappings_ + (collection() != nullptr ? collection()->depth : json_.depth());
}

Result<Value> Datum::to_json() const {
  if (fits_json(*this)) return json_;
  switch (kind()) {
    case Kind::list:
    case Kind::map:
      return collection_to_json(*this);
    case Kind::unsigned_integer:
      return json_.as_integer() >= 0 ? json_ : Value(as_real());
    case Kind::bytes:
      return Value(encode_base64(as_string()));
    case Kind::timestamp:
    case Kind::duration:
      return Value(to_text(*this).value_or(""));
    case Kind::optional:
      return value().to_json();
    default:
      return fail("this {} has no JSON form", type_name());
  }
}

bool operator==(const Datum& left, const Datum& right) {
  if (is_number(left) && is_number(right)) return std::is_eq(compare_numbers(left, right));
  if (left.kind_ != right.kind_ || left.wrappings_ != right.wrappings_) {
    return left.has_value() && right.has_value() && left.value() == right.value();
  }
  if (left.has_value()) return left.value() == right.value();
  if (left.is(Kind::opaque))
    return left.type_name() == right.type_name() && left.box_->equals(*right.box_);
  if (left.is(Kind::timestamp)) return left.as_timestamp().since(right.as_timestamp()) == 0;
  return left.box_ || right.box_ ? equal_collections(left, right) : left.json_ == right.json_;
}

}  // namespace keelson::cel
