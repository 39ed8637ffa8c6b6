#include "src/expr/cel/library.h"

namespace keelson::cel {

std::span<const Function> library() {
  static const std::vector<Function> kAll = [] {
    std::vector<Function> all;
    for (const auto group :
         {conversion_functions(), optional_functions(), string_functions(), pattern_functions(),
          list_functions(), math_functions(), time_functions(), network_functions(),
          measure_functions(), named_format_functions()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }();
  return kAll;
}

}  // namespace keelson::cel
