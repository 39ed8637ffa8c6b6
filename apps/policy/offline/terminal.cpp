#include "apps/policy/offline/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "keelson/expr/strings.h"

#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

// One long message should not widen every row.
constexpr std::size_t kMaxColumnWidth = 120;

std::string one_line(std::string_view text) { return replace_all(printable(text), "\n", " "); }

std::string coloured(const std::string& result) {
  const int code = result == "Pass" ? 32 : (result == "Fail" || result == "Error" ? 31 : 33);
  return fmt::format("\x1b[{}m{}\x1b[0m", code, result);
}

}  // namespace

void print(std::string_view text, std::FILE* stream) {
  // Standard output is flushed first, so that it and standard error appear in order.
  if (stream != stdout) static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t c = expr::take_character(text);
    const bool control = (c < ' ' && c != '\n' && c != '\t') || (c >= 0x7F && c < 0xA0);
    // U+FFFD stands for bytes that are not UTF-8, and XML forbids U+FFFE and U+FFFF.
    const bool invalid = c >= 0xFFFD && c <= 0xFFFF;
    safe += control || invalid ? "?" : before.substr(0, before.size() - text.size());
  }
  return safe;
}

std::string draw_table(const Table& table, bool colour) {
  const std::vector<std::string>& heading = table.front();
  std::vector<std::size_t> widths(heading.size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(expr::count_characters(row[i]), widths[i], kMaxColumnWidth);
    }
  }
  std::string rule = "│";
  for (const std::size_t width : widths) rule += fmt::format("{:─<{}}│", "", width + 2);
  rule += '\n';
  std::string text = rule;
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = one_line(row[i]);
      const bool tinted = colour && &row != &heading && heading[i] == "RESULT";
      const std::size_t padding = widths[i] - std::min(widths[i], expr::count_characters(cell));
      text.append("│ ").append(tinted ? coloured(cell) : cell).append(padding + 1, ' ');
    }
    text.append("│\n").append(&row == &heading ? rule : "");
  }
  return text + rule;
}

std::string markdown_table(const Table& table) {
  std::string text;
  for (const auto& row : table) {
    for (const std::string& cell : row) {
      text += "| " + replace_all(replace_all(one_line(cell), "|", "\\|"), "<", "&lt;") + " ";
    }
    text += "|\n";
    if (&row != &table.front()) continue;
    for (std::size_t i = 0; i < row.size(); ++i) text += "|----";
    text += "|\n";
  }
  return text;
}

bool wants_colour() { return isatty(STDOUT_FILENO) != 0 && secure_getenv("NO_COLOR") == nullptr; }

}  // namespace keelson::policy
