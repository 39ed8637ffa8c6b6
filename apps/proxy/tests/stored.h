#pragma once

#include <gtest/gtest.h>

#include <map>

#include "keelson/async/loop.h"

#include "apps/proxy/serve/cacher.h"
#include "apps/proxy/tests/pods.h"

namespace keelson::proxy::store_test {

using Versions = std::map<Key, Version>;
using Ending = Subscription::Ending;

inline std::string protobuf_field(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>((number * 8) + 2));
  std::size_t size = bytes.size();
  for (; size >= 128; size /= 128) field += static_cast<char>((size % 128) + 128);
  return field + static_cast<char>(size) + bytes;
}

inline std::string protobuf_list(Version version, const std::vector<Version>& items) {
  std::string list = protobuf_field(1, protobuf_field(2, std::to_string(version)));
  for (const Version item : items) {
    list += protobuf_field(2, protobuf_field(1, protobuf_field(1, std::string(200, 'n')) +
                                                    protobuf_field(6, std::to_string(item))));
  }
  return std::string("k8s\0", 4) + protobuf_field(1, "type") + protobuf_field(2, list) +
         protobuf_field(3, "");
}

// Answers probes and list digests after a millisecond, with what it held when it was asked.
struct ScriptedCluster final : http::Transport {
  Task<Result<http::Response>> send(http::Request request) override {
    ++requests;
    last_target = request.target;
    std::string body = request.headers.get("accept").contains("protobuf")
                           ? protobuf_list(version, items)
                           : fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}}}})", version);
    co_await sleep_for(1ms);
    co_return http::Response{.body = std::move(body)};
  }

  Version version = 0;
  std::vector<Version> items;
  int requests = 0;
  std::string last_target;
};

class Stored : public ::testing::Test {
 protected:
  explicit Stored(Loop::Time time = Loop::Time::simulated) : loop(time) {
    tasks.spawn(barrier.run());
    relist();
  }

  void relist() {
    store.list_began();
    store.list_ended(std::to_string(++version));
  }

  void write(PodFacts pod, bool deletes = false) {
    pod.version = ++version;
    store.changed(deletes ? WatchSink::Event::deleted : WatchSink::Event::modified, wire_pod(pod));
    cacher->snapshot();
  }

  Selection select(std::string_view ns, std::string_view labels, std::string_view fields) const {
    return Selection::make(*layout, ns, LabelSelector::parse(labels).value(),
                           FieldSelector::parse(fields).value())
        .value();
  }

  static Task<> pass(Duration time) { co_await sleep_for(time); }

  Loop loop;
  std::shared_ptr<const Layout> layout = pod_layout();
  Store store{layout};
  std::shared_ptr<ScriptedCluster> cluster = std::make_shared<ScriptedCluster>();
  Barrier barrier{Client(cluster), &store};
  Mailbox<StoreListener> readers{1};
  std::shared_ptr<Cacher> cacher = std::make_shared<Cacher>(std::make_shared<const ResourceHandle>(
      layout, store.published(), barrier.sender(), readers.sender()));
  Signal wake;
  Version version = 0;
  Scope tasks;
};

inline Versions walk(const Contents& contents, const Selection& selection) {
  Versions found;
  Cursor cursor(contents, selection);
  while (const Entry* entry = cursor.next()) {
    EXPECT_TRUE(found.empty() || found.rbegin()->first < entry->key());
    found[entry->key()] = entry->version();
  }
  return found;
}

}  // namespace keelson::proxy::store_test
