#include "apps/proxy/store/entry.h"

#include <gtest/gtest.h>

#include <random>

#include "apps/proxy/tests/pods.h"

namespace keelson::proxy {
namespace {

std::string rendered(const Entry& entry, const Rendering& rendering) {
  std::string out = "before";
  entry.append_to(out, *pod_layout(), rendering);
  return out.substr(6);
}

TEST(Entry, GivesBackTheServersBytesWhateverItWasPackedAgainst) {
  std::mt19937 random(1);
  std::string filler;
  EntryPtr last;
  for (const std::size_t size : {0, 5000, 5010, 5020, 100, 40'000, 3'000'000, 5000, 5000}) {
    filler.resize(std::min(filler.size(), size));
    while (filler.size() < size) filler += static_cast<char>('a' + (random() % 26));
    const Object pod = wire_pod({.name = std::to_string(size), .filler = filler});
    last = Entry::make(*pod_layout(), pod, last.get()).value();
    EXPECT_TRUE(rendered(*last, {}) == pod.attachment<WireJson>()->text) << size;
  }
}

TEST(Entry, SplicesIntoTheOutputAndStaysAsItWas) {
  for (const char* metadata : {
           R"("name":"a","resourceVersion":"7")",
           R"("name":"a","resourceVersion":"7","annotations":{})",
           R"("name":"a","resourceVersion":"7","annotations":{"from":"forged","b":"}\""})",
           R"("annotations":{"resourceVersion":"1"},"name":"a","resourceVersion":"7")",
           R"("labels":{"annotations":"x"},"name":"a","resourceVersion":"7")",
       }) {
    const Object pod = from_wire(fmt::format(
        R"({{"kind":"Pod","apiVersion":"v1","a":{{"metadata":{{}}}},"metadata":{{{}}},"z":1}})",
        metadata));
    const EntryPtr entry = Entry::make(*pod_layout(), pod, nullptr).value();
    const Value expected =
        pod.with_annotation("from", "east").with({"metadata", "resourceVersion"}, "vector").value();
    Rendering rendering{.version = "vector", .annotation = R"("from":"east")"};
    EXPECT_EQ(parse_json(rendered(*entry, rendering)).value(), expected);
    rendering.is_item = true;
    EXPECT_EQ(parse_json(rendered(*entry, rendering)).value(),
              expected.without("kind").without("apiVersion"));
    rendering.metadata_only = true;
    EXPECT_EQ(parse_json(rendered(*entry, rendering)).value(),
              Value::map({{"kind", "PartialObjectMetadata"},
                          {"apiVersion", "meta.k8s.io/v1"},
                          {"metadata", expected["metadata"]}}));
    EXPECT_EQ(rendered(*entry, {}), pod.attachment<WireJson>()->text);
  }
}

TEST(Entry, RefusesAVersionThatIsNoNumber) {
  const Object pod = from_wire(R"({"metadata":{"name":"a","resourceVersion":"x1"}})");
  EXPECT_FALSE(Entry::make(*pod_layout(), pod, nullptr));
}

}  // namespace
}  // namespace keelson::proxy
