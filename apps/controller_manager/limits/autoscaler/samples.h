#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "keelson/api/quantity.h"
#include "keelson/base/time.h"
#include "keelson/value/value.h"

// Reads the `items` that the metrics APIs answer with. A value that is missing or malformed is an
// error and never zero, which would scale the target down.
namespace keelson::controller_manager::limits {

// Thousandths of a metric's unit. One value is within 64 bits, so no sum of them overflows.
__extension__ using Milli = __int128;

Milli milli_of(const Quantity& quantity);
// As a status holds it.
Value milli_as_quantity(Milli amount, Quantity::Format format = Quantity::Format::decimal_si);

struct PodSample {
  Milli value = 0;
  // When the time that it covers began. Only the resource metrics API's are read.
  Timestamp from;
};
// By the Pod's name.
using PodSamples = std::map<std::string, PodSample, std::less<>>;

// Of one container, or with no name, of them all. A Pod has no sample unless each has the resource.
Result<PodSamples> resource_samples(const Value& items, std::string_view resource,
                                    std::string_view container);
Result<PodSamples> custom_samples(const Value& items);
// Of custom or external metrics.
Result<Milli> sum_of_values(const Value& items);

}  // namespace keelson::controller_manager::limits
