#include "keelson/api/paths.h"

#include <gtest/gtest.h>

namespace keelson {
namespace {

TEST(ApiPath, NamesCollectionsObjectsAndSubresources) {
  const Resource& pods = resources::pods();
  EXPECT_EQ(api_path(pods).value(), "/api/v1/pods");
  EXPECT_EQ(api_path(pods, "shop").value(), "/api/v1/namespaces/shop/pods");
  EXPECT_EQ(api_path(pods, "shop", "a", "status").value(), "/api/v1/namespaces/shop/pods/a/status");
  EXPECT_EQ(api_path(resources::nodes(), "ignored", "a:b?c").value(), "/api/v1/nodes/a%3Ab%3Fc");
  EXPECT_EQ(unescaped_api_path(resources::nodes(), "", "a:b?c").value(), "/api/v1/nodes/a:b?c");
  EXPECT_EQ(group_version_path("apps", "v1").value(), "/apis/apps/v1");
}

TEST(ApiPath, RefusesWhatWouldMeanAnotherPath) {
  const Resource& pods = resources::pods();
  for (const Result<std::string>& path :
       {api_path(pods, "", "a"), api_path(pods, "shop", "", "status"), api_path(pods, ".."),
        api_path(pods, "shop", "a/exec"), api_path(pods, "shop", "a%2Fexec"),
        api_path(pods, "shop", "a", "."), unescaped_api_path(pods, "shop/secrets"),
        group_version_path("apps/v1", "deployments"), group_version_path("apps", "")}) {
    ASSERT_FALSE(path) << *path;
    EXPECT_EQ(path.error().reason(), "Unsent");
  }
}

}  // namespace
}  // namespace keelson
