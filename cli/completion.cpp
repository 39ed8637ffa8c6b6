#include "cli/completion.h"

#include "keelson/base/text.h"

namespace keelson::cli {
namespace {

// What may follow one command, such as "keelson policy apply".
struct Choices {
  std::string path;
  std::vector<std::string> commands;
  std::vector<std::string> flags;
};

void collect_choices(const Command& command, const Choices& parent, std::vector<Choices>& all) {
  Choices choices{.path = parent.path.empty() ? command.name : parent.path + " " + command.name,
                  .flags = parent.flags};
  for (const Flag& flag : command.flags) choices.flags.push_back("--" + flag.name);
  for (const Command& child : command.subcommands) choices.commands.push_back(child.name);
  all.push_back(choices);
  // As in help, a command that runs by itself keeps its flags from its subcommands.
  if (command.run) choices.flags = parent.flags;
  for (const Command& child : command.subcommands) collect_choices(child, choices, all);
}

// Sets `commands` and `flags` from the words that are its arguments, in bash and zsh alike.
std::string lookup_function(const std::vector<Choices>& all) {
  std::string script = R"(_keelson_choices() {
  local word at=keelson
  for word in "" "$@"; do
    [[ -z $word || " $commands " == *" $word "* ]] || continue
    at=$at${word:+ $word}
    case $at in
)";
  for (const Choices& choices : all) {
    script += fmt::format("      '{}') commands='{}' flags='{}' ;;\n", choices.path,
                          join(choices.commands, " "), join(choices.flags, " "));
  }
  return script + "    esac\n  done\n}\n";
}

constexpr std::string_view kBash = R"(_keelson() {
  local commands flags word=${COMP_WORDS[COMP_CWORD]}
  _keelson_choices "${COMP_WORDS[@]:1:COMP_CWORD-1}"
  [[ $word == -* ]] && commands=$flags
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
}
complete -o default -F _keelson keelson
)";

constexpr std::string_view kZsh = R"(_keelson() {
  local -h commands flags
  _keelson_choices "${(@)words[2,CURRENT-1]}"
  [[ $PREFIX == -* ]] && commands=$flags
  compadd -- ${=commands} || _files
}
if [[ $funcstack[1] == _keelson ]]; then _keelson; else compdef _keelson keelson; fi
)";

std::string fish_script(const std::vector<Choices>& all) {
  std::string script = R"(function __keelson_at
    set -l at keelson
    for word in (commandline -opc)[2..-1]
        contains -- "$at $word")";
  for (const Choices& choices : all) script += fmt::format(" '{}'", choices.path);
  script += "\n        and set at \"$at $word\"\n    end\n    test \"$at\" = \"$argv\"\nend\n";
  for (const Choices& choices : all) {
    const std::string rule = fmt::format("complete -c keelson -n '__keelson_at {}'", choices.path);
    if (!choices.commands.empty())
      script += fmt::format("{} -f -a '{}'\n", rule, join(choices.commands, " "));
    for (const std::string& flag : choices.flags)
      script += fmt::format("{} -l {}\n", rule, flag.substr(2));
  }
  return script;
}

}  // namespace

Result<std::string> completion_script(const Command& program, std::string_view shell) {
  std::vector<Choices> all;
  collect_choices(program, {.flags = {"--help"}}, all);
  all.front().flags.emplace_back("--version");
  if (shell == "bash") return lookup_function(all).append(kBash);
  if (shell == "zsh") return "#compdef keelson\n" + lookup_function(all).append(kZsh);
  if (shell == "fish") return fish_script(all);
  return fail("there are completions for bash, zsh and fish, but not for {}", quote(shell));
}

}  // namespace keelson::cli
