#include "keelson/api/object.h"

#include <gtest/gtest.h>

namespace keelson {

TEST(Key, SortsAsTheApiServerLists) {
  EXPECT_LT(Key("shop-eu", "x"), Key("shop", "x"));
  EXPECT_EQ(Key("", "node").text(), "node");
  EXPECT_EQ(Key("a", "b/c").name(), "b/c");
  EXPECT_EQ(Key().name(), "");
}

TEST(Object, HasOneControllerToldByUid) {
  const Object pod = Object::make(resources::pods(), "a", "pod");
  const Object first = pod.with({"metadata", "uid"}, "1");
  const Object second = pod.with({"metadata", "uid"}, "2");
  const Object child = pod.controlled_by(first).controlled_by(second);
  EXPECT_TRUE(child.is_controlled_by(second));
  EXPECT_FALSE(child.is_controlled_by(first));
  EXPECT_FALSE(pod.controlled_by(pod).is_controlled_by(pod));
}

TEST(Object, AChangeDropsTheAttachment) {
  const Object attached = Object::make(resources::nodes(), "", "n").with_attachment(7);
  EXPECT_EQ(*attached.attachment<int>(), 7);
  EXPECT_EQ(attached.attachment<double>(), nullptr);
  EXPECT_EQ(attached.with_label("a", "b").attachment<int>(), nullptr);
  EXPECT_FALSE(attached.label("a"));
}

}  // namespace keelson
