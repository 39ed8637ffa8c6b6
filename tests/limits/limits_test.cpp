// The limits of files, policies and expressions, tried with `keelson policy apply` just under and
// far over. The kernel ends a run that passes its caps on memory and CPU time.

#include <gtest/gtest.h>

#include <filesystem>

#include "keelson/base/text.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"

namespace keelson {
namespace {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
// Sanitizers reserve terabytes.
constexpr std::string_view kCaps = "ulimit -t 300";
#else
constexpr std::string_view kCaps = "ulimit -t 20 && ulimit -d 786432";
#endif

using Count = std::size_t;

// Within the caps, the policy passes.
struct Files {
  std::string policy;
  // Of the resource.
  std::string spec = "{}";
};

struct Limit {
  std::string_view name;
  Count just_under;
  Count far_over;
  std::string_view refusal;
  Files (*make)(Count);
};

std::string times(Count count, std::string_view text) {
  std::string all;
  for (Count i = 0; i < count; ++i) all += text;
  return all;
}

// `item` with its number for {0} and the one before for {1}, from 1 to `count`.
std::string chain(Count count, std::string_view item) {
  std::string all;
  for (Count i = 1; i <= count; ++i) all += fmt::format(fmt::runtime(item), i, i - 1);
  return all;
}

std::string classic(std::string_view rule) {
  return fmt::format(R"({{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: p}},
      spec: {{rules: [{{name: r, match: {{resources: {{kinds: [Widget]}}}}, {}}}]}}}})",
                     rule);
}

// Passes once `expression` has been worked out.
std::string evaluating(std::string_view expression, std::string_view context = {}) {
  return classic(fmt::format(R"(context: [{}], validate: {{deny: {{conditions: {{all: [
      {{key: "{{{{ {} }}}}", operator: Equals, value: never}}]}}}}}})",
                             context, expression));
}

std::string cel(std::string_view expression, std::string_view variables = {}) {
  return fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy,
      metadata: {{name: p}}, spec: {{variables: [{}], validations: [{{expression: "{}"}}],
      matchConstraints: {{resourceRules: [
        {{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"]}}]}}}}}})",
                     variables, expression);
}

std::string kibibyte() { return std::string(1000, 'x'); }
std::string list_of(Count count) { return "[" + times(count, "1,") + "]"; }

std::vector<Limit> file_limits() {
  return {
      {"levels of a file", 510, 5'000'000, "512 levels",
       [](Count n) { return Files{evaluating("'a'"), times(n, "[") + times(n, "]")}; }},
      {"16 MiB of aliases", 16'000, 1'000'000, "aliases expand",
       [](Count n) {
         return Files{evaluating("'a'"), "[&a " + kibibyte() + times(n, ",*a") + "]"};
       }},
  };
}

std::vector<Limit> classic_limits() {
  return {
      {"64 KiB of JMESPath", 65'000, 10'000'000, "longer than",
       [](Count n) { return Files{evaluating("'" + std::string(n, 'a') + "'")}; }},
      {"levels of JMESPath", 198, 30'000, "200 levels",
       [](Count n) { return Files{evaluating(times(n, "(") + "'a'" + times(n, ")"))}; }},
      {"steps of JMESPath", 90, 1'500, "steps",
       [](Count n) {
         return Files{
             evaluating("length([" + times(n, "request.object.spec[?@ == `0`],") + "`1`])"),
             list_of(50'000)};
       }},
      {"64 MiB built by variables", 15, 60, "64 MiB",
       [](Count n) {
         return Files{
             evaluating(fmt::format("length(v{})", n),
                        "{name: v0, variable: {value: " + kibibyte() + "}}," +
                            chain(n, "{{name: v{0}, variable: {{jmesPath: '[v{1}, v{1}]'}}}},"))};
       }},
      {"levels built by variables", 5, 90, "512 levels",
       [](Count n) {
         const std::string wrapped = times(100, "[") + "v{1}" + times(100, "]");
         return Files{evaluating(
             fmt::format("length(v{})", n),
             "{name: v0, variable: {value: a}}," +
                 chain(n, "{{name: v{0}, variable: {{jmesPath: '" + wrapped + "'}}}},"))};
       }},
      {"variables inside variables", 31, 500'000, "32",
       [](Count n) {
         return Files{evaluating(times(n, "{{ ") + "a" + times(n, " }}"),
                                 "{name: a, variable: {value: a}}")};
       }},
      {"variables defined by variables", 98, 20'000, "100",
       [](Count n) {
         return Files{evaluating(fmt::format("v{}", n),
                                 "{name: v0, variable: {value: a}}," +
                                     chain(n, "{{name: v{0}, variable: {{jmesPath: v{1}}}}},"))};
       }},
      {"steps of a rule", 950, 100'000, "steps",
       [](Count n) {
         return Files{classic(R"(validate: {foreach: [{list: request.object.spec, foreach: [
                        {list: request.object.spec, deny: {conditions: {all: [
                          {key: a, operator: Equals, value: b}]}}}]}]})"),
                      list_of(n)};
       }},
  };
}

std::vector<Limit> cel_limits() {
  return {
      {"128 KiB of CEL", 131'000, 10'000'000, "longer than",
       [](Count n) { return Files{cel("'" + std::string(n, 'a') + "' != ''")}; }},
      {"levels of CEL", 248, 60'000, "250 levels",
       [](Count n) { return Files{cel(times(n, "(") + "true" + times(n, ")"))}; }},
      {"levels of CEL with its variables", 320, 5'000, "nest",
       [](Count n) {
         return Files{cel(fmt::format("variables.v{}", n),
                          "{name: v0, expression: 'true'}," +
                              chain(n, "{{name: v{0}, expression: '!variables.v{1}'}},"))};
       }},
      {"cost of CEL", 2'000, 200'000, "cost limit",
       [](Count n) {
         return Files{cel("object.spec.all(a, object.spec.all(b, a == b))"), list_of(n)};
       }},
      {"64 MiB built by CEL", 15, 60, "64 MiB",
       [](Count n) {
         return Files{cel("cel.bind(x, object.spec, " + times(n, "cel.bind(x, [x, x], ") +
                          "x.size() == 2" + times(n + 1, ")")),
                      kibibyte()};
       }},
  };
}

// Gives the exit code and what it printed.
std::pair<int, std::string> apply_capped(const std::string& policy, const std::string& resource) {
  const testing::Outcome outcome =
      testing::run({.command = {"sh", "-c", fmt::format(R"({} && exec "$0" "$@")", kCaps),
                                KEELSON_BINARY, "policy", "apply", policy, "--resource", resource}},
                   10min)
          .value();
  return {outcome.exit_code, outcome.output + outcome.errors};
}

std::pair<int, std::string> apply_capped(const Files& files) {
  const testing::TemporaryFolder folder;
  const std::string head = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: ";
  return apply_capped(folder.write("policy.yaml", files.policy),
                      folder.write("resource.yaml", head + files.spec));
}

std::string end_of(const std::string& text) {
  return text.substr(text.size() - std::min<Count>(text.size(), 600));
}

void try_both_sides(const std::vector<Limit>& limits) {
  for (const Limit& limit : limits) {
    SCOPED_TRACE(limit.name);
    const auto [accepted, summary] = apply_capped(limit.make(limit.just_under));
    EXPECT_TRUE(accepted == 0 && summary.contains("pass: 1,")) << accepted << end_of(summary);
    const auto [refused, cause] = apply_capped(limit.make(limit.far_over));
    EXPECT_TRUE(refused == 1 && cause.contains(limit.refusal)) << refused << end_of(cause);
    EXPECT_LT(cause.size(), 10'000U) << "the refusal repeats its input";
  }
}

TEST(Limits, OfFiles) { try_both_sides(file_limits()); }
TEST(Limits, OfClassicPolicies) { try_both_sides(classic_limits()); }
TEST(Limits, OfCel) { try_both_sides(cel_limits()); }

TEST(Limits, AHugeFileIsRefusedUnread) {
  const testing::TemporaryFolder folder;
  const std::string huge = folder.write("huge.yaml", "");
  std::filesystem::resize_file(huge, 8ULL << 30U);
  const auto [code, cause] = apply_capped(folder.write("policy.yaml", cel("true")), huge);
  EXPECT_TRUE(code == 1 && cause.contains("huge.yaml") && cause.contains("limit")) << code << cause;
}

}  // namespace
}  // namespace keelson
