#pragma once

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/controller/runtime.h"
#include "keelson/testing/http.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "src/client/tests/scripted_server.h"
#include "tests/simulation/fake_server.h"

namespace keelson::simulation {

// A fake API server that keeps the requests it gets, and answers each after 10 ms. One loop.
class RecordingServer final : public http::Transport {
 public:
  explicit RecordingServer(Store* with_store) : store(with_store) {}

  Task<Result<http::Response>> send(http::Request request) override {
    const scripted::Received call{request, now()};
    received.push_back(call);
    co_await sleep_for(10ms);
    if (const int code = refuse ? refuse(call) : 0; code != 0) {
      co_return http::Response{.status = code,
                               .headers = {{"retry-after", "1"}},
                               .body = scripted::status(code, "Refused")};
    }
    FakeServer server(store);
    KEELSON_CO_TRY(http::Response response, co_await server.send(std::move(request)));
    if (call.parameter("watch") == "true")
      response.body = http::Body(std::make_unique<Watch>(this, std::move(response.body)));
    co_return std::move(response);
  }

  // Those with this method whose target, without any watch, contains `part`.
  std::vector<scripted::Received> requests(std::string_view method, std::string_view part) const {
    std::vector<scripted::Received> found;
    std::ranges::copy_if(received, std::back_inserter(found), [&](const scripted::Received& each) {
      return each.request.method == method && each.request.target.contains(part) &&
             each.parameter("watch").empty();
    });
    return found;
  }

  Store* store;
  // Gives the status with which to refuse a request, or 0.
  std::function<int(const scripted::Received&)> refuse;
  // How late each watch event arrives.
  Duration watch_lag{};
  // Notifying it breaks every watch.
  Signal cut;
  std::vector<scripted::Received> received;
  std::size_t open_watches = 0;

 private:
  class Watch final : public http::Body::Source {
   public:
    Watch(RecordingServer* server, http::Body body) : server_(server), body_(std::move(body)) {
      ++server_->open_watches;
    }
    ~Watch() override { --server_->open_watches; }

    Task<Result<std::string_view>> read() override { return race(next(), broken()); }

   private:
    Task<Result<std::string_view>> next() {
      Result<std::string_view> piece = co_await body_.read();
      co_await sleep_for(server_->watch_lag);
      co_return piece;
    }
    Task<Result<std::string_view>> broken() {
      co_await server_->cut.wait();
      co_return Error("the connection was reset");
    }

    RecordingServer* server_;
    http::Body body_;
  };
};

inline Value yaml(std::string_view text) { return parse_yaml(text).value(); }

// All objects are in the namespace "a".
inline Object named(const Resource& resource, std::string_view name) {
  return Object::make(resource, "a", name);
}

// A runtime on virtual time. The Service "owner" exists, as a key for controllers.
class SimulatedRuntime : public ::testing::Test {
 protected:
  SimulatedRuntime() {
    log::configure(log::Level::error, log::Format::plain);
    create(Object::make(resources::namespaces(), "", "a"));
    create(named(resources::services(), "owner"));
    connect({});
  }

  void connect(RuntimeOptions options) {
    options.clock = wall_time;
    runtime_.reset();
    runtime_ = std::make_unique<Runtime>(Client(server_), std::move(options));
  }
  // Adds a controller and gives it a second to work.
  void start(Controller controller) {
    runtime_->add(std::move(controller));
    runtime_->start();
    pass(1s);
  }
  void start(const Resource& resource, ObjectReconciler reconcile,
             std::vector<CacheOptions> caches = {}) {
    start({.name = "test",
           .resource = resource,
           .reconcile = std::move(reconcile),
           .caches = std::move(caches)});
  }
  void pass(Duration time) { loop_.run(scripted::pass_time(time)); }

  Object create(const Object& object) { return store_.create(Actor::user, object).value(); }
  // Null when there is no such object.
  Value stored(const Resource& resource, std::string_view name) {
    const Object* found = server_->store->find(resource, Key("a", name));
    return found != nullptr ? found->value() : Value();
  }
  Value owner() { return stored(resources::services(), "owner"); }
  void set(const Resource& resource, std::string_view name, Value::Path path, const Value& value) {
    ASSERT_TRUE(store_.update(Actor::user, Object(stored(resource, name).with(path, value)),
                              *path.begin() == "status"));
  }
  std::size_t count(std::string_view method, std::string_view part) const {
    return server_->requests(method, part).size();
  }
  // How often the controller's keys run while `action` is done, and in the second after it.
  double runs_after(std::string_view controller, const std::function<void()>& action) {
    const auto runs = [&] {
      return testing::metric_sum(metrics::render(), "keelson_reconciles_total",
                                 {fmt::format(R"(controller="{}")", controller)});
    };
    const double before = runs();
    action();
    pass(1s);
    return runs() - before;
  }

  Loop loop_{Loop::Time::simulated};
  Store store_;
  std::shared_ptr<RecordingServer> server_ = std::make_shared<RecordingServer>(&store_);
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace keelson::simulation
