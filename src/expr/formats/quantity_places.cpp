#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::expr {

int quantity_decimal_places(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("+-0123456789."));
  const std::string_view suffix = text.substr(digits.size());
  const std::size_t point = digits.find('.');
  const int written =
      point == std::string_view::npos ? 0 : static_cast<int>(digits.size() - point - 1);
  if (suffix.ends_with('i')) {
    // Kubernetes switches to nine decimal places whenever the amount might not fit in 64 bits.
    const auto power = std::string_view(" KMGTPE").find(suffix[0]);
    return written > 0 || digits.size() + (3 * power) > 14 ? 9 : 0;
  }
  if (suffix.size() > 1)
    return written - static_cast<int>(parse_integer(suffix.substr(1)).value_or(0));
  const auto step = std::string_view("num kMGTPE").find(suffix.empty() ? ' ' : suffix[0]);
  return written + 9 - (3 * static_cast<int>(step));
}

}  // namespace keelson::expr
