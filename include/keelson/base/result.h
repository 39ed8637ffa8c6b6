#pragma once

#include <fmt/core.h>

#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace keelson {

// Why something failed. Immutable: any thread.
class Error {
 public:
  // `reason` is a word for programs to branch on, such as a Status's "NotFound"; `code` is the
  // HTTP status when a server gave one.
  explicit Error(std::string message, std::string_view reason = {}, int code = 0);

  const std::string& message() const;
  std::string_view reason() const;
  int code() const;

  // The same error, reading "<context>: <message>".
  [[nodiscard]] Error within(std::string_view context) const;

 private:
  struct Detail;
  std::shared_ptr<const Detail> detail_;
};

template <class... Args>
[[nodiscard]] Error fail(fmt::format_string<Args...> format, Args&&... args) {
  return Error(fmt::format(format, std::forward<Args>(args)...));
}

// A value or an Error. Both convert to it, so a function just returns either.
template <class T = void>
class [[nodiscard]] Result : public std::expected<T, Error> {
 public:
  using std::expected<T, Error>::expected;
  Result(Error failure) : std::expected<T, Error>(std::unexpect, std::move(failure)) {}
};

// Ends the process. For broken invariants only, never for bad input.
[[noreturn]] void fatal(std::string_view message);

}  // namespace keelson

#define KEELSON_JOIN_NOW(a, b) a##b
#define KEELSON_JOIN(a, b) KEELSON_JOIN_NOW(a, b)
#define KEELSON_TRY_AS(leave, result, target, ...) \
  auto result = (__VA_ARGS__);                     \
  if (!result) leave std::move(result).error();    \
  target = *std::move(result)
#define KEELSON_CHECK_AS(leave, ...)                              \
  do {                                                            \
    if (auto keelson_checked = (__VA_ARGS__); !keelson_checked) { \
      leave std::move(keelson_checked).error();                   \
    }                                                             \
  } while (false)

// KEELSON_TRY(auto text, read_file(path)); declares `text`, or returns the error.
#define KEELSON_TRY(target, ...) \
  KEELSON_TRY_AS(return, KEELSON_JOIN(keelson_tried_, __LINE__), target, __VA_ARGS__)
// KEELSON_CHECK(write_file(path, text)); returns the error, if there is one.
#define KEELSON_CHECK(...) KEELSON_CHECK_AS(return, __VA_ARGS__)
// The same two inside a coroutine.
#define KEELSON_CO_TRY(target, ...) \
  KEELSON_TRY_AS(co_return, KEELSON_JOIN(keelson_tried_, __LINE__), target, __VA_ARGS__)
#define KEELSON_CO_CHECK(...) KEELSON_CHECK_AS(co_return, __VA_ARGS__)
