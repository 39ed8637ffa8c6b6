#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// A part of a document that knows where it is, for errors such as "spec.rules[0].name: ...".
class Field {
 public:
  explicit Field(Value value, std::string path = {})
      : value_(std::move(value)), path_(std::move(path)) {}

  const Value& value() const { return value_; }
  const std::string& path() const { return path_; }
  explicit operator bool() const { return !value_.is_null(); }
  std::string text() const { return std::string(value_.as_string()); }
  // The items of a list of strings.
  std::vector<std::string> texts() const;

  // Another value in the same place.
  Field holding(Value value) const { return Field(std::move(value), path_); }
  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;

  Error fault(std::string_view problem, std::string_view reason = {}) const;
  // Returns the result, with this field's path in front of its error if it has one.
  template <class T>
  Result<T> blame(Result<T> result) const {
    if (result) return result;
    return fault(result.error().message(), result.error().reason());
  }

 private:
  Value value_;
  std::string path_;
};

// The keys and indices that lead to the field which an error begins with.
std::vector<std::string> fault_path(const Error& error);

// The fields that a map may have, as "name:text! kinds:[text] labels:{text} order:Up|Down +other".
// A type is text, flag, number, map, any, unsupported, a list or map of some type, words separated
// by bars, or the name of a shape; "[a]/b" is the first for a list and else the second. "!"
// requires a field, "+other" takes in those of a shape, and "..." tolerates unknown ones.
struct Shape {
  std::string_view name;
  std::string_view fields;
};

// The types of a shape's fields, by name.
using FieldTypes = std::map<std::string_view, std::string_view>;
FieldTypes fields_of(std::string_view shape, std::span<const Shape> shapes);

// Refuses unknown fields and wrong types, so that what reads the field afterwards need not.
// The fields that it tolerated go to `ignored`.
Result<> check_shape(const Field& field, std::string_view type, std::span<const Shape> shapes,
                     std::vector<Error>* ignored = nullptr);

// The value as Go reads it into a struct: the case of a field's name does not count, and a number
// or a boolean may stand for text.
Value respelled(const Value& value, std::string_view type, std::span<const Shape> shapes);

// Compiles each item of a list.
template <class T, class Compile>
Result<std::vector<T>> compile_each(const Field& list, Compile compile) {
  std::vector<T> compiled;
  for (const Field& item : list.items()) {
    KEELSON_TRY(T one, compile(item));
    compiled.push_back(std::move(one));
  }
  return compiled;
}

}  // namespace keelson::policy
