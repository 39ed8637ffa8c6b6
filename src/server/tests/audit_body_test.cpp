#include "src/server/chain/audit_body.h"

#include <gtest/gtest.h>

#include "keelson/api/protobuf.h"
#include "keelson/server/audit.h"
#include "keelson/value/yaml.h"

namespace keelson::server {
namespace {

TEST(AuditBody, ProtobufOfAnUnknownKindIsKeptWholeAndStillNamed) {
  const Value secret =
      parse_yaml("{apiVersion: v1, kind: Secret, metadata: {name: a}, type: b}").value();
  std::string bytes = protobuf::encode(secret).value();
  EXPECT_EQ(decode_body(protobuf::kContentType, bytes), secret);
  bytes.replace(bytes.find("Secret"), 6, "Future");
  EXPECT_TRUE(decode_body(protobuf::kContentType, bytes).contains("base64"));
  EXPECT_EQ(metadata_in_body(protobuf::kContentType, bytes)["name"], "a");
  EXPECT_EQ(metadata_in_body(protobuf::kContentType, bytes.substr(0, 12)), Value());
}

TEST(AuditBody, ManagedFieldsAreLeftOutOfATablesRows) {
  const Value table =
      parse_yaml("{kind: Table, rows: [{object: {metadata: {managedFields: [a]}}}]}").value();
  EXPECT_EQ(without_managed_fields(table),
            parse_yaml("{kind: Table, rows: [{object: {metadata: {}}}]}").value());
}

TEST(AuditPolicy, AStarIsEveryGroupAndWhatCannotBeAGroupIsRefused) {
  const auto policy_for = [](std::string_view group) {
    return audit::Policy::parse(
        parse_yaml(
            fmt::format("{{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{{level: Metadata, "
                        "resources: [{{group: {}, resources: [secrets]}}]}}, {{level: Request}}]}}",
                        group))
            .value());
  };
  const auto level_of = [&](std::string_view target) {
    return policy_for("'*'").value().evaluate({}, Attributes::parse("GET", target).value()).level;
  };
  EXPECT_EQ(level_of("/api/v1/secrets"), audit::Level::metadata);
  EXPECT_EQ(level_of("/apis/example.com/v1/secrets"), audit::Level::metadata);
  EXPECT_EQ(level_of("/api/v1/pods"), audit::Level::request);
  for (const char* group : {"apps/v1", "'*.k8s.io'", "Apps", "['']", "7"})
    EXPECT_FALSE(policy_for(group)) << group;
}

}  // namespace
}  // namespace keelson::server
