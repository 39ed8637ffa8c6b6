#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

#include "keelson/api/object.h"
#include "keelson/api/resource.h"
#include "keelson/value/value.h"

// What the generated headers of this folder are made of. They give each type of the built-in APIs
// an accessor, with a method for each field, so that a mistyped field does not compile:
//
//   const types::apps_v1::ReplicaSet set(object);
//   const std::int64_t wanted = set.spec().replicas(1);  // 1 if the field is missing.
//   for (auto container : set.spec().template_().spec().containers()) use(container.image());
//
// An accessor is a pointer into the object, as a std::string_view is into a string. It, and all
// that it returns, is for any thread and lasts as long as any copy of the Object does. None can be
// made from a temporary Object or Value.

#if __has_cpp_attribute(clang::lifetimebound)
#define KEELSON_LIFETIME_BOUND [[clang::lifetimebound]]
#else
#define KEELSON_LIFETIME_BOUND
#endif

namespace keelson::types {

// The base of every accessor. A field that is missing, null or of another type reads as empty.
class Accessor {
 public:
  // All of it as JSON. In a type that has a field named "value", such as EnvVar, value() reads that
  // field instead, as anyone would expect. value_of() gives the JSON of every type.
  const Value& value() const { return *value_; }
  friend const Value& value_of(Accessor accessor) { return *accessor.value_; }

  // Tells a missing field from `{}`.
  bool exists() const { return !value_->is_null(); }

 protected:
  explicit Accessor(const Value* value) : value_(value) {}

  // These take a `const char*`, which compiles faster than a conversion in each of their callers.
  const Value& member(const char* key) const { return (*value_)[std::string_view(key)]; }
  bool has_member(const char* key) const { return !member(key).is_null(); }
  std::string_view string_member(const char* key, std::string_view otherwise) const {
    const Value& found = member(key);
    return found.is_string() ? found.as_string() : otherwise;
  }

 private:
  const Value* value_;
};

// A list whose items read as T: an accessor, a string, a number or a Value. It lasts as an accessor
// does, and its iterators outlive it.
template <class T>
class List {
 public:
  class iterator;

  explicit List(const Value& value KEELSON_LIFETIME_BOUND) : value_(&value) {}
  explicit List(const Value&&) = delete;

  iterator begin() const { return iterator(value_->items().data()); }
  iterator end() const { return iterator(value_->items().data() + size()); }
  std::size_t size() const { return value_->items().size(); }
  bool empty() const { return size() == 0; }
  // An index past the end reads as an empty item.
  decltype(auto) operator[](std::size_t index) const { return *iterator(&(*value_)[index]); }

  const Value& value() const { return *value_; }
  // Tells a missing list from `[]`.
  bool exists() const { return !value_->is_null(); }

 private:
  const Value* value_;
};

template <class T>
class List<T>::iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;
  using iterator_category = std::input_iterator_tag;
  using iterator_concept = std::forward_iterator_tag;

  iterator() = default;
  explicit iterator(const Value* item) : item_(item) {}

  decltype(auto) operator*() const {
    if constexpr (std::same_as<T, Value>) {
      return *item_;
    } else if constexpr (std::same_as<T, std::string_view>) {
      return item_->as_string();
    } else if constexpr (std::same_as<T, std::int64_t>) {
      return item_->as_integer();
    } else {
      return T(*item_);
    }
  }
  iterator& operator++() {
    ++item_;
    return *this;
  }
  iterator operator++(int) { return iterator(item_++); }
  bool operator==(const iterator&) const = default;

 private:
  const Value* item_ = nullptr;
};

}  // namespace keelson::types

template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<keelson::types::List<T>> = true;

// The macros are for the generated headers only, and may change.

#define KEELSON_ACCESSOR_TYPE(Type)                                            \
  explicit Type(const Value& json KEELSON_LIFETIME_BOUND) : Accessor(&json) {} \
  explicit Type(const Value&&) = delete;

// The kind is not checked, since a cache's projection may have left it out.
#define KEELSON_ACCESSOR_KIND(Type)                                                         \
  KEELSON_ACCESSOR_TYPE(Type)                                                               \
  explicit Type(const Object& object KEELSON_LIFETIME_BOUND) : Accessor(&object.value()) {} \
  explicit Type(const Object&&) = delete;

#define KEELSON_FIELD(name, key, Type) \
  Type name() const { return Type(member(key)); }

#define KEELSON_FIELD_VALUE(name, key) \
  const Value& name() const { return member(key); }

#define KEELSON_FIELD_STRING(name, key)                                                 \
  std::string_view name(std::string_view otherwise KEELSON_LIFETIME_BOUND = {}) const { \
    return string_member(key, otherwise);                                               \
  }                                                                                     \
  bool has_##name() const { return has_member(key); }

#define KEELSON_FIELD_SCALAR(name, key, Type, read)                            \
  Type name(Type otherwise = {}) const { return member(key).read(otherwise); } \
  bool has_##name() const { return has_member(key); }

#define KEELSON_FIELD_INTEGER(name, key) KEELSON_FIELD_SCALAR(name, key, std::int64_t, as_integer)
#define KEELSON_FIELD_REAL(name, key) KEELSON_FIELD_SCALAR(name, key, double, as_real)
#define KEELSON_FIELD_BOOL(name, key) KEELSON_FIELD_SCALAR(name, key, bool, as_bool)
