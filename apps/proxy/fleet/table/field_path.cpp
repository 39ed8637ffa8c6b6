#include "apps/proxy/fleet/table/field_path.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/client/streams.h"
#include "keelson/value/json.h"

namespace keelson::proxy::fleet {
namespace {

std::string_view past(std::string_view path, std::size_t size) {
  return path.substr(std::min(path.size(), size + 1));
}

void gather(const Value& value, std::string_view path, std::vector<Value>& found) {
  if (value.is_array()) {
    const std::string_view step = path.substr(0, path.find('.'));
    if (const auto index = parse_integer(step)) {
      gather(value[static_cast<std::size_t>(*index)], past(path, step.size()), found);
      return;
    }
    for (const Value& item : value.items()) gather(item, path, found);
  } else if (path.empty()) {
    if (!value.is_null()) found.push_back(value);
  } else {
    for (const Member& member : value.members()) {
      const std::size_t size = member.name().size();
      if (path.starts_with(member.name()) && (path.size() == size || path[size] == '.')) {
        gather(member.value, past(path, size), found);
      }
    }
  }
}

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  const bool is_quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// `test` is such as `@.type=="Ready"`.
bool passes_filter(const Value& item, std::string_view test) {
  const std::size_t sign = std::min(test.find("=="), test.find("!="));
  const std::string_view left = trim(test.substr(0, sign));
  if (!left.starts_with('@') || left.contains('?')) return false;
  const std::vector<Value> found = find_json_path(item, left.substr(1));
  if (found.empty() || sign == std::string_view::npos) return !found.empty();
  return (text_of(found.front()) == unquoted(test.substr(sign + 2))) == (test[sign] == '=');
}

void take_subscript(const Value& value, std::string_view inside, std::vector<Value>& found) {
  const bool is_filter = inside.starts_with("?(") && inside.ends_with(')');
  if (inside == "*" || is_filter) {
    for (const Value& item : value.items()) {
      if (!is_filter || passes_filter(item, inside.substr(2, inside.size() - 3)))
        found.push_back(item);
    }
  } else if (const auto index = parse_integer(inside.substr(0, inside.find(':')))) {
    found.push_back(value[static_cast<std::size_t>(*index) + (*index < 0 ? value.size() : 0)]);
  } else {
    std::string name(unquoted(inside));
    std::erase(name, '\\');
    found.push_back(value[name]);
  }
}

std::string take_field_name(std::string_view& path) {
  std::string name;
  for (; !path.empty() && path.front() != '.' && path.front() != '['; path.remove_prefix(1)) {
    if (path.front() == '\\' && path.size() > 1) path.remove_prefix(1);
    name += path.front();
  }
  return name;
}

}  // namespace

std::vector<Value> values_at(std::string_view json, std::string_view path) {
  std::vector<Value> found;
  while (json.starts_with('{') && !path.empty()) {
    const std::string_view step = path.substr(0, path.find('.'));
    const std::string_view inner = WireJson::member(json, step);
    // This step matched nothing, so the path can go on only as part of a key that has a dot in it.
    if (inner.empty() && !json.contains(fmt::format("\"{}.", step))) return found;
    if (inner.empty()) break;
    json = inner;
    path = past(path, step.size());
  }
  gather(parse_json(json).value_or(Value()), path, found);
  return found;
}

std::vector<Value> find_json_path(const Value& object, std::string_view path) {
  std::vector<Value> found = {object};
  while (!path.empty()) {
    std::vector<Value> next;
    if (path.front() == '[') {
      const std::size_t end = path.starts_with("[?") ? path.find(")]") + 1 : path.find(']');
      if (end == 0 || end == std::string_view::npos) return {};
      for (const Value& each : found) take_subscript(each, path.substr(1, end - 1), next);
      path.remove_prefix(end + 1);
    } else {
      path.remove_prefix(1);
      const std::string name = take_field_name(path);
      for (const Value& each : found) next.push_back(name.empty() ? each : each[name]);
    }
    std::erase(next, Value());
    found = std::move(next);
  }
  return found;
}

std::string text_of(const Value& value) {
  return value.is_string() || value.is_null() ? std::string(value.as_string()) : to_json(value);
}

}  // namespace keelson::proxy::fleet
