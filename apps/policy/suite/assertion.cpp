#include "apps/policy/suite/assertion.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/functions/functions.h"

namespace keelson::policy {
namespace {

bool is_bracketed(std::string_view text) { return text.starts_with('(') && text.ends_with(')'); }

Result<Value> evaluate_bracketed(std::string_view text, const Value& document) {
  KEELSON_TRY(const jmespath::Expression expression, compile_jmespath(text));
  Result<Value> value = expression.evaluate(document);
  return !value && value.error().reason() == jmespath::kUnknownKey ? Value() : value;
}

Result<std::string> check_members(const Value& tree, const Value& document,
                                  const std::string& path) {
  for (const Member& member : tree.members()) {
    const std::string_view key = member.name();
    if (key.starts_with('~') || (key.contains("->") && !is_bracketed(key))) {
      return fail("{}: iteration and bindings are not supported in checks", quote(key));
    }
    KEELSON_TRY(const Value part, is_bracketed(key) ? evaluate_bracketed(key, document)
                                                    : Result<Value>(document[key]));
    const std::string below = fmt::format("{}{}{}", path, path.empty() ? "" : ".", key);
    KEELSON_TRY(std::string problem, check_assertion(member.value, part, below));
    if (!problem.empty()) return problem;
  }
  return "";
}

}  // namespace

Result<std::string> check_assertion(const Value& tree, const Value& document,
                                    const std::string& path) {
  if (tree.is_null()) return "";
  if (tree.is_map()) return check_members(tree, document, path);
  if (tree.is_array() && document.is_array() && tree.size() == document.size()) {
    for (std::size_t i = 0; i < tree.size(); ++i) {
      KEELSON_TRY(std::string problem,
                  check_assertion(tree[i], document[i], fmt::format("{}[{}]", path, i)));
      if (!problem.empty()) return problem;
    }
    return "";
  }
  KEELSON_TRY(const Value wanted, is_bracketed(tree.as_string())
                                      ? evaluate_bracketed(tree.as_string(), document)
                                      : Result<Value>(tree));
  if (wanted == document) return "";
  return fmt::format("{}: want {}, got {}", path, to_json(wanted), to_json(document));
}

}  // namespace keelson::policy
