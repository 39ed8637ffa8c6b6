#include "apps/policy/engine/go_text.h"

#include <array>

#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

namespace keelson::policy {

std::string go_print(const Value& value) {
  if (value.is_string()) return std::string(value.as_string());
  if (value.is_null()) return "<nil>";
  if (value.is_real()) return expr::format_real(value.as_real());
  if (!value.is_array() && !value.is_map()) return to_json(value);
  std::string text = value.is_map() ? "map[" : "[";
  for (const Value& item : value.items()) text += go_print(item) + " ";
  for (const Member& member : value.members()) {
    text.append(member.name()).append(":").append(go_print(member.value)).append(" ");
  }
  if (value.size() > 0) text.pop_back();
  return text + "]";
}

std::string_view go_type(const Value& value) {
  static constexpr std::array<std::string_view, 7> kNames = {
      "<nil>", "bool", "float64", "float64", "string", "[]interface {}", "map[string]interface {}"};
  return kNames.at(static_cast<std::size_t>(value.kind()));
}

}  // namespace keelson::policy
