#include "apps/controller_manager/workloads/amount.h"

#include <utility>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::controller_manager {

Result<std::int64_t> pods_in(const Value& amount, std::int64_t total, Rounding rounding) {
  if (amount.is_null()) return 0;
  const std::string_view text = amount.as_string();
  const bool is_percentage = text.ends_with('%');
  const std::int64_t number = is_percentage
                                  ? parse_integer(text.substr(0, text.size() - 1)).value_or(-1)
                                  : amount.as_integer(-1);
  if (number < 0 || !std::in_range<std::int32_t>(number)) {
    return fail("{} is neither a number of Pods nor a percentage", to_json(amount));
  }
  return is_percentage ? ((number * total) + (rounding == Rounding::up ? 99 : 0)) / 100 : number;
}

}  // namespace keelson::controller_manager
