#include "apps/policy/test_command.h"

#include <algorithm>
#include <memory>

#include "keelson/base/text.h"

#include "apps/policy/registry/options.h"
#include "apps/policy/suite/formats.h"

namespace keelson::policy {
namespace {

struct TestFlags {
  std::string file_name = "kyverno-test.yaml";
  std::string selector = "policy=*,rule=*,resource=*";
  std::string format;
  std::string git_branch;
  bool registry = false;
  registry::Options images;
  bool fail_only = false;
  bool remove_colour = false;
  bool detailed = false;
  bool require_tests = false;
  bool strict = false;
  bool explain = false;
  bool kyverno_compat = false;
};

Result<SuiteOptions> suite_options(const TestFlags& flags) {
  if (!flags.git_branch.empty()) return fail("--git-branch is not supported; clone it first");
  if (std::ranges::count(split("|json|yaml|markdown|junit", '|'), flags.format) == 0) {
    return fail("--output-format takes json, yaml, markdown or junit, not {}", quote(flags.format));
  }
  SuiteOptions options{.strict = flags.strict};
  for (const std::string_view term : split(flags.selector, ',')) {
    const std::vector<std::string_view> sides = split(term, '=');
    const std::string_view key = trim(sides.front());
    if (term.empty()) continue;
    if (sides.size() != 2 || (key != "policy" && key != "rule" && key != "resource")) {
      return fail("--test-case-selector takes policy=, rule= and resource=, not {}", quote(term));
    }
    std::string& pattern = key == "rule" ? options.rule : options.resource;
    (key == "policy" ? options.policy : pattern) = trim(sides.back());
  }
  return options;
}

class TestRun {
 public:
  TestRun(const TestFlags& flags, SuiteOptions options, Registries registries)
      : flags_(flags),
        options_(std::move(options)),
        registries_(std::move(registries)),
        // With an output format, standard output holds only that document, and progress goes to
        // standard error.
        commentary_(flags.format.empty() ? stdout : stderr) {}

  void run_file(const std::string& path) {
    const auto tests = load_documents({&path, 1});
    if (!tests) return add_error(path, tests.error());
    if (tests->empty()) add_empty(path);
    for (const Document& test : *tests) {
      if (const Result<> ran = run_test(test); !ran) add_error(path, ran.error());
    }
  }

  bool is_empty() const { return rows_.empty(); }

  int finish() {
    const std::size_t total = rows_.size();
    const auto failed = static_cast<std::size_t>(std::ranges::count(rows_, false, &Row::passed));
    if (flags_.fail_only) std::erase_if(rows_, [](const Row& row) { return row.passed; });
    if (!flags_.format.empty()) {
      print(format_rows(rows_, flags_.format, flags_.detailed));
    } else if (flags_.fail_only) {
      show(rows_);
    }
    say(flags_.fail_only ? fmt::format("\nTest Summary: {} out of {} tests failed\n", failed, total)
                         : fmt::format("\nTest Summary: {} tests passed and {} tests failed\n",
                                       total - failed, failed));
    return failed > 0 ? 1 : 0;
  }

 private:
  void say(std::string_view text) const { print(printable(text), commentary_); }

  void add_error(const std::string& path, const Error& error) {
    print(printable(fmt::format("error: {}\n", error.message())), stderr);
    rows_.push_back(
        {.resource = path, .passed = false, .reason = "Error", .message = error.message()});
  }

  void add_empty(const std::string& path) {
    if (options_.policy != "*" || options_.rule != "*" || options_.resource != "*") return;
    if (flags_.strict || flags_.require_tests) {
      add_error(path, fail("{}: the test checks nothing", path));
    } else {
      print(printable(fmt::format("warning: {}: the test checks nothing\n", path)), stderr);
    }
  }

  Result<> run_test(const Document& test) {
    KEELSON_TRY(Suite suite, Suite::load(test, flags_.kyverno_compat));
    suite.cluster.registries = registries_;
    suite.offline.explain = flags_.explain;
    KEELSON_TRY(SuiteOutcome outcome, run_suite(suite, options_));
    if (!flags_.fail_only)
      say(fmt::format("Loading test {} ( {} ) ...\n", suite.name, test.file->name));
    say(outcome.explanation);
    for (const std::string& warning : outcome.warnings) {
      print(printable(fmt::format("warning: {}\n", warning)), stderr);
    }
    if (outcome.rows.empty()) add_empty(test.file->name);
    if (flags_.format.empty() && !flags_.fail_only) show(outcome.rows);
    std::ranges::move(outcome.rows, std::back_inserter(rows_));
    return {};
  }

  void show(std::span<const Row> rows) const {
    if (rows.empty()) return;
    print(draw_table(row_table(rows, flags_.detailed), !flags_.remove_colour && wants_colour()));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i].passed) continue;
      say(fmt::format("{}: {}: {}\n", i + 1, rows[i].reason, rows[i].message));
    }
    say("\n");
  }

  const TestFlags& flags_;
  SuiteOptions options_;
  Registries registries_;
  std::FILE* commentary_;
  std::vector<Row> rows_;
};

Result<int> run_tests(const TestFlags& flags, const std::vector<std::string>& folders) {
  if (folders.empty()) return fail("name a folder that holds {}", flags.file_name);
  KEELSON_TRY(SuiteOptions options, suite_options(flags));
  KEELSON_TRY(const std::vector<std::string> files, find_test_files(folders, flags.file_name));
  if (files.empty()) {
    if (flags.require_tests || flags.strict) return fail("no {} was found", flags.file_name);
    print("No test yamls available\n", stderr);
  }
  KEELSON_TRY(Registries registries,
              Registries::start(flags.images, flags.registry, flags.explain));
  TestRun run(flags, std::move(options), std::move(registries));
  for (const std::string& file : files) run.run_file(file);
  if (run.is_empty() && (flags.require_tests || flags.strict)) {
    return fail("--test-case-selector chooses no result");
  }
  return run.finish();
}

}  // namespace

Command test_command() {
  const auto flags = std::make_shared<TestFlags>();
  Command command = {
      .name = "test",
      .summary = "Run the kyverno-test.yaml suites in some folders",
      .examples =
          "keelson policy test .\n"
          "keelson policy test policies/ --strict -o junit > report.xml\n"
          "keelson policy test . -t 'policy=require-labels,resource=web' --explain",
      .arguments = "FOLDER...",
      .flags =
          {
              {"file-name", &flags->file_name, "The name of test files", 'f'},
              {"test-case-selector", &flags->selector, "The results to check", 't'},
              {"output-format", &flags->format, "json, yaml, markdown or junit", 'o'},
              {"fail-only", &flags->fail_only, "Show only what failed"},
              {"detailed-results", &flags->detailed, "Show every rule's message"},
              {"remove-color", &flags->remove_colour, "Use no colours"},
              {"require-tests", &flags->require_tests, "Fail when there is nothing to check"},
              {"strict", &flags->strict, "Fail expectations that no rule checks, but for skip"},
              {"explain", &flags->explain, "Show why each rule matched, and its variables"},
              {"kyverno-compat", &flags->kyverno_compat,
               "Evaluate as `serve --kyverno-compat` does"},
              {"registry", &flags->registry, "Read images' metadata, and use Docker's logins"},
              {"git-branch", &flags->git_branch, "Not supported", 'b'},
          },
      .run =
          [flags](const std::vector<std::string>& folders) { return run_tests(*flags, folders); },
  };
  std::ranges::move(flags->images.common_flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace keelson::policy
