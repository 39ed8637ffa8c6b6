#include <algorithm>
#include <array>
#include <forward_list>
#include <numeric>
#include <optional>

#include "keelson/value/json.h"

#include "src/expr/jmespath/program.h"

namespace keelson::jmespath {
namespace {

// How many bytes one step may scan or copy.
constexpr std::size_t kBytesPerStep = 32;

bool is_truthy(const Value& value) {
  if (value.is_bool()) return value.as_bool();
  return value.is_number() || value.size() > 0 || !value.as_string().empty();
}

// Where a slice of an array of `size` items begins or ends.
std::int64_t slice_bound(const Value& given, std::int64_t otherwise, std::int64_t size,
                         bool backwards) {
  if (given.is_null()) return otherwise;
  const std::int64_t at = given.as_integer();
  const std::int64_t lowest = backwards ? -1 : 0;
  return std::clamp(at < 0 ? at + size : at, lowest, size + lowest);
}

// Results are pointers into the document, the program or `built_`, so that reading copies nothing
// and threads do not contend for reference counts. A null result is a failure, described by
// `missing_` or else `error_`. A null `current` stands for the lazy root.
class Walker {
 public:
  explicit Walker(Root* root) : root_(root) {}

  Result<Value> finish(const Node& node, const Value* document) {
    if (const Value* result = visit(node, document)) return *result;
    if (error_) return *std::move(error_);
    return Error(fmt::format("Unknown key \"{}\" in path", missing_), kUnknownKey);
  }

  std::size_t steps() const { return steps_; }

 private:
  const Value* visit(const Node& node, const Value* current) {
    if (++steps_ > kMaxSteps) return too_slow();
    switch (node.op) {
      case Op::identity:
      case Op::current:
        return whole(current);
      case Op::literal:
        return &node.value;
      case Op::field:
        return field(node.value.as_string(), current);
      case Op::variable:
        return variable(node.value.as_string());
      case Op::index:
        return index(node.value.as_integer(), *current);
      case Op::slice:
        return slice(node.value, *current);
      case Op::subexpression:
      case Op::indexed: {
        const Value* left = source(node.children[0], current);
        return left == nullptr ? nullptr : visit(node.children[1], left);
      }
      case Op::pipe: {
        const Value* left = absorb(node.children[0], current);
        return left == nullptr ? nullptr : absorb(node.children[1], left);
      }
      case Op::projection:
      case Op::filter_projection:
      case Op::value_projection:
        return project(node, current);
      case Op::flatten:
        return flatten(node, current);
      case Op::list:
        return list(node, current);
      case Op::hash:
        return hash(node, current);
      case Op::logical_or:
      case Op::logical_and:
      case Op::logical_not:
        return logic(node, current);
      case Op::call:
        return call(node, current);
      case Op::pair:
      case Op::reference:
        return failed(fail("only map, sort_by, min_by and max_by take an &expression"));
      default:
        return compare(node, current);
    }
  }

  const Value* failed(Error error) {
    final_ = final_ || error.reason() == kLimitExceeded;
    error_ = std::move(error);
    return nullptr;
  }
  const Value* past_limit(std::string_view what, std::size_t limit, std::string_view unit) {
    return failed(Error(fmt::format("the expression {} {} {}", what, limit, unit), kLimitExceeded));
  }
  const Value* truth(bool value) const { return value ? &true_ : &false_; }
  const Value* keep(Value value) {
    if (value.is_bool()) return truth(value.as_bool());
    if (value.weight() > kMaxWeight) return too_heavy();
    if (value.depth() > kMaxDepth)
      return past_limit("builds a value deeper than", kMaxDepth, "levels");
    steps_ += value.size() + value.as_string().size() / kBytesPerStep;
    return steps_ > kMaxSteps ? too_slow() : &built_.emplace_front(std::move(value));
  }
  const Value* too_slow() { return past_limit("takes more than", kMaxSteps, "steps"); }
  const Value* too_heavy() {
    return past_limit("builds a value larger than", kMaxWeight >> 20U, "MiB");
  }

  // A missing key reads as null.
  const Value* absorb(const Node& node, const Value* current) {
    const Value* result = visit(node, current);
    if (result != nullptr) return result;
    if (error_ && error_->reason() != kUnknownKey) return nullptr;
    error_.reset();
    return &null_;
  }
  // Kyverno reads any error before `[?`, `[]` or `.*` as null.
  const Value* forgive(const Node& node, const Value* current) {
    const Value* result = visit(node, current);
    if (result != nullptr || final_) return result;
    error_.reset();
    return &null_;
  }
  const Value* source(const Node& node, const Value* current) {
    return node.op == Op::field ? field(node.value.as_string(), current) : visit(node, current);
  }

  const Value* root_failed(Error error) {
    final_ = error.reason() != kUnknownKey;
    return failed(std::move(error));
  }
  const Value* whole(const Value* current) {
    if (current != nullptr) return current;
    auto document = root_->whole();
    return document ? &built_.emplace_front(*std::move(document)) : root_failed(document.error());
  }
  const Value* field(std::string_view name, const Value* current) {
    missing_ = name;
    if (current != nullptr) return current->is_map() ? current->find(name) : &null_;
    const auto found = root_->find(name);
    return found ? *found : root_failed(found.error());
  }
  const Value* variable(std::string_view name) {
    const auto found = root_ != nullptr ? root_->find(name) : nullptr;
    if (!found) return root_failed(found.error());
    return *found != nullptr ? *found : root_failed(fail("variable not defined: {}", name));
  }
  const Value* index(std::int64_t at, const Value& array) const {
    const auto items = array.items();
    if (at < 0) at += std::ssize(items);
    return at >= 0 && at < std::ssize(items) ? &items[static_cast<std::size_t>(at)] : &null_;
  }

  const Value* slice(const Value& parts, const Value& array) {
    if (!array.is_array()) return &null_;
    const auto bounds = parts.items();
    const auto size = std::ssize(array.items());
    const std::int64_t step = std::clamp(bounds[2].as_integer(1), -size - 1, size + 1);
    if (step == 0) return failed(fail("Invalid slice, step cannot be 0"));
    const bool backwards = step < 0;
    const std::int64_t end = slice_bound(bounds[1], backwards ? -1 : size, size, backwards);
    std::vector<Value> items;
    for (std::int64_t at = slice_bound(bounds[0], backwards ? size - 1 : 0, size, backwards);
         backwards ? at > end : at < end; at += step) {
      items.push_back(array[static_cast<std::size_t>(at)]);
    }
    return keep(Value::take_array(items));
  }

  // Results that are being gathered, with their size so far.
  struct Gathered {
    std::vector<Value> items;
    std::size_t weight = 0;
  };

  // Adds what `node` makes of `item`, and frees what that needed on the way.
  bool gather(const Node& node, const Value* item, Gathered& into,
              const Node* condition = nullptr) {
    const auto mark = built_.begin();
    const Value* result = condition == nullptr ? &true_ : absorb(*condition, item);
    if (result != nullptr && is_truthy(*result)) {
      result = absorb(node, item);
      if (result != nullptr) into.weight += into.items.emplace_back(*result).weight();
    }
    while (built_.begin() != mark) built_.pop_front();
    if (into.weight > kMaxWeight) result = too_heavy();
    return result != nullptr;
  }

  const Value* project(const Node& node, const Value* current) {
    const Node& from = node.children[0];
    const Value* left = node.op == Op::projection ? absorb(from, current) : forgive(from, current);
    if (left == nullptr) return nullptr;
    const bool values = node.op == Op::value_projection;
    if (values ? !left->is_map() : !left->is_array()) return &null_;
    const Node* condition = node.op == Op::filter_projection ? &node.children[2] : nullptr;
    Gathered results;
    results.items.reserve(left->size());
    for (std::size_t i = 0; i < left->size(); ++i) {
      const Value* item = values ? &left->members()[i].value : &left->items()[i];
      if (!gather(node.children[1], item, results, condition)) return nullptr;
    }
    std::erase_if(results.items, [](const Value& item) { return item.is_null(); });
    return keep(Value::take_array(results.items));
  }

  const Value* flatten(const Node& node, const Value* current) {
    const Value* left = forgive(node.children[0], current);
    if (left == nullptr) return nullptr;
    if (!left->is_array()) return &null_;
    if (left->depth() <= 1) return left;
    std::vector<Value> items;
    for (const Value& item : left->items()) {
      if (item.is_array()) {
        items.insert(items.end(), item.items().begin(), item.items().end());
      } else {
        items.push_back(item);
      }
    }
    return keep(Value::take_array(items));
  }

  const Value* list(const Node& node, const Value* current) {
    if (current != nullptr && current->is_null()) return &null_;
    Gathered results;
    results.items.reserve(node.children.size());
    for (const Node& child : node.children) {
      if (!gather(child, current, results)) return nullptr;
    }
    return keep(Value::take_array(results.items));
  }

  const Value* hash(const Node& node, const Value* current) {
    if (current != nullptr && current->is_null()) return &null_;
    std::vector<Member> members;
    for (const Node& pair : node.children) {
      const Value* value = absorb(pair.children[0], current);
      if (value == nullptr) return nullptr;
      members.push_back({pair.value, *value});
    }
    return keep(Value::take_map(members));
  }

  const Value* logic(const Node& node, const Value* current) {
    const Value* left = absorb(node.children[0], current);
    if (left == nullptr) return nullptr;
    const bool holds = is_truthy(*left);
    if (node.op == Op::logical_not) return truth(!holds);
    if (node.op == Op::logical_or) return holds ? left : absorb(node.children[1], current);
    return holds ? visit(node.children[1], current) : left;
  }

  const Value* compare(const Node& node, const Value* current) {
    const Value* left = absorb(node.children[0], current);
    const Value* right = left == nullptr ? nullptr : absorb(node.children[1], current);
    if (right == nullptr) return nullptr;
    if (node.op == Op::equal || node.op == Op::not_equal) {
      steps_ += std::min(left->weight(), right->weight()) / kBytesPerStep;
      return truth((*left == *right) == (node.op == Op::equal));
    }
    if (!left->is_number() || !right->is_number()) return &null_;
    const bool swapped = node.op == Op::greater || node.op == Op::less_or_equal;
    const bool strict = node.op == Op::greater || node.op == Op::less;
    return truth((swapped ? comes_before(*right, *left) : comes_before(*left, *right)) == strict);
  }

  const Value* call(const Node& node, const Value* current) {
    if (auto checked = check_call(node); !checked) return failed(checked.error());
    const Function& function = *node.function;
    if (function.call == nullptr) return call_with_reference(node, current);
    std::array<Value, 4> few;
    std::vector<Value> many(node.children.size() > few.size() ? node.children.size() : 0);
    const std::span<Value> arguments =
        many.empty() ? std::span(few).first(node.children.size()) : many;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Value* argument = absorb(node.children[i], current);
      if (argument == nullptr) return nullptr;
      arguments[i] = *argument;
      steps_ += argument->size() + argument->as_string().size() / kBytesPerStep;
    }
    for (std::size_t i = 0; i < arguments.size() && !function.parameters.empty(); ++i) {
      const Types accepted = function.parameters[std::min(i, function.parameters.size() - 1)];
      if (auto checked = check_argument(arguments[i], accepted); !checked)
        return failed(checked.error());
    }
    auto result = function.call({function.name, arguments, node.prepared.get(),
                                 root_ != nullptr ? root_->context() : nullptr});
    return result ? keep(*std::move(result)) : failed(result.error());
  }

  const Value* call_with_reference(const Node& node, const Value* current) {
    const bool is_map = node.function->name == "map";
    const Node& reference = node.children[is_map ? 0 : 1];
    const Value* array = absorb(node.children[is_map ? 1 : 0], current);
    if (array == nullptr) return nullptr;
    if (auto checked = check_argument(*array, kArray); !checked) return failed(checked.error());
    if (reference.op != Op::reference)
      return failed(invalid_type("an argument without &", kReference));
    const bool sorts = node.function->name == "sort_by";
    if (!is_map && array->size() < 2) return sorts ? array : index(0, *array);
    Gathered keys;
    for (const Value& item : array->items()) {
      if (!gather(reference.children[0], &item, keys)) return nullptr;
    }
    const Value mapped = Value::take_array(keys.items);
    return is_map ? keep(mapped) : order_by(node.function->name, *array, mapped);
  }

  const Value* order_by(std::string_view name, const Value& array, const Value& keys) {
    const Value& first = keys.items().front();
    if (!first.is_number() && !first.is_string())
      return failed(fail("invalid type, must be number of string"));
    if (!check_argument(keys, kNumberArray | kStringArray)) {
      return failed(name == "sort_by" ? fail("error in sort_by comparison")
                                      : fail("invalid type, must be {}", type_name(first)));
    }
    std::vector<std::size_t> order(array.size());
    std::iota(order.begin(), order.end(), 0);
    const auto before = [&](std::size_t a, std::size_t b) {
      return comes_before(keys[a], keys[b]);
    };
    if (name == "min_by") return &array[*std::min_element(order.begin(), order.end(), before)];
    if (name == "max_by") return &array[*std::max_element(order.begin(), order.end(), before)];
    std::stable_sort(order.begin(), order.end(), before);
    std::vector<Value> sorted;
    sorted.reserve(order.size());
    for (const std::size_t at : order) sorted.push_back(array[at]);
    return keep(Value::take_array(sorted));
  }

  Root* root_;
  Value null_;
  Value true_ = true;
  Value false_ = false;
  std::forward_list<Value> built_;
  std::size_t steps_ = 0;
  std::string_view missing_;
  std::optional<Error> error_;
  // The error came from a limit or from the Root, so no operator may turn it into null.
  bool final_ = false;
};

}  // namespace

Result<Value> run(const Node& node, const Value* document, Root* root, std::size_t* steps) {
  Walker walker(root);
  Result<Value> value = walker.finish(node, document);
  if (steps != nullptr) *steps += walker.steps();
  return value;
}

}  // namespace keelson::jmespath
