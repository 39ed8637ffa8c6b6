#include "keelson/command/terminal.h"

#include <fmt/core.h>

#include <algorithm>

namespace keelson {

std::string printable_line(std::string line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    const auto byte = static_cast<unsigned char>(line[i]);
    if (byte < ' ' || byte == 0x7f) line[i] = ' ';
    // U+0080 to U+009F are control characters too.
    if (i > 0 && line[i - 1] == '\xc2' && byte >= 0x80 && byte < 0xa0) line[i - 1] = line[i] = ' ';
  }
  return line;
}

std::string format_columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:{}}", row[i], widths[i] + 3);
    line.erase(line.find_last_not_of(' ') + 1);
    text += printable_line(std::move(line)) + "\n";
  }
  return text;
}

}  // namespace keelson
