#include "apps/controller_manager/options.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/explain.h"

namespace keelson::controller_manager {
namespace {

// The error for a command line, if any.
std::string outcome_of(const std::vector<std::string>& arguments) {
  Options options;
  std::string outcome = "not parsed";
  const auto run = [&](const std::vector<std::string>& /*none*/) -> Result<int> {
    const Result<> checked = options.others.check();
    outcome = checked ? "" : checked.error().message();
    return 0;
  };
  run_command({.name = "test", .flags = options.flags(), .run = run}, arguments);
  return outcome;
}

TEST(Flags, ThatWouldChangeBehaviourAreRefusedByName) {
  for (const char* flag :
       {"--enable-leader-migration", "--cloud-provider=aws", "--emulated-version=1.33",
        "--feature-gates=ImageVolume=true,kube:JobManagedBy=false", "--feature-gates=ImageVolume",
        "--leader-elect-resource-lock=endpoints", "--disabled-metrics=workqueue_depth",
        "--feature-gates=OrderedNamespaceDeletion=false", "--feature-gates=DRADeviceTaints=true"}) {
    EXPECT_TRUE(outcome_of({flag}).starts_with(split(flag, '=').front())) << flag;
  }
  EXPECT_EQ(outcome_of({"--controllers=job", "--enable-leader-migration=false", "--profiling=false",
                        "--cloud-provider=external", "--feature-gates=JobManagedBy=true", "-v=2",
                        "--node-monitor-grace-period", "40s", "--allow-untagged-cloud",
                        "--node-sync-period=0s", "--tls-min-version=VersionTLS12"}),
            "");
}

TEST(Explanation, HasTheObjectsOwnDecisionsAndOthersWritesToIt) {
  const Object pod = Object::make(resources::pods(), "shop", "web");
  const Object other = Object::make(resources::pods(), "shop", "db");
  Explanation explanation(resources::pods(), pod.key());
  explanation.hear("own", resources::pods(), pod.key(), Plan().remove(pod));
  explanation.hear(
      "own", resources::pods(), pod.key(),
      Plan().require_present(pod).remove(other).remove(other).waiting_for("a\x1b[2J Node"));
  explanation.hear("parent", resources::services(), pod.key(), Plan().remove(other).remove(pod));
  explanation.hear("stranger", resources::pods(), other.key(), Plan().waiting_for("nothing"));
  EXPECT_EQ(explanation.text(),
            "own:\n  would first check that Pod shop/web exists\n"
            "  2 times: would delete Pod shop/db\n  waits for a [2J Node\n"
            "parent, for shop/web:\n  would delete Pod shop/web\n");
}

}  // namespace
}  // namespace keelson::controller_manager
