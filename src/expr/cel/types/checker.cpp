#include <algorithm>
#include <array>
#include <ranges>

#include "keelson/base/text.h"
#include "keelson/expr/cel_types.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/lexer.h"
#include "src/expr/cel/library.h"
#include "src/expr/cel/tree.h"
#include "src/expr/cel/types/inference.h"
#include "src/expr/cel/types/signatures.h"

// The messages are those of cel-go, since people search for them and tests match them.
namespace keelson::cel {
namespace {

constexpr auto kOperatorNames = std::to_array<std::pair<Op, std::string_view>>({
    {Op::conditional, "_?_:_"},
    {Op::logical_not, "!_"},
    {Op::negate, "-_"},
    {Op::equal, "_==_"},
    {Op::not_equal, "_!=_"},
    {Op::less, "_<_"},
    {Op::less_or_equal, "_<=_"},
    {Op::greater, "_>_"},
    {Op::greater_or_equal, "_>=_"},
    {Op::in, "@in"},
    {Op::add, "_+_"},
    {Op::subtract, "_-_"},
    {Op::multiply, "_*_"},
    {Op::divide, "_/_"},
    {Op::remainder, "_%_"},
    {Op::index, "_[_]"},
});

Type optional_type_of(Type type) { return {"optional_type", {std::move(type)}}; }

Error type_mismatch(std::size_t offset, const Type& wanted, const Type& found) {
  return error_at(offset,
                  fmt::format("expected type '{}' but found '{}'", wanted.text(), found.text()));
}

Error undeclared(const Node& node, std::string_view name) {
  return error_at(node.offset, fmt::format("undeclared reference to '{}'", name));
}

// The conversion of a literal, and format() of two, are tried before they run.
Result<> check_literal_arguments(const Node& call) {
  if (call.children.empty() || !call.children[0].constant.is(Kind::string)) return {};
  const Node& literal = call.children[0];
  constexpr auto kConversions =
      std::to_array<std::string_view>({"duration", "timestamp", "int", "uint", "double", "bool"});
  if (!call.member && std::ranges::count(kConversions, call.name) > 0) {
    const auto convert = std::ranges::find_if(library(), [&](const Function& function) {
      return function.name == call.name && function.parameters.contains("string");
    });
    if (convert->call({call.name, {&literal.constant, 1}})) return {};
    return error_at(literal.offset, fmt::format("invalid {} argument", call.name));
  }
  if (call.name != "format" || call.children.back().op != Op::list) return {};
  KEELSON_TRY(const std::string text,
              expr::replace_text(literal.constant.as_string(), "%%", "", -1));
  const auto clauses = static_cast<std::size_t>(std::ranges::count(text, '%'));
  const std::size_t given = call.children.back().children.size();
  if (clauses == given) return {};
  return error_at(call.offset,
                  fmt::format("the format takes {} arguments, not {}", clauses, given));
}

class TypeChecker {
 public:
  // The work that is allowed grows with the expression's length.
  TypeChecker(const Declarations& declarations, std::size_t length)
      : host_(declarations), inference_(5'000 + (30 * length)) {}

  Result<Type> whole(const Node& root) {
    Result<Type> type = check(root);
    if (type) type = inference_.finished(*type);
    if (const Result<> uniform = check_uniform_literals(); type && !uniform) type = uniform.error();
    if (!inference_.is_exhausted()) return type;
    return Error("the types of the expression are too involved to check", kLimitExceeded);
  }

 private:
  // The items of a list literal, or the keys or the values of a map literal.
  struct Item {
    std::size_t offset;
    Type type;
  };

  Result<Type> check(const Node& node) {
    switch (node.op) {
      case Op::constant:
        return Type{std::string(node.constant.type_name())};
      case Op::identifier:
        if (const Type* type = find_variable(node.name)) return inference_.resolved(*type);
        return undeclared(node, node.name);
      case Op::select:
        if (const Type* type = find_variable(dotted_name(node))) return *type;
        return check_selection(node);
      case Op::call:
        return check_call(node);
      case Op::list:
      case Op::map:
        return check_literal(node);
      case Op::message:
        return check_message(node);
      case Op::optional_item:
        return check_optional_item(node.children[0]);
      case Op::logical_or:
      case Op::logical_and:
        for (const Node& child : node.children) KEELSON_CHECK(expect(child, {"bool"}));
        return Type{"bool"};
      default:
        const auto* known =
            std::ranges::find(kOperatorNames, node.op, &std::pair<Op, std::string_view>::first);
        return check_function(node, node.optional ? "_[?_]" : known->second, node.children);
    }
  }

  Result<> expect(const Node& node, const Type& wanted) {
    KEELSON_TRY(const Type type, check(node));
    if (inference_.unify(type, wanted)) return {};
    return type_mismatch(node.offset, wanted, inference_.finished(type));
  }

  const Type* find_variable(std::string_view name) const {
    const std::string_view first = name.substr(0, name.find('.'));
    for (const auto& [local, type] : std::views::reverse(locals_)) {
      if (local == first) return name == first ? &type : nullptr;
    }
    if (name.starts_with('.')) name.remove_prefix(1);
    for (const Declarations* declared : {&host_, &library_declarations()}) {
      const auto found = declared->variables.find(name);
      if (found != declared->variables.end()) return &found->second;
    }
    return nullptr;
  }

  Result<Type> field_of(const Type& type, std::string_view field, std::size_t offset) {
    if (type.name == "map") return type.parameters[1];
    if (is_type_variable(type)) inference_.unify({}, type);
    if (is_type_variable(type) || is_dynamic(type) || is_object_type(type.name)) return Type();
    for (const Declarations* declared : {&host_, &library_declarations()}) {
      const auto object = declared->objects.find(type.name);
      if (object == declared->objects.end()) continue;
      const auto found = object->second.find(field);
      if (found != object->second.end()) return found->second;
      return error_at(offset, fmt::format("undefined field '{}'", field));
    }
    return error_at(offset, fmt::format("type '{}' does not support field selection",
                                        inference_.finished(type).text()));
  }

  Result<Type> check_selection(const Node& node) {
    KEELSON_TRY(const Type operand, check(node.children[0]));
    const bool is_optional = operand.name == "optional_type";
    KEELSON_TRY(Type field, field_of(is_optional ? operand.parameters[0] : operand,
                                     node.steps[0].key.as_string(), node.offset));
    return is_optional || node.steps[0].optional ? optional_type_of(std::move(field)) : field;
  }

  Result<Type> check_optional_item(const Node& node) {
    KEELSON_TRY(Type type, check(node));
    if (type.name == "optional_type") return type.parameters[0];
    if (is_dynamic(type)) return type;
    type = inference_.finished(type);
    return type_mismatch(node.offset, optional_type_of(type), type);
  }

  // Joins the types of every `stride`th node.
  Result<Type> check_items(std::span<const Node> nodes, std::size_t first, std::size_t stride) {
    std::vector<Item> items;
    Type joined = inference_.new_variable();
    for (std::size_t i = first; i < nodes.size(); i += stride) {
      KEELSON_TRY(Type type, check(nodes[i]));
      joined = items.empty() ? type : inference_.join(joined, type);
      items.push_back({nodes[i].offset, std::move(type)});
    }
    if (!host_.mixed_literals && formats_entered_ == 0) literals_.push_back(std::move(items));
    return joined;
  }

  Result<Type> check_literal(const Node& node) {
    Type literal{node.op == Op::list ? "list" : "map"};
    const std::size_t stride = node.op == Op::list ? 1 : 2;
    for (std::size_t first = 0; first < stride; ++first) {
      KEELSON_TRY(Type joined, check_items(node.children, first, stride));
      literal.parameters.push_back(std::move(joined));
    }
    return inference_.resolved(literal);
  }

  // This waits for the end, when the type of an empty list among the items is known.
  Result<> check_uniform_literals() {
    for (const std::vector<Item>& items : literals_) {
      for (const Item& item : items | std::views::drop(1)) {
        const Type first = inference_.finished(items[0].type);
        const Type own = inference_.finished(item.type);
        if (own != first) return type_mismatch(item.offset, first, own);
      }
    }
    return {};
  }

  Result<Type> check_message(const Node& node) {
    if (!host_.mutation_types || (node.name != "JSONPatch" && !is_object_type(node.name))) {
      return undeclared(node, node.name);
    }
    Type type{node.name};
    for (std::size_t i = 0; i < node.children.size(); i += 2) {
      const Node& name = node.children[i];
      KEELSON_TRY(const Type field, field_of(type, name.constant.as_string(), name.offset));
      KEELSON_CHECK(expect(node.children[i + 1], field));
    }
    return type;
  }

  bool is_function(std::string_view name) const {
    return host_.functions.contains(name) || library_declarations().functions.contains(name);
  }

  Result<Type> check_call(const Node& node) {
    const std::span<const Node> children = node.children;
    if (!node.member) {
      if (node.name == "has" && children.size() == 1 && children[0].op == Op::select) {
        KEELSON_CHECK(check_selection(children[0]));
        return Type{"bool"};
      }
      return check_function(node, node.name.substr(node.name.starts_with('.') ? 1 : 0), children);
    }
    const std::string qualified = dotted_name(children[0]) + '.' + node.name;
    if (qualified == "cel.bind" && children.size() == 4) {
      KEELSON_TRY(Type bound, check(children[2]));
      return check_with(children[1], std::move(bound), children[3]);
    }
    if (const Macro* macro = find_macro(node)) return check_macro(node, *macro);
    if ((qualified == "math.least" || qualified == "math.greatest") && children.size() > 3) {
      KEELSON_TRY(Type joined, check_items(children, 1, 1));
      return overload(node, qualified, {Type{"list", {std::move(joined)}}});
    }
    if (!qualified.starts_with('.') && is_function(qualified)) {
      return check_function(node, qualified, children.subspan(1));
    }
    return check_function(node, '.' + node.name, children);
  }

  Result<Type> check_function(const Node& node, std::string_view name,
                              std::span<const Node> arguments) {
    const std::size_t outer_formats = formats_entered_;
    if (name == ".format") ++formats_entered_;
    std::vector<Type> types;
    for (const Node& argument : arguments) {
      KEELSON_TRY(Type type, check(argument));
      types.push_back(std::move(type));
    }
    formats_entered_ = outer_formats;
    if (!is_function(name)) return undeclared(node, node.name);
    KEELSON_TRY(Type result, overload(node, name, types));
    KEELSON_CHECK(check_literal_arguments(node));
    return result;
  }

  // When overloads that give different types all fit, the result is dyn.
  Result<Type> overload(const Node& node, std::string_view name,
                        const std::vector<Type>& arguments) {
    std::optional<Type> result;
    for (const Declarations* declared : {&host_, &library_declarations()}) {
      const auto [first, last] = declared->functions.equal_range(name);
      for (const auto& [its_name, signature] : std::ranges::subrange(first, last)) {
        std::optional<Type> given = inference_.apply(signature, arguments);
        if (given) result = !result || result == given ? *std::move(given) : Type();
      }
    }
    if (result) return *std::move(result);
    std::vector<std::string> texts;
    texts.reserve(arguments.size());
    for (const Type& argument : arguments) texts.push_back(inference_.finished(argument).text());
    std::string receiver;
    if (name.starts_with('.')) {
      name.remove_prefix(1);
      receiver = texts[0] + '.';
      texts.erase(texts.begin());
    }
    return error_at(node.offset,
                    fmt::format("found no matching overload for '{}' applied to '{}({})'", name,
                                receiver, join(texts, ", ")));
  }

  // Checks `body` with one more local variable.
  Result<Type> check_with(const Node& variable, Type type, const Node& body) {
    locals_.emplace_back(variable.name, std::move(type));
    Result<Type> result = check(body);
    locals_.pop_back();
    return result;
  }

  Result<Type> check_macro(const Node& node, const Macro& macro) {
    KEELSON_TRY(const Type receiver, check(node.children[0]));
    if (macro.op != Op::optional_map && macro.op != Op::optional_flat_map) {
      return check_comprehension(node, macro, receiver);
    }
    KEELSON_TRY(Type held, overload(node, ".value", {receiver}));
    KEELSON_TRY(Type body, check_with(node.children[1], std::move(held), node.children[2]));
    if (macro.op == Op::optional_map) return optional_type_of(std::move(body));
    return overload(node, "_?_:_", {{"bool"}, body, optional_type_of(inference_.new_variable())});
  }

  // The types of the index or key, and of the value.
  Result<std::array<Type, 2>> parts_of_range(const Node& node, const Type& range) {
    if (range.name == "list") return std::array{Type{"int"}, range.parameters[0]};
    if (range.name == "map") return std::array{range.parameters[0], range.parameters[1]};
    if (range.name == "dyn" || is_type_variable(range)) {
      inference_.unify({}, range);
      return std::array<Type, 2>();
    }
    return error_at(node.offset, fmt::format("expression of type '{}' cannot be range of a "
                                             "comprehension (must be list, map, or dynamic)",
                                             inference_.finished(range).text()));
  }

  Result<Type> check_comprehension(const Node& node, const Macro& macro, const Type& range) {
    KEELSON_TRY(const auto parts, parts_of_range(node.children[0], range));
    const Type& first = parts.at(macro.variables == 1 && range.name == "list" ? 1 : 0);
    locals_.emplace_back(node.children[1].name, first);
    if (macro.variables == 2) locals_.emplace_back(node.children[2].name, parts[1]);
    const bool quantifies =
        macro.op == Op::all || macro.op == Op::exists || macro.op == Op::exists_one;
    const bool only_tests = quantifies || macro.name == "filter";
    if (only_tests || macro.expressions == 2) {
      KEELSON_CHECK(expect(node.children[1 + macro.variables], {"bool"}));
    }
    KEELSON_TRY(const Type body, only_tests ? Result<Type>(first) : check(node.children.back()));
    locals_.resize(locals_.size() - macro.variables);
    if (quantifies) return Type{"bool"};
    if (macro.op == Op::sort_by) return overload(node, "@sortBy", {range, body});
    if (macro.op == Op::transform_entries) return overload(node, "@transformMapEntry", {body});
    return inference_.resolved(macro.op == Op::transform_map ? Type{"map", {first, body}}
                                                             : Type{"list", {body}});
  }

  const Declarations& host_;
  Inference inference_;
  std::vector<std::pair<std::string, Type>> locals_;
  std::vector<std::vector<Item>> literals_;
  // The arguments of format() may mix types.
  std::size_t formats_entered_ = 0;
};

}  // namespace

Result<Type> check_types(std::string_view text, const Declarations& declarations) {
  KEELSON_TRY(const Node root, parse_within_limit(text));
  Result<Type> type = TypeChecker(declarations, text.size()).whole(root);
  if (type || type.error().reason() == kLimitExceeded) return type;
  return point_at(text, type.error());
}

}  // namespace keelson::cel
