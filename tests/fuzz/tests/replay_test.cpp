#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

bool takes(const Target& target, std::string_view input) {
  const Verdict verdict = target.run(input);
  EXPECT_TRUE(verdict) << target.name << ": " << quote(input) << ": " << verdict.error().message();
  return verdict.value_or(false);
}

TEST(Fuzz, SeedsAreTakenAndEveryPartOfThemIsSafe) {
  for (const Target& target : targets()) {
    const Result<Inputs> inputs = read_inputs(target);
    ASSERT_TRUE(inputs) << inputs.error().message();
    EXPECT_FALSE(inputs->seeds.empty()) << target.name;
    for (const std::string& seed : inputs->seeds) {
      EXPECT_TRUE(takes(target, seed)) << target.name << " refuses " << seed;
      for (std::size_t size = 0; size < seed.size(); ++size) takes(target, seed.substr(0, size));
    }
  }
}

TEST(Fuzz, SeedsAreSafeWithAnyByteChanged) {
  for (const Target& target : targets()) {
    const Inputs inputs = read_inputs(target).value();
    for (const std::string& seed : inputs.seeds) {
      for (std::size_t at = 0; at < seed.size(); ++at) {
        std::string changed = seed;
        changed[at] = static_cast<char>(changed[at] ^ (1U << (at % 8)));
        takes(target, changed);
      }
    }
  }
}

TEST(Fuzz, FindingsStayMended) {
  for (const Target& target : targets()) {
    const Inputs inputs = read_inputs(target).value();
    for (const std::string& finding : inputs.findings) takes(target, finding);
  }
}

}  // namespace
}  // namespace keelson::fuzz
