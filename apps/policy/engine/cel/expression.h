#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "keelson/expr/cel.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {

class ImageScope;

// Which names an expression has: Kubernetes has `params`, and Kyverno `exceptions` and libraries.
enum class Dialect : std::uint8_t { kubernetes, kyverno };

// A compiled expression, with the name that its policy gives it. Immutable.
struct NamedProgram {
  std::string name;
  cel::Program program;
};
using NamedPrograms = std::vector<NamedProgram>;

// Compiles the expressions of one rule. Errors name the field, and point into its text.
class CelCompiler {
 public:
  CelCompiler(Dialect dialect, RuleType type);

  // Compiles a list of {name, expression}. Each may use the variables before it, and expressions
  // that are compiled later may use all of them.
  Result<NamedPrograms> declare_variables(const Field& variables);
  Result<cel::Program> compile(const Field& expression) const;
  // A list of {name, expression}.
  Result<NamedPrograms> compile_conditions(const Field& conditions) const;

 private:
  cel::Environment environment_;
};

// What the expressions of one rule read for one request. One thread.
class CelScope : public cel::Activation {
 public:
  // `evaluation` and `variables` must outlive it.
  CelScope(Evaluation& evaluation, Dialect dialect, const NamedPrograms& variables);

  static CelScope& of(const cel::Call& call) { return static_cast<CelScope&>(*call.activation); }
  Evaluation& evaluation() { return evaluation_; }
  Dialect dialect() const { return dialect_; }

  const Value& object() const { return object_; }
  // These discard the variables' cached values, so that they are evaluated again.
  void set_object(Value object);
  void set_params(Value params);
  // {allowedImages, allowedValues}.
  void set_exceptions(Value exceptions);
  const Value& exceptions() const { return exceptions_; }
  // What an ImageValidatingPolicy's validations have.
  void set_images(ImageScope* images);
  Result<ImageScope*> images() const;

  Result<cel::Datum> evaluate(const cel::Program& program);
  Result<bool> test(const cel::Program& program);
  Result<Value> evaluate_json(const cel::Program& program);
  // As with Kubernetes' matchConditions, one false condition gives false even if others fail.
  Result<bool> all_hold(const NamedPrograms& conditions);

  // What generator.Apply has been given.
  std::vector<Generated>& generated() { return generated_; }

  Result<cel::Datum> variable(std::size_t index) override;

 private:
  Result<cel::Datum> declared_variable(std::size_t index);
  Result<cel::Datum> all_variables();
  Result<cel::Datum> namespace_object();
  Value or_absent(const Value& object) const;

  Evaluation& evaluation_;
  const Dialect dialect_;
  const NamedPrograms& variables_;
  std::vector<std::optional<Result<cel::Datum>>> values_;
  Value object_;
  Value request_;
  Value params_;
  Value exceptions_;
  ImageScope* images_ = nullptr;
  std::vector<Generated> generated_;
};

// Whether the expressions in a document name request.userInfo.
bool reads_user_info(const Value& document);

}  // namespace keelson::policy
