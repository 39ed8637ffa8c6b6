#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

// CEL's static type checker. It is apart from Program, which runs an expression whatever its types,
// so checking costs nothing at evaluation.
namespace keelson::cel {

// A static type, such as `int`, `list(string)`, `optional_type(dyn)` or `kubernetes.URL`.
struct Type {
  // `text` is the program's own, and must be well formed.
  static Type parse(std::string_view text);
  std::string text() const;
  friend bool operator==(const Type& left, const Type& right) = default;

  std::string name = "dyn";
  std::vector<Type> parameters;
};

// The types of one overload of a function.
struct Signature {
  std::vector<Type> parameters;
  Type result;
};

// What an expression may name, beside the functions of the language's own libraries.
struct Declarations {
  using Types = std::map<std::string, Type, std::less<>>;

  // Reads pairs such as "name string; labels map(string, string)".
  static Types parse_types(std::string_view text);
  // Adds signatures, one on each line:
  //
  //   .first|.last(list(A)) optional_type(A)
  //   math.abs($) $ for int uint double
  //
  // A member function's name begins with a dot, and its receiver is the first parameter. Bars
  // separate names that share the signature. A single capital letter stands for any one type, and
  // `$` for each of the types after "for" in turn.
  void add_functions(std::string_view lines);

  // Names may have dots.
  Types variables;
  // The fields of each object type, by the type's name.
  std::map<std::string, Types, std::less<>> objects;
  std::multimap<std::string, Signature, std::less<>> functions;
  // Allows Object{...}, Object.spec{...} and JSONPatch{...}.
  bool mutation_types = false;
  // Allows a list or map literal to mix types, which Kubernetes does not.
  bool mixed_literals = false;
};

// Gives the type of the expression, or its first fault in the form that Program::compile() uses.
// The reason is kLimitExceeded when the types are too involved to work out.
Result<Type> check_types(std::string_view text, const Declarations& declarations);

}  // namespace keelson::cel
