#include "keelson/base/log.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <string>

#include "keelson/base/text.h"
#include "keelson/base/time.h"

namespace keelson::log {
namespace {

struct Settings {
  Level least = Level::info;
  Format format = Format::plain;
};

std::atomic<Settings>& settings() {
  static std::atomic<Settings> current{Settings{}};
  return current;
}

bool needs_quotes(std::string_view text) {
  return text.empty() || std::ranges::any_of(text, [](unsigned char byte) {
           return byte <= ' ' || byte >= 0x7F || byte == '"' || byte == '=' || byte == '\\';
         });
}

void append_field(std::string& line, Format format, Field field) {
  if (format == Format::json) {
    line += line.empty() ? '{' : ',';
    append_quoted(line, field.name);
    line += ':';
    append_quoted(line, field.value);
    return;
  }
  if (!line.empty()) line += ' ';
  line.append(field.name).append("=");
  if (needs_quotes(field.value)) {
    append_quoted(line, field.value);
  } else {
    line += field.value;
  }
}

}  // namespace

void configure(Level least, Format format) { settings().store({.least = least, .format = format}); }

bool enabled(Level level) { return level >= settings().load(std::memory_order_relaxed).least; }

void write(Level level, std::string_view message, Fields fields) {
  if (!enabled(level)) return;
  constexpr std::array<std::string_view, 4> kLevels{"debug", "info", "warning", "error"};
  const Format format = settings().load().format;
  std::string line;
  append_field(line, format, {"time", format_timestamp(std::chrono::system_clock::now(), 3)});
  append_field(line, format, {"level", kLevels.at(static_cast<std::size_t>(level))});
  append_field(line, format, {"msg", message});
  for (const Field& field : fields) append_field(line, format, field);
  line += format == Format::json ? "}\n" : "\n";
  // stdio locks the stream for each call, so one call keeps the lines of different threads apart.
  // If it fails, there is nowhere to report that.
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));
}

}  // namespace keelson::log
