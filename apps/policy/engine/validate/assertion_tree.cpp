#include "apps/policy/engine/validate/assertion_tree.h"

#include <algorithm>
#include <cctype>
#include <deque>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/functions/functions.h"
#include "apps/policy/engine/variables/variables.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxProblems = 100;
constexpr std::size_t kExpressionStepsPerAssertion = 50;

// Kyverno's functions, and the four that only assertion trees have.
std::span<const jmespath::Function> assertion_functions() {
  using jmespath::Call;
  using jmespath::kString;
  static const std::vector<jmespath::Function> kAll = [] {
    std::vector<jmespath::Function> all(kyverno_functions().begin(), kyverno_functions().end());
    all.push_back(
        {"at", {jmespath::kArray, jmespath::kNumber}, [](const Call& call) -> Result<Value> {
           const auto index = static_cast<std::size_t>(call.arguments[1].as_integer(-1));
           if (index >= call.arguments[0].size()) return fail("at: the list has no such index");
           return call.arguments[0][index];
         }});
    all.push_back({"concat", {kString, kString}, [](const Call& call) -> Result<Value> {
                     return Value(fmt::format("{}{}", call.arguments[0].as_string(),
                                              call.arguments[1].as_string()));
                   }});
    all.push_back({"json_parse", {kString}, [](const Call& call) -> Result<Value> {
                     return parse_json(call.arguments[0].as_string());
                   }});
    all.push_back({"wildcard", {kString, kString}, [](const Call& call) -> Result<Value> {
                     return Value(wildcard_match(call.arguments[0].as_string(),
                                                 call.arguments[1].as_string()));
                   }});
    return all;
  }();
  return kAll;
}

// It may be empty.
bool is_identifier(std::string_view text) {
  return std::ranges::all_of(text,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

// Takes off what encloses the text, if something does.
bool unwrap(std::string_view& text, char open, char close) {
  if (text.size() < 3 || text.front() != open || text.back() != close) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

// An expected map may leave members out.
bool fits_expected(const Value& expected, const Value& actual) {
  if (expected.is_array() && actual.is_array()) {
    return std::ranges::equal(expected.items(), actual.items(), fits_expected);
  }
  if (!expected.is_map() || !actual.is_map()) return expected == actual;
  return std::ranges::all_of(expected.members(), [&](const Member& member) {
    return actual.contains(member.name()) && fits_expected(member.value, actual[member.name()]);
  });
}

}  // namespace

Result<AssertionTree::Selector> AssertionTree::Selector::compile(std::string_view text) {
  Selector compiled{.written = std::string(text)};
  const std::size_t dot = text.find('.');
  if (text.starts_with('~') && dot != std::string_view::npos &&
      is_identifier(text.substr(1, dot - 1))) {
    compiled.iterates = true;
    compiled.index_name = text.substr(1, dot - 1);
    text.remove_prefix(dot + 1);
  }
  if (const std::size_t arrow = text.rfind("->"); arrow != std::string_view::npos) {
    const std::string_view name = trim(text.substr(arrow + 2));
    if (!name.empty() && is_identifier(name)) {
      compiled.binding = name;
      text = trim(text.substr(0, arrow));
    }
  }
  if (unwrap(text, '\\', '\\') || !unwrap(text, '(', ')')) {
    compiled.name = text;
    return compiled;
  }
  if (text.starts_with("cel;"))
    return Error("CEL in an assertion tree is not supported", kUnsupported);
  if (text.starts_with("jp;")) text.remove_prefix(3);
  KEELSON_TRY(auto expression,
              jmespath::Expression::compile_with_variables(text, assertion_functions()));
  KEELSON_CHECK(expression.check());
  compiled.expression = std::move(expression);
  return compiled;
}

Result<AssertionTree> AssertionTree::compile(const Value& tree) {
  const auto selector = [](std::string_view text) -> Result<Selector> {
    Result<Selector> compiled = Selector::compile(text);
    return compiled ? compiled : compiled.error().within(quote(text));
  };
  AssertionTree compiled;
  compiled.written_ = tree;
  if (tree.is_string()) {
    KEELSON_TRY(compiled.expected_, selector(tree.as_string()));
    if (compiled.expected_.iterates || !compiled.expected_.binding.empty()) {
      return fail("{}: only a key can iterate or bind a name", quote(tree.as_string()));
    }
  }
  for (const Value& item : tree.items()) {
    KEELSON_TRY(compiled.branches_.emplace_back().tree, compile(item));
  }
  for (const Member& member : tree.members()) {
    Branch& branch = compiled.branches_.emplace_back();
    KEELSON_TRY(branch.key, selector(member.name()));
    KEELSON_TRY(branch.tree, compile(member.value));
  }
  // The keys that bind a name come first, so that their siblings can read it.
  std::vector<Branch> others;
  std::vector<Branch> ordered;
  for (Branch& branch : compiled.branches_) {
    (branch.key.binding.empty() ? others : ordered).push_back(std::move(branch));
  }
  std::ranges::move(others, std::back_inserter(ordered));
  compiled.branches_ = std::move(ordered);
  return compiled;
}

// One check of a document. One thread.
class AssertionTree::Walk : private jmespath::Root {
 public:
  explicit Walk(Variables* variables) : variables_(variables) {}

  Result<> visit(const AssertionTree& tree, const Value& value, const std::string& path) {
    if (problems_.size() >= kMaxProblems) return {};
    KEELSON_CHECK(count(1));
    if (tree.written_.is_map()) return visit_members(tree, value, path);
    if (tree.written_.is_array()) return visit_items(tree, value, path);
    Value expected = tree.written_.is_string() ? Value(tree.expected_.name) : tree.written_;
    if (const auto& expression = tree.expected_.expression) {
      KEELSON_TRY(expected, evaluate(*expression, value, path));
    }
    KEELSON_CHECK(count(expected.weight() / kBytesPerStep));
    if (!fits_expected(expected, value)) {
      reject(path, value, fmt::format("Expected value: {:.200}", to_json(expected)));
    }
    return {};
  }

  std::vector<std::string> take_problems() { return std::move(problems_); }

 private:
  Result<> count(std::size_t steps) {
    return variables_ != nullptr ? variables_->evaluation().step(steps) : Result<>();
  }

  void reject(const std::string& path, const Value& value, std::string_view why) {
    problems_.push_back(fmt::format("{}: Invalid value: {:.200}: {}", path, to_json(value), why));
  }

  Result<> visit_items(const AssertionTree& tree, const Value& list, const std::string& path) {
    if (!list.is_null() && !list.is_array())
      return fail("{}: expected a list, not {}", path, type_name(list));
    if (list.is_null() || list.size() != tree.branches_.size()) {
      reject(path, list, list.is_null() ? "value is null" : "lengths of slices don't match");
      return {};
    }
    for (std::size_t i = 0; i < list.size(); ++i) {
      KEELSON_CHECK(visit(tree.branches_[i].tree, list[i], fmt::format("{}[{}]", path, i)));
    }
    return {};
  }

  Result<> visit_members(const AssertionTree& tree, const Value& value, const std::string& path) {
    if (tree.branches_.empty() && value.is_null())
      reject(path, value, "invalid value, must not be null");
    const std::size_t outer = bindings_.size();
    for (const Branch& branch : tree.branches_) {
      const Selector& key = branch.key;
      const std::string below = fmt::format("{}{}{}", path, path.empty() ? "" : ".", key.written);
      Value part = value[key.name];
      if (key.expression) {
        KEELSON_TRY(part, evaluate(*key.expression, value, below));
      } else if (!value.is_null() && !value.is_map()) {
        return fail("{}: expected a map, not {}", path, type_name(value));
      } else if (!value.contains(key.name)) {
        problems_.push_back(below + ": Required value: field not found in the input object");
        continue;
      }
      if (!key.binding.empty()) bindings_.push_back({key.binding, part});
      KEELSON_CHECK(key.iterates ? visit_each(branch, part, below)
                                 : visit(branch.tree, part, below));
    }
    bindings_.resize(outer);
    return {};
  }

  Result<> visit_each(const Branch& branch, const Value& all, const std::string& path) {
    if (!all.is_array() && !all.is_map()) {
      return fail("{}: expected a list or a map, not {}", path, type_name(all));
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Value index = all.is_map() ? all.members()[i].key : Value(i);
      bindings_.push_back({branch.key.index_name, index});
      KEELSON_CHECK(visit(branch.tree, all.is_map() ? all.members()[i].value : all[i],
                          fmt::format("{}[{}]", path, as_text(index))));
      bindings_.pop_back();
    }
    return {};
  }

  Result<Value> evaluate(const jmespath::Expression& expression, const Value& value,
                         const std::string& path) {
    document_ = value;
    std::size_t steps = 0;
    Result<Value> result = expression.evaluate(value, *this, &steps);
    KEELSON_CHECK(count(steps / kExpressionStepsPerAssertion));
    if (result) return result;
    // In this dialect a missing key is null.
    if (result.error().reason() == jmespath::kUnknownKey) return Value();
    return result.error().within(path);
  }

  Result<const Value*> find(std::string_view name) override {
    name.remove_prefix(1);
    if (name.empty()) return &document_;
    for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
      if (binding->name() == name) return &binding->value;
    }
    return variables_ != nullptr ? variables_->find(name) : nullptr;
  }

  Result<Value> whole() override { return document_; }

  Variables* variables_;
  // What the running expression was given, which it calls `$`.
  Value document_;
  std::deque<Member> bindings_;
  std::vector<std::string> problems_;
};

Result<std::vector<std::string>> AssertionTree::check(const Value& document,
                                                      Variables* variables) const {
  Walk walk(variables);
  KEELSON_CHECK(walk.visit(*this, document, ""));
  return walk.take_problems();
}

}  // namespace keelson::policy
