#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace keelson {

struct Member;

// A JSON value. Immutable: any thread may read or copy it, a copy is O(1), and with() gives a new
// value that shares everything it did not change.
//
// Reading never fails: what is missing reads as null, and null as an empty string, array or map. A
// reference or a string_view into a Value is valid until that Value is moved or destroyed, since a
// short string is stored inside the Value itself.
class Value {
 public:
  enum class Kind : std::uint8_t { null, boolean, integer, real, string, array, map };
  using Path = std::initializer_list<std::string_view>;

  constexpr Value() = default;
  constexpr Value(std::nullptr_t) {}
  template <std::integral T>
  Value(T number) : tag_(std::same_as<T, bool> ? Tag::boolean : Tag::integer) {
    store(static_cast<std::int64_t>(number));
  }
  Value(double number) : tag_(Tag::real) { store(number); }
  Value(std::string_view text);
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}

  static Value array(std::initializer_list<Value> items = {});
  static Value array(std::vector<Value> items);
  // Members may come in any order; of two with one key, the last wins.
  static Value map(std::initializer_list<Member> members = {});
  static Value map(std::vector<Member> members);
  // Like array() and map(), but these move the elements out of the caller's buffer, which can then
  // be reused.
  static Value take_array(std::span<Value> items);
  static Value take_map(std::span<Member> members);

  Value(const Value& other) : bytes_(other.bytes_), length_(other.length_), tag_(other.tag_) {
    if (has_node()) node()->references.fetch_add(1, std::memory_order_relaxed);
  }
  Value(Value&& other) noexcept
      : bytes_(other.bytes_), length_(other.length_), tag_(std::exchange(other.tag_, Tag::null)) {}
  Value& operator=(Value other) & noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(length_, other.length_);
    std::swap(tag_, other.tag_);
    return *this;
  }
  ~Value() {
    if (has_node()) release();
  }

  Kind kind() const { return tag_ == Tag::short_string ? Kind::string : static_cast<Kind>(tag_); }
  bool is_null() const { return tag_ == Tag::null; }
  bool is_bool() const { return tag_ == Tag::boolean; }
  bool is_integer() const { return tag_ == Tag::integer; }
  bool is_real() const { return tag_ == Tag::real; }
  bool is_number() const { return is_integer() || is_real(); }
  bool is_string() const { return tag_ == Tag::short_string || tag_ == Tag::long_string; }
  bool is_array() const { return tag_ == Tag::array; }
  bool is_map() const { return tag_ == Tag::map; }

  bool as_bool(bool otherwise = false) const {
    return is_bool() ? load<std::int64_t>() != 0 : otherwise;
  }
  // A real is converted when it is a whole number in range. Anything else gives `otherwise`.
  std::int64_t as_integer(std::int64_t otherwise = 0) const;
  double as_real(double otherwise = 0) const;
  std::string_view as_string() const {
    if (tag_ == Tag::short_string) return {bytes_.data(), length_};
    if (tag_ == Tag::long_string) return {contents<char>(), node()->size};
    return {};
  }
  std::span<const Value> items() const {
    return is_array() ? std::span(contents<Value>(), node()->size) : std::span<const Value>();
  }
  // In the byte order of their keys.
  std::span<const Member> members() const;
  // The number of items or members, or 0 for anything but an array or a map.
  std::size_t size() const { return is_array() || is_map() ? node()->size : 0; }

  // Returns nullptr for a missing key, which tells it apart from a key whose value is null.
  const Value* find(std::string_view key) const;
  bool contains(std::string_view key) const { return find(key) != nullptr; }
  const Value& operator[](std::string_view key) const;
  const Value& operator[](std::size_t index) const;
  const Value& at(Path path) const;

  // Returns a copy with the key set. Along a path, any value that is not a map is replaced by one.
  [[nodiscard]] Value with(std::string_view key, Value value) const;
  [[nodiscard]] Value with(Path path, Value value) const;
  [[nodiscard]] Value without(std::string_view key) const;
  [[nodiscard]] Value without(Path path) const;
  // This copies the array, so it is O(size). To add many items, collect them in a vector instead.
  [[nodiscard]] Value appended(Value item) const;

  // Both are O(1), so that limits are cheap to check. Because values share their parts, a little
  // memory can stand for a huge document. weight() is roughly that document's length as JSON.
  std::size_t depth() const { return has_node() ? node()->depth : 0; }
  std::size_t weight() const { return has_node() ? node()->weight : length_ + 4U; }

  // True when both are one shared node: a shortcut for equality and diffs.
  bool shares_node_with(const Value& other) const {
    return has_node() && other.has_node() && node() == other.node();
  }
  // Deep. Numbers compare by value, so 1 equals 1.0.
  friend bool operator==(const Value& left, const Value& right);

 private:
  enum class Tag : std::uint8_t {
    null,
    boolean,
    integer,
    real,
    long_string,
    array,
    map,
    short_string
  };
  // Followed in memory by its bytes, items or members.
  struct Node {
    std::atomic<std::uint32_t> references;
    std::uint32_t size;
    std::uint32_t weight;
    std::uint32_t depth;
  };

  Value(Tag tag, std::size_t size, std::size_t element_bytes);
  static Value take_sorted_map(std::span<Member> members);
  void release() noexcept;

  bool has_node() const { return tag_ >= Tag::long_string && tag_ <= Tag::map; }
  Node* node() const { return static_cast<Node*>(load<void*>()); }
  template <class T>
  T* contents() const {
    return reinterpret_cast<T*>(node() + 1);
  }
  template <class T>
  T load() const {
    T result;
    std::memcpy(static_cast<void*>(&result), bytes_.data(), sizeof(T));
    return result;
  }
  template <class T>
  void store(T payload) {
    std::memcpy(bytes_.data(), static_cast<const void*>(&payload), sizeof(T));
  }

  alignas(8) std::array<char, 14> bytes_{};
  std::uint8_t length_ = 0;
  Tag tag_ = Tag::null;
};

// One entry of a map. The key is a string.
struct Member {
  Value key;
  Value value;

  std::string_view name() const { return key.as_string(); }
};

inline std::span<const Member> Value::members() const {
  return is_map() ? std::span<const Member>(contents<Member>(), node()->size)
                  : std::span<const Member>();
}

// "null", "boolean", "number", "string", "array" or "object", for messages.
std::string_view type_name(const Value& value);

// As JSON.
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace keelson
