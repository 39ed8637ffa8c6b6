#include "src/expr/cel/types/inference.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace keelson::cel {
namespace {

bool may_be_null(const Type& type) {
  constexpr auto kNeverNull = std::to_array<std::string_view>(
      {"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"});
  return std::ranges::count(kNeverNull, type.name) == 0;
}

// Whether `first` says no more about a value than `second` does.
bool is_as_general(const Type& first, const Type& second) {
  if (is_dynamic(first) || is_type_variable(first)) return true;
  return first.name == second.name &&
         (first.name == "type" ||
          std::ranges::equal(first.parameters, second.parameters, is_as_general));
}

const Type& more_general(const Type& first, const Type& second) {
  return is_as_general(first, second) ? first : second;
}

}  // namespace

bool Inference::step(std::size_t depth) {
  if (depth > kMaxDepth) steps_ = max_steps_;
  return ++steps_ <= max_steps_;
}

bool Inference::unify(const Type& given, const Type& wanted) {
  return unify_all({&given, 1}, {&wanted, 1});
}

bool Inference::unify_all(std::span<const Type> given, std::span<const Type> wanted) {
  replaced_.clear();
  const auto fit = [&](const Type& one, const Type& other) { return fits(one, other, 0); };
  if (std::ranges::equal(given, wanted, fit)) return true;
  for (auto& [name, earlier] : std::views::reverse(replaced_)) {
    bound_.erase(name);
    if (earlier) bound_.emplace(name, *std::move(earlier));
  }
  return false;
}

bool Inference::fits(const Type& given, const Type& wanted, std::size_t depth) {
  if (!step(depth)) return false;
  if (is_type_variable(wanted)) {
    if (bind(wanted, given, depth)) return true;
    if (bound_.contains(wanted.name)) return false;
  }
  if (is_type_variable(given)) return bind(given, wanted, depth);
  if (is_dynamic(given) || is_dynamic(wanted)) return true;
  if (given.name == "null_type") return may_be_null(wanted);
  if (wanted.name == "null_type") return may_be_null(given);
  const auto fit = [&](const Type& one, const Type& other) { return fits(one, other, depth + 1); };
  return given.name == wanted.name &&
         (given.name == "type" || std::ranges::equal(given.parameters, wanted.parameters, fit));
}

// A variable that is already bound is widened, so that `c ? 1 : dyn(2)` is dyn.
bool Inference::bind(const Type& variable, const Type& type, std::size_t depth) {
  if (variable == type) return true;
  std::optional<Type> earlier;
  if (const auto found = bound_.find(variable.name); found != bound_.end()) earlier = found->second;
  if (earlier && !fits(type, *earlier, depth + 1)) return false;
  const Type& wider = earlier ? more_general(type, *earlier) : type;
  if (occurs(variable, wider, depth)) return earlier.has_value();
  bound_.insert_or_assign(variable.name, wider);
  replaced_.emplace_back(variable.name, std::move(earlier));
  return true;
}

bool Inference::occurs(const Type& variable, const Type& type, std::size_t depth) {
  if (!step(depth) || variable == type) return true;
  const auto holds_it = [&](const Type& part) { return occurs(variable, part, depth + 1); };
  const auto found = bound_.find(type.name);
  return found != bound_.end() ? holds_it(found->second)
                               : std::ranges::any_of(type.parameters, holds_it);
}

Type Inference::rewrite(const Type& type, bool finish, std::size_t depth) {
  if (!step(depth)) return {};
  if (is_type_variable(type)) {
    const auto found = bound_.find(type.name);
    if (found != bound_.end()) return rewrite(found->second, finish, depth + 1);
    return finish ? Type() : type;
  }
  Type rewritten{type.name};
  for (const Type& part : type.parameters)
    rewritten.parameters.push_back(rewrite(part, finish, depth + 1));
  return rewritten;
}

Type Inference::instantiate(const Type& type, std::map<std::string, Type>& letters) {
  if (type.name.size() == 1) {
    if (!letters.contains(type.name)) letters.emplace(type.name, new_variable());
    return letters.at(type.name);
  }
  Type instance{type.name};
  for (const Type& part : type.parameters)
    instance.parameters.push_back(instantiate(part, letters));
  return instance;
}

std::optional<Type> Inference::apply(const Signature& signature, std::span<const Type> arguments) {
  if (signature.parameters.size() != arguments.size()) return std::nullopt;
  std::map<std::string, Type> letters;
  std::vector<Type> wanted;
  wanted.reserve(arguments.size());
  for (const Type& parameter : signature.parameters)
    wanted.push_back(instantiate(parameter, letters));
  if (!unify_all(arguments, wanted)) return std::nullopt;
  return resolved(instantiate(signature.result, letters));
}

Type Inference::join(const Type& first, const Type& second) {
  return unify(first, second) ? more_general(first, second) : Type();
}

}  // namespace keelson::cel
