#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/time.h"
#include "keelson/expr/formats.h"
#include "keelson/value/value.h"

// The Common Expression Language, with the libraries that Kubernetes and Kyverno enable.
// Types are checked as an expression runs; names are checked when it compiles.
namespace keelson::cel {

// Reasons of errors. `||`, `&&`, all() and exists() can ignore an operand's error, unless it has
// one of these two reasons.
inline constexpr std::string_view kNotLoaded = "NotLoaded";
inline constexpr std::string_view kLimitExceeded = "LimitExceeded";

inline constexpr std::size_t kMaxLength = 128U << 10U;
inline constexpr std::size_t kMaxNesting = 250;
// The cost limit of one evaluation, including the lazy variables that it reads. A step costs 1, and
// so does each 16 bytes that a function reads or builds.
inline constexpr std::size_t kMaxCost = 20'000'000;
// The largest value that an expression may build, in bytes of JSON.
inline constexpr std::size_t kMaxWeight = 64U << 20U;

class Datum;

// A value of a library's own type, such as a URL. Immutable: any thread.
class Opaque {
 public:
  virtual ~Opaque() = default;
  // As parameters name it, such as "kubernetes.URL".
  virtual std::string_view type_name() const = 0;
  // `other` has the same type name.
  virtual bool equals(const Opaque& other) const { return this == &other; }
  // Roughly its size in bytes.
  virtual std::size_t weight() const { return 32; }
};

// A CEL value. JSON is held as the Value that it came in. Immutable and cheap to copy: any thread.
// As with Value, asking for another kind gives zero or nothing.
class Datum {
 public:
  // The first seven are JSON's, in the order of Value::Kind.
  enum class Kind : std::uint8_t {
    null,
    boolean,
    integer,
    real,
    string,
    list,
    map,
    unsigned_integer,
    bytes,
    timestamp,
    duration,
    type,
    optional,
    opaque
  };
  using Entry = std::pair<Datum, Datum>;

  Datum() = default;
  Datum(Value json) : json_(std::move(json)), kind_(static_cast<Kind>(json_.kind())) {}
  explicit Datum(std::shared_ptr<const Opaque> opaque)
      : box_(std::move(opaque)), kind_(Kind::opaque) {}

  static Datum unsigned_integer(std::uint64_t number);
  static Datum bytes(std::string_view bytes) { return {Kind::bytes, bytes}; }
  static Datum duration(Duration duration) { return {Kind::duration, duration.count()}; }
  static Datum type(std::string_view name) { return {Kind::type, name}; }
  static Datum none() { return {Kind::optional, nullptr}; }
  static Datum some(Datum value) {
    ++value.wrappings_;
    return value;
  }
  // Fails outside the years 1 to 9999.
  static Result<Datum> timestamp(const expr::Moment& moment);
  // These fail past the limits of weight and depth, and for a key that is repeated or of a type
  // that CEL does not allow.
  static Result<Datum> list(std::vector<Datum> items);
  static Result<Datum> map(std::vector<Entry> entries);

  Kind kind() const { return wrappings_ > 0 ? Kind::optional : kind_; }
  bool is(Kind wanted) const { return kind() == wanted; }
  // "int", "list", "google.protobuf.Duration", or an Opaque's.
  std::string_view type_name() const;

  bool as_bool() const { return is(Kind::boolean) && json_.as_bool(); }
  std::int64_t as_integer() const { return is(Kind::integer) ? json_.as_integer() : 0; }
  std::uint64_t as_unsigned() const;
  // Converts any of the three numeric types.
  double as_real() const;
  // The text of a string, bytes or a type. It is valid until this Datum is moved or destroyed.
  std::string_view as_string() const { return wrappings_ == 0 ? json_.as_string() : ""; }
  Duration as_duration() const { return Duration(is(Kind::duration) ? json_.as_integer() : 0); }
  expr::Moment as_timestamp() const;
  template <class T>
  const T* as_opaque() const {
    return is(Kind::opaque) ? dynamic_cast<const T*>(box_.get()) : nullptr;
  }
  // What an optional holds.
  bool has_value() const { return wrappings_ > 0; }
  Datum value() const;

  // Of a list or a map.
  std::size_t size() const;
  // A list's item or a map's value; null past the end. Maps are in the order of their keys.
  Datum at(std::size_t index) const;
  Datum key_at(std::size_t index) const;
  std::optional<Datum> find(const Datum& key) const;

  // The Value that this is, if it is plain JSON throughout.
  const Value* json() const { return kind() <= Kind::map && box_ == nullptr ? &json_ : nullptr; }
  // Bytes become base64, times and durations text, and an optional its value or null. It fails for
  // keys that are not strings, types, opaque values and numbers that JSON lacks.
  Result<Value> to_json() const;
  // Roughly its length as JSON, as Value::weight() gives it. O(1).
  std::size_t weight() const { return box_ ? box_->weight() : json_.weight(); }
  std::size_t depth() const;

  // CEL's `==`: deep, with numbers compared by value.
  friend bool operator==(const Datum& left, const Datum& right);

 private:
  class Collection;

  Datum(Kind kind, Value payload) : json_(std::move(payload)), kind_(kind) {}
  const Collection* collection() const;

  Value json_;
  // An opaque value, or a list or map that JSON cannot hold.
  std::shared_ptr<const Opaque> box_;
  std::int32_t nanoseconds_ = 0;
  // How many optionals the value is nested in.
  std::uint16_t wrappings_ = 0;
  Kind kind_ = Kind::null;
};

// What an evaluation runs against. Used only by the thread that evaluates.
class Activation {
 public:
  virtual ~Activation() = default;
  // By its index in Environment::variables; called at each read. A lazy variable evaluates its own
  // Program against this same Activation, and keeps the result.
  virtual Result<Datum> variable(std::size_t index) = 0;

 private:
  friend class Evaluator;
  std::size_t cost_ = 0;
  std::size_t nesting_ = 0;
};

struct Call {
  // The name of the Function that is being called.
  std::string_view name;
  // They have the declared types. A member function's receiver is the first.
  std::span<const Datum> arguments;
  // The one given to evaluate(): a host casts it back to its own type.
  Activation* activation = nullptr;

  const Datum& operator[](std::size_t index) const { return arguments[index]; }
  std::string_view text(std::size_t index) const { return arguments[index].as_string(); }
};

// One overload. The first that fits the arguments is called, and the host's come before the
// language's. Any thread may call it.
struct Function {
  // "image" or "resource.Get" for a global function, and ".registry" for a member function.
  std::string_view name;
  // The parameters' types, such as "string, map|null_type, dyn". Each may name several types, of
  // which at most one is an Opaque. "number" is any of the three numeric types, and "dyn" is any
  // type. If the last ends in "...", it may be repeated.
  std::string_view parameters;
  Result<Datum> (*call)(const Call&) = nullptr;
  // False when it reads the Activation or the clock, or has effects. Otherwise a call on
  // constants is made once, while compiling.
  bool pure = true;
};

// What an expression may name. It is needed only while compiling, but the texts of its functions
// must outlive the Program.
struct Environment {
  // Names may have dots, as "variables.replicas" does; the longest that fits is taken.
  std::vector<std::string> variables;
  std::vector<Function> functions;
  // Allows Object{...}, Object.spec{...} and JSONPatch{...}, which all make maps.
  bool mutation_types = false;
  // A namespace such as "com.example", in which variables are sought first.
  std::string container;
  // When false, an unknown name is an error only once it is evaluated.
  bool check_names = true;
};

struct Tree;

// A compiled expression. Immutable and cheap to copy: any thread may evaluate it.
class Program {
 public:
  // An error reads "<line>:<column>: <cause>", followed by that line and a caret. Its code() is the
  // byte offset of the fault.
  static Result<Program> compile(std::string_view text, const Environment& environment = {});

  Result<Datum> evaluate(Activation& activation) const;
  // With values in the order of Environment::variables.
  Result<Datum> evaluate(std::span<const Datum> variables = {}) const;

  // Whether it names the variable with this index.
  bool reads(std::size_t variable) const;
  const std::string& text() const;

 private:
  explicit Program(std::shared_ptr<const Tree> tree) : tree_(std::move(tree)) {}

  std::shared_ptr<const Tree> tree_;
};

}  // namespace keelson::cel
