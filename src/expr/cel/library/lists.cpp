#include <algorithm>
#include <array>
#include <unordered_map>

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

// Equal values hash alike, whatever their numeric types.
std::size_t hash_of(const Datum& datum) {
  if (is_number(datum)) return std::hash<double>{}(datum.as_real());
  if (datum.has_value()) return hash_of(datum.value());
  std::size_t hash =
      std::hash<std::string_view>{}(datum.as_string()) +
      static_cast<std::size_t>(datum.as_timestamp().seconds + datum.as_duration().count());
  for (std::size_t i = 0; i < datum.size(); ++i)
    hash = (hash * 31) + hash_of(datum.key_at(i)) + hash_of(datum.at(i));
  return hash;
}

// Every comparison is charged to the cost limit, since many values may share a hash, as opaque ones
// do.
class DatumSet {
 public:
  explicit DatumSet(const Call& call) : activation_(*call.activation) {}

  Result<bool> contains(const Datum& wanted) const {
    const auto bucket = buckets_.find(hash_of(wanted));
    if (bucket == buckets_.end()) return false;
    KEELSON_CHECK(
        Evaluator::charge(activation_, bucket->second.size() * (1 + (wanted.weight() / 16))));
    return std::ranges::find(bucket->second, wanted) != bucket->second.end();
  }

  // Returns false when the item was there already.
  Result<bool> insert(const Datum& item) {
    KEELSON_CHECK(Evaluator::charge(activation_, 8));
    KEELSON_TRY(const bool known, contains(item));
    if (!known) buckets_[hash_of(item)].push_back(item);
    return !known;
  }

 private:
  Activation& activation_;
  std::unordered_map<std::size_t, std::vector<Datum>> buckets_;
};

// How many items of `wanted` are in `list`.
Result<std::size_t> count_shared(const Call& call, const Datum& list, const Datum& wanted) {
  DatumSet set(call);
  for (std::size_t i = 0; i < list.size(); ++i) KEELSON_CHECK(set.insert(list.at(i)));
  std::size_t count = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    KEELSON_TRY(const bool found, set.contains(wanted.at(i)));
    if (found) ++count;
  }
  return count;
}

Result<Datum> relate_sets(const Call& call) {
  KEELSON_TRY(const std::size_t shared, count_shared(call, call[0], call[1]));
  if (call.name == "sets.intersects") return answer(shared > 0);
  if (call.name == "sets.contains" || shared != call[1].size())
    return answer(shared == call[1].size());
  KEELSON_TRY(const std::size_t shared_back, count_shared(call, call[1], call[0]));
  return answer(shared_back == call[0].size());
}

Result<Datum> distinct(const Call& call) {
  DatumSet seen(call);
  std::vector<Datum> items;
  for (Datum& item : items_of(call[0])) {
    KEELSON_TRY(const bool fresh, seen.insert(item));
    if (fresh) items.push_back(std::move(item));
  }
  return Datum::list(std::move(items));
}

Result<Datum> is_sorted_list(const Call& call) {
  for (std::size_t i = 1; i < call[0].size(); ++i) {
    KEELSON_TRY(const auto order, compare(call[0].at(i - 1), call[0].at(i)));
    if (std::is_gt(order)) return answer(false);
  }
  return answer(true);
}

Result<Datum> sum_of_list(const Call& call) {
  if (call[0].size() == 0) return answer(0);
  Datum total = call[0].at(0);
  if (!is_number(total) && !total.is(Kind::duration))
    return no_such_overload(call.name, {&total, 1});
  for (std::size_t i = 1; i < call[0].size(); ++i) {
    KEELSON_TRY(total, apply_operator(Op::add, total, call[0].at(i)));
  }
  return total;
}

// The least or the greatest of a list, or of the arguments themselves. Of equal values, the first
// wins.
Result<Datum> extreme(const Call& call) {
  const bool numeric = call.name.starts_with("math.");
  const bool least = call.name == ".min" || call.name == "math.least";
  const auto items = call[0].is(Kind::list)
                         ? items_of(call[0])
                         : std::vector(call.arguments.begin(), call.arguments.end());
  if (items.empty()) return fail("{} called on empty list", call.name.substr(numeric ? 0 : 1));
  const Datum* best = items.data();
  for (const Datum& item : items) {
    if (numeric && !is_number(item)) return no_such_overload(call.name, {&item, 1});
    KEELSON_TRY(const auto order, compare(item, *best));
    if (least ? std::is_lt(order) : std::is_gt(order)) best = &item;
  }
  return *best;
}

Result<Datum> index_in_list(const Call& call) {
  const std::size_t size = call[0].size();
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t position = call.name == ".indexOf" ? i : size - 1 - i;
    if (call[0].at(position) == call[1]) return answer(position);
  }
  return answer(-1);
}

// Anything but a list includes only itself.
Result<Datum> includes_item(const Call& call) {
  if (!call[0].is(Kind::list)) return answer(call[0] == call[1]);
  for (std::size_t i = 0; i < call[0].size(); ++i) {
    if (call[0].at(i) == call[1]) return answer(true);
  }
  return answer(false);
}

Result<Datum> slice_list(const Call& call) {
  const std::int64_t start = call[1].as_integer();
  const std::int64_t end = call[2].as_integer();
  if (start < 0 || start > end || std::cmp_greater(end, call[0].size())) {
    return fail("cannot slice({}, {}), list is length {}", start, end, call[0].size());
  }
  std::vector<Datum> items;
  for (std::int64_t i = start; i < end; ++i)
    items.push_back(call[0].at(static_cast<std::size_t>(i)));
  return Datum::list(std::move(items));
}

void append_flattened(std::vector<Datum>& out, const Datum& list, std::int64_t levels) {
  for (Datum& item : items_of(list)) {
    if (levels > 0 && item.is(Kind::list)) {
      append_flattened(out, item, levels - 1);
    } else {
      out.push_back(std::move(item));
    }
  }
}

Result<Datum> flatten_list(const Call& call) {
  const std::int64_t levels = call.arguments.size() > 1 ? call[1].as_integer() : 1;
  if (levels < 0) return fail("level must be non-negative");
  std::vector<Datum> items;
  append_flattened(items, call[0], levels);
  return Datum::list(std::move(items));
}

Result<Datum> reverse_list(const Call& call) {
  std::vector<Datum> items = items_of(call[0]);
  std::ranges::reverse(items);
  return Datum::list(std::move(items));
}

Result<Datum> sort_list(const Call& call) {
  KEELSON_CHECK(Evaluator::charge(*call.activation, 8 * call[0].size()));
  return sort_by_keys(call[0], items_of(call[0]));
}

Result<Datum> integer_range(const Call& call) {
  const auto count = static_cast<std::size_t>(std::max<std::int64_t>(call[0].as_integer(), 0));
  if (count > kMaxWeight / sizeof(Value)) return value_too_large();
  std::vector<Value> numbers;
  numbers.reserve(count);
  for (std::size_t i = 0; i < count; ++i) numbers.emplace_back(i);
  return answer(Value::array(std::move(numbers)));
}

constexpr auto kListFunctions = std::to_array<Function>({
    {"sets.contains", "list, list", relate_sets},
    {"sets.equivalent", "list, list", relate_sets},
    {"sets.intersects", "list, list", relate_sets},
    {".distinct", "list", distinct},
    {".isSorted", "list", is_sorted_list},
    {".sum", "list", sum_of_list},
    {".min", "list", extreme},
    {".max", "list", extreme},
    {"math.least", "list", extreme},
    {"math.least", "number...", extreme},
    {"math.greatest", "list", extreme},
    {"math.greatest", "number...", extreme},
    {".indexOf", "list, dyn", index_in_list},
    {".lastIndexOf", "list, dyn", index_in_list},
    {".includes", "dyn, dyn", includes_item},
    {".slice", "list, int, int", slice_list},
    {".flatten", "list", flatten_list},
    {".flatten", "list, int", flatten_list},
    {".reverse", "list", reverse_list},
    {".sort", "list", sort_list},
    {"lists.range", "int", integer_range},
});

}  // namespace

std::span<const Function> list_functions() { return kListFunctions; }

}  // namespace keelson::cel
