#include "apps/policy/engine/mutate/json_patch_template.h"

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/variables/references.h"

namespace keelson::policy {
namespace {

// Before the YAML is parsed, each variable is replaced by this prefix, its number and an
// underscore. That is plain text to YAML wherever it stands.
constexpr std::string_view kMarker = "_keelson_variable_";

// A variable that is not in quotation marks is read as YAML would read it, so a string may become a
// number, a boolean, a list or a map.
Value as_unquoted(const Text::Substitution& substitution) {
  if (!substitution.value.is_string()) return substitution.value;
  const std::string_view text = trim(substitution.value.as_string());
  const Result<Value> parsed = parse_yaml(text);
  if (!parsed) return substitution.value;
  if (!substitution.untrusted || parsed->is_number() || parsed->is_bool()) return *parsed;
  const bool flow = text.starts_with('[') || text.starts_with('{');
  return flow ? *parsed : substitution.value;
}

}  // namespace

Result<JsonPatchTemplate> JsonPatchTemplate::compile(std::string_view text) {
  if (text.contains(kMarker)) return fail("cannot contain {}", kMarker);
  JsonPatchTemplate compiled;
  KEELSON_TRY(const Value resolved, resolve_references(text, "request.object"));
  KEELSON_TRY(compiled.text_, Text::compile(resolved.as_string()));
  std::string marked;
  for (const char c : compiled.text_.shape()) {
    if (c != Text::kSlot || compiled.text_.is_constant()) {
      marked += c;
      continue;
    }
    const bool in_block = trim(marked).ends_with("|-") || trim(marked).ends_with(">-");
    const bool quoted = in_block || marked.ends_with('"') || marked.ends_with('\'');
    marked += fmt::format("{}{}_", kMarker, compiled.quoted_.size());
    compiled.quoted_.push_back(quoted);
  }
  KEELSON_TRY(compiled.parsed_, parse_yaml(marked));
  if (!compiled.parsed_.is_array() && !compiled.parsed_.as_string().starts_with(kMarker)) {
    return fail("must be a list of operations");
  }
  std::string pointers;
  for (const Value& operation : compiled.parsed_.items()) {
    pointers.append(operation["path"].as_string()).append(operation["from"].as_string());
  }
  for (std::size_t slot = 0; slot < compiled.quoted_.size(); ++slot) {
    compiled.in_pointer_.push_back(pointers.contains(fmt::format("{}{}_", kMarker, slot)));
  }
  return compiled;
}

Result<Value> JsonPatchTemplate::render(Variables& variables) const {
  std::vector<Filling> substitutions;
  for (std::size_t slot = 0; slot < quoted_.size(); ++slot) {
    KEELSON_TRY(Text::Substitution substitution, text_.fill(slot, variables));
    Text::Pieces pieces;
    if (in_pointer_[slot]) pieces = text_.pieces_of(slot, substitution, variables);
    substitutions.push_back({std::move(substitution), std::move(pieces)});
  }
  if (substitutions.empty()) return parsed_;
  if (!parsed_.is_array()) return fill(parsed_, substitutions, false);
  std::vector<Value> operations;
  for (const Value& written : parsed_.items()) {
    Value operation = fill(written, substitutions, false);
    for (const std::string_view key : {"path", "from"}) {
      if (written.contains(key))
        operation = operation.with(key, fill(written[key], substitutions, true));
    }
    operations.push_back(std::move(operation));
  }
  return Value::take_array(operations);
}

Value JsonPatchTemplate::fill(const Value& node, Substitutions substitutions,
                              bool is_pointer) const {
  if (node.is_string()) return fill_text(node.as_string(), substitutions, is_pointer);
  std::vector<Value> items;
  for (const Value& item : node.items()) items.push_back(fill(item, substitutions, false));
  std::vector<Member> members;
  for (const Member& member : node.members()) {
    members.push_back({as_text(fill(member.key, substitutions, false)),
                       fill(member.value, substitutions, false)});
  }
  if (node.is_array()) return Value::take_array(items);
  return node.is_map() ? Value::take_map(members) : node;
}

Value JsonPatchTemplate::fill_text(std::string_view text, Substitutions substitutions,
                                   bool is_pointer) const {
  std::string filled;
  for (std::size_t at = text.find(kMarker); at != std::string_view::npos; at = text.find(kMarker)) {
    const std::size_t digits = at + kMarker.size();
    const std::size_t end = text.find('_', digits);
    const auto slot =
        static_cast<std::size_t>(parse_integer(text.substr(digits, end - digits)).value_or(-1));
    if (end == std::string_view::npos || slot >= substitutions.size()) break;
    filled.append(text.substr(0, at));
    text.remove_prefix(end + 1);
    const Filling& filling = substitutions[slot];
    if (!is_pointer) {
      if (filled.empty() && text.empty() && !quoted_[slot]) return as_unquoted(filling.whole);
      filled += as_text(filling.whole.value);
      continue;
    }
    for (const Text::Substitution& piece : filling.pieces) {
      // Inside a JSON pointer, untrusted text is escaped, so that it stays one segment of the path.
      const bool confine = piece.untrusted && !filled.empty();
      filled += confine ? replace_all(as_text(piece.value), "/", "~1") : as_text(piece.value);
    }
  }
  return filled.append(text);
}

}  // namespace keelson::policy
