#include "src/value/yaml_events.h"

#include <algorithm>
#include <string>

namespace keelson {
namespace {

// libyaml compares each %TAG directive with all before it, before giving any event.
bool has_too_many_directives(std::string_view text) {
  constexpr std::string_view kDirective = "%TAG";
  int count = 0;
  for (std::size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    const bool starts_line = at == 0 || text[at - 1] == '\n' || text[at - 1] == '\r';
    if (starts_line && text.substr(at).starts_with(kDirective) && ++count > 100) return true;
  }
  return false;
}

// kubectl's parser reads these, so the user may not believe that anything is wrong with the file.
std::string_view advice_for(std::string_view problem, std::string_view context) {
  if (problem == "found unexpected ':'") {
    return R"(; inside [] or {}, quote a value that ends with a colon, as in ["fd00::"], )"
           "or put a space after the colon of a key";
  }
  if (context.ends_with(" a tag")) return "; quote a value that begins with !";
  if (problem == "found unknown escape character") {
    return R"(; quote the value with ' to keep its backslashes, and inside " write ' without one)";
  }
  return "";
}

std::string_view advice_at(std::string_view text, std::size_t line) {
  std::string_view before;
  for (; line > 0 && text.contains('\n'); --line) {
    before = text.substr(0, text.find('\n'));
    text.remove_prefix(before.size() + 1);
  }
  text = text.substr(0, text.find('\n'));
  // A key that is followed by one runs on into the next line, and is noticed only there.
  if (constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
      before.contains(kNoBreakSpace) || text.contains(kNoBreakSpace)) {
    return "; this line or the one before has a no-break space (U+00A0), which YAML reads as text";
  }
  if (text.substr(0, text.find_first_not_of(" \t")).contains('\t')) {
    return "; indent with spaces, not tabs";
  }
  return text.contains("{{") ? "; quote a value that begins with {{, or render the template first"
                             : "";
}

}  // namespace

YamlEvents::YamlEvents(const YamlSource& source) : source_(source) {
  if (yaml_parser_initialize(&parser_) == 0) fatal("out of memory");
  const char* text = source.text.empty() ? "" : source.text.data();
  yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text),
                               source.text.size());
}

YamlEvents::~YamlEvents() {
  yaml_event_delete(&event_);
  yaml_parser_delete(&parser_);
}

Result<> YamlEvents::advance() {
  if (is(YAML_STREAM_START_EVENT) && has_too_many_directives(source_.text)) {
    return error("more than 100 %TAG directives");
  }
  yaml_event_delete(&event_);
  if (yaml_parser_parse(&parser_, &event_) == 0) return syntax_error();
  if (is(YAML_NO_EVENT)) return error("unexpected end of the text");
  return {};
}

Error YamlEvents::error(std::string_view problem) const {
  return yaml_error(source_.name, line(), problem);
}

Error YamlEvents::syntax_error() const {
  std::string problem = parser_.problem != nullptr ? parser_.problem : "out of memory";
  std::size_t line = parser_.problem_mark.line;
  if (parser_.error == YAML_READER_ERROR) {
    line = static_cast<std::size_t>(
        std::ranges::count(source_.text.substr(0, parser_.problem_offset), '\n'));
    problem += "; save the file as UTF-8 text";
  } else {
    const std::string_view advice =
        advice_for(problem, parser_.context != nullptr ? parser_.context : "");
    if (parser_.context != nullptr) {
      problem += fmt::format(" {} that begins on line {}", parser_.context,
                             source_.first_line + parser_.context_mark.line);
    }
    problem += advice.empty() ? advice_at(source_.text, line) : advice;
  }
  return yaml_error(source_.name, source_.first_line + line, problem);
}

Error yaml_error(std::string_view name, std::size_t line, std::string_view problem) {
  return name.empty() ? fail("line {}: {}", line, problem) : fail("{}:{}: {}", name, line, problem);
}

}  // namespace keelson
