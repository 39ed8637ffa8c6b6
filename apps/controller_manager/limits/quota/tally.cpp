#include "apps/controller_manager/limits/quota/tally.h"

#include "apps/controller_manager/limits/quantities.h"
#include "apps/controller_manager/limits/quota/usage.h"

namespace keelson::controller_manager::limits {
namespace {

// A sum beyond this may have lost its small addends, so it is no base for the next.
constexpr double kLargestExactTotal = 1e24;

// A namesake is a deletion and a creation. An object that is being deleted is always among the
// changes, since time alone can end its usage.
std::vector<Change> changes_since(std::span<const Value> earlier,
                                  const std::vector<Object>& objects) {
  std::vector<Change> changes;
  std::size_t at = 0;
  for (const Object& object : objects) {
    std::optional<Object> before;
    for (; at < earlier.size() && !before; ++at) {
      const Object old =
          earlier[at].shares_node_with(object.value()) ? object : Object(earlier[at]);
      if (old.key() > object.key()) break;
      if (old.key() == object.key() && old.uid() == object.uid()) {
        before = old;
      } else {
        changes.push_back({.before = old});
      }
    }
    if (before != object || object.is_deleting())
      changes.push_back({.before = before, .after = object});
  }
  for (const Value& gone : earlier.subspan(at)) changes.push_back({.before = Object(gone)});
  return changes;
}

Quantity amount_used_by(std::string_view name, const std::optional<Object>& object,
                        Timestamp time) {
  return object ? usage_of(name, std::span(&*object, 1), time) : Quantity();
}

}  // namespace

Tally::Tally(std::vector<Object> objects, Timestamp now, Value last)
    : objects_(std::move(objects)), now_(now), last_(std::move(last)) {
  if (!last_.is_null()) changes_ = changes_since(last_["objects"].items(), objects_);
}

Tally::Count Tally::count(std::string_view name) {
  const std::optional<Quantity> last_total = quantity_in(last_["totals"][name]);
  Count count;
  if (last_total) {
    const Timestamp then(Duration(last_["time"].as_integer()));
    Quantity taken;
    Quantity released;
    for (const Change& change : changes_) {
      const Quantity had = amount_used_by(name, change.before, then);
      const Quantity has = amount_used_by(name, change.after, now_);
      taken = sum_of(taken, excess_of(has, had));
      released = sum_of(released, excess_of(had, has));
    }
    count = {.total = sum_of(excess_of(*last_total, released), taken), .released = released};
  }
  if (!last_total || last_total->to_real() > kLargestExactTotal) {
    count.total = usage_of(name, objects_, now_);
  } else if (!objects_.empty()) {
    // Otherwise one Pod that asked for "1M" would turn "3Gi" into a long number for good.
    const Quantity first = amount_used_by(name, objects_.front(), now_);
    if (first.sign() > 0) count.total = count.total.with_format(first.format());
  }
  totals_ = totals_.with(name, count.total.text());
  return count;
}

// It shares the objects with the cache.
Value Tally::memory() const {
  std::vector<Value> objects;
  objects.reserve(objects_.size());
  for (const Object& object : objects_) objects.push_back(object.value());
  return Value::map({{"objects", Value::array(std::move(objects))},
                     {"time", now_.time_since_epoch().count()},
                     {"totals", totals_}});
}

}  // namespace keelson::controller_manager::limits
