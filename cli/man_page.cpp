#include "cli/man_page.h"

#include "keelson/base/text.h"

namespace keelson::cli {
namespace {

// One line that roff takes as text.
std::string roff_line(std::string_view text) {
  std::string line = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    if (letter == '\\') {
      line += "\\e";
    } else if (letter == '-' || letter == '\'') {
      line += letter == '-' ? "\\-" : "\\(aq";
    } else {
      line += letter;
    }
  }
  return line + '\n';
}

std::string sections_of(const Command& command, const std::string& path) {
  std::string text;
  if (command.run || !command.flags.empty()) {
    text +=
        ".SS " + roff_line(trim(path + " " + command.arguments)) + roff_line(command.summary + ".");
  }
  for (const Flag& flag : command.flags) {
    text += ".TP\n.B " + roff_line(trim(flag.usage())) + roff_line(flag.help_with_default());
  }
  if (!command.examples.empty()) {
    text += ".PP\n.EX\n";
    for (const std::string_view line : split(trim(command.examples), '\n'))
      text += roff_line(trim(line));
    text += ".EE\n";
  }
  for (const Command& child : command.subcommands)
    text += sections_of(child, path + " " + child.name);
  return text;
}

}  // namespace

std::string man_page(const Command& program) {
  std::string commands;
  for (const Command& child : program.subcommands)
    commands += sections_of(child, "keelson " + child.name);
  return fmt::format(R"(.TH KEELSON 1 "" "{}"
.SH NAME
keelson \- {}.SH SYNOPSIS
.B keelson
.I COMMAND
[flags] [arguments]
.SH DESCRIPTION
A flag takes one dash or two, and its value after a space or an equals sign.
A boolean takes a value only after an equals sign.
Durations are written as 1h30m.
.SH COMMANDS
{}.SH EXIT STATUS
0 on success, and after a graceful stop on SIGTERM or SIGINT.
1 when the work fails or a policy does.
2 for a command line that cannot be read.
.SH ENVIRONMENT
.TP
.B KUBECONFIG
The kubeconfig files to read when no flag names one.
.TP
.BR HTTPS_PROXY ", " NO_PROXY
The outbound proxy, unless the kubeconfig names one.
.SH SEE ALSO
.BR kubectl (1),
and the manual in /usr/share/doc/keelson.
)",
                     program.version, roff_line(program.summary), commands);
}

}  // namespace keelson::cli
