#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/value/value.h"

namespace keelson::policy {

// The document with change(text) in place of every string and key.
Value rewrite_texts(const Value& document, const auto& change) {
  if (document.is_string()) return change(document.as_string());
  if (document.is_array()) {
    std::vector<Value> items;
    for (const Value& item : document.items()) items.push_back(rewrite_texts(item, change));
    return Value::take_array(items);
  }
  if (!document.is_map()) return document;
  std::vector<Member> members;
  for (const Member& member : document.members()) {
    members.push_back({change(member.name()), rewrite_texts(member.value, change)});
  }
  return Value::take_map(members);
}

inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

// Maps merge, and anything else in `over` replaces what is under it.
inline Value overlay(Value under, const Value& over) {
  if (!under.is_map() || !over.is_map()) return over;
  for (const Member& member : over.members()) {
    under = under.with(member.name(), overlay(under[member.name()], member.value));
  }
  return under;
}

}  // namespace keelson::policy
