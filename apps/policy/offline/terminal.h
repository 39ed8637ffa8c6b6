#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace keelson::policy {

void print(std::string_view text, std::FILE* stream = stdout);

// Replaces control characters, except line breaks and tabs, with "?", so that text from an object
// cannot send commands to a terminal.
std::string printable(std::string_view text);

// The first row is the heading.
using Table = std::vector<std::vector<std::string>>;

// With `colour`, the column RESULT is green, red or yellow.
std::string draw_table(const Table& table, bool colour);
std::string markdown_table(const Table& table);

// Standard output is a terminal, and NO_COLOR is not set.
bool wants_colour();

}  // namespace keelson::policy
