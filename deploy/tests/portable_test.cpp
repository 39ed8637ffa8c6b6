#include <gtest/gtest.h>

#include <filesystem>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

// It needs a time zone, which an empty root has only from the tarball.
constexpr std::string_view kZonePolicy = R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: zone}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations:
    - expression: string(timestamp('2020-01-01T00:00:00Z').getHours('Asia/Tokyo')) == object.data.hour
)";

class Portable : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!testing::find_program("dpkg-query")) GTEST_SKIP() << "dpkg is not installed";
  }

  // The files of a release, with the tarball unpacked in root/.
  static const testing::TemporaryFolder& release() {
    static const testing::TemporaryFolder folder = [] {
      testing::TemporaryFolder made;
      const std::string build = std::filesystem::path(KEELSON_BINARY).parent_path();
      must(output_of({.command = {"python3", "-m", "deploy.portable", build, made.path()}}));
      must(output_of(
          {.command = {"sh", "-c", "sha256sum keelson* >SHA256SUMS"}, .folder = made.path()}));
      must(output_of(
          {.command = {"deploy/hooks/install.sh", "file://" + made.path(), made.path("root")}}));
      made.write("root/my policy.yaml", kZonePolicy);
      for (const std::string hour : {"9", "8"}) {
        made.write(
            "root/" + hour + ".yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {hour: '" + hour + "'}}");
      }
      return made;
    }();
    return folder;
  }

  static int exit_code_of(const std::string& script, std::vector<std::string> words,
                          std::vector<std::string> environment) {
    words.insert(words.begin(), std::filesystem::absolute("deploy/hooks/" + script));
    environment.push_back("PATH=" + release().path("root/bin") + ":/usr/bin:/bin");
    return must(testing::run({.command = words,
                              .environment = environment,
                              .folder = release().path("root")}))
        .exit_code;
  }
};

TEST_F(Portable, TheTarballRunsInAnEmptyRoot) {
  if (!output_of({.command = {"unshare", "--map-root-user", "true"}}))
    GTEST_SKIP() << "no user namespace";
  const auto in_root = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"unshare", "--map-root-user", "--root=" + release().path("root")});
    return output_of({.command = words, .environment = {"SSL_CERT_FILE", "TZDIR"}});
  };
  EXPECT_TRUE(must(in_root({"/bin/keelson", "policy", "apply", "/my policy.yaml", "-r", "/9.yaml"}))
                  .contains("pass: 1"));
  std::filesystem::create_symlink("bin/keelson", release().path("root/kube-controller-manager"));
  EXPECT_TRUE(must(in_root({"/kube-controller-manager", "--help"})).contains("--root-ca-file"));
}

TEST_F(Portable, TheSbomNamesWhatIsLinkedAndWhatIsCompiledIn) {
  const Value sbom =
      must(parse_json(must(read_file(release().path("root/share/doc/keelson/sbom.spdx.json")))));
  std::string names;
  for (const Value& package : sbom["packages"].items())
    names += fmt::format("{} ", package["name"].as_string());
  for (const char* name : {"keelson ", "libc6 ", "libssl", "libboost", "libprotozero", "tzdata "})
    EXPECT_TRUE(names.contains(name)) << name << " is not in " << names;
}

TEST_F(Portable, ADownloadThatFailsItsChecksumIsNotUnpacked) {
  const testing::TemporaryFolder forged;
  for (const auto& file : std::filesystem::directory_iterator(release().path())) {
    if (file.path().extension() == ".gz") std::filesystem::copy(file, forged.path());
  }
  std::string sums = must(read_file(release().path("SHA256SUMS")));
  for (std::size_t at = 0; at < sums.size(); at = sums.find('\n', at) + 1)
    sums.replace(at, 8, "00000000");
  forged.write("SHA256SUMS", sums);
  EXPECT_NE(exit_code_of("install.sh", {"file://" + forged.path(), forged.path("out")}, {}), 0);
  EXPECT_FALSE(std::filesystem::exists(forged.path("out/bin")));
}

TEST_F(Portable, TheActionAndTheHookFailOnAViolation) {
  const auto action = [](const std::string& command, const std::string& paths,
                         const std::string& resources) {
    return exit_code_of("policy.sh", {},
                        {"COMMAND=" + command, "PATHS=" + paths, "RESOURCES=" + resources});
  };
  EXPECT_EQ(action("apply", "my policy.yaml", "9.yaml\n"), 0);
  EXPECT_EQ(action("apply", "my policy.yaml", "8.yaml"), 1);
  EXPECT_EQ(action("test", "share", ""), 1);
  EXPECT_EQ(action("serve", ".", ""), 2);
  EXPECT_EQ(exit_code_of("pre-commit-apply.sh", {"my policy.yaml", "--", "9.yaml"}, {}), 0);
  EXPECT_EQ(exit_code_of("pre-commit-apply.sh", {"my policy.yaml", "--", "8.yaml"}, {}), 1);
  EXPECT_EQ(exit_code_of("pre-commit-apply.sh", {"my policy.yaml", "8.yaml"}, {}), 2);
}

}  // namespace
}  // namespace keelson::deploy
