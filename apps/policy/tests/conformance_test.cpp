#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "apps/policy/suite/rows.h"

namespace keelson::policy {
namespace {

// Kyverno's public suites, in the folder that KEELSON_CONFORMANCE names.
class KyvernoSuites : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const char* folder = secure_getenv("KEELSON_CONFORMANCE");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "KEELSON_CONFORMANCE is not set";
    const std::string root = fmt::format("{}/kyverno/{}", folder, GetParam());
    const auto files = find_test_files({&root, 1}, "kyverno-test.yaml");
    const auto documents = files ? load_documents(*files) : files.error();
    ASSERT_TRUE(documents) << documents.error().message();
    ASSERT_FALSE(documents->empty());
    tests_ = *documents;
  }

  // A line for each row that fails, or that passes only because there was no object to compare.
  static std::string failures(const Suite& suite) {
    const Result<SuiteOutcome> outcome = run_suite(suite, {});
    if (!outcome) return outcome.error().message();
    std::string text = outcome->rows.empty() ? "it checks nothing" : "";
    for (const Row& row : outcome->rows) {
      if (row.passed && !row.reason.starts_with("Not")) continue;
      text += fmt::format("{}: {}: {}\n", row.resource, row.reason, row.message);
    }
    return text;
  }

  const std::vector<Document>& tests() const { return tests_; }

 private:
  std::vector<Document> tests_;
};

TEST_P(KyvernoSuites, PassAndFailOnceAnExpectationIsWrong) {
  for (const Document& test : tests()) {
    SCOPED_TRACE(test.file->name);
    Result<Suite> suite = Suite::load(test);
    EXPECT_EQ(suite ? failures(*suite) : suite.error().message(), "");
    if (!suite) continue;
    const std::span<const Value> results = test.value["results"].items();
    for (std::size_t i = 0; i < results.size(); ++i) {
      std::vector<Value> changed(results.begin(), results.end());
      changed[i] = results[i].with("result", results[i]["result"] == "fail" ? "pass" : "fail");
      suite->test.value = test.value.with("results", Value::array(changed));
      EXPECT_NE(failures(*suite), "") << "results[" << i << "]";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kyverno, KyvernoSuites, ::testing::Values("classic", "cel"));

}  // namespace
}  // namespace keelson::policy
