#include "apps/policy/serve/state/schemas.h"

#include <gtest/gtest.h>

#include "keelson/value/yaml.h"

namespace keelson::policy::serve {
namespace {

void expect_described(const Value& schema, const std::string& path) {
  for (const Member& field : schema["properties"].members()) {
    const std::string_view text = field.value["description"].as_string();
    const std::string inner = fmt::format("{}.{}", path, field.name());
    EXPECT_TRUE(!text.empty() && text.front() != ' ') << inner << " needs a description";
    expect_described(field.value, inner);
  }
  if (schema.contains("items")) expect_described(schema["items"], path);
}

TEST(Schemas, DescribeEveryFieldThatTheCompilersKnow) {
  for (const CustomKind& kind : custom_kinds()) {
    expect_described(schema_of(kind), std::string(kind.kind));
    EXPECT_EQ(parse_yaml(kind.definition_yaml()).value(), kind.definition());
  }
}

}  // namespace
}  // namespace keelson::policy::serve
