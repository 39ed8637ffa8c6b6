#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/garbage_collector/controller.h"
#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::test {
namespace {

// ConfigMaps, and Widgets in these versions, of which the first is the preferred one.
ServedKinds with_widgets(const std::vector<std::string>& versions) {
  const std::vector<std::string> verbs = {"delete", "deletecollection", "get", "list", "watch"};
  ApiResources served{.entries = {{.resource = resources::config_maps(), .verbs = verbs}}};
  for (const std::string& version : versions) {
    served.entries.push_back(
        {.resource = {"example.com", version, "widgets", "Widget"}, .verbs = verbs});
  }
  return ServedKinds::from(std::make_shared<const ApiResources>(std::move(served)));
}

TEST(GarbageCollector, LooksAgainAtTheDependentsOfAKindWhoseWatchEnds) {
  const auto keys_after = [](const std::vector<std::string>& versions) {
    const ServedKinds before = with_widgets({"v1"});
    const ServedKinds after = with_widgets(versions);
    const Controller controller = garbage_collector(Published<ServedKinds>(after));
    const Object owner(
        yaml("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: w}}"));
    View view = View::of({Object::make(resources::config_maps(), "shop", "a").controlled_by(owner),
                          Object::make(resources::config_maps(), "shop", "b")},
                         controller.caches);
    std::vector<std::string> keys;
    for (const Key& key : controller.input_triggers[0].keys(&before, &after, view))
      keys.emplace_back(key.text());
    return join(keys, " ");
  };
  EXPECT_EQ(keys_after({"v1", "v1beta1"}), "");
  EXPECT_EQ(keys_after({"v2", "v1"}), "shop/configmaps/a");
  EXPECT_EQ(keys_after({}), "shop/configmaps/a");
}

}  // namespace
}  // namespace keelson::controller_manager::test
