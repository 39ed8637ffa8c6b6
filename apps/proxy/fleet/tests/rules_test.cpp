#include <gtest/gtest.h>

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/identity.h"
#include "apps/proxy/fleet/members/karmada.h"
#include "apps/proxy/fleet/members/options.h"
#include "apps/proxy/fleet/table/cells.h"
#include "apps/proxy/fleet/table/field_path.h"
#include "apps/proxy/fleet/view/search.h"
#include "apps/proxy/tests/pods.h"

namespace keelson::proxy::fleet {
namespace {

Value yaml(std::string_view text) { return parse_yaml(text).value(); }

TEST(Identity, SystemNamesStayAtHomeUnlessConfigured) {
  const UserInfo ann{"ann",
                     "1",
                     {"system:masters", "dev", "system:nodes"},
                     yaml("{authentication.kubernetes.io/node-name: [a], scopes: [read]}")};
  EXPECT_EQ(
      identity_in_member(ann, {}).value().to_value(),
      yaml("{username: ann, groups: [dev, 'system:authenticated'], extra: {scopes: [read]}}"));
  const std::vector<std::string> allowed = {"system:nodes", "system:serviceaccount:ops:*"};
  EXPECT_TRUE(identity_in_member(ann, allowed).value().is_in("system:nodes"));
  EXPECT_FALSE(identity_in_member(ann, allowed).value().is_in("system:masters"));
  EXPECT_TRUE(identity_in_member({"system:serviceaccount:ops:bot"}, allowed));
  EXPECT_FALSE(identity_in_member({"system:serviceaccount:opsx:bot"}, allowed));
  EXPECT_EQ(rights_to_impersonate(identity_in_member(ann, {}).value()).size(), 3U);
  EXPECT_EQ(rights_to_impersonate({"system:serviceaccount:ops:bot"}).front().ns, "ops");
}

TEST(Options, RefusesMembersThatCannotStandInAPath) {
  for (const char* member : {"a", "a=", "-=x", "a/b=x", "=x"}) {
    EXPECT_FALSE(FleetOptions{.members = {member}}.member_specs()) << member;
  }
  EXPECT_FALSE((FleetOptions{.members = {"a=x", "a=y"}}.member_specs()));
  EXPECT_FALSE(FleetOptions{.members = {"a=no-such-file"}}.member_specs().value().front().config);
}

TEST(Options, TakesAStarOnlyByItself) {
  EXPECT_TRUE(FleetOptions{.resources = {"*"}}.member_specs());
  EXPECT_FALSE(FleetOptions{.resources = {"*.apps"}}.member_specs());
  EXPECT_FALSE((FleetOptions{.resources = {"*", "pods"}}.member_specs()));
}

TEST(Karmada, RegistriesAddUp) {
  const auto objects = [](std::string_view text) {
    const Value all = yaml(text);
    return std::vector<Object>(all.items().begin(), all.items().end());
  };
  const auto clusters = objects(R"(
- metadata: {name: a, labels: {env: prod}}
  spec: {apiEndpoint: "127.0.0.1:1", secretRef: {namespace: k, name: a}, zones: [z1]}
- {metadata: {name: b}, spec: {apiEndpoint: "https://127.0.0.1:2"}})");
  const auto registries = objects(R"(
- spec: {resourceSelectors: [{apiVersion: v1, kind: Pod, namespace: shop}]}
- spec: {targetCluster: {labelSelector: {matchLabels: {env: prod}}}, resourceSelectors: [{apiVersion: v1, kind: Pod}]}
- spec: {targetCluster: {exclude: [a]}, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}
- spec:
    targetCluster: {fieldSelector: {matchExpressions: [{key: zone, operator: In, values: [z1]}]}}
    resourceSelectors: [{apiVersion: v1, kind: Node}])");
  const auto all =
      karmada_member_specs(clusters, registries, {{Key("k", "a"), yaml("token: dAo=")}});
  EXPECT_EQ(all.at(0).scopes, (Scopes{{"Node.v1.", {}}, {"Pod.v1.", {}}}));
  EXPECT_EQ(all.at(1).scopes, (Scopes{{"Deployment.v1.apps", {}}, {"Pod.v1.", {"shop"}}}));
  EXPECT_EQ(all[0].config.value().token, "t");
  EXPECT_FALSE(all[1].config);
}

Result<bool> finds(const std::string& terms, const std::string& fields = "") {
  const std::string pod = to_json(yaml(R"(
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  annotations: {example.com/team: blue}
  ownerReferences: [{kind: Job, name: backup, uid: u1}]
spec: {priority: 5, containers: [{image: a}, {image: b}]})"));
  std::string labels = "app in (x,y),search.keelson.dev/" + terms;
  KEELSON_TRY(Search search,
              Search::take_from(labels, parse_timestamp("2025-01-03T00:00:00Z").value()));
  EXPECT_EQ(labels, "app in (x,y)");
  FieldSelector selector = FieldSelector::parse(fields).value();
  KEELSON_CHECK(search.take_from(selector, *pod_layout()));
  return search.wants_cluster("eu") && search.wants_name("web-1") && search.wants_body(pod);
}

TEST(Search, FindsByEveryKey) {
  for (const char* term :
       {"cluster in (us, eu)", "cluster!=us", "name=eb-", "name notin (db)", "owner=backup",
        "owner==u1", "owner=Job/backup", "newer-than=3d", "older-than=47h"}) {
    EXPECT_TRUE(finds(term).value()) << term;
  }
  for (const char* term : {"cluster=us", "name=db", "name!=web", "owner=Pod/backup",
                           "newer-than=1d", "older-than=3d"}) {
    EXPECT_FALSE(finds(term).value()) << term;
  }
  for (const char* field :
       {"spec.containers.image=b", "spec.containers.0.image=a", "spec.priority=5",
        "spec.none=", "metadata.annotations.example.com/team=blue"}) {
    EXPECT_TRUE(finds("partial", field).value()) << field;
  }
  for (const char* field : {"spec.containers.image!=b", "spec.containers.0.image=b",
                            "spec.containers.-1.image=b", "spec.none=x"}) {
    EXPECT_FALSE(finds("partial", field).value()) << field;
  }
}

TEST(Search, ReadsClusterpediasLabels) {
  const auto finds_by = [](const std::string& term) {
    return finds((term.starts_with("fuzzy") ? "partial,internalstorage" : "partial,search") +
                 (".clusterpedia.io/" + term));
  };
  for (const char* term : {"clusters in (us,eu)", "names=web-1", "fuzzy-name in (web,-1)",
                           "since=2025-01-01", "since=1735689600", "before=1735689600001",
                           "before=2025-01-01 00:00:01", "before=2025-01-01T00:00:00-01:00"}) {
    EXPECT_TRUE(finds_by(term).value()) << term;
  }
  for (const char* term : {"clusters!=eu", "names=web", "fuzzy-name in (web,db)",
                           "since=2025-01-02", "before=2025-01-01"}) {
    EXPECT_FALSE(finds_by(term).value()) << term;
  }
  for (const char* term :
       {"clusters", "colour=red", "offset=-1", "limit in (1,2)", "since=soon", "since=9999999999",
        "before=9223372036854775807", "orderby=size", "owner-uid!=a", "owner-seniority=1",
        "owner-seniority=99", "with-continue=maybe"}) {
    EXPECT_FALSE(finds_by(term)) << term;
  }
  EXPECT_FALSE(finds("newer-than=1d,search.keelson.dev/newer-than=3d").value());
}

TEST(Search, NamesTheFaultyTerm) {
  for (const char* term :
       {"colour=red", "name", "name=", "limit=0", "order=up", "order-by=a..b", "newer-than=soon",
        "newer-than=-1h", "older-than=99999999d", "limit!=3", "cluster in a", "count=many"}) {
    const Result<bool> found = finds(term);
    ASSERT_FALSE(found) << term;
    EXPECT_TRUE(found.error().message().contains(term)) << found.error().message();
  }
}

TEST(Search, HasAtMost32TermsAnd32Fields) {
  const auto with_terms = [](std::size_t count) {
    return finds(join(std::vector<std::string>(count, "name=web"), ",search.keelson.dev/"));
  };
  const auto with_fields = [](std::size_t count) {
    std::vector<std::string> fields;
    while (fields.size() < count) fields.push_back(fmt::format("spec.f{}=", fields.size()));
    return finds("partial", join(fields, ","));
  };
  EXPECT_TRUE(with_terms(32).value());
  EXPECT_TRUE(with_fields(32).value());
  for (const std::size_t count : {33, 2000}) {
    EXPECT_EQ(with_terms(count).error().message(), "a search has at most 32 terms");
    EXPECT_EQ(with_fields(count).error().message(), "a search has at most 32 fields");
  }
}

TEST(Cells, ShortenDurationsAsKubectlDoes) {
  const std::vector<std::pair<Duration, std::string>> cases = {
      {-1s, "0s"},   {119s, "119s"}, {330s, "5m30s"},     {179min, "179m"},     {3h, "3h"},
      {52h, "2d4h"}, {240h, "10d"},  {731 * 24h, "2y1d"}, {9 * 365 * 24h, "9y"}};
  for (const auto& [duration, text] : cases) EXPECT_EQ(short_duration(duration), text);
}

TEST(FieldPath, ReadsPrinterColumns) {
  const Value object = yaml("{a.b: 1, list: [{type: Ready, is: x}, {type: Done, is: z}]}");
  const auto found = [&](std::string_view path) {
    return Value::array(find_json_path(object, path));
  };
  EXPECT_EQ(found(R"(.list[?(@.type == "Done")].is)"), yaml("[z]"));
  EXPECT_EQ(found(".list[*].is"), yaml("[x, z]"));
  EXPECT_EQ(found(".list[-1:].is"), yaml("[z]"));
  EXPECT_EQ(found(R"(.a\.b)"), yaml("[1]"));
  EXPECT_EQ(found(".list[?(@.type"), Value::array());
}

}  // namespace
}  // namespace keelson::proxy::fleet
