#include "keelson/cache/snapshot.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "keelson/cache/cache.h"

namespace keelson {
namespace {

Index by_node() {
  return {.name = "node", .terms = [](const Object& pod) {
            const std::string node(pod["node"].as_string());
            return std::vector{node, node};
          }};
}

Object random_pod(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<std::string_view> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Object pod = Object::make(resources::pods(), pick({"a", "a-b", "ab"}), pick({"p", "q", "r", "s"}))
                   .with({"node"}, pick({"one", "two"}));
  for (const char* label : {"app", "tier"}) {
    if (random() % 4 != 0) pod = pod.with_label(label, pick({"x", "y", "z"}));
  }
  return pod;
}

void expect_same_as(const std::map<Key, Object>& model, const Snapshot& snapshot) {
  const auto all_where = [&](const auto& keep) {
    std::vector<Object> kept;
    for (const auto& [key, pod] : model) {
      if (keep(pod)) kept.push_back(pod);
    }
    return kept;
  };
  for (const char* text : {"", "app=x", "app=x,tier=y", "app in (x,y),!tier", "tier!=z"}) {
    const LabelSelector selector = LabelSelector::parse(text).value();
    for (const std::string_view ns : {"", "a", "ab", "none"}) {
      ASSERT_EQ(snapshot.list(ns, selector), all_where([&](const Object& pod) {
                  return (ns.empty() || pod.ns() == ns) && selector.matches(pod.labels());
                }))
          << text << " in " << ns;
    }
  }
  ASSERT_EQ(snapshot.find("node", "one"),
            all_where([](const Object& pod) { return pod["node"] == "one"; }));
}

TEST(Snapshot, AgreesWithAPlainMapAndLeavesOldSnapshotsAlone) {
  for (const auto& indexes : {std::vector{by_node()}, std::vector{label_index(), by_node()}}) {
    std::mt19937 random(7);
    std::map<Key, Object> model;
    Snapshot snapshot(indexes);
    for (int step = 0; step < 300 && !HasFailure(); ++step) {
      const auto earlier = std::pair(model, snapshot);
      const Object pod = random_pod(random);
      model.erase(pod.key());
      const bool stays = random() % 3 != 0;
      if (stays) model.emplace(pod.key(), pod);
      snapshot = stays ? snapshot.with(pod) : snapshot.without(pod.key());
      expect_same_as(model, snapshot);
      expect_same_as(earlier.first, earlier.second);
    }
    std::vector<Object> shuffled = snapshot.list();
    std::ranges::shuffle(shuffled, random);
    expect_same_as(model, Snapshot(indexes, shuffled));
  }
}

TEST(Snapshot, KeepsHundredsOfObjectsUnderOneTerm) {
  const std::vector indexes{label_index(), by_node()};
  std::mt19937 random(11);
  std::map<Key, Object> model;
  Snapshot snapshot(indexes);
  // It fills, is built anew, is emptied from the end, and fills again.
  for (int step = 1; step <= 3000 && !HasFailure(); ++step) {
    const bool is_emptying = step > 1000 && step <= 2000 && !model.empty();
    const Object pod =
        is_emptying ? model.rbegin()->second
                    : random_pod(random).with({"metadata", "name"}, std::to_string(random() % 300));
    model.erase(pod.key());
    const bool stays = !is_emptying && random() % 5 != 0;
    if (stays) model.emplace(pod.key(), pod);
    snapshot = stays ? snapshot.with(pod) : snapshot.without(pod.key());
    if (step == 800) snapshot = Snapshot(indexes, snapshot.list());
    if (step % 100 == 0) expect_same_as(model, snapshot);
  }
}

TEST(Snapshot, TellsAnUnknownIndexFromAnEmptyResult) {
  const Snapshot snapshot({by_node()});
  EXPECT_EQ(snapshot.find("node", "one"), std::vector<Object>());
  EXPECT_EQ(snapshot.find("zone", "one"), std::nullopt);
}

TEST(Projection, IdentityKeepsNothingOfTheContent) {
  const Object bare = Object::make(resources::secrets(), "a", "b").with({"metadata", "uid"}, "1");
  EXPECT_EQ(identity_of(bare.with({"data", "k"}, "dg==").with_annotation("note", "x")), bare);
}

}  // namespace
}  // namespace keelson
