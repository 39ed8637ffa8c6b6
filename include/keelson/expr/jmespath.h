#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

// JMESPath in Kyverno's dialect: the original language, where a missing key is an error unless
// `||`, `&&`, `!`, a comparison, a projection, a multi-select or a function argument absorbs it.
namespace keelson::jmespath {

// Reasons of errors. Kyverno's variable substitution and context defaults branch on the first.
inline constexpr std::string_view kUnknownKey = "UnknownKey";
inline constexpr std::string_view kSyntaxError = "SyntaxError";
inline constexpr std::string_view kLimitExceeded = "LimitExceeded";

inline constexpr std::size_t kMaxLength = 64U << 10U;
inline constexpr std::size_t kMaxNesting = 200;
inline constexpr std::size_t kMaxSteps = 20'000'000;
// The largest value that an expression may build, in bytes of JSON.
inline constexpr std::size_t kMaxWeight = 64U << 20U;

// The top level of a document whose members are worked out when they are first read.
// Used only by the thread that evaluates.
class Root {
 public:
  virtual ~Root() = default;
  // nullptr when there is no such name. The value must stay in place until the evaluation ends.
  // An error ends the evaluation, unless its reason is kUnknownKey and something absorbs it.
  virtual Result<const Value*> find(std::string_view name) = 0;
  // The whole document, for the rare expression that reads `@` or `*` at the top level.
  virtual Result<Value> whole() = 0;
  // What the program's own functions get as Call::context.
  virtual const void* context() const { return nullptr; }
};

// What a parameter accepts; combine with `|`.
using Types = std::uint16_t;
inline constexpr Types kNull = 1, kBoolean = 2, kNumber = 4, kString = 8, kArray = 16, kObject = 32,
                       kNumberArray = 64, kStringArray = 128, kReference = 256, kAny = 63;

struct Call {
  std::string_view name;
  // Already checked against the function's parameters.
  std::span<const Value> arguments;
  // What Function::prepare made of a literal first argument, or nullptr.
  const void* prepared = nullptr;
  // Root::context(), or nullptr in an evaluation without a Root.
  const void* context = nullptr;
};

// A function beyond the standard ones. Any thread may call it.
struct Function {
  std::string_view name;
  std::vector<Types> parameters;
  Result<Value> (*call)(const Call&) = nullptr;
  // Runs once, while compiling, when the first argument is a literal: for regular expressions.
  std::shared_ptr<const void> (*prepare)(const Value& literal) = nullptr;
  // The type of the result, used only to print the function's signature.
  Types result = kAny;
  std::string_view summary = {};
  // The last parameter may be repeated.
  bool variadic = false;
};

// The functions of the JMESPath specification, by name.
std::span<const Function> standard_functions();
// Such as "abs(number) number".
std::string signature(const Function& function);

// JMESPath has one kind of number: a whole one becomes an integer, so that it prints as one.
Value number(double amount);
// JSON with <, >, & and the Unicode line separators escaped, as `to_string` and Kyverno write it.
std::string escape_as_go(std::string_view json);

struct Program;

// A compiled expression. Immutable and cheap to copy: any thread may evaluate it.
class Expression {
 public:
  // A path of keys from the top level, such as {"request", "object", "spec"}.
  using Path = std::vector<std::string>;

  // `functions` must outlive the expression. A syntax error has the reason kSyntaxError, and its
  // code() is the byte offset of the fault. As in Kyverno, an unknown function or a wrong number
  // of arguments is an error only when the call is evaluated; check() finds both in advance.
  static Result<Expression> compile(std::string_view text,
                                    std::span<const Function> functions = {});

  // The same, and `$name` is a variable.
  static Result<Expression> compile_with_variables(std::string_view text,
                                                   std::span<const Function> functions = {});

  // The steps that it takes are added to `steps`, for a limit that spans many evaluations.
  Result<Value> evaluate(const Value& document, std::size_t* steps = nullptr) const;
  Result<Value> evaluate(Root& root, std::size_t* steps = nullptr) const;
  // `variables` is asked for each variable by its name, with the dollar sign.
  Result<Value> evaluate(const Value& document, Root& variables, std::size_t* steps) const;

  // The first call that is bound to fail, if there is one.
  Result<> check() const;
  // The paths of the document that the expression may read, each with all that is below it. An
  // empty path is the whole document.
  std::vector<Path> reads() const;
  const std::string& text() const;
  // The syntax tree, a node to a line.
  std::string describe() const;
  // The outermost node of that tree, such as "OrExpression", or the name of the function it calls.
  std::string_view operation() const;
  // The children of that node, as expressions that have no text.
  std::vector<Expression> operands() const;

 private:
  explicit Expression(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const Program> program_;
};

}  // namespace keelson::jmespath
