#include "tests/simulation/tests/seeds.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::simulation {
namespace {

// KEELSON_SEEDS is one seed, or the first and a count as "FIRST+COUNT".
struct Seeds {
  static Seeds chosen() {
    const char* text = std::getenv("KEELSON_SEEDS");
    if (text == nullptr) return {.first = 0, .count = 300};
    const auto parts = split(text, '+');
    return {.first = parse_integer(parts[0]).value_or(-1),
            .count = parts.size() == 1 ? 1 : parse_integer(parts[1]).value_or(0)};
  }

  std::int64_t first;
  std::int64_t count;
};

TEST_P(Simulation, ConvergesThroughFaultsAndHarmsNothing) {
  constexpr int kMostReports = 25;
  const auto [first, count] = Seeds::chosen();
  ASSERT_TRUE(first >= 0 && count > 0) << "KEELSON_SEEDS is neither SEED nor FIRST+COUNT";
  std::size_t writes = 0;
  std::size_t crashes = 0;
  std::size_t restores = 0;
  int reports = 0;
  for (std::int64_t seed = first; seed < first + count; ++seed) {
    const Outcome outcome = simulate({.scenario = GetParam().scenario,
                                      .seed = static_cast<std::uint64_t>(seed),
                                      .keeps_trace = count == 1});
    fmt::print("{}", outcome.trace);
    writes += outcome.writes;
    crashes += outcome.crashes;
    restores += outcome.restores;
    if (outcome.verdict) continue;
    ADD_FAILURE() << "KEELSON_SEEDS=" << seed << ": " << outcome.verdict.error().message();
    ASSERT_LT(++reports, kMostReports);
  }
  fmt::print("{}: {} seeds, {} writes, {} crashes, {} restores\n", GetParam().name, count, writes,
             crashes, restores);
}

// These once found faults in the policy server's checkpoint, its reports and its memory of
// restores.
TEST(PolicySimulation, PassesTheSeedsThatOnceFailed) {
  log::configure(log::Level::error, log::Format::plain);
  for (const std::uint64_t seed : {794, 884, 1186, 1603, 1927}) {
    const Result<> verdict = simulate({.scenario = make_policies, .seed = seed}).verdict;
    EXPECT_TRUE(verdict) << "KEELSON_SEEDS=" << seed << ": " << verdict.error().message();
  }
}

// Each ends with a failed Pod below another that is not ready, and both are to go.
TEST(StatefulSetSimulation, ShrinksPastAFailedPod) {
  log::configure(log::Level::error, log::Format::plain);
  for (const std::uint64_t seed : {5051, 12001}) {
    const Result<> verdict = simulate({.scenario = make_stateful_sets, .seed = seed}).verdict;
    EXPECT_TRUE(verdict) << "KEELSON_SEEDS=" << seed << ": " << verdict.error().message();
  }
}

TEST_P(Simulation, SurvivesACrashAfterEachWriteInTurn) {
  std::size_t crashes = 0;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    for (std::size_t write = 1;; ++write) {
      const auto play = [&](bool keeps_trace) {
        return simulate({.scenario = GetParam().scenario,
                         .seed = seed,
                         .crash_after = write,
                         .keeps_trace = keeps_trace});
      };
      const Outcome outcome = play(false);
      ASSERT_TRUE(outcome.verdict) << "seed " << seed << ", write " << write << "\n"
                                   << play(true).trace;
      crashes += outcome.crashes;
      if (outcome.writes <= write) break;
    }
  }
  EXPECT_GT(crashes, 30U);
}

TEST_P(Simulation, ASeedReplaysExactly) {
  std::string previous;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const RunOptions options{.scenario = GetParam().scenario, .seed = seed, .keeps_trace = true};
    const std::string trace = simulate(options).trace;
    EXPECT_TRUE(simulate(options).trace == trace) << "seed " << seed;
    EXPECT_TRUE(std::exchange(previous, trace) != trace) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Each, Simulation,
    ::testing::Values(Program{"endpoints", make_endpoints}, Program{"policy", make_policies},
                      Program{"replicaset", make_replica_sets},
                      Program{"replicationcontroller", make_replication_controllers},
                      Program{"deployment", make_deployments},
                      Program{"statefulset", make_stateful_sets},
                      Program{"daemonset", make_daemon_sets}, Program{"job", make_jobs},
                      Program{"housekeeping", make_housekeeping}, Program{"garbage", make_garbage},
                      Program{"replicate", make_replication}, Program{"operator", make_sites}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation
