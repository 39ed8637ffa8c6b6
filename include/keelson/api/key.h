#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "keelson/value/value.h"

namespace keelson {

// An object's namespace and name. Immutable: any thread. Keys sort in the order in which the API
// server lists objects.
class Key {
 public:
  Key() = default;
  // `ns` is empty for a cluster-scoped object.
  Key(std::string_view ns, std::string_view name);

  std::string_view ns() const { return joined().substr(0, joined().find('/')); }
  std::string_view name() const { return joined().substr(joined().find('/') + 1); }
  // "namespace/name", or just "name".
  std::string_view text() const { return joined().substr(joined().starts_with('/') ? 1 : 0); }

  friend bool operator==(const Key& left, const Key& right) {
    return left.joined() == right.joined();
  }
  friend std::strong_ordering operator<=>(const Key& left, const Key& right) {
    return left.joined() <=> right.joined();
  }

 private:
  std::string_view joined() const { return joined_.as_string(); }

  Value joined_;
};

}  // namespace keelson

template <>
struct std::hash<keelson::Key> {
  std::size_t operator()(const keelson::Key& key) const {
    return std::hash<std::string_view>{}(key.text());
  }
};
