#include "apps/policy/jp_command.h"

#include <unistd.h>

#include <algorithm>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/functions/functions.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kMaxJpInputBytes = 256U << 20U;

struct JpOptions {
  bool compact = false;
  bool unquoted = false;
  std::string input;
  std::vector<std::string> files;
};

Result<std::string> ask_for(std::string_view what) {
  if (isatty(STDIN_FILENO) == 1) fmt::print(stderr, "Type {}, then press Ctrl+D.\n", what);
  return read_file("/dev/stdin", kMaxJpInputBytes);
}

// The arguments, then the files, or else standard input.
Result<std::vector<std::string>> gather_expressions(std::vector<std::string> texts,
                                                    const JpOptions& options) {
  for (const std::string& file : options.files) {
    KEELSON_TRY(std::string text, read_file(file));
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    texts.push_back(std::move(text));
  }
  if (texts.empty()) {
    KEELSON_TRY(texts.emplace_back(), ask_for("an expression"));
  }
  return texts;
}

Result<jmespath::Expression> compile_with_caret(std::string_view text) {
  auto expression = compile_jmespath(text);
  if (expression || expression.error().reason() != jmespath::kSyntaxError) return expression;
  const auto before = text.substr(0, static_cast<std::size_t>(expression.error().code()));
  const std::size_t line = before.rfind('\n') + 1;
  return fail("failed to compile JMESPath: {}\n{}\n{}^", expression.error().message(),
              text.substr(line, text.find('\n', line) - line),
              std::string(expr::count_characters(before.substr(line)), ' '));
}

Result<Value> read_jp_input(const std::string& file) {
  KEELSON_TRY(const std::string text, file.empty() ? ask_for("a JSON or YAML document")
                                                   : read_file(file, kMaxJpInputBytes));
  KEELSON_TRY(const auto documents, parse_yaml_documents({text, file}));
  return documents.empty() ? Value() : documents[0].value;
}

Result<int> run_jp_query(std::vector<std::string> arguments, const JpOptions& options) {
  if (arguments.empty() && options.files.empty() && options.input.empty()) {
    return fail("at least one query or input object is required");
  }
  KEELSON_TRY(const auto texts, gather_expressions(std::move(arguments), options));
  KEELSON_TRY(const Value input, read_jp_input(options.input));
  for (const std::string& text : texts) {
    KEELSON_TRY(const auto expression, compile_with_caret(text));
    const auto result = expression.evaluate(input);
    if (!result) return result.error().within("error evaluating JMESPath expression");
    const std::string shown =
        options.unquoted && result->is_string()
            ? std::string(result->as_string())
            : jmespath::escape_as_go(options.compact ? to_json(*result) : to_pretty_json(*result));
    fmt::print("# {}\n{}\n", text, shown);
  }
  return 0;
}

Result<int> run_jp_parse(std::vector<std::string> arguments, const JpOptions& options) {
  KEELSON_TRY(const auto texts, gather_expressions(std::move(arguments), options));
  for (const std::string& text : texts) {
    KEELSON_TRY(const auto expression, compile_with_caret(text));
    fmt::print("# {}\n{}\n", text, expression.describe());
  }
  return 0;
}

// Without names, Kyverno's own functions; the standard ones can be asked for.
Result<int> run_jp_function(const std::vector<std::string>& names) {
  std::vector<const jmespath::Function*> chosen;
  if (names.empty()) {
    for (const auto& function : kyverno_functions()) chosen.push_back(&function);
  }
  for (const std::string& name : names) {
    auto functions = kyverno_functions();
    if (std::ranges::count(functions, name, &jmespath::Function::name) == 0) {
      functions = jmespath::standard_functions();
    }
    const auto found = std::ranges::find(functions, name, &jmespath::Function::name);
    if (found == functions.end()) return fail("there is no function {}", quote(name));
    chosen.push_back(&*found);
  }
  for (const jmespath::Function* function : chosen) {
    fmt::print("Name: {}\n  Signature: {}\n", function->name, jmespath::signature(*function));
    if (!function->summary.empty()) fmt::print("  Note:      {}\n", function->summary);
    fmt::print("\n");
  }
  return 0;
}

}  // namespace

Command jp_command() {
  const auto options = std::make_shared<JpOptions>();
  const Command query{
      .name = "query",
      .summary = "Evaluate expressions on a JSON or YAML document",
      .examples =
          "keelson policy jp query -i pod.yaml 'spec.containers[].image'\n"
          "kubectl get pods -o json | keelson policy jp query 'length(items)'",
      .arguments = "[EXPRESSION]...",
      .flags = {{"input", &options->input,
                 "Read the document from this file, not from standard input", 'i'},
                {"query", &options->files, "Read an expression from this file", 'q', true},
                {"compact", &options->compact, "Print JSON on one line", 'c'},
                {"unquoted", &options->unquoted, "Print a string without quotes", 'u'}},
      .run = [options](std::vector<std::string> arguments) {
        return run_jp_query(std::move(arguments), *options);
      }};
  const Command parse{
      .name = "parse",
      .summary = "Print the syntax trees of expressions",
      .examples = "keelson policy jp parse 'spec.containers[].image'",
      .arguments = "[EXPRESSION]...",
      .flags = {{"file", &options->files, "Read an expression from this file", 'f', true}},
      .run = [options](std::vector<std::string> arguments) {
        return run_jp_parse(std::move(arguments), *options);
      }};
  const Command function{.name = "function",
                         .summary = "Describe the functions that policies may call",
                         .examples = "keelson policy jp function truncate",
                         .arguments = "[NAME]...",
                         .run = run_jp_function};
  return {.name = "jp",
          .summary = "Try JMESPath expressions, with Kyverno's functions",
          .examples = "keelson policy jp query -i pod.yaml 'to_upper(metadata.name)'",
          .subcommands = {query, function, parse}};
}

}  // namespace keelson::policy
