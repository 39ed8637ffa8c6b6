#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "keelson/expr/cel_types.h"

namespace keelson::cel {

// Kubernetes and Kyverno tell `any` from `dyn` only where two types must be the same, and in
// the range of a macro.
inline bool is_dynamic(const Type& type) { return type.name == "dyn" || type.name == "any"; }
// A type that is yet to be worked out, such as that of the items of `[]`.
inline bool is_type_variable(const Type& type) { return type.name.starts_with('#'); }

// What has been learnt about the type variables of one expression.
class Inference {
 public:
  explicit Inference(std::size_t max_steps) : max_steps_(max_steps) {}

  Type new_variable() { return {fmt::format("#{}", variable_count_++)}; }

  // Whether a value of one type may stand for the other. If so, what that implies is remembered.
  bool unify(const Type& given, const Type& wanted);
  // The type that a call with these arguments gives, if the signature fits them.
  std::optional<Type> apply(const Signature& signature, std::span<const Type> arguments);
  // The type of the items of a literal that holds both.
  Type join(const Type& first, const Type& second);

  // With what is known put in place of the variables.
  Type resolved(const Type& type) { return rewrite(type, false); }
  // The same, with `dyn` for the variables of which nothing is known.
  Type finished(const Type& type) { return rewrite(type, true); }

  // Types can double in size at each level of an expression, so the work is limited. Past the
  // limit, the answers mean nothing.
  bool is_exhausted() const { return steps_ > max_steps_; }

 private:
  static constexpr std::size_t kMaxDepth = 500;

  bool unify_all(std::span<const Type> given, std::span<const Type> wanted);
  bool fits(const Type& given, const Type& wanted, std::size_t depth);
  bool bind(const Type& variable, const Type& type, std::size_t depth);
  bool occurs(const Type& variable, const Type& type, std::size_t depth);
  Type rewrite(const Type& type, bool finish, std::size_t depth = 0);
  Type instantiate(const Type& type, std::map<std::string, Type>& letters);
  // Counts a step, and says whether it may be taken.
  bool step(std::size_t depth);

  std::map<std::string, Type> bound_;
  // The earlier bindings that the running unify_all() has replaced, so that a failure can undo
  // them.
  std::vector<std::pair<std::string, std::optional<Type>>> replaced_;
  std::size_t variable_count_ = 0;
  std::size_t steps_ = 0;
  const std::size_t max_steps_;
};

}  // namespace keelson::cel
