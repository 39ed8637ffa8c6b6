#include "src/command/parser.h"

#include <algorithm>

#include "keelson/base/edit_distance.h"
#include "keelson/base/text.h"

namespace keelson {
namespace {

// Stores one value in a flag's variable.
struct Assign {
  std::string_view text;
  bool split_at_commas = false;
  bool first_use = false;

  Result<> operator()(bool* target) const {
    const auto value = parse_boolean(text);
    if (!value) return fail("{} is neither true nor false", quote(text));
    *target = *value;
    return {};
  }
  Result<> operator()(std::string* target) const {
    *target = text;
    return {};
  }
  Result<> operator()(std::int64_t* target) const {
    const auto value = parse_integer(text);
    if (!value) return fail("{} is not a whole number that fits in 64 bits", quote(text));
    *target = *value;
    return {};
  }
  Result<> operator()(Duration* target) const {
    KEELSON_TRY(*target, parse_duration(text));
    return {};
  }
  Result<> operator()(std::vector<std::string>* target) const {
    if (first_use) target->clear();
    if (!split_at_commas) {
      target->emplace_back(text);
    } else if (!text.empty()) {
      for (const std::string_view item : split(text, ',')) target->emplace_back(item);
    }
    return {};
  }
};

// "; did you mean ...?" when one of `names` is within a typo or two of `typed`.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const auto distance = [&](std::string_view name) { return edit_distance(typed, name); };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > 2) return "";
  return fmt::format("; did you mean {}?", *nearest);
}

bool is_boolean(const Flag& flag) { return std::holds_alternative<bool*>(flag.target); }

std::string_view without_dashes(std::string_view word) {
  return word.substr(word.starts_with("--") ? 2 : 1);
}

std::string_view before_value(std::string_view word) { return word.substr(0, word.find('=')); }

}  // namespace

std::string Invocation::name() const {
  std::vector<std::string> names(path.size());
  std::ranges::transform(path, names.begin(), &Command::name);
  return join(names, " ");
}

std::vector<const Flag*> Invocation::flags() const {
  std::vector<const Flag*> all;
  for (std::size_t level = path.size(); level > 0; --level) {
    for (const Flag& flag : path[level - 1]->flags) all.push_back(&flag);
  }
  return all;
}

std::vector<const Flag*> Invocation::listed_flags() const {
  Invocation listed = *this;
  std::erase_if(listed.path, [&](const Command* each) { return each != path.back() && each->run; });
  return listed.flags();
}

Result<> CommandLineParser::parse() {
  bool flags_ended = false;
  while (!words_.empty()) {
    const std::string_view word = next_word();
    if (flags_ended || word.size() < 2 || !word.starts_with('-')) {
      KEELSON_CHECK(read_argument(word));
    } else if (word == "--") {
      flags_ended = true;
    } else {
      KEELSON_CHECK(read_flag(word));
    }
  }
  return {};
}

std::string_view CommandLineParser::next_word() {
  const std::string_view word = words_.front();
  words_ = words_.subspan(1);
  return word;
}

Result<> CommandLineParser::read_argument(std::string_view word) {
  const Command& command = invocation_.command();
  const std::vector<Command>& choices = command.subcommands;
  const auto chosen = std::ranges::find(choices, word, &Command::name);
  if (chosen != choices.end() && invocation_.arguments.empty()) {
    invocation_.path.push_back(&*chosen);
  } else if (!command.arguments.empty()) {
    invocation_.arguments.emplace_back(word);
  } else if (choices.empty()) {
    return fail("unexpected argument {}{}", quote(word),
                parse_boolean(word) ? "; a boolean flag takes its value after '='" : "");
  } else if (word == "help") {
    invocation_.wants_help = true;
  } else {
    std::vector<std::string> names(choices.size());
    std::ranges::transform(choices, names.begin(), &Command::name);
    return fail("unknown command {}{}", quote(word), suggestion(word, names));
  }
  return {};
}

Result<> CommandLineParser::read_flag(std::string_view word) {
  const std::string_view name = before_value(without_dashes(word));
  for (const Flag* flag : invocation_.flags()) {
    if (flag->name == name) return read_value(*flag, without_dashes(word).substr(name.size()));
  }
  if (read_built_in_flag(without_dashes(word))) return {};
  if (word.starts_with("--")) return unknown_flag(word);
  return read_short_flags(word);
}

bool CommandLineParser::read_built_in_flag(std::string_view name) {
  const bool help = name == "help" || name == "h";
  const bool version = name == "version" && !invocation_.path.front()->version.empty();
  invocation_.wants_help |= help;
  invocation_.wants_version |= version;
  return help || version;
}

// Several boolean flags may share one word, and the word's last flag may have a value: -tojson is
// -t -o json.
Result<> CommandLineParser::read_short_flags(std::string_view word) {
  const std::vector<const Flag*> flags = invocation_.flags();
  for (std::size_t i = 1; i < word.size(); ++i) {
    const auto found = std::ranges::find(flags, word[i], &Flag::short_name);
    if (found == flags.end()) return unknown_flag(word);
    const std::string_view rest = word.substr(i + 1);
    if (!is_boolean(**found) || rest.starts_with('=')) return read_value(**found, rest);
    KEELSON_CHECK(read_value(**found, ""));
  }
  return {};
}

Result<> CommandLineParser::read_value(const Flag& flag, std::string_view attached) {
  std::string_view text = "true";
  if (!attached.empty()) {
    text = attached.substr(attached.starts_with('=') ? 1 : 0);
  } else if (!is_boolean(flag)) {
    if (words_.empty()) return fail("--{} needs a value", flag.name);
    text = next_word();
  }
  const bool first_use = seen_.insert(flag.target).second;
  const Result<> assigned = std::visit(Assign{text, flag.split_at_commas, first_use}, flag.target);
  if (!assigned) return assigned.error().within("--" + flag.name);
  return {};
}

// The message leaves out the flag's value, which may be a token.
Error CommandLineParser::unknown_flag(std::string_view word) const {
  std::vector<std::string> names;
  for (const Flag* flag : invocation_.flags()) names.push_back("--" + flag->name);
  return fail("unknown flag {}{}", quote(before_value(word)),
              suggestion(fmt::format("--{}", before_value(without_dashes(word))), names));
}

}  // namespace keelson
