#include "apps/policy/engine/cel/object_template.h"

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/go_text.h"

namespace keelson::policy {
namespace {

// The length of the expression that `text` begins with, up to the "))" that closes it. Parentheses
// in pairs or in CEL's strings do not close it.
Result<std::size_t> placeholder_length(std::string_view text) {
  std::size_t open = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      for (++at; at < text.size() && text[at] != letter;) at += text[at] == '\\' ? 2U : 1U;
    } else if (letter == '(') {
      ++open;
    } else if (letter == ')' && open > 0) {
      --open;
    } else if (letter == ')') {
      if (text.substr(at).starts_with("))")) return at;
      return fail("a placeholder has an unbalanced parenthesis");
    }
  }
  return fail("a placeholder lacks its closing \"))\"");
}

}  // namespace

Result<ObjectTemplate> ObjectTemplate::compile(const CelCompiler& compiler, const Field& written) {
  const Field field = written["value"];
  KEELSON_TRY(const auto documents,
              field.blame(parse_yaml_documents({.text = field.value().as_string()})));
  if (documents.empty()) return field.fault("must contain at least one YAML document");
  ObjectTemplate compiled;
  for (const YamlDocument& document : documents) {
    if (written["interpolate"].text() == "cel") {
      KEELSON_CHECK(compiled.compile_strings(compiler, field, document.value));
    }
    if (!document.value.is_map() && !compiled.strings_.contains(document.value.as_string())) {
      return field.fault(fmt::format("line {}: a document must be a mapping", document.line));
    }
    compiled.documents_.push_back(document.value);
  }
  return compiled;
}

Result<> ObjectTemplate::compile_strings(const CelCompiler& compiler, const Field& field,
                                         const Value& part) {
  for (const Value& item : part.items()) KEELSON_CHECK(compile_strings(compiler, field, item));
  for (const Member& member : part.members()) {
    if (member.name().contains("((") && !member.name().contains("\\((")) {
      return field.fault("placeholders are not supported in mapping keys: " + quote(member.name()));
    }
    KEELSON_CHECK(compile_strings(compiler, field, member.value));
  }
  const std::string_view text = part.as_string();
  if (!text.contains("((") || strings_.contains(text)) return {};
  KEELSON_TRY(Pieces pieces, compile_text(compiler, field, text));
  strings_.emplace(text, std::move(pieces));
  return {};
}

Result<ObjectTemplate::Pieces> ObjectTemplate::compile_text(const CelCompiler& compiler,
                                                            const Field& field,
                                                            std::string_view text) {
  Pieces pieces;
  while (!text.empty()) {
    const std::size_t start = text.find("((");
    const std::string_view before = text.substr(0, start);
    text.remove_prefix(start == std::string_view::npos ? text.size() : start + 2);
    if (start != std::string_view::npos && before.ends_with('\\')) {
      pieces.push_back({.text = fmt::format("{}((", before.substr(0, start - 1))});
      continue;
    }
    if (!before.empty()) pieces.push_back({.text = std::string(before)});
    if (start == std::string_view::npos) break;
    KEELSON_TRY(const std::size_t length, field.blame(placeholder_length(text)));
    const std::string_view expression = trim(text.substr(0, length));
    Result<cel::Program> program = compiler.compile(field.holding(expression));
    // Its offset would be taken for one into the whole template, so the error is made anew.
    if (!program) {
      return fail("{}, in the placeholder {}", program.error().message(), quote(expression));
    }
    pieces.push_back({.program = *std::move(program)});
    text.remove_prefix(length + 2);
  }
  return pieces;
}

Result<Value> ObjectTemplate::render_text(const Pieces& pieces, CelScope& scope) {
  std::string text;
  for (const Piece& piece : pieces) {
    text += piece.text;
    if (!piece.program) continue;
    const Result<Value> value = scope.evaluate_json(*piece.program);
    if (!value) return value.error().within("the placeholder " + quote(piece.program->text()));
    if (pieces.size() == 1) return *value;
    if (value->is_null() || value->is_map() || value->is_array()) {
      return fail("the placeholder {} is inside a string, and so must give a scalar, not {}",
                  quote(piece.program->text()), type_name(*value));
    }
    text += go_print(*value);
  }
  KEELSON_CHECK(scope.evaluation().step(text.size() / kBytesPerStep));
  return Value(text);
}

Result<Value> ObjectTemplate::render_part(const Value& part, CelScope& scope) const {
  if (const auto found = strings_.find(part.as_string()); found != strings_.end()) {
    return render_text(found->second, scope);
  }
  std::vector<Value> items;
  for (const Value& item : part.items()) {
    KEELSON_TRY(Value rendered, render_part(item, scope));
    items.push_back(std::move(rendered));
  }
  std::vector<Member> members;
  for (const Member& member : part.members()) {
    KEELSON_TRY(Value rendered, render_part(member.value, scope));
    members.push_back({member.key, std::move(rendered)});
  }
  if (part.is_array()) return Value::take_array(items);
  return part.is_map() ? Value::take_map(members) : part;
}

Result<std::vector<Value>> ObjectTemplate::render(CelScope& scope) const {
  std::vector<Value> objects;
  for (const Value& document : documents_) {
    Result<Value> object = render_part(document, scope);
    if (object && !object->is_map()) object = fail("it is {}, not a mapping", type_name(*object));
    if (!object) return object.error().within(fmt::format("document {}", objects.size() + 1));
    objects.push_back(*std::move(object));
  }
  return objects;
}

}  // namespace keelson::policy
