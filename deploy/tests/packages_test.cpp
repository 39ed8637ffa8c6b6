#include <gtest/gtest.h>

#include <filesystem>

#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

TEST(Packages, UnpackAnywhereAndReplicate) {
  if (!testing::find_program("dpkg-shlibdeps")) GTEST_SKIP() << "dpkg-dev is not installed";
  const testing::TemporaryFolder folder;
  const std::string build = std::filesystem::path(KEELSON_BINARY).parent_path();
  must(output_of({.command = {"deploy/debian/package.sh", build, folder.path("dist")},
                  .environment = {"DPKG_DEB_COMPRESSOR_TYPE=none"}}));
  for (const auto& package : std::filesystem::directory_iterator(folder.path("dist"))) {
    must(output_of({.command = {"dpkg", "-x", package.path(), folder.path("root")}}));
    EXPECT_TRUE(must(output_of({.command = {"dpkg", "--field", package.path(), "Depends"}}))
                    .contains("libssl"));
  }
  for (const char* file : {"share/man/man1/keelson.1.gz", "include/keelson/manager/manager.h",
                           "share/bash-completion/completions/keelson"}) {
    EXPECT_TRUE(std::filesystem::exists(folder.path("root/usr/") + file)) << file;
  }

  create("/api/v1/namespaces", "metadata: {name: packaged}");
  create("/api/v1/namespaces/default/secrets",
         "{metadata: {name: key, annotations: {replicator.v1.mittwald.de/replicate-to: packaged}}, "
         "data: {a: Yg==}}");
  must(output_of({.command = {folder.path("root/usr/bin/keelson"), "replicate", "--once",
                              "--status-addr=", "--kubeconfig=" + plane().kubeconfig()},
                  .folder = "/"}));
  EXPECT_EQ(plane().get("/api/v1/namespaces/packaged/secrets/key")["data"]["a"], Value("Yg=="));
}

}  // namespace
}  // namespace keelson::deploy
