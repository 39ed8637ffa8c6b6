#include "apps/controller_manager/controllers.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

namespace keelson::controller_manager {
namespace {

// The accounts of the controllers that are turned on, or the error.
std::string accounts_for(std::vector<std::string> words) {
  const auto controllers =
      make_controllers({.controllers = std::move(words), .use_service_account_credentials = true});
  if (!controllers) return controllers.error().message();
  std::vector<std::string> accounts;
  for (const Controller& controller : *controllers)
    accounts.emplace_back(controller.client.value().service_account.name());
  return join(accounts, " ");
}

TEST(Controllers, AreChosenByTheOriginalsNames) {
  EXPECT_TRUE(accounts_for({}).starts_with("replicaset-controller "));
  EXPECT_EQ(accounts_for({"replicaset"}), "replicaset-controller");
  EXPECT_EQ(accounts_for({"endpoints-controller", "endpointslice"}),
            "endpoint-controller endpointslice-controller");
  EXPECT_FALSE(accounts_for({"*", "-replicaset-controller"}).contains("replicaset"));
  EXPECT_TRUE(accounts_for({"*", "deploy"}).starts_with(R"(--controllers: "deploy" is not)"));
  EXPECT_EQ(accounts_for({"job", "route", "-storage-version-gc"}), "job-controller");
  EXPECT_EQ(accounts_for({"*", "selinux-warning-controller"}),
            "--controllers: selinux-warning-controller is not supported");
}

}  // namespace
}  // namespace keelson::controller_manager
