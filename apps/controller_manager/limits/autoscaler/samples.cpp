#include "apps/controller_manager/limits/autoscaler/samples.h"

#include <algorithm>
#include <limits>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/limits/quantities.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::limits {
namespace {

constexpr std::int64_t kLargestMilli = std::numeric_limits<std::int64_t>::max();

Result<Milli> read_metric_value(const Value& value) {
  if (const std::optional<Quantity> quantity = quantity_in(value)) return milli_of(*quantity);
  if (value.is_null()) return fail("the metric has no value");
  return fail("the value {} is not a quantity",
              quote(value.is_string() ? std::string(value.as_string()) : to_json(value)));
}

Result<std::optional<Milli>> usage_in(const Value& containers, std::string_view resource,
                                      std::string_view container) {
  std::optional<Milli> total;
  for (const Value& each : containers.items()) {
    if (!container.empty() && each["name"].as_string() != container) continue;
    const Value* usage = each["usage"].find(resource);
    if (usage == nullptr) return std::optional<Milli>();
    KEELSON_TRY(const Milli amount, read_metric_value(*usage));
    if (amount < 0) return fail("the usage is negative");
    total = total.value_or(0) + amount;
  }
  return total;
}

}  // namespace

Milli milli_of(const Quantity& quantity) {
  const std::optional<std::int64_t> exact =
      rounded_up(quantity.times(Quantity(1000)).value_or(quantity)).to_integer();
  return exact.value_or(quantity.sign() * kLargestMilli);
}

Value milli_as_quantity(Milli amount, Quantity::Format format) {
  const auto within =
      static_cast<std::int64_t>(std::clamp<Milli>(amount, -kLargestMilli, kLargestMilli));
  return stored_form(Quantity(within, format).divided_by(Quantity(1000)).value_or(Quantity()));
}

Result<PodSamples> resource_samples(const Value& items, std::string_view resource,
                                    std::string_view container) {
  PodSamples samples;
  for (const Value& item : items.items()) {
    const std::string_view pod = item.at({"metadata", "name"}).as_string();
    const auto usage = usage_in(item["containers"], resource, container);
    if (!usage) return usage.error().within("Pod " + quote(pod));
    if (!*usage) continue;
    const Duration window = parse_duration(item["window"].as_string()).value_or(0s);
    const Timestamp end = time_in(item["timestamp"].as_string()).value_or(Timestamp());
    samples[std::string(pod)] = {.value = **usage, .from = seconds_after(end, -(window / 1s))};
  }
  return samples;
}

Result<PodSamples> custom_samples(const Value& items) {
  PodSamples samples;
  for (const Value& item : items.items()) {
    const std::string_view pod = item.at({"describedObject", "name"}).as_string();
    const Result<Milli> value = read_metric_value(item["value"]);
    if (!value) return value.error().within("Pod " + quote(pod));
    samples[std::string(pod)] = {.value = *value};
  }
  return samples;
}

Result<Milli> sum_of_values(const Value& items) {
  Milli total = 0;
  for (const Value& item : items.items()) {
    KEELSON_TRY(const Milli value, read_metric_value(item["value"]));
    total += value;
  }
  return total;
}

}  // namespace keelson::controller_manager::limits
