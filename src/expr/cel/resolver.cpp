#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "src/expr/cel/lexer.h"
#include "src/expr/cel/library.h"
#include "src/expr/cel/tree.h"

namespace keelson::cel {
namespace {

constexpr auto kMacros = std::to_array<Macro>({
    {"all", Op::all, 1, 1},
    {"all", Op::all, 2, 1},
    {"exists", Op::exists, 1, 1},
    {"exists", Op::exists, 2, 1},
    {"exists_one", Op::exists_one, 1, 1},
    {"exists_one", Op::exists_one, 2, 1},
    {"existsOne", Op::exists_one, 1, 1},
    {"existsOne", Op::exists_one, 2, 1},
    {"filter", Op::transform_list, 1, 1},
    {"map", Op::transform_list, 1, 1},
    {"map", Op::transform_list, 1, 2},
    {"transformList", Op::transform_list, 2, 1},
    {"transformList", Op::transform_list, 2, 2},
    {"transformMap", Op::transform_map, 2, 1},
    {"transformMap", Op::transform_map, 2, 2},
    {"transformMapEntry", Op::transform_entries, 2, 1},
    {"transformMapEntry", Op::transform_entries, 2, 2},
    {"sortBy", Op::sort_by, 1, 1},
    {"optMap", Op::optional_map, 1, 1},
    {"optFlatMap", Op::optional_flat_map, 1, 1},
});

constexpr auto kLibraryTypes = std::to_array<std::string_view>(
    {kIpType, kCidrType, kUrlType, kQuantityType, kVersionType, kFormatType});

Parameter read_parameter(std::string_view alternatives) {
  const auto bit = [](Kind kind) { return 1U << std::to_underlying(kind); };
  Parameter parameter;
  for (const std::string_view type : split(alternatives, '|')) {
    const auto* known = std::ranges::find(kKindNames, type);
    if (type == "dyn") {
      parameter.kinds = ~0U;
    } else if (type == "number") {
      parameter.kinds |= bit(Kind::integer) | bit(Kind::unsigned_integer) | bit(Kind::real);
    } else if (type == "timestamp" || type == "duration") {
      parameter.kinds |= bit(type == "duration" ? Kind::duration : Kind::timestamp);
    } else if (known != kKindNames.end()) {
      parameter.kinds |= bit(static_cast<Kind>(known - kKindNames.begin()));
    } else {
      parameter.opaque_type = type;
    }
  }
  return parameter;
}

// Nothing when the function takes another number of arguments.
std::optional<Overload> fit_overload(const Function& function, std::size_t count) {
  std::string_view declared = function.parameters;
  const bool repeats = declared.ends_with("...");
  if (repeats) declared.remove_suffix(3);
  Overload overload{function, {}};
  if (!declared.empty()) {
    for (const auto types : split(declared, ','))
      overload.parameters.push_back(read_parameter(trim(types)));
  }
  if (repeats && count > overload.parameters.size()) {
    overload.parameters.resize(count, Parameter(overload.parameters.back()));
  }
  if (overload.parameters.size() != count) return std::nullopt;
  return overload;
}

class Resolver {
 public:
  explicit Resolver(const Environment& environment) : environment_(environment) {}

  Result<Tree> finish(Node root) {
    tree_.height = root.height;
    KEELSON_CHECK(visit(root));
    tree_.root = std::move(root);
    return std::move(tree_);
  }

 private:
  Result<> visit(Node& node) {
    switch (node.op) {
      case Op::constant:
        return {};
      case Op::identifier:
      case Op::select:
        KEELSON_CHECK(visit_name(node));
        break;
      case Op::call:
        KEELSON_CHECK(visit_call(node));
        break;
      case Op::message:
        KEELSON_CHECK(visit_message(node));
        break;
      default:
        KEELSON_CHECK(visit_children(node));
    }
    fold(node);
    return {};
  }

  Result<> visit_children(Node& node) {
    for (Node& child : node.children) KEELSON_CHECK(visit(child));
    return {};
  }

  // Evaluates a node whose operands are constants, while compiling. One that fails is left to fail
  // when it runs, where `||` may ignore the error.
  void fold(Node& node) {
    const auto is_constant = [](const Node& child) {
      return (child.op == Op::optional_item ? child.children[0] : child).op == Op::constant;
    };
    const auto is_pure = [](const Overload& overload) { return overload.function.pure; };
    if (node.op < Op::select || node.op >= Op::bind || node.op == Op::optional_item ||
        !std::ranges::all_of(node.children, is_constant) ||
        !std::ranges::all_of(node.overloads, is_pure)) {
      return;
    }
    if (auto value = Evaluator(folding_).run(node))
      node = Node{.offset = node.offset, .constant = *std::move(value)};
  }

  Result<> unknown(Node& node, std::string cause) const {
    if (environment_.check_names) return error_at(node.offset, std::move(cause));
    node = Node{.op = Op::unknown_name, .name = std::move(cause)};
    return {};
  }

  std::optional<std::size_t> find_local(std::string_view name) const {
    for (std::size_t slot = locals_.size(); slot-- > 0;) {
      if (locals_[slot] == name) return slot;
    }
    return std::nullopt;
  }

  std::optional<std::size_t> find_variable(std::string_view name) const {
    std::string_view scope = environment_.container;
    if (name.starts_with('.')) {
      name.remove_prefix(1);
      scope = {};
    }
    const auto& declared = environment_.variables;
    while (true) {
      const auto found =
          std::ranges::find(declared, fmt::format("{}{}{}", scope, scope.empty() ? "" : ".", name));
      if (found != declared.end()) return static_cast<std::size_t>(found - declared.begin());
      if (scope.empty()) return std::nullopt;
      scope = scope.substr(0, scope.contains('.') ? scope.rfind('.') : 0);
    }
  }

  // Turns the node into the local, variable or type with this name, if there is one.
  bool look_up(Node& node, std::string_view name) {
    if (const auto slot = find_local(name.substr(0, name.find('.')))) {
      if (name.contains('.')) return false;
      node = Node{.op = Op::local, .slot = *slot};
    } else if (const auto index = find_variable(name)) {
      tree_.variables_read.push_back(*index);
      node = Node{.op = Op::variable, .slot = *index};
    } else if (std::ranges::count(kKindNames, name) + std::ranges::count(kLibraryTypes, name) > 0) {
      node = Node{.constant = Datum::type(name)};
    } else {
      return false;
    }
    return true;
  }

  // Such as "variables", when only names like "variables.x" are declared.
  bool is_namespace(const std::string& name) const {
    return !name.empty() && !find_local(name.substr(0, name.find('.'))) && !find_variable(name) &&
           std::ranges::any_of(environment_.variables,
                               [prefix = name + '.'](const std::string& declared) {
                                 return declared.starts_with(prefix);
                               });
  }

  Result<> visit_name(Node& node) {
    if (node.op == Op::identifier) {
      const std::string name = node.name;
      if (look_up(node, name)) return {};
      return unknown(node, fmt::format("undeclared reference to '{}'", name));
    }
    const std::string base = dotted_name(node.children[0]);
    const Step step = node.steps[0];
    const bool presence = node.presence;
    const std::string name = fmt::format("{}.{}", base, step.key.as_string());
    if (!base.empty() && look_up(node, name)) {
      if (presence) node = Node{.constant = Value(true)};
      if (!step.optional) return {};
      Node optional{
          .op = Op::call, .children = {std::move(node)}, .overloads = overloads("optional.of", 1)};
      node = std::move(optional);
      return {};
    }
    if (is_namespace(base)) return unknown(node, fmt::format("undeclared reference to '{}'", name));
    KEELSON_CHECK(visit_children(node));
    // A chain of selections is walked in one go.
    if (Node& inner = node.children[0]; inner.op == Op::select && !inner.presence) {
      node.steps.insert(node.steps.begin(), inner.steps.begin(), inner.steps.end());
      node.children = std::vector<Node>(std::move(inner.children));
    }
    return {};
  }

  std::vector<Overload> overloads(std::string_view name, std::size_t count) const {
    std::vector<Overload> found;
    for (const auto functions : {std::span(environment_.functions), library()}) {
      for (const Function& function : functions) {
        if (function.name != name) continue;
        if (auto overload = fit_overload(function, count)) found.push_back(*std::move(overload));
      }
    }
    return found;
  }

  bool is_function(std::string_view name) const {
    return std::ranges::count(environment_.functions, name, &Function::name) +
               std::ranges::count(library(), name, &Function::name) >
           0;
  }

  Result<> visit_call(Node& node) {
    const std::size_t count = node.children.size();
    if (!node.member) {
      if (node.name == "has" && count == 1) return visit_has(node);
      return visit_function(node, node.name.substr(node.name.starts_with('.') ? 1 : 0));
    }
    const std::string qualified = dotted_name(node.children[0]) + '.' + node.name;
    if (qualified == "cel.bind" && count == 4) {
      node.children[0] = std::move(node.children[2]);
      node.children.erase(node.children.begin() + 2);
      return visit_macro(node, {"bind", Op::bind, 1, 1});
    }
    if (const Macro* macro = find_macro(node)) return visit_macro(node, *macro);
    if ((node.name == "or" || node.name == "orValue") && count == 2) {
      node.op = node.name == "or" ? Op::or_optional : Op::or_value;
      return visit_children(node);
    }
    // In `math.abs(x)`, what looks like a receiver is a part of the name.
    if (!qualified.starts_with('.') && is_function(qualified) &&
        (!overloads(qualified, count - 1).empty() || !is_function('.' + node.name))) {
      node.children.erase(node.children.begin());
      return visit_function(node, qualified);
    }
    return visit_function(node, '.' + node.name);
  }

  Result<> visit_function(Node& node, const std::string& name) {
    if (!is_function(name)) {
      const std::string receiver = node.member ? dotted_name(node.children[0]) : "";
      return unknown(node,
                     fmt::format("undeclared reference to the function '{}{}'", receiver, name));
    }
    KEELSON_CHECK(visit_children(node));
    node.overloads = overloads(name, node.children.size());
    if (node.overloads.empty()) {
      return unknown(node,
                     fmt::format("found no matching overload for '{}' with {} arguments", node.name,
                                 node.children.size() - (name.starts_with('.') ? 1 : 0)));
    }
    for (std::size_t i = 0; i < node.children.size(); ++i) {
      Node& argument = node.children[i];
      if (node.overloads[0].parameters[i].opaque_type != kPatternType ||
          argument.op != Op::constant || !argument.constant.is(Kind::string)) {
        continue;
      }
      auto pattern = compile_pattern(argument.constant.as_string(), folding_);
      if (!pattern) return error_at(argument.offset, pattern.error().message());
      argument.constant = *std::move(pattern);
    }
    return {};
  }

  Result<> visit_has(Node& node) {
    Node selection = std::move(node.children[0]);
    if (selection.op != Op::select || selection.steps[0].optional) {
      return error_at(selection.offset, "has() takes a field, as in has(object.spec)");
    }
    node = std::move(selection);
    node.presence = true;
    return visit_name(node);
  }

  Result<> visit_macro(Node& node, const Macro& macro) {
    KEELSON_CHECK(visit(node.children[0]));
    node.op = macro.op;
    node.two_variables = macro.variables == 2;
    node.slot = locals_.size();
    if (macro.name == "filter") node.children.push_back(Node(node.children[1]));
    for (std::size_t i = 0; i < macro.variables; ++i) {
      const Node& variable = node.children[1];
      if (variable.op != Op::identifier || (i > 0 && variable.name == locals_.back())) {
        return error_at(variable.offset,
                        fmt::format("{}() needs a variable's name of its own here", macro.name));
      }
      locals_.push_back(variable.name);
      node.children.erase(node.children.begin() + 1);
    }
    tree_.local_count = std::max(tree_.local_count, locals_.size());
    for (Node& child : std::span(node.children).subspan(1)) KEELSON_CHECK(visit(child));
    locals_.resize(node.slot);
    return {};
  }

  Result<> visit_message(Node& node) {
    const bool patch = node.name == "JSONPatch";
    if (!environment_.mutation_types || (!patch && !is_object_type(node.name))) {
      return unknown(node, fmt::format("undeclared reference to the type '{}'", node.name));
    }
    for (std::size_t i = 0; patch && i < node.children.size(); i += 2) {
      const std::string_view field = node.children[i].constant.as_string();
      if (field != "op" && field != "path" && field != "from" && field != "value") {
        return error_at(node.children[i].offset, fmt::format("JSONPatch has no field '{}'", field));
      }
    }
    node.op = Op::map;
    return visit_children(node);
  }

  const Environment& environment_;
  Tree tree_;
  std::vector<std::string> locals_;
  // All constant folding shares one cost limit, which bounds the time that compiling takes.
  FixedActivation folding_;
};

}  // namespace

const Macro* find_macro(const Node& call) {
  const auto* found = std::ranges::find_if(kMacros, [&](const Macro& macro) {
    return macro.name == call.name &&
           call.children.size() == 1 + macro.variables + macro.expressions;
  });
  return found != kMacros.end() ? found : nullptr;
}

Result<Tree> resolve(Node root, const Environment& environment) {
  return Resolver(environment).finish(std::move(root));
}

}  // namespace keelson::cel
