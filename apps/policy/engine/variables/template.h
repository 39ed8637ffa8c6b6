#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/expr/jmespath.h"
#include "keelson/value/value.h"

namespace keelson::policy {

class Variables;

// The reason of an error which says that untrusted text would have changed the URL or the
// expression around it.
inline constexpr std::string_view kUnsafeText = "UnsafeText";

// A string with {{ variables }}, which may nest. Immutable.
class Text {
 public:
  // Stands in shape() for each variable. UTF-8 has no such byte.
  static constexpr char kSlot = '\xff';

  // The value of one variable.
  struct Substitution {
    Value value;
    // It derives from the request or the cluster, and so may have been written by someone other
    // than the policy's author.
    bool untrusted = false;
  };
  // The consecutive parts of one text, which different people may have written.
  using Pieces = std::vector<Substitution>;
  // Appends a variable's value, or a piece of it, to the text so far.
  using Append = std::function<Result<>(std::string& text, const Substitution& substitution)>;

  Text() = default;
  // `path` tells errors where the text is.
  static Result<Text> compile(std::string_view text, std::string path = {});

  bool is_constant() const { return variables_.empty(); }
  // The text with kSlot for its outermost variables, and without the escapes.
  const std::string& shape() const { return shape_; }
  Result<Substitution> fill(std::size_t slot, Variables& variables) const;
  // Tells apart, in what fill() gave, the policy's own text from the rest.
  Pieces pieces_of(std::size_t slot, const Substitution& filled, Variables& variables) const;
  // The pieces of the whole text, if it renders as `wanted`.
  std::optional<Pieces> trace(std::string_view wanted, Variables& variables) const;

  // A text that is one variable and no more gives its value, of any type.
  Result<Value> render(Variables& variables) const;
  Result<std::string> render_string(Variables& variables, const Append& append = {}) const;

 private:
  struct Variable;

  static Result<Variable> compile_variable(std::string_view inside, std::vector<Variable> nested,
                                           const std::string& path);
  Result<bool> take_innermost();
  Result<Value> look_up(const Variable& variable, Variables& variables) const;

  std::string shape_;
  std::vector<Variable> variables_;
  std::string path_;
};

struct Text::Variable {
  Text inside;
  // Compiled beforehand, unless other variables are nested in it.
  std::optional<jmespath::Expression> expression;
  // {{- x }} leaves alone the variables in its value.
  bool shallow = false;
};

// A string as it is, and anything else as JSON.
std::string as_text(const Value& value);

// A document with variables in its strings and keys. Immutable.
class Template {
 public:
  Template() = default;
  // Also resolves $(references). {{ @ }} is the same place in the variable named `self`.
  static Result<Template> compile(const Value& document, std::string_view self = "request.object");
  // For the value of a variable, where only variables count.
  static Result<Template> compile_plain(const Value& document, const std::string& path = {});

  bool is_constant() const { return !text_ && parts_.empty(); }
  // The whole document, when the template has no variables.
  const Value& constant() const { return constant_; }
  Result<Value> render(Variables& variables) const;
  // The pieces of a string in the document that renders as `wanted`, if there is one.
  std::optional<Text::Pieces> trace(std::string_view wanted, Variables& variables) const;

 private:
  Value constant_;
  std::optional<Text> text_;
  // A list's items, or a map's keys and values in turn. `constant_` tells which.
  std::vector<Template> parts_;
};

// A JMESPath expression without braces, as in `list` and `jmesPath`. It may hold variables.
class JmesPath {
 public:
  JmesPath() = default;
  static Result<JmesPath> compile(std::string_view text);

  bool is_empty() const { return text_.shape().empty(); }
  // Evaluates it against the variables.
  Result<Value> evaluate(Variables& variables) const;
  // Evaluates it against a document. An empty expression gives the document itself.
  Result<Value> search(const Value& document, Variables& variables) const;
  // With its variables filled in.
  Result<jmespath::Expression> expression(Variables& variables) const;
  // The pieces of `wanted`, which evaluate() gave, if the policy wrote any of them.
  std::optional<Text::Pieces> trace(std::string_view wanted, Variables& variables) const;

 private:
  Text text_;
  std::optional<jmespath::Expression> compiled_;
};

}  // namespace keelson::policy
