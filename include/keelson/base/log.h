#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

// One line a record, on standard error. Any thread. Messages and fields are escaped, so users'
// text cannot forge a line; keeping Secrets out of them is the caller's job.
namespace keelson::log {

enum class Level : std::uint8_t { debug, info, warning, error };
enum class Format : std::uint8_t { plain, json };

struct Field {
  std::string_view name;
  std::string_view value;
};
using Fields = std::initializer_list<Field>;

void configure(Level least, Format format);
bool enabled(Level level);
void write(Level level, std::string_view message, Fields fields);

inline void debug(std::string_view message, Fields fields = {}) {
  write(Level::debug, message, fields);
}
inline void info(std::string_view message, Fields fields = {}) {
  write(Level::info, message, fields);
}
inline void warning(std::string_view message, Fields fields = {}) {
  write(Level::warning, message, fields);
}
inline void error(std::string_view message, Fields fields = {}) {
  write(Level::error, message, fields);
}

}  // namespace keelson::log
