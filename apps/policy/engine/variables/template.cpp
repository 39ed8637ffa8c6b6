#include "apps/policy/engine/variables/template.h"

#include <algorithm>
#include <cctype>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/functions/functions.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/variables/expression_text.h"
#include "apps/policy/engine/variables/provenance.h"
#include "apps/policy/engine/variables/references.h"
#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxVariableNesting = 32;
constexpr std::size_t kNowhere = std::string_view::npos;

// Just past the variable that opens at `start`, if no other nests in it. It may hold {single}
// braces.
std::size_t variable_end(std::string_view text, std::size_t start) {
  if (!text.substr(start).starts_with("{{")) return kNowhere;
  if (start > 0 && text[start - 1] == '\\') return kNowhere;
  std::size_t at = text.find_first_of("{}", start + 2);
  while (at != kNowhere && text[at] == '{') {
    at = text.find_first_of("{}", at + 1);
    if (at == kNowhere || text[at] != '}') return kNowhere;
    at = text.find_first_of("{}", at + 1);
  }
  return at != kNowhere && text.substr(at).starts_with("}}") ? at + 2 : kNowhere;
}

Result<jmespath::Expression> compile_expression(std::string_view text) {
  auto compiled = compile_jmespath(trim(text));
  if (compiled) return compiled;
  return compiled.error().within("incorrect query " + quote(trim(text)));
}

// When one variable is the whole expression, the author meant its value to be an expression, so it
// is not escaped.
Result<std::string> render_expression(const Text& text, Variables& variables) {
  if (text.shape().size() == 1) return text.render_string(variables);
  return text.render_string(variables, append_to_expression);
}

bool holds_braces(const Value& value) {
  return value.as_string().contains("{{") || std::ranges::any_of(value.items(), holds_braces) ||
         std::ranges::any_of(value.members(), [](const Member& member) {
           return holds_braces(member.key) || holds_braces(member.value);
         });
}

// The value of a variable may hold variables in turn.
Result<Value> expand(const Value& value, Variables& variables) {
  if (!holds_braces(value)) return value;
  const Variables::DepthGuard depth_guard(variables);
  KEELSON_CHECK(depth_guard.check());
  KEELSON_TRY(const Template nested, Template::compile_plain(value));
  return nested.render(variables);
}

// `source` is an expression with other variables nested in it.
std::optional<Text::Pieces> trace_nested(const Text& source, std::string_view wanted,
                                         Variables& variables) {
  const std::size_t untrusted_reads = variables.untrusted_reads();
  const Result<std::string> text = render_expression(source, variables);
  const auto expression = text ? compile_expression(*text) : text.error();
  if (!expression) return std::nullopt;
  if (variables.untrusted_reads() == untrusted_reads)
    return trace_text(*expression, wanted, variables);
  return trace_chosen_text(*expression, source.shape(), wanted, variables);
}

Result<> check_size(Variables& variables, std::size_t bytes, std::size_t depth = 0) {
  if (bytes <= jmespath::kMaxWeight && depth <= kMaxDepth) return {};
  return variables.evaluation().abandon(
      fail("variables make a value of more than {} MiB or {} levels", jmespath::kMaxWeight >> 20U,
           kMaxDepth));
}

}  // namespace

std::string as_text(const Value& value) {
  if (value.is_string()) return std::string(value.as_string());
  return jmespath::escape_as_go(to_json(value));
}

Result<Text::Variable> Text::compile_variable(std::string_view inside, std::vector<Variable> nested,
                                              const std::string& path) {
  Variable variable;
  inside = trim(inside);
  variable.shallow = inside.starts_with('-');
  variable.inside.shape_ = trim(inside.substr(variable.shallow ? 1 : 0));
  variable.inside.variables_ = std::move(nested);
  variable.inside.path_ = path;
  if (variable.inside.is_constant()) {
    KEELSON_TRY(variable.expression, compile_expression(variable.inside.shape_));
  }
  return variable;
}

// Turns each variable that holds only slots into a slot itself. False when there is none.
Result<bool> Text::take_innermost() {
  std::string shape;
  std::vector<Variable> taken;
  auto earlier = std::make_move_iterator(variables_.begin());
  bool found = false;
  for (std::size_t at = 0; at < shape_.size();) {
    const std::size_t end = shape_[at] == '{' ? variable_end(shape_, at) : kNowhere;
    if (end == kNowhere) {
      if (shape_[at] == kSlot) taken.push_back(*earlier++);
      shape += shape_[at++];
      continue;
    }
    const std::string_view inside = std::string_view(shape_).substr(at + 2, end - at - 4);
    const auto nested = std::exchange(earlier, earlier + std::ranges::count(inside, kSlot));
    KEELSON_TRY(Variable variable, compile_variable(inside, {nested, earlier}, path_));
    taken.push_back(std::move(variable));
    shape += kSlot;
    found = true;
    at = end;
  }
  shape_ = std::move(shape);
  variables_ = std::move(taken);
  return found;
}

Result<Text> Text::compile(std::string_view text, std::string path) {
  Text compiled;
  compiled.shape_ = text;
  compiled.path_ = std::move(path);
  if (!text.contains("{{") || text.contains(kSlot)) return compiled;
  for (std::size_t round = 0; round <= kMaxVariableNesting; ++round) {
    KEELSON_TRY(const bool found, compiled.take_innermost());
    if (found) continue;
    compiled.shape_ = replace_all(compiled.shape_, "\\{{", "{{");
    return compiled;
  }
  return fail("variables nest more than {} deep", kMaxVariableNesting);
}

Result<Value> Text::look_up(const Variable& variable, Variables& variables) const {
  std::string text;
  Result<Value> value;
  // A deletion has no object, so its variables read the old one.
  const bool redirect = variables.is_deletion();
  if (variable.expression && !redirect) {
    value = variables.query(*variable.expression);
    if (!value) text = variable.expression->text();
  } else {
    KEELSON_TRY(text, render_expression(variable.inside, variables));
    if (redirect) text = replace_all(text, "request.object", "request.oldObject");
    const auto expression = compile_expression(text);
    value = expression ? variables.query(*expression) : expression.error();
  }
  if (value) return value;
  return value.error().within(fmt::format("failed to resolve {} at path {}", text, path_));
}

Result<Text::Substitution> Text::fill(std::size_t slot, Variables& variables) const {
  const Variable& variable = variables_[slot];
  const std::size_t untrusted_reads = variables.untrusted_reads();
  KEELSON_TRY(Value value, look_up(variable, variables));
  const bool untrusted = variables.untrusted_reads() != untrusted_reads;
  const bool whole_string = shape_.size() == 1 && value.is_string();
  // Variables are not expanded inside untrusted text, where they could read all of the rule's
  // context.
  if (!untrusted && !variable.shallow && !whole_string) {
    KEELSON_TRY(value, expand(value, variables));
  }
  return Substitution{std::move(value), untrusted};
}

Text::Pieces Text::pieces_of(std::size_t slot, const Substitution& filled,
                             Variables& variables) const {
  const std::string_view text = filled.value.as_string();
  // Most text needs no escaping anywhere, and then it does not matter who wrote it.
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  if (!filled.untrusted || std::ranges::all_of(text, is_plain)) return {filled};
  const Variable& variable = variables_[slot];
  std::optional<Pieces> pieces = variable.expression
                                     ? trace_text(*variable.expression, text, variables)
                                     : trace_nested(variable.inside, text, variables);
  return pieces ? *std::move(pieces) : Pieces{filled};
}

std::optional<Text::Pieces> Text::trace(std::string_view wanted, Variables& variables) const {
  Pieces pieces;
  std::size_t taken = 0;
  const Result<std::string> text =
      render_string(variables, [&](std::string& so_far, const Substitution& piece) -> Result<> {
        if (so_far.size() > taken) pieces.push_back({so_far.substr(taken)});
        pieces.push_back(piece);
        taken = so_far.append(as_text(piece.value)).size();
        return {};
      });
  if (!text || *text != wanted) return std::nullopt;
  if (text->size() > taken) pieces.push_back({text->substr(taken)});
  return pieces;
}

Result<std::string> Text::render_string(Variables& variables, const Append& append) const {
  std::string text;
  std::string_view rest = shape_;
  for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
    const std::size_t at = rest.find(kSlot);
    text.append(rest.substr(0, at));
    rest.remove_prefix(at + 1);
    KEELSON_TRY(const Substitution substitution, fill(slot, variables));
    if (append) {
      for (const Substitution& piece : pieces_of(slot, substitution, variables)) {
        KEELSON_CHECK(append(text, piece));
      }
    } else {
      text += as_text(substitution.value);
    }
    KEELSON_CHECK(check_size(variables, text.size()));
  }
  text.append(rest);
  KEELSON_CHECK(variables.evaluation().step(text.size() / kBytesPerStep));
  return text;
}

Result<Value> Text::render(Variables& variables) const {
  if (shape_.size() == 1 && !is_constant()) {
    KEELSON_TRY(Substitution substitution, fill(0, variables));
    return std::move(substitution.value);
  }
  KEELSON_TRY(const std::string text, render_string(variables));
  return Value(text);
}

Result<Template> Template::compile(const Value& document, std::string_view self) {
  KEELSON_TRY(const Value resolved, resolve_references(document, self));
  return compile_plain(resolved);
}

Result<Template> Template::compile_plain(const Value& document, const std::string& path) {
  Template compiled;
  compiled.constant_ = document;
  if (!holds_braces(document)) return compiled;
  if (document.is_string()) {
    KEELSON_TRY(Text text, Text::compile(document.as_string(), path));
    compiled.constant_ = text.shape();
    if (!text.is_constant()) compiled.text_ = std::move(text);
    return compiled;
  }
  for (const Value& item : document.items()) {
    KEELSON_TRY(Template part,
                compile_plain(item, fmt::format("{}/{}", path, compiled.parts_.size())));
    compiled.parts_.push_back(std::move(part));
  }
  for (const Member& member : document.members()) {
    KEELSON_TRY(Template key, compile_plain(member.key, path));
    KEELSON_TRY(Template value,
                compile_plain(member.value, path + "/" + replace_all(member.name(), "/", "\\/")));
    compiled.parts_.push_back(std::move(key));
    compiled.parts_.push_back(std::move(value));
  }
  return compiled;
}

Result<Value> Template::render(Variables& variables) const {
  if (text_) return text_->render(variables);
  if (parts_.empty()) return constant_;
  std::vector<Value> parts;
  parts.reserve(parts_.size());
  for (const Template& part : parts_) {
    KEELSON_TRY(Value value, part.render(variables));
    parts.push_back(std::move(value));
  }
  std::vector<Member> members;
  for (const Member& written : constant_.members()) {
    const Value& key = parts[members.size() * 2];
    if (!key.is_null() && !key.is_string()) {
      return fail("expected string after substituting variables in key {}", quote(written.name()));
    }
    members.push_back({key.is_null() ? written.key : key, parts[(members.size() * 2) + 1]});
  }
  Value whole = constant_.is_map() ? Value::take_map(members) : Value::take_array(parts);
  KEELSON_CHECK(check_size(variables, whole.weight(), whole.depth()));
  return whole;
}

std::optional<Text::Pieces> Template::trace(std::string_view wanted, Variables& variables) const {
  if (text_) return text_->trace(wanted, variables);
  if (parts_.empty() && holds_text(constant_, wanted)) return Text::Pieces{{wanted}};
  for (const Template& part : parts_) {
    if (auto pieces = part.trace(wanted, variables)) return pieces;
  }
  return std::nullopt;
}

std::optional<Text::Pieces> JmesPath::trace(std::string_view wanted, Variables& variables) const {
  if (compiled_) return trace_text(*compiled_, wanted, variables);
  return is_empty() ? std::nullopt : trace_nested(text_, wanted, variables);
}

Result<JmesPath> JmesPath::compile(std::string_view text) {
  JmesPath compiled;
  KEELSON_TRY(compiled.text_, Text::compile(trim(text)));
  if (compiled.text_.is_constant() && !compiled.is_empty()) {
    KEELSON_TRY(compiled.compiled_, compile_expression(compiled.text_.shape()));
  }
  return compiled;
}

Result<jmespath::Expression> JmesPath::expression(Variables& variables) const {
  if (compiled_) return *compiled_;
  KEELSON_TRY(const std::string text, render_expression(text_, variables));
  return compile_expression(text);
}

Result<Value> JmesPath::evaluate(Variables& variables) const {
  KEELSON_TRY(const jmespath::Expression compiled, expression(variables));
  return variables.query(compiled);
}

Result<Value> JmesPath::search(const Value& document, Variables& variables) const {
  if (is_empty()) return document;
  KEELSON_TRY(const jmespath::Expression compiled, expression(variables));
  return variables.query(compiled, &document);
}

}  // namespace keelson::policy
