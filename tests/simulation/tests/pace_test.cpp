#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/testing/http.h"

#include "src/client/tests/scripted_server.h"
#include "tests/simulation/fake_server.h"
#include "tests/simulation/network.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

Result<Plan> copy_wish(const Object& copy, View& view) {
  const auto wish = view.get(resources::config_maps(), copy.ns(), "wish");
  return Plan().update(copy, copy.with({"data"}, (*wish)["data"]));
}

Result<Plan> always_fail(const Object& /*object*/, View& /*view*/) { return Error("it fails"); }

// A controller keeps the ConfigMap "copy" equal to "wish", while a user edits one of the two.
class Pace : public ::testing::Test {
 protected:
  std::size_t writes_in_a_minute_of_editing(std::string name,
                                            std::optional<ClientOptions> client = {}) {
    log::configure(log::Level::error, log::Format::plain);
    users_.open_namespaces({"a"});
    for (const char* each : {"copy", "wish"}) edit(each);
    Process process(Client(network_), {.clock = wall_time});
    process.add({.name = "copy",
                 .resource = resources::config_maps(),
                 .reconcile = copy_wish,
                 .client = std::move(client)});
    process.runtime.start();
    loop_.run(keep_editing(std::move(name)));
    return writes_;
  }

  double retries_of_failing_keys(int keys, Duration time) {
    const auto runs = [] {
      return testing::metric_sum(metrics::render(), "keelson_reconciles_total");
    };
    log::configure(log::Level::error, log::Format::plain);
    users_.open_namespaces({"a"});
    for (int key = 0; key < keys; ++key) edit(fmt::format("key-{}", key));
    const double before = runs();
    Process process(Client(network_), {.clock = wall_time});
    process.add({.name = "fail", .resource = resources::config_maps(), .reconcile = always_fail});
    process.runtime.start();
    loop_.run(scripted::pass_time(time));
    return runs() - before - keys;
  }

  static constexpr std::size_t kEdits = 300;

 private:
  void edit(std::string_view name) {
    users_.put(Object::make(resources::config_maps(), "a", name)
                   .with({"data", "text"}, users_.fresh_text()));
  }

  // Slowly enough for the controller to see its own write, and rest, in between.
  Task<> keep_editing(std::string name) {
    for (std::size_t count = 0; count < kEdits; ++count) {
      co_await sleep_for(200ms);
      edit(name);
    }
  }

  Loop loop_{Loop::Time::simulated};
  Dice dice_{1};
  std::size_t writes_ = 0;
  Store store_;
  Users users_{&store_, &dice_};
  std::shared_ptr<Network> network_ = std::make_shared<Network>(
      std::make_shared<FakeServer>(&store_), &store_, &dice_,
      [this](const http::Request& request, int) { writes_ += request.method == "PATCH" ? 1 : 0; });
};

TEST_F(Pace, AWriterThatIsUndoneSlowsToOnceASecond) {
  const std::size_t writes = writes_in_a_minute_of_editing("copy");
  EXPECT_GT(writes, 50U);
  EXPECT_LT(writes, 80U);
}

TEST_F(Pace, OneWithALimitOfRequestsIsBoundedByThatAlone) {
  EXPECT_GT(writes_in_a_minute_of_editing("copy", ClientOptions{.qps = 20}), kEdits * 9 / 10);
}

TEST_F(Pace, OneThatFollowsAnotherObjectOfItsKindDoesNot) {
  EXPECT_EQ(writes_in_a_minute_of_editing("wish"), kEdits);
}

// After 5, 15, 35, 75, 155, 315 and 635 ms.
TEST_F(Pace, ABurstOfRetriesIsNotHeldBack) { EXPECT_EQ(retries_of_failing_keys(14, 1s), 14 * 7); }

TEST_F(Pace, AllRetriesTogetherStayWithinFiftyASecond) {
  EXPECT_NEAR(retries_of_failing_keys(1000, 20s), 100 + (20 * 50), 10);
}

}  // namespace
}  // namespace keelson::simulation
