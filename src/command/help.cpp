#include "src/command/help.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson {
namespace {

constexpr std::size_t kPageWidth = 100;

struct HelpRow {
  std::string term;
  std::string meaning;
};

struct Shown {
  std::string_view type;
  // Empty when the default is the type's zero.
  std::string value;
};

struct Show {
  Shown operator()(const bool* value) const { return {"", *value ? "true" : ""}; }
  Shown operator()(const std::string* value) const {
    return {" string", value->empty() ? "" : quote(*value)};
  }
  Shown operator()(const std::int64_t* value) const {
    return {" number", *value == 0 ? "" : std::to_string(*value)};
  }
  Shown operator()(const Duration* value) const {
    return {" duration", *value == 0s ? "" : format_duration(*value)};
  }
  Shown operator()(const std::vector<std::string>* value) const {
    return {" strings", join(*value, ",")};
  }
};

// `line`, and then the words of `text` in a column that starts where `line` ends.
std::string wrapped(std::string line, std::string_view text) {
  const std::size_t margin = line.size();
  std::string lines;
  for (const std::string_view word : split(text, ' ')) {
    if (line.size() > margin && line.size() + 1 + word.size() > kPageWidth) {
      lines += std::exchange(line, std::string(margin, ' ')) + '\n';
    }
    line += fmt::format(" {}", word);
  }
  return lines + line + '\n';
}

std::string section(std::string_view title, const std::vector<HelpRow>& rows) {
  if (rows.empty()) return "";
  std::size_t width = 0;
  for (const HelpRow& row : rows) width = std::max(width, row.term.size());
  std::string text = fmt::format("\n{}:\n", title);
  for (const HelpRow& row : rows) {
    text += wrapped(fmt::format("  {:{}} ", row.term, width), row.meaning);
  }
  return text;
}

std::string examples_section(std::string_view examples) {
  if (examples.empty()) return "";
  std::string text = "\nExamples:\n";
  for (const std::string_view line : split(examples, '\n')) {
    text += fmt::format("{}{}\n", line.empty() || line.starts_with(' ') ? "" : "  ", line);
  }
  if (examples.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

std::string Flag::usage() const {
  const std::string letter = short_name == 0 ? "" : fmt::format("-{},", short_name);
  return fmt::format("{:4}--{}{}", letter, name, std::visit(Show(), target).type);
}

std::string Flag::help_with_default() const {
  const std::string value = std::visit(Show(), target).value;
  return value.empty() ? help : fmt::format("{} (default {})", help, value);
}

std::string help_page(const Invocation& invocation) {
  const Command& command = invocation.command();
  std::string page = command.summary + "\n\nUsage:\n";
  if (command.run) {
    page += fmt::format("  {} [flags]{}{}\n", invocation.name(),
                        command.arguments.empty() ? "" : " ", command.arguments);
  }
  if (!command.subcommands.empty()) page += fmt::format("  {} COMMAND\n", invocation.name());

  std::vector<HelpRow> commands;
  commands.reserve(command.subcommands.size());
  for (const Command& child : command.subcommands) commands.push_back({child.name, child.summary});
  std::vector<HelpRow> flags;
  for (const Flag* flag : invocation.listed_flags())
    flags.push_back({flag->usage(), flag->help_with_default()});
  flags.push_back({"-h, --help", "Show this page"});
  if (!command.version.empty()) flags.push_back({"    --version", "Show the version"});
  return page + section("Commands", commands) + section("Flags", flags) +
         examples_section(command.examples);
}

}  // namespace keelson
