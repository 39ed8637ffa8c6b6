// What the policy server's reports cost in scans and requests.

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/background/controllers.h"
#include "apps/policy/serve/background/report_contents.h"
#include "tests/simulation/tests/runtime_fixture.h"

namespace keelson::simulation {
namespace {

namespace serve = policy::serve;

// The background controllers, with one policy that fails every ConfigMap.
class PolicyReports : public SimulatedRuntime {
 protected:
  PolicyReports() {
    // Each scan then has to fetch its object, and so can be counted.
    connect({.whole_object_bytes = 0});
    create(Object::make(resources::namespaces(), "", "b"));
    ApiResources api;
    for (const Resource& resource : {resources::config_maps(), reports_}) {
      api.entries.push_back({.resource = resource, .verbs = {"watch"}});
    }
    policies_.is_loaded = true;
    policies_.api = std::make_shared<const ApiResources>(std::move(api));
    policies_.entries.push_back(serve::compile_entry(Object(yaml(R"(
      {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: audit}, spec: {rules: [
        {name: all, match: {resources: {kinds: [ConfigMap]}}, validate: {deny: {}}}]}})"))));
  }
  void TearDown() override { runtime_.reset(); }

  void publish(const serve::PolicySet& policies) {
    config_.background.publish(serve::BackgroundRules::of(
        std::make_shared<const serve::PolicySet>(policies), {}, {}, {}, settings_));
    pass(10s);
  }
  void start_scanning() {
    publish(policies_);
    ASSERT_TRUE(runtime_->set_controllers("background", serve::background_controllers(config_)));
    runtime_->start();
    pass(10s);
  }
  void except(std::string_view resources) {
    serve::PolicySet excepting = policies_;
    const Value document = yaml(fmt::format(R"(
      {{apiVersion: kyverno.io/v2, kind: PolicyException,
        metadata: {{namespace: keelson, name: e, resourceVersion: "{}"}},
        spec: {{exceptions: [{{policyName: audit, ruleNames: [all]}}],
          match: {{any: [{{resources: {}}}]}}}}}})",
                                            ++edits_, resources));
    excepting.exceptions.push_back(policy::compile_exception(document).value());
    excepting.scan_exceptions = excepting.exceptions;
    publish(excepting);
  }
  // The ConfigMaps that were fetched since the last call.
  std::set<std::string> take_scanned() {
    std::set<std::string> names;
    for (const scripted::Received& each : server_->requests("GET", "/configmaps/")) {
      names.insert(each.request.target.substr(each.request.target.rfind('/') + 1));
    }
    server_->received.clear();
    return names;
  }
  Value results_of(const Object& subject) {
    const Object* report = store_.find(reports_, serve::report_key(subject));
    return report != nullptr ? (*report)["results"] : Value();
  }
  Result<bool> add_result(const Object& subject) {
    const Value entry = yaml("{source: kyverno, policy: make, rule: make, result: pass}");
    return loop_.run(serve::update_report(Client(server_), runtime_.get(), &settings_,
                                          {.subject = subject, .entries = {entry}}));
  }

  const Resource reports_ = serve::report_resource(true);
  const serve::Settings settings_;
  serve::PolicySet policies_;
  Mailbox<Resource> demands_{1};
  Mailbox<serve::ReportUpdate> updates_{1};
  Mailbox<serve::ObservedNeeds> needs_{1};
  serve::ControllerConfig config_{.background = Published<serve::BackgroundRules>(),
                                  .globals = serve::Globals(),
                                  .demands = demands_.sender(),
                                  .report_updates = updates_.sender(),
                                  .observations = needs_.sender()};
  int edits_ = 0;
};

TEST_F(PolicyReports, AnEditedExceptionRescansOnlyWhatItReachedOrReaches) {
  using Names = std::set<std::string>;
  const Object web = create(named(resources::config_maps(), "web"));
  create(named(resources::config_maps(), "db"));
  const Object far = create(Object::make(resources::config_maps(), "b", "far"));
  start_scanning();
  EXPECT_EQ(take_scanned(), Names({"db", "far", "web"}));

  except("{kinds: [ConfigMap], namespaces: [a], names: [we*]}");
  EXPECT_EQ(take_scanned(), Names({"web"}));
  EXPECT_EQ(results_of(web)[0]["result"], Value("skip"));

  except("{kinds: [ConfigMap], names: [far]}");
  EXPECT_EQ(take_scanned(), Names({"far", "web"}));
  EXPECT_EQ(results_of(web)[0]["result"], Value("fail"));
  EXPECT_EQ(results_of(far)[0]["result"], Value("skip"));

  publish(policies_);
  EXPECT_EQ(take_scanned(), Names({"far"}));
  EXPECT_EQ(results_of(far)[0]["result"], Value("fail"));
}

TEST_F(PolicyReports, OnlyReportsWithResultsOfVanishedRulesArePruned) {
  const Object web = create(named(resources::config_maps(), "web"));
  EXPECT_EQ(runs_after("prune policyreports.wgpolicyk8s.io/v1alpha2", [&] { start_scanning(); }),
            0);
  ASSERT_EQ(add_result(web), true);
  EXPECT_EQ(results_of(web).size(), 2U);
  pass(10s);
  EXPECT_EQ(results_of(web).size(), 1U);
  policies_.entries.clear();
  publish(policies_);
  EXPECT_TRUE(results_of(web).is_null());
}

TEST_F(PolicyReports, AnUpdateWaitsOutAnErrorButNotARefusalOrAnotherProgramsReport) {
  const Object web = create(named(resources::config_maps(), "web"));
  std::vector<int> answers = {403, 500, 409};
  server_->refuse = [&](const scripted::Received& call) {
    if (call.request.method != "POST" || answers.empty()) return 0;
    const int answer = answers.back();
    answers.pop_back();
    return answer;
  };
  EXPECT_EQ(add_result(web).error().code(), 403);
  EXPECT_EQ(count("POST", "/policyreports"), 3U);

  create(named(reports_, web.uid()));
  server_->received.clear();
  EXPECT_EQ(add_result(web), false);
  EXPECT_EQ(count("GET", "/policyreports"), 1U);
  EXPECT_TRUE(results_of(web).is_null());
}

TEST_F(PolicyReports, ObjectsThatComeAtAboutTheSameTimeAreScannedTogether) {
  start_scanning();
  for (const char* name : {"first", "second", "third"}) {
    create(named(resources::config_maps(), name));
    pass(200ms);
  }
  pass(2s);
  const std::vector<scripted::Received> fetches = server_->requests("GET", "/configmaps/");
  ASSERT_EQ(fetches.size(), 3U);
  EXPECT_EQ(fetches[1].time, fetches[0].time);
  EXPECT_EQ(fetches[2].time, fetches[0].time + 400ms);
}

}  // namespace
}  // namespace keelson::simulation
