#include <algorithm>
#include <tuple>

#include "keelson/api/selector.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

constexpr std::string_view kEscapedInFields = "\\,=";

// Removes the text up to the first comma that is not escaped, and that comma.
std::string_view take_term(std::string_view& text) {
  std::size_t end = 0;
  while (end < text.size() && text[end] != ',') end += text[end] == '\\' ? 2 : 1;
  const std::string_view term = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return term;
}

Result<FieldSelector::Requirement> read_term(std::string_view term) {
  const std::size_t sign = term.find('=');
  if (sign == std::string_view::npos) return fail("{} needs = or != and a value", quote(term));
  const bool equal = !term.substr(0, sign).ends_with('!');
  FieldSelector::Requirement result{std::string(term.substr(0, equal ? sign : sign - 1)), equal};
  if (result.field.empty()) return fail("{} names no field", quote(term));
  std::size_t at = sign + (equal && term.substr(sign).starts_with("==") ? 2 : 1);
  for (; at < term.size(); ++at) {
    const bool escaped = term[at] == '\\';
    if (escaped) ++at;
    if (at == term.size() || escaped != kEscapedInFields.contains(term[at])) {
      return fail(
          "in {}, a backslash must stand before each \\, comma and = of the value, and nowhere "
          "else",
          quote(term));
    }
    result.value += term[at];
  }
  return result;
}

bool field_equals(const Value& object, std::string_view path, std::string_view text) {
  const Value* field = &object;
  for (std::size_t dot = 0; dot != std::string_view::npos; path.remove_prefix(dot + 1)) {
    dot = path.find('.');
    field = &(*field)[path.substr(0, dot)];
  }
  return field->is_bool() || field->is_number() ? to_json(*field) == text
                                                : field->as_string() == text;
}

}  // namespace

FieldSelector::FieldSelector(std::vector<Requirement> requirements)
    : requirements_(std::move(requirements)) {
  const auto parts = [](const Requirement& each) {
    return std::tie(each.field, each.equal, each.value);
  };
  std::ranges::sort(requirements_, {}, parts);
  requirements_.erase(std::ranges::unique(requirements_, {}, parts).begin(), requirements_.end());
}

Result<FieldSelector> FieldSelector::parse(std::string_view text) {
  std::vector<Requirement> requirements;
  while (!text.empty()) {
    const std::string_view term = take_term(text);
    if (term.empty()) continue;
    auto requirement = read_term(term);
    if (!requirement) return requirement.error().within("field selector");
    requirements.push_back(*std::move(requirement));
  }
  return FieldSelector(std::move(requirements));
}

bool FieldSelector::matches(const Value& object) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    return field_equals(object, requirement.field, requirement.value) == requirement.equal;
  });
}

std::string FieldSelector::text() const {
  std::string out;
  for (const auto& [field, equal, value] : requirements_) {
    if (!out.empty()) out += ',';
    out += field;
    out += equal ? "=" : "!=";
    for (const char byte : value) {
      if (kEscapedInFields.contains(byte)) out += '\\';
      out += byte;
    }
  }
  return out;
}

}  // namespace keelson
