#include "apps/replicate/selection.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

#include "apps/replicate/annotations.h"

namespace keelson::replicate {
namespace {

bool is_data_key(std::string_view key) {
  constexpr std::string_view kCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return !key.empty() && key.size() <= 253 && key != "." && !key.starts_with("..") &&
         key.find_first_not_of(kCharacters) == std::string_view::npos;
}

// Three kinds of annotation are never copied. Those about replication would turn replicas into
// sources. Some tools keep the object's whole content in theirs, including the keys that were not
// chosen. A token's would tie the copy to a ServiceAccount.
bool is_never_copied(std::string_view name) {
  return annotation::is_about_replication(name) || name.contains("last-applied") ||
         name.contains("last-handled") || name == "kapp.k14s.io/original" ||
         name == "objectset.rio.cattle.io/applied" || name == "openshift.io/token-secret.value" ||
         name.starts_with("kubernetes.io/service-account.");
}

bool selects(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                : name == pattern;
}

}  // namespace

Result<KeySelection> KeySelection::parse(std::string_view list) {
  KeySelection selection;
  for (const std::string_view piece : split(list, ',')) {
    if (trim(piece).empty()) continue;
    const auto sides = split(piece, '=');
    Choice choice{.from = std::string(trim(sides.front())), .to = std::string(trim(sides.back()))};
    if (sides.size() > 2 || !is_data_key(choice.from) || !is_data_key(choice.to)) {
      return fail("{} is neither a key nor key=new-key", quote(trim(piece)));
    }
    selection.choices_.push_back(std::move(choice));
  }
  if (selection.empty()) return fail("it names no key");
  std::ranges::sort(selection.choices_, {}, &Choice::to);
  const auto twice = std::ranges::adjacent_find(selection.choices_, {}, &Choice::to);
  if (twice != selection.choices_.end()) return fail("{} is given twice", quote(twice->to));
  return selection;
}

Value KeySelection::apply(const Value& content) const {
  if (empty()) return content;
  std::vector<Member> chosen;
  for (const Choice& choice : choices_) {
    if (const Value* value = content.find(choice.from)) chosen.push_back({choice.to, *value});
  }
  return Value::map(std::move(chosen));
}

Names KeySelection::missing_from(const Value& content) const {
  Names missing;
  for (const Choice& choice : choices_) {
    if (!content.contains(choice.from)) missing.push_back(choice.from);
  }
  std::ranges::sort(missing);
  return missing;
}

Result<AnnotationSelection> AnnotationSelection::parse(std::string_view list) {
  AnnotationSelection selection;
  for (const std::string_view piece : split(list, ',')) {
    std::string pattern(trim(piece));
    if (pattern.empty()) continue;
    std::string example = to_lower(pattern);
    if (example.ends_with('*')) example.back() = 'x';
    if (!is_qualified_name(example)) {
      return fail("{} is neither an annotation's name nor a prefix that ends in *", quote(pattern));
    }
    if (is_never_copied(pattern)) return fail("{} is never copied", quote(pattern));
    selection.patterns_.push_back(std::move(pattern));
  }
  return selection;
}

Value AnnotationSelection::apply(const Value& annotations) const {
  std::vector<Member> chosen;
  for (const Member& entry : annotations.members()) {
    const auto selects_it = [&](const std::string& text) { return selects(text, entry.name()); };
    if (std::ranges::any_of(patterns_, selects_it) && !is_never_copied(entry.name())) {
      chosen.push_back(entry);
    }
  }
  return Value::map(std::move(chosen));
}

}  // namespace keelson::replicate
