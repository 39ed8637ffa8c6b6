#include "keelson/api/protobuf.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/cache/cache.h"

#include "src/cache/tests/replies.h"

namespace keelson::scripted {
namespace {

std::string tagged(char tag, const std::string& bytes) {
  return std::string{tag, static_cast<char>(bytes.size())} + bytes;
}

// A Node whose spec is from a newer server: it has field 200.
std::string newer_node() {
  return tagged('\x0A', tagged('\x0A', "a") + tagged('\x32', "1")) + tagged('\x12', "\xC0\x0C\x01");
}

Reply in_protobuf(const std::string& kind, const std::string& message) {
  return {.body = std::string("k8s\0", 4) +
                  tagged('\x0A', tagged('\x0A', "v1") + tagged('\x12', kind)) +
                  tagged('\x12', message),
          .headers = {{"content-type", std::string(protobuf::kContentType)}}};
}

class NewerServer : public ::testing::Test {
 protected:
  bool asked_for_protobuf(std::size_t request) const {
    return server_->received.at(request).request.headers.get("accept").contains("protobuf");
  }

  Loop loop_{Loop::Time::simulated};
  std::shared_ptr<Server> server_ = std::make_shared<Server>();
  Client client_{server_, {.protobuf = true}};
};

TEST_F(NewerServer, ACacheTurnsToJsonOnlyIfItKeepsTheUnknownField) {
  for (const bool keeps_it : {false, true}) {
    server_->received.clear();
    server_->replies = {refused(422, "Invalid"),
                        in_protobuf("NodeList", tagged('\x0A', tagged('\x12', "1")) +
                                                    tagged('\x12', newer_node()))};
    if (keeps_it) {
      server_->replies.push_back(page(1, R"({"metadata":{"name":"a"},"spec":{"new":true}})"));
    }
    const Cache cache(client_, {.query = {.resource = resources::nodes()},
                                .fields = {keeps_it ? "spec" : "spec.podCIDR"}});
    loop_.run(pass_time(1s));
    const Snapshot snapshot = cache.snapshot();
    ASSERT_NE(snapshot.get(Key("", "a")), nullptr);
    EXPECT_EQ(snapshot.get(Key("", "a"))->value()["spec"]["new"].as_bool(), keeps_it);
    EXPECT_EQ(asked_for_protobuf(2), !keeps_it);
  }
}

TEST_F(NewerServer, AGetIsRepeatedInJson) {
  server_->replies = {in_protobuf("Node", newer_node()), ok(R"({"spec":{"new":true}})")};
  EXPECT_TRUE(
      loop_.run(client_.get(resources::nodes(), Key("", "a")))->value()["spec"]["new"].as_bool());
  EXPECT_FALSE(asked_for_protobuf(1));
}

TEST_F(NewerServer, AnAnswerThatLacksAFieldCannotBeWrittenBack) {
  server_->replies = {in_protobuf("Node", newer_node()), ok("{}")};
  const auto patch = [&] {
    return loop_
        .run(client_.with({}).patch(resources::nodes(), Key("", "a"), PatchType::merge,
                                    Value::map()))
        .value();
  };
  const Object answer = patch();
  EXPECT_TRUE(lacks_unknown_fields(answer));
  EXPECT_EQ(loop_.run(client_.update(resources::nodes(), answer)).error().reason(), "Unsent");
  EXPECT_FALSE(lacks_unknown_fields(patch()));
  EXPECT_FALSE(asked_for_protobuf(1));
}

}  // namespace
}  // namespace keelson::scripted
