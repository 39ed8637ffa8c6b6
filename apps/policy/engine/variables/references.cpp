#include "apps/policy/engine/variables/references.h"

#include <algorithm>
#include <string>
#include <vector>

#include "keelson/base/text.h"

#include "apps/policy/engine/go_text.h"
#include "apps/policy/engine/pattern/anchor.h"
#include "apps/policy/engine/pattern/scalar_pattern.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxReferenceBytes = 1024;

Value step_into(const Value& parent, const Value& step) {
  if (parent.is_array()) {
    const auto index = step.is_integer() ? step.as_integer() : parse_integer(step.as_string());
    return index ? parent[static_cast<std::size_t>(*index)] : Value();
  }
  for (const Member& member : parent.members()) {
    if (parse_anchor(member.name()).key == step.as_string()) return member.value;
  }
  return {};
}

class ReferenceWalk {
 public:
  ReferenceWalk(const Value& document, std::string_view self) : document_(document), self_(self) {}

  Result<Value> resolve(const Value& value) {
    if (value.is_string()) return resolve_text(value.as_string());
    std::vector<Value> items;
    for (const Value& item : value.items()) {
      KEELSON_TRY(Value resolved, resolve_below(items.size(), item));
      items.push_back(std::move(resolved));
    }
    std::vector<Member> members;
    for (const Member& member : value.members()) {
      KEELSON_TRY(Value key, resolve(member.key));
      KEELSON_TRY(Value resolved, resolve_below(parse_anchor(member.name()).key, member.value));
      members.push_back({std::move(key), std::move(resolved)});
    }
    if (value.is_array()) return Value::take_array(items);
    return value.is_map() ? Value::take_map(members) : value;
  }

 private:
  Result<Value> resolve_below(Value step, const Value& value) {
    place_.push_back(std::move(step));
    Result<Value> resolved = resolve(value);
    place_.pop_back();
    return resolved;
  }

  Result<Value> resolve_text(std::string_view text) const {
    std::string resolved;
    for (std::size_t at = text.find("$("); at != std::string_view::npos; at = text.find("$(")) {
      resolved.append(text.substr(0, at));
      text.remove_prefix(at);
      // A $(reference) extends to the last closing parenthesis of its word.
      const std::string_view near = text.substr(0, kMaxReferenceBytes);
      const std::size_t end = near.substr(0, near.find(' ', 3)).rfind(')');
      const bool closed = end != std::string_view::npos && end >= 3;
      if (closed && !resolved.ends_with('\\')) {
        KEELSON_TRY(const std::string value, follow(text.substr(2, end - 2)));
        resolved += value;
        text.remove_prefix(end + 1);
        continue;
      }
      if (closed) resolved.pop_back();
      resolved += "$(";
      text.remove_prefix(2);
    }
    return Value(resolve_self(resolved.append(text)));
  }

  Result<std::string> follow(std::string_view reference) const {
    const std::string_view mark = pattern_operator(reference);
    const std::string_view path = reference.substr(mark.size());
    std::vector<Value> steps = path.starts_with('/') ? std::vector<Value>() : place_;
    for (const std::string_view step : split(path, '/')) {
      if (step == ".." && !steps.empty()) steps.pop_back();
      if (step != ".." && step != "." && !step.empty()) steps.emplace_back(step);
    }
    Value found = document_;
    for (const Value& step : steps) found = step_into(found, step);
    if (found.is_string() || found.is_number()) return std::string(mark) + go_print(found);
    return fail("the reference $({0}) leads to no value; write \\$({0}) for the text itself",
                reference);
  }

  std::string resolve_self(std::string text) const {
    if (!text.contains('@')) return text;
    std::string path(self_);
    for (const Value& step : place_) {
      if (step.is_integer()) {
        path += fmt::format("[{}]", step.as_integer());
      } else {
        append_quoted(path += '.', step.as_string());
      }
    }
    for (const std::string_view spelling : {"{{@}}", "{{ @ }}", "{{ @}}", "{{@ }}"}) {
      text = replace_all(text, spelling, "{{ " + path + " }}");
    }
    return text;
  }

  const Value& document_;
  std::string_view self_;
  // Keys without their anchors, and indices.
  std::vector<Value> place_;
};

}  // namespace

Result<Value> resolve_references(const Value& document, std::string_view self) {
  return ReferenceWalk(document, self).resolve(document);
}

}  // namespace keelson::policy
