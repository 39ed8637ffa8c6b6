// Orders of events that the policy server's background work must survive, and that seeds meet
// rarely.

#include "apps/policy/serve/background/background.h"
#include "apps/policy/serve/background/checkpoint_format.h"
#include "tests/simulation/kinds.h"
#include "tests/simulation/tests/runtime_fixture.h"

namespace keelson::simulation {
namespace {

namespace serve = policy::serve;

class PolicyBackground : public SimulatedRuntime {
 protected:
  PolicyBackground() {
    create(Object::make(resources::namespaces(), "", "keelson"));
    scope_.spawn(background_.start());
    runtime_->start();
    pass(10s);
  }

  void create_policy(std::string_view rule) {
    const Value matching =
        yaml(rule)
            .with("name", "r")
            .with("match", yaml("{resources: {kinds: [Namespace], names: [b]}}"));
    create(Object::make(cluster_policies(), "", "p")
               .with({"spec", "rules"}, Value::array({matching})));
  }

  const serve::Settings settings_{.ns = "keelson"};
  serve::PolicyCache policy_cache_{Client(server_), runtime_.get(), settings_};
  Mailbox<serve::ObservedNeeds> needs_{1};
  serve::Background background_{Client(server_),     runtime_.get(),  &policy_cache_,
                                serve::Globals(),    needs_.sender(), settings_,
                                /*is_dry_run=*/false};
  Scope scope_;
};

TEST_F(PolicyBackground, AnObjectFromBeforeARuleIsNotNewThoughItIsCachedLate) {
  server_->watch_lag = 8s;
  const Object late = create(Object::make(resources::namespaces(), "", "b"));
  pass(1ms);
  server_->watch_lag = 0s;
  create_policy("generate: {apiVersion: v1, kind: Secret, namespace: b, name: made, data: {}}");
  pass(30s);
  const serve::Checkpoint saved = serve::checkpoint_in(
      *store_.find(resources::config_maps(), Key("keelson", "keelson-policy-ledger")));
  EXPECT_TRUE(
      saved.rules.at("generate//p/r").progress.at("namespaces").recent.contains(late.uid()));
}

TEST_F(PolicyBackground, AReportTellsWhenUpkeepFailsAndWhenItWorksAgain) {
  const Object trigger = create(Object::make(resources::namespaces(), "", "b"));
  create(named(resources::config_maps(), "sizes").with({"data", "size"}, "1"));
  create_policy(R"({context: [{name: sizes, configMap: {namespace: a, name: sizes}}],
    generate: {apiVersion: v1, kind: Secret, namespace: b, name: made, synchronize: true,
      generateExisting: true, data: {data: {size: "{{sizes.data.size}}"}}}})");
  const auto result = [&] {
    pass(10s);
    const Object* report = store_.find(serve::report_resource(false), Key("", trigger.uid()));
    return report != nullptr ? (*report)["results"][0]["result"] : Value();
  };
  EXPECT_EQ(result(), Value("pass"));
  set(resources::config_maps(), "sizes", {"data"}, Value::map({{"other", "1"}}));
  EXPECT_EQ(result(), Value("error"));
  set(resources::config_maps(), "sizes", {"data", "size"}, "1");
  EXPECT_EQ(result(), Value("pass"));
}

}  // namespace
}  // namespace keelson::simulation
