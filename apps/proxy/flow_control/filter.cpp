#include "apps/proxy/flow_control/filter.h"

#include <algorithm>
#include <bit>

#include "keelson/base/text.h"

#include "apps/proxy/flow_control/queue_set.h"
#include "apps/proxy/flow_control/turns.h"

namespace keelson::proxy::flow_control {
namespace {

// As in kube-apiserver.
constexpr std::size_t kBytesPerSeat = 100'000;
constexpr Duration kLongestWait = 1min;
constexpr std::uint64_t kLongestRetryAfter = 32;

// Roughly what the steps of a request cost a serving thread.
constexpr Duration kRequestCost = 35us;
constexpr Duration kListCost = 100us;
constexpr Duration kPieceCost = 10us;
constexpr Duration kByteCost = 2ns;
constexpr std::size_t kGzipRatio = 10;

constexpr Duration kRejectionSpacing = 1ms;
constexpr Duration kLongestRejectionDelay = 1s;

// Whether the reply begins with all the objects of a collection.
bool lists_objects(const Attributes& asked) {
  if (!asked.name.empty()) return false;
  if (asked.verb != "watch") return asked.verb == "list";
  const std::string_view version = asked.target.parameter("resourceVersion");
  return parse_boolean(asked.target.parameter("sendInitialEvents"))
      .value_or(version.empty() || version == "0");
}

// What the requests of one thread share.
struct ThreadState {
  // The server guesses a list's size from its whole resource. Here it is that of the last such
  // list, which is also right for selectors and for what is forwarded. Lists whose hashes collide
  // only start with each other's width.
  std::uint8_t& width_of(const Call& call) {
    const http::Target& target = call.attributes.target;
    std::size_t hash = 0;
    for (const std::string_view part :
         {std::string_view(call.prefix), std::string_view(target.path), target.parameter("limit"),
          target.parameter("labelSelector"), target.parameter("fieldSelector")}) {
      hash = (hash * 31) + std::hash<std::string_view>()(part);
    }
    return list_widths[hash % list_widths.size()];
  }

  Turns turns;
  std::array<std::uint8_t, 16'384> list_widths{};
};

// Keeps a request's seats until its objects have been sent, and makes each piece take its turn.
class PacedBody final : public http::Body::Source {
 public:
  struct Options {
    std::shared_ptr<ThreadState> thread;
    Turns::Flow flow;
    std::unique_ptr<QueueSet::Seats> seats;
    // For a list, where its width is remembered.
    std::uint8_t* width = nullptr;
    bool is_watch = false;
    bool is_compressed = false;
    // A watch that has not caught up by then gives up its seats all the same.
    Instant deadline;
  };

  PacedBody(http::Body body, Options options)
      : body_(std::move(body)), options_(std::move(options)) {}

  Task<Result<std::string_view>> read() override {
    Result<std::string_view> piece =
        co_await (options_.is_watch && options_.seats ? read_initial_events() : body_.read());
    const std::size_t size = piece ? piece->size() : 0;
    sent_ += size;
    if (options_.seats && options_.width != nullptr) options_.seats->widen(width());
    if (size == 0 || sent_ == body_.length()) release();
    // The turn is for sending this piece and making the next. It comes after the read, since that
    // may wait for an event.
    const Duration cost = kPieceCost + (kByteCost * static_cast<std::int64_t>(plain(size)));
    if (size > 0) co_await options_.thread->turns.take(options_.flow, cost);
    co_return piece;
  }

 private:
  std::size_t plain(std::size_t bytes) const {
    return options_.is_compressed ? bytes * kGzipRatio : bytes;
  }

  std::uint8_t width() const {
    return static_cast<std::uint8_t>(
        std::min<std::size_t>((plain(sent_) / kBytesPerSeat) + 1, 255));
  }

  void release() {
    if (options_.seats && options_.width != nullptr) *options_.width = width();
    options_.seats.reset();
  }

  // A watch has started once it first has nothing to send. Only then does the spawned task get to
  // run.
  Task<Result<std::string_view>> read_initial_events() {
    if (now() > options_.deadline) release();
    Scope idle;
    idle.spawn(release_later());
    co_return co_await body_.read();
  }

  Task<> release_later() {
    release();
    co_return;
  }

  http::Body body_;
  Options options_;
  std::size_t sent_ = 0;
};

// One priority level on one thread.
struct LevelState {
  // A caller that ignores Retry-After would keep the thread busy with refusals, so they are spaced
  // out. The longer they have gone on, the longer callers are told to stay away.
  Task<http::Response> reject() {
    const Instant present = now();
    if (present > last_rejection + 1s) rejecting_since = present;
    last_rejection =
        std::clamp(last_rejection + kRejectionSpacing, present, present + kLongestRejectionDelay);
    const auto seconds = static_cast<std::uint64_t>((present - rejecting_since) / 1s);
    co_await sleep_until(last_rejection);
    co_return status_reply(
        429, "TooManyRequests", "Too many requests, please try again later.",
        Value::map({{"retryAfterSeconds",
                     std::clamp<std::uint64_t>(std::bit_floor(seconds), 1, kLongestRetryAfter)}}));
  }

  std::shared_ptr<QueueSet> queues;
  std::shared_ptr<Turns::Level> turns = std::make_shared<Turns::Level>();
  Instant rejecting_since;
  Instant last_rejection;
};

class Filter final : public FlowControl {
 public:
  Filter(Published<Configuration> published, std::size_t threads)
      : published_(std::move(published)), threads_(static_cast<std::int64_t>(threads)) {}

  bool is_on() override {
    if (auto latest = published_.latest(); latest != configuration_) configure(std::move(latest));
    return configuration_->is_on();
  }

  Task<http::Response> run(Call* call, Duration timeout, Task<http::Response> rest) override {
    const std::shared_ptr<const Configuration> configuration = configuration_;
    const FlowSchema& schema = configuration->classify(*call->user, call->attributes);
    const PriorityLevel& level = configuration->levels[schema.level];
    http::Response reply;
    if (level.is_exempt) {
      schema.dispatched.add();
      const std::unique_ptr<QueueSet::Seats> seats = levels_[schema.level]->queues->try_enter(1);
      reply = co_await rest;
    } else {
      reply = co_await run_limited(call, &schema, timeout, std::move(rest));
    }
    // The answer of another cluster keeps that cluster's.
    if (!reply.headers.contains("x-kubernetes-pf-flowschema-uid")) {
      reply.headers.set("x-kubernetes-pf-flowschema-uid", schema.object.uid());
      reply.headers.set("x-kubernetes-pf-prioritylevel-uid", level.uid);
    }
    co_return reply;
  }

 private:
  void configure(std::shared_ptr<const Configuration> next) {
    std::vector<std::shared_ptr<LevelState>> levels;
    for (const PriorityLevel& level : next->levels) {
      std::shared_ptr<LevelState> state;
      for (std::size_t old = 0; old < levels_.size(); ++old) {
        if (configuration_->levels[old].name == level.name) state = levels_[old];
      }
      if (!state) state = std::make_shared<LevelState>(std::make_shared<QueueSet>(threads_));
      state->queues->configure(next, levels.size());
      state->turns->shares = level.shares;
      levels.push_back(std::move(state));
    }
    levels_ = std::move(levels);
    configuration_ = std::move(next);
  }

  Task<http::Response> run_limited(Call* call, const FlowSchema* schema, Duration timeout,
                                   Task<http::Response> rest) {
    const std::shared_ptr<LevelState> level = levels_[schema->level];
    const Attributes& asked = call->attributes;
    PacedBody::Options pacing{.thread = thread_,
                              .flow = {.level = level->turns,
                                       .hash = schema->flow_of(*call->user, asked),
                                       .is_node = call->user->is_in("system:nodes")},
                              .width = lists_objects(asked) ? &thread_->width_of(*call) : nullptr,
                              .is_watch = asked.verb == "watch"};
    const std::int64_t width = pacing.width != nullptr ? *pacing.width : 1;
    pacing.seats = level->queues->try_enter(width);
    if (!pacing.seats) {
      const Instant began = now();
      auto seats = co_await level->queues->wait(pacing.flow.hash, width,
                                                began + std::min(timeout / 4, kLongestWait));
      schema->waited.observe(to_seconds(now() - began));
      if (!seats) {
        schema->count_rejection(seats.error().reason());
        co_return co_await level->reject();
      }
      pacing.seats = *std::move(seats);
    }
    schema->dispatched.add();
    const Duration cost = pacing.width != nullptr ? kListCost : kRequestCost;
    call->take_turn = [thread = thread_, flow = pacing.flow, cost] {
      return thread->turns.take(flow, cost);
    };
    co_await call->take_turn();

    http::Response reply = co_await rest;
    const std::optional<std::size_t> length = reply.body.length();
    if (reply.tunnel || (length && *length < kBytesPerSeat)) {
      if (pacing.width != nullptr && reply.status == 200) *pacing.width = 1;
      co_return reply;
    }
    if (pacing.is_watch && pacing.width == nullptr) pacing.seats.reset();
    pacing.is_compressed = reply.headers.contains("content-encoding");
    pacing.deadline = now() + timeout;
    reply.body =
        http::Body(std::make_unique<PacedBody>(std::move(reply.body), std::move(pacing)), length);
    co_return reply;
  }

  Published<Configuration> published_;
  std::int64_t threads_;
  std::shared_ptr<const Configuration> configuration_;
  // One for each level of the configuration.
  std::vector<std::shared_ptr<LevelState>> levels_;
  std::shared_ptr<ThreadState> thread_ = std::make_shared<ThreadState>();
};

}  // namespace

std::shared_ptr<FlowControl> make_filter(Published<Configuration> configuration,
                                         std::size_t threads) {
  return std::make_shared<Filter>(std::move(configuration), threads);
}

}  // namespace keelson::proxy::flow_control
