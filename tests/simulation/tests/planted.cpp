#include "tests/simulation/tests/planted.h"

#include "keelson/base/log.h"

namespace keelson::simulation {
namespace {

class Rewritten final : public http::Body::Source {
 public:
  Rewritten(http::Body body, Rewrite rewrite)
      : body_(std::move(body)), rewrite_(std::move(rewrite)) {}

  Task<Result<std::string_view>> read() override {
    KEELSON_CO_TRY(const std::string_view piece, co_await body_.read());
    text_ = rewrite_(std::string(piece));
    co_return std::string_view(text_);
  }

 private:
  http::Body body_;
  Rewrite rewrite_;
  std::string text_;
};

}  // namespace

Task<Result<http::Response>> Tap::send(http::Request request) {
  if (bugs_.in_request != nullptr) bugs_.in_request(request);
  KEELSON_CO_TRY(http::Response response, co_await inner_->send(std::move(request)));
  if (bugs_.in_reply == nullptr) co_return std::move(response);
  response.body = http::Body(std::make_unique<Rewritten>(std::move(response.body), bugs_.in_reply));
  co_return std::move(response);
}

RunOptions tapped(Scenario::Maker scenario, const Tap::Bugs& bugs) {
  return {.scenario = scenario,
          .wrap = [bugs](Link inner) { return std::make_shared<Tap>(std::move(inner), bugs); }};
}

RunOptions altered(Scenario::Maker scenario, Alter alter) {
  using Both = std::pair<KeyReconciler, Alter>;
  const auto run = [](const Key& key, View& view, const Both& both) -> Result<Plan> {
    KEELSON_TRY(const Plan plan, both.first(key, view));
    return both.second(plan, key, view);
  };
  return {.scenario = scenario, .tamper = [run, alter](Controller& controller) {
            if (const auto* sound = std::get_if<KeyReconciler>(&controller.reconcile)) {
              controller.reconcile = KeyReconciler(run, Both(*sound, alter));
            }
          }};
}

TEST_P(PlantedBug, IsFound) {
  log::configure(log::Level::error, log::Format::plain);
  RunOptions options = GetParam().options;
  for (options.seed = 0; options.seed < 3000; ++options.seed) {
    const Result<> verdict = simulate(options).verdict;
    if (verdict || verdict.error().reason() != GetParam().reason) continue;
    fmt::print("seed {}: {}\n", options.seed, verdict.error().message());
    EXPECT_TRUE(simulate({.scenario = options.scenario, .seed = options.seed}).verdict)
        << "it fails without the bug too";
    options.may_restore = false;
    EXPECT_TRUE(!GetParam().needs_restore || simulate(options).verdict)
        << "it fails without the restore too";
    return;
  }
  ADD_FAILURE() << "no seed gave " << GetParam().reason;
}

}  // namespace keelson::simulation
