#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace keelson {
namespace detail {

template <class T>
inline constexpr bool kBorrows =
    std::is_reference_v<T> ||
    (std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>);
template <class T>
inline constexpr bool kBorrows<std::reference_wrapper<T>> = true;
template <class T, std::size_t N>
inline constexpr bool kBorrows<std::span<T, N>> = true;
template <>
inline constexpr bool kBorrows<std::string_view> = true;
template <class T>
inline constexpr bool kBorrows<std::shared_ptr<T>> = !std::is_const_v<T>;
template <class T>
inline constexpr bool kBorrows<std::optional<T>> = kBorrows<T>;
template <class T>
inline constexpr bool kBorrows<std::vector<T>> = kBorrows<T>;

}  // namespace detail

// A type that is safe to send to another thread, because it gives no access to someone else's
// mutable state: it is not a pointer, a reference, a view, a shared_ptr to non-const, or marked
// `using OneLoop = void`. C++ cannot look inside a struct, so its author must keep its members
// Sendable too.
template <class T>
concept Sendable = !detail::kBorrows<std::remove_cv_t<T>> && !requires { typename T::OneLoop; };

// A plain function, or a lambda that captures nothing.
template <class F>
concept Stateless = std::is_empty_v<F> || std::is_function_v<std::remove_pointer_t<F>>;

template <class Signature>
class Pure;

// A function with no state of its own. Immutable: any thread. Settings, if any, are kept as a
// constant and passed as the last argument: Pure<int(int)>(add, 2) calls add(x, 2).
template <class R, class... Args>
class Pure<R(Args...)> {
 public:
  Pure() = default;

  template <Stateless F>
    requires std::is_invocable_r_v<R, const F&, Args...>
  Pure(F function) : call_(function), identity_(identity_of(function)) {}

  template <Stateless F, Sendable Settings>
    requires std::is_invocable_r_v<R, const F&, Args..., const Settings&>
  Pure(F function, Settings settings) {
    auto kept = std::make_shared<const Settings>(std::move(settings));
    identity_ = kept.get();
    call_ = [function, kept = std::move(kept)](Args... args) -> R {
      return function(std::forward<Args>(args)..., *kept);
    };
  }

  R operator()(Args... args) const { return call_(std::forward<Args>(args)...); }
  explicit operator bool() const { return static_cast<bool>(call_); }
  // True for the same function. One that has settings equals only its own copies.
  friend bool operator==(const Pure& left, const Pure& right) {
    return left.identity_ == right.identity_;
  }

 private:
  template <class F>
  static const void* identity_of(F function) {
    if constexpr (std::is_pointer_v<F>) return reinterpret_cast<const void*>(function);
    return &typeid(F);
  }

  std::function<R(Args...)> call_;
  const void* identity_ = nullptr;
};

}  // namespace keelson
