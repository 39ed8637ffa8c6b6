#include "apps/endpoints/controller_names.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::endpoints {
namespace {

bool mentions(std::string_view word, const ControllerName& controller) {
  if (word.starts_with('-')) word.remove_prefix(1);
  return word == controller.name || (!word.empty() && word == controller.short_name);
}

}  // namespace

bool is_enabled(const std::vector<std::string>& words, const ControllerName& controller,
                bool is_on_by_default) {
  for (const std::string& word : words) {
    if (mentions(word, controller)) return !word.starts_with('-');
  }
  return is_on_by_default && (words.empty() || std::ranges::count(words, "*") != 0);
}

Result<std::vector<std::string>> enabled_controllers(const std::vector<std::string>& words,
                                                     std::span<const ControllerName> known) {
  std::vector<std::string> all;
  std::vector<std::string> enabled;
  for (const ControllerName& controller : known) {
    all.emplace_back(controller.name);
    if (is_enabled(words, controller)) enabled.emplace_back(controller.name);
  }
  for (const std::string& word : words) {
    const auto is_mentioned = [&](const ControllerName& one) { return mentions(word, one); };
    if (word == "*" || std::ranges::any_of(known, is_mentioned)) continue;
    return fail("--controllers: {} is not one of {} and {}", quote(word),
                join(std::span(all).first(all.size() - 1), ", "), all.back());
  }
  if (enabled.empty()) {
    return fail("--controllers turns on no controller: to run all but one, write *,-NAME");
  }
  return enabled;
}

}  // namespace keelson::endpoints
