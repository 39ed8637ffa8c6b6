#include "keelson/controller/plan.h"

#include <gtest/gtest.h>

#include "keelson/controller/view.h"
#include "keelson/value/json.h"

#include "src/controller/conditions.h"

namespace keelson {
namespace {

Object a_secret() {
  return Object::make(resources::secrets(), "shop", "db")
      .with({"data", "password"}, "aHVudGVyMg==");
}

TEST(Plan, WritesOnlyWhatDiffers) {
  const Object secret = a_secret();
  EXPECT_TRUE(Plan().update(secret, secret).remove_finalizer(secret, "x").empty());
  const Plan plan = Plan().update(secret, secret.with_label("a", "b"));
  ASSERT_EQ(plan.writes().size(), 1U);
  EXPECT_EQ(to_json(plan.writes()[0].patch), R"({"metadata":{"labels":{"a":"b"}}})");
}

TEST(Plan, AddsAFinalizerOnce) {
  const Object held = a_secret().with({"metadata", "finalizers"}, Value::array({"x", "y"}));
  EXPECT_TRUE(Plan().add_finalizer(held, "x").empty());
  EXPECT_EQ(to_json(Plan().remove_finalizer(held, "x").writes().at(0).patch),
            R"({"metadata":{"finalizers":["y"]}})");
}

TEST(Plan, DescribesWritesWithoutSecretValues) {
  const Object secret = a_secret()
                            .with({"stringData", "user"}, "aHVudGVyMg==")
                            .with_annotation("last-applied", R"({"data":"aHVudGVyMg=="})")
                            .with_annotation("team", "blue");
  const Object carrier = Object::make(resources::pods(), "a", "line\nbreak")
                             .with({"spec", "templates"}, Value::array({secret.value()}));
  const Plan plan = Plan().create(secret).update(secret.without({"data"}), secret).apply(carrier);
  ASSERT_EQ(plan.writes().size(), 3U);
  for (const Write& write : plan.writes()) {
    EXPECT_FALSE(write.describe().contains("aHVudGVy")) << write.describe();
    EXPECT_FALSE(write.describe().contains('\n')) << write.describe();
    EXPECT_TRUE(write.describe().contains(R"x("password":"(hidden)")x")) << write.describe();
  }
  EXPECT_TRUE(plan.writes()[0].describe().contains(R"("team":"blue")"));
  EXPECT_EQ(Plan().remove(secret).writes()[0].describe(), "delete Secret shop/db");
}

TEST(Plan, DescribesNoPatchOfASecretWithItsValues) {
  const Value value = Value().with({"data", "password"}, "aHVudGVyMg==");
  const Plan plan = Plan()
                        .patch(a_secret(), value, {.type = PatchType::strategic})
                        .patch(a_secret(), Value::array({value}), {.type = PatchType::json})
                        .replace(a_secret().without({"data"}), a_secret());
  ASSERT_EQ(plan.writes().size(), 3U);
  for (const Write& write : plan.writes())
    EXPECT_FALSE(write.describe().contains("aHVudGVy")) << write.describe();
}

TEST(Plan, KeepsFinalWritesLast) {
  const Plan plan = Plan()
                        .finally(Plan().remove(a_secret()).ready())
                        .create(a_secret())
                        .with_events({.success_reason = "Made"});
  ASSERT_EQ(plan.writes().size(), 2U);
  EXPECT_EQ(plan.writes()[0].verb, Write::Verb::create);
  EXPECT_NE(plan.writes()[0].events, nullptr);
  EXPECT_TRUE(plan.writes()[1].is_final);
  EXPECT_EQ(plan.final_conditions().size(), 1U);
}

TEST(FixedView, TellsTheChosenTimeFailureAndResource) {
  const View view =
      View::of({}, {}, {},
               {.time = Timestamp(90s),
                .last_failure = Failure{.error = Error("no"), .verb = Write::Verb::create},
                .resource = resources::pods()});
  EXPECT_EQ(view.time(), Timestamp(90s));
  EXPECT_EQ(view.last_failure().value_or(Failure{.error = Error("")}).verb, Write::Verb::create);
  EXPECT_EQ(view.resource(), resources::pods());
  EXPECT_FALSE(View::of({}).last_failure());
}

TEST(Conditions, MoveTheirTimeOnlyWithTheirStatus) {
  const auto after = [](const Object& object, const Plan& plan, Duration time) {
    return object.with({"status"},
                       controller::status_with(object, plan.conditions(), 3, Timestamp(time)));
  };
  const Object first = after(a_secret(), Plan().not_ready("Waiting"), 1s);
  const Object second = after(first, Plan().not_ready("StillWaiting"), 2s);
  const Object third = after(second, Plan().ready(), 3s);
  EXPECT_EQ(to_json(second["status"]["conditions"]),
            R"([{"lastTransitionTime":"1970-01-01T00:00:01Z","message":"","observedGeneration":3,)"
            R"("reason":"StillWaiting","status":"False","type":"Ready"}])");
  EXPECT_EQ(third["status"]["conditions"][0]["lastTransitionTime"], "1970-01-01T00:00:03Z");
}

TEST(FixedView, ShowsWhatTheCacheWouldAndTheWholeOnRequest) {
  const View view = View::of(
      {a_secret()}, {{.query = {.resource = resources::secrets(), .metadata_only = true}}});
  const std::vector<Object> cached = view.list(resources::secrets(), "shop");
  ASSERT_EQ(cached.size(), 1U);
  EXPECT_TRUE(cached[0]["data"].is_null());
  EXPECT_EQ(view.whole(cached[0]).value(), a_secret());
  EXPECT_FALSE(view.get(resources::pods(), "shop", "db"));
}

}  // namespace
}  // namespace keelson
