#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "keelson/expr/cel.h"

#include "src/expr/cel/operators.h"

// The functions that every expression may call.
namespace keelson::cel {

inline constexpr std::string_view kIpType = "net.IP", kCidrType = "net.CIDR",
                                  kUrlType = "kubernetes.URL",
                                  kQuantityType = "kubernetes.Quantity",
                                  kVersionType = "kubernetes.Semver",
                                  kFormatType = "kubernetes.NamedFormat";
// A constant string given for a parameter of this type is compiled with the expression.
inline constexpr std::string_view kPatternType = "regex";

std::span<const Function> library();

std::span<const Function> conversion_functions();
std::span<const Function> optional_functions();
std::span<const Function> string_functions();
std::span<const Function> pattern_functions();
std::span<const Function> list_functions();
std::span<const Function> math_functions();
std::span<const Function> time_functions();
std::span<const Function> network_functions();
std::span<const Function> measure_functions();
std::span<const Function> named_format_functions();

Result<Datum> compile_pattern(std::string_view text, Activation& activation);
// 'text'.format([arguments]).
Result<Datum> format_text(const Call& call);
// The shortest decimal that reads back, never with an exponent.
std::string plain_decimal(double number);

// A library's plain value as an opaque one.
template <class T>
class Boxed final : public Opaque {
 public:
  Boxed(std::string_view type, T content, std::size_t weight)
      : type_(type), content_(std::move(content)), weight_(weight) {}

  std::string_view type_name() const override { return type_; }
  bool equals(const Opaque& other) const override {
    return content_ == static_cast<const Boxed&>(other).content_;
  }
  std::size_t weight() const override { return weight_; }
  const T& content() const { return content_; }

 private:
  std::string_view type_;
  T content_;
  std::size_t weight_;
};

template <class T>
Result<Datum> box(std::string_view type, T content, std::size_t extra_bytes = 0) {
  return Datum(std::shared_ptr<const Opaque>(
      std::make_shared<Boxed<T>>(type, std::move(content), sizeof(T) + extra_bytes)));
}

// The function's declared parameter type must guarantee that the datum holds a T.
template <class T>
const T& unbox(const Datum& datum) {
  return datum.as_opaque<Boxed<T>>()->content();
}

}  // namespace keelson::cel
