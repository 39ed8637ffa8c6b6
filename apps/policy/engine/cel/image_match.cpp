#include "apps/policy/engine/cel/image_match.h"

#include <algorithm>

#include "apps/policy/engine/cel/libraries.h"
#include "apps/policy/engine/image_reference.h"

namespace keelson::policy {
namespace {

// A glob has *, ?, [a-z], [!a-z], {one,other} and the backslash. A star crosses slashes.
Result<expr::Regex> compile_glob(std::string_view glob) {
  std::string pattern = "(?s)^(?:";
  const auto add_literal = [&](char letter) {
    if (std::ispunct(static_cast<unsigned char>(letter)) != 0) pattern += '\\';
    pattern += letter;
  };
  int open_braces = 0;
  bool in_class = false;
  for (std::size_t i = 0; i < glob.size(); ++i) {
    const char letter = glob[i];
    if (letter == '\\' && i + 1 < glob.size()) {
      add_literal(glob[++i]);
    } else if (in_class && (letter == ']' || letter == '-')) {
      in_class = letter == '-';
      pattern += letter;
    } else if (in_class) {
      add_literal(letter);
    } else if (letter == '[') {
      in_class = true;
      const bool negates = glob.substr(i + 1).starts_with('!');
      pattern += negates ? "[^" : "[";
      if (negates) ++i;
    } else if (letter == '*' || letter == '?') {
      pattern += letter == '*' ? ".*" : ".";
    } else if (letter == '{') {
      ++open_braces;
      pattern += "(?:";
    } else if (open_braces > 0 && (letter == ',' || letter == '}')) {
      if (letter == '}') --open_braces;
      pattern += letter == ',' ? '|' : ')';
    } else {
      add_literal(letter);
    }
  }
  if (in_class || open_braces > 0) return fail("a bracket or a brace is not closed");
  return expr::Regex::compile(pattern + ")$");
}

}  // namespace

Result<ImageMatch> ImageMatch::compile(const Field& references) {
  ImageMatch match;
  for (const Field& one : references.items()) {
    const Field glob = one["glob"];
    const Field expression = one["expression"];
    if (glob.text().empty() == expression.text().empty()) {
      return one.fault("either glob or expression must be set");
    }
    if (!glob.text().empty()) {
      KEELSON_TRY(expr::Regex regex, glob.blame(compile_glob(glob.text())));
      match.globs_.push_back(std::move(regex));
      continue;
    }
    cel::Environment environment{.variables = {"ref"}};
    add_pure_libraries(environment.functions);
    KEELSON_TRY(cel::Program program,
                expression.blame(cel::Program::compile(expression.text(), environment)));
    match.expressions_.push_back(std::move(program));
  }
  return match;
}

Result<bool> ImageMatch::matches(std::string_view image, Evaluation& evaluation) const {
  if (globs_.empty() && expressions_.empty()) return true;
  const auto fits = [&](std::string_view text) {
    return std::ranges::any_of(globs_, [&](const expr::Regex& glob) { return glob.matches(text); });
  };
  if (fits(image) || fits(image.substr(0, image.find('@')))) return true;
  const auto parts = parse_image_reference(image, evaluation.environment().configuration);
  if (parts &&
      (fits(parts->reference()) || (!parts->tag.empty() && fits(parts->reference_with_tag())))) {
    return true;
  }
  const cel::Datum reference = Value(image);
  for (const cel::Program& program : expressions_) {
    KEELSON_CHECK(evaluation.step());
    KEELSON_TRY(const cel::Datum outcome, program.evaluate(std::span(&reference, 1)));
    if (!outcome.is(cel::Datum::Kind::boolean)) {
      return fail("matchImageReferences gives a {}, not a bool", outcome.type_name());
    }
    if (outcome.as_bool()) return true;
  }
  return false;
}

}  // namespace keelson::policy
