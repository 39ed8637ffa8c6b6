#include <algorithm>
#include <array>
#include <cmath>

#include "keelson/value/json.h"

#include "src/expr/cel/operators.h"
#include "src/expr/cel/tree.h"

namespace keelson::cel {
namespace {

// The deepest nesting of an expression together with the lazy variables that it is evaluating.
constexpr std::size_t kMaxTotalNesting = 4 * kMaxNesting;

Error no_such_key(const Datum& key) {
  return fail("no such key: {}",
              to_text(key).value_or(std::string(key.type_name())).substr(0, 400));
}

bool accepts(const Parameter& parameter, const Datum& argument) {
  return (parameter.kinds & (1U << std::to_underlying(argument.kind()))) != 0 ||
         (argument.is(Kind::opaque) && argument.type_name() == parameter.opaque_type);
}

// These only look at the top of a value, however large it is.
bool takes_constant_time(std::string_view name, std::span<const Datum> arguments) {
  if (name == "size" || name == ".size") return !arguments[0].is(Kind::string);
  return name == "dyn" || name == "type" || name.starts_with("optional.of") ||
         name == ".hasValue" || name == ".value" || name == ".first" || name == ".last";
}

// Nothing past the end.
Result<std::optional<Datum>> list_item(const Datum& list, const Datum& index) {
  const double position = index.as_real();
  if (!is_number(index) || std::trunc(position) != position) {
    return fail("unsupported index type '{}' in list", index.type_name());
  }
  if (position < 0 || position >= static_cast<double>(list.size())) return std::optional<Datum>();
  return std::optional(list.at(static_cast<std::size_t>(position)));
}

}  // namespace

Result<Datum> Evaluator::evaluate(const Tree& tree, Activation& activation) {
  if (activation.nesting_ == 0) activation.cost_ = 0;
  if (activation.nesting_ + tree.height > kMaxTotalNesting) {
    return Error(fmt::format("the expression and its variables nest deeper than {} levels",
                             kMaxTotalNesting),
                 kLimitExceeded);
  }
  activation.nesting_ += tree.height;
  auto result = Evaluator(activation, tree.local_count).run(tree.root);
  activation.nesting_ -= tree.height;
  // Lists and maps are checked as they are built, but optionals are not.
  if (result && result->depth() > kMaxDepth) return value_too_deep();
  return result;
}

Result<> Evaluator::charge(Activation& activation, std::size_t cost) {
  activation.cost_ += cost;
  if (activation.cost_ <= kMaxCost) return {};
  return Error(fmt::format("the expression exceeded its cost limit of {}", kMaxCost),
               kLimitExceeded);
}

Result<Datum> Evaluator::run(const Node& node) {
  ++activation_.cost_;
  switch (node.op) {
    case Op::constant:
      return node.constant;
    case Op::variable:
      return activation_.variable(node.slot);
    case Op::local:
      return locals_[node.slot];
    case Op::identifier:
    case Op::message:
    case Op::unknown_name:
      return Error(node.name);
    case Op::select:
      return select(node);
    case Op::index:
      return index(node);
    case Op::call:
      return call(node);
    case Op::list:
      return make_list(node);
    case Op::map:
      return make_map(node);
    case Op::conditional:
    case Op::logical_not: {
      KEELSON_TRY(const bool holds, condition(node.children[0]));
      return node.op == Op::logical_not ? answer(!holds) : run(node.children[holds ? 1 : 2]);
    }
    case Op::logical_or:
    case Op::logical_and:
      return logic(node);
    case Op::negate: {
      KEELSON_TRY(const Datum operand, run(node.children[0]));
      return negate(operand);
    }
    case Op::bind: {
      KEELSON_TRY(Datum bound, run(node.children[0]));
      locals_[node.slot] = std::move(bound);
      return run(node.children[1]);
    }
    case Op::optional_item:
    case Op::or_optional:
    case Op::or_value:
    case Op::optional_map:
    case Op::optional_flat_map:
      return with_optional(node);
    default:
      return node.op >= Op::all ? comprehend(node) : binary(node);
  }
}

Result<bool> Evaluator::condition(const Node& node) {
  const auto result = run(node);
  if (!result) return result.error();
  if (result->is(Kind::boolean)) return result->as_bool();
  return fail("no such overload: a condition is {}, not bool", result->type_name());
}

// An operand that decides the result absorbs the errors of the others.
Result<Datum> Evaluator::logic(const Node& node) {
  const bool deciding = node.op == Op::logical_or;
  std::optional<Error> failure;
  for (const Node& operand : node.children) {
    const auto holds = condition(operand);
    if (holds && *holds == deciding) return answer(deciding);
    if (holds) continue;
    if (!can_be_absorbed(holds.error())) return holds.error();
    if (!failure) failure = holds.error();
  }
  if (failure) return *failure;
  return answer(!deciding);
}

Result<Datum> Evaluator::binary(const Node& node) {
  auto left = run(node.children[0]);
  if (!left) return left;
  auto right = run(node.children[1]);
  if (!right) return right;
  std::size_t bytes = std::min(left->weight(), right->weight());
  if (node.op == Op::add || (node.op == Op::in && right->is(Kind::list))) {
    const std::size_t copied = node.op == Op::add ? left->size() + right->size() : right->size();
    bytes = (node.op == Op::add && left->is(Kind::list) ? 0 : left->weight() + right->weight()) +
            (16 * copied);
  }
  KEELSON_CHECK(charge_bytes(bytes));
  return apply_operator(node.op, *left, *right);
}

// After an optional, or a `.?`, whatever is missing gives an empty optional.
Result<Datum> Evaluator::select(const Node& node) {
  KEELSON_TRY(Datum current, run(node.children[0]));
  // Inside `current`, once that is JSON.
  const Value* at = nullptr;
  bool optional = false;
  for (const Step& step : node.steps) {
    optional = optional || step.optional;
    if (at == nullptr && current.is(Kind::optional)) {
      optional = true;
      current = current.value();
    }
    if (at == nullptr) at = current.json();
    if (at != nullptr ? at->is_array() : current.is(Kind::list))
      return fail("unsupported index type 'string' in list");
    if (at != nullptr) {
      at = at->find(step.key.as_string());
      if (at != nullptr) continue;
    } else if (auto found = current.find(step.key)) {
      current = *std::move(found);
      continue;
    }
    if (node.presence && (optional || &step == &node.steps.back())) return answer(false);
    if (optional) return Datum::none();
    return no_such_key(step.key);
  }
  if (node.presence) return answer(true);
  Datum selected = at != nullptr ? Datum(*at) : std::move(current);
  return optional ? Datum::some(std::move(selected)) : std::move(selected);
}

Result<Datum> Evaluator::index(const Node& node) {
  KEELSON_TRY(Datum collection, run(node.children[0]));
  const bool optional = node.optional || collection.is(Kind::optional);
  if (collection.is(Kind::optional)) {
    if (!collection.has_value()) return collection;
    collection = collection.value();
  }
  KEELSON_TRY(const Datum key, run(node.children[1]));
  KEELSON_CHECK(charge_bytes(key.weight()));
  const bool list = collection.is(Kind::list);
  KEELSON_TRY(auto found, list ? list_item(collection, key) : collection.find(key));
  if (optional) return found ? Datum::some(*std::move(found)) : Datum::none();
  if (found) return *std::move(found);
  return list ? fail("index out of bounds: {}", to_text(key).value_or("")) : no_such_key(key);
}

Result<Datum> Evaluator::call(const Node& node) {
  std::array<Datum, 3> few;
  std::vector<Datum> many(node.children.size() > few.size() ? node.children.size() : 0);
  const std::span<Datum> arguments(many.empty() ? few.data() : many.data(), node.children.size());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    KEELSON_TRY(arguments[i], run(node.children[i]));
    bytes += arguments[i].weight();
  }
  for (const auto& [function, parameters] : node.overloads) {
    if (!std::ranges::equal(parameters, arguments, accepts)) continue;
    const Call call{function.name, arguments, &activation_};
    if (takes_constant_time(function.name, arguments)) return function.call(call);
    KEELSON_CHECK(charge_bytes(bytes));
    auto result = function.call(call);
    // Only a pure function's result is charged for. The others return what the host looked up,
    // which is shared and not built.
    if (result && function.pure)
      KEELSON_CHECK(charge_bytes(result->weight() + (16 * result->size())));
    return result;
  }
  return no_such_overload(node.overloads[0].function.name, arguments);
}

Result<Datum> Evaluator::make_list(const Node& node) {
  std::vector<Datum> items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    KEELSON_TRY(Datum item, run(child));
    if (child.op != Op::optional_item) {
      items.push_back(std::move(item));
    } else if (item.has_value()) {
      items.push_back(item.value());
    }
  }
  return Datum::list(std::move(items));
}

Result<Datum> Evaluator::make_map(const Node& node) {
  std::vector<Datum::Entry> entries;
  entries.reserve(node.children.size() / 2);
  for (std::size_t i = 0; i < node.children.size(); i += 2) {
    KEELSON_TRY(Datum key, run(node.children[i]));
    KEELSON_TRY(Datum value, run(node.children[i + 1]));
    KEELSON_CHECK(charge_bytes(key.weight()));
    if (node.children[i + 1].op != Op::optional_item) {
      entries.emplace_back(std::move(key), std::move(value));
    } else if (value.has_value()) {
      entries.emplace_back(std::move(key), value.value());
    }
  }
  return Datum::map(std::move(entries));
}

Result<Datum> Evaluator::with_optional(const Node& node) {
  KEELSON_TRY(Datum optional, run(node.children[0]));
  if (node.op == Op::or_optional || node.op == Op::or_value) {
    // Policies call these on plain values too, which Kyverno allows.
    if (optional.is(Kind::optional) && !optional.has_value()) return run(node.children[1]);
    return node.op == Op::or_value && optional.has_value() ? optional.value() : optional;
  }
  if (!optional.is(Kind::optional))
    return fail("no such overload: expected an optional, not {}", optional.type_name());
  if (node.op == Op::optional_item || !optional.has_value()) return optional;
  locals_[node.slot] = optional.value();
  KEELSON_TRY(Datum mapped, run(node.children[1]));
  return node.op == Op::optional_map ? Datum::some(std::move(mapped)) : std::move(mapped);
}

}  // namespace keelson::cel
