#include "site.h"

#include <gtest/gtest.h>
#include <keelson/testing/control_plane.h>
#include <keelson/testing/wait.h>
#include <keelson/value/yaml.h>

namespace {

TEST(Site, GetsItsTemplateAndTitle) {
  const k::Object site = k::Object::make(kSites, "default", "blog")
                             .with({"spec"}, *k::parse_yaml("{template: plain, title: Hello}"));
  const k::Object base = k::Object::make(k::resources::config_maps(), "default", "plain")
                             .with({"data", "colour"}, "grey");
  k::View view = k::View::of({base});

  const k::Plan plan = reconcile(site, view).value();

  ASSERT_EQ(plan.writes().size(), 1U);
  EXPECT_EQ(plan.writes()[0].object["data"], *k::parse_yaml("{colour: grey, title: Hello}"));
}

TEST(Site, IsKeptOnARealControlPlane) {
  auto cluster = k::testing::ControlPlane::start();
  ASSERT_TRUE(cluster) << cluster.error().message();
  const auto running = k::testing::Process::start(
      {.command = {OPERATOR, "--kubeconfig", cluster->kubeconfig(), "--status-addr="}});
  ASSERT_TRUE(running);
  const std::string site = "/apis/example.com/v1/namespaces/default/sites/blog";
  const std::string page = "/api/v1/namespaces/default/configmaps/blog-page";
  const auto condition_gets = [&](std::string_view field, const k::Value& value) {
    return k::testing::eventually(
        [&] { return cluster->get(site)["status"]["conditions"][0][field] == value; });
  };

  // The operator has started before its resource exists.
  ASSERT_TRUE(cluster->kubectl({"apply", "-f", "crd.yaml"}));
  ASSERT_TRUE(k::testing::eventually(
      [&] { return cluster->kubectl({"apply", "-f", "blog.yaml"}).has_value(); }));
  ASSERT_TRUE(condition_gets("reason", "TemplateMissing")) << running->last_errors();

  ASSERT_TRUE(cluster->kubectl({"create", "configmap", "plain", "--from-literal=colour=grey"}));
  ASSERT_TRUE(condition_gets("status", "True"));
  EXPECT_TRUE(k::Object(cluster->get(page)).is_controlled_by(k::Object(cluster->get(site))));

  cluster->request("PATCH", site, *k::parse_yaml("spec: {title: Renamed}"));
  ASSERT_TRUE(condition_gets("observedGeneration", 2));
  EXPECT_EQ(cluster->get(page)["data"], *k::parse_yaml("{colour: grey, title: Renamed}"));

  ASSERT_TRUE(cluster->request("DELETE", page).ok());
  EXPECT_TRUE(k::testing::eventually([&] { return !cluster->get(page).is_null(); }));
}

}  // namespace
