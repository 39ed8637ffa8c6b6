#pragma once

#include <functional>
#include <memory>

#include "keelson/async/scope.h"
#include "keelson/http/message.h"

#include "tests/simulation/dice.h"
#include "tests/simulation/store.h"

namespace keelson::simulation {

// How often each fault strikes, in percent.
struct Faults {
  // A request is not sent, or gets 429 or 503.
  std::size_t refusal = 0;
  // A request is carried out, and its reply is lost or is a 504.
  std::size_t lost_reply = 0;
  // A write is held up on its way, perhaps until its sender has given up or crashed.
  std::size_t late_write = 0;
  // A watch stalls, so that its cache is stale.
  std::size_t stall = 0;
  // A watch or a list is cut, perhaps in the middle of an object.
  std::size_t cut = 0;
  // The history is compacted before a read, so that a watch must list again and events merge.
  std::size_t compaction = 0;

  // Each is off in some runs and frequent in others, since one fault can hide another's effect.
  static Faults choose(Dice& dice);
};

// Lies between the program and the server, and outlives the program's crashes. One loop.
class Network final : public http::Transport {
 public:
  // Hears of each request as it reaches the server, with the answer's status.
  using Listener = std::function<void(const http::Request&, int status)>;

  Network(std::shared_ptr<http::Transport> server, Store* store, Dice* dice, Listener listener)
      : server_(std::move(server)), store_(store), dice_(dice), listener_(std::move(listener)) {}

  void set_faults(const Faults& faults) { faults_ = faults; }
  // Breaks every stream, loses every request on its way, and refuses new ones until come_up().
  void go_down();
  // Refuses new requests until come_up(), and leaves watches open, as a server without etcd does.
  void refuse_requests() { is_down_ = true; }
  void come_up() { is_down_ = false; }
  bool is_down() const { return is_down_; }
  // Whether a write has arrived after its sender had crashed or given up.
  bool has_outlived_a_sender() const { return has_outlived_a_sender_; }
  Task<Result<http::Response>> send(http::Request request) override;

 private:
  class Stream;
  struct Parcel;

  Task<Result<http::Response>> read(http::Request request);
  Task<Result<http::Response>> write(http::Request request);
  Task<> deliver(http::Request request, std::shared_ptr<Parcel> parcel);
  Duration latency();
  Duration delay();

  std::shared_ptr<http::Transport> server_;
  Store* store_;
  Dice* dice_;
  Listener listener_;
  Faults faults_;
  bool has_outlived_a_sender_ = false;
  bool is_down_ = false;
  std::size_t outages_ = 0;
  Signal went_down_;
  Scope writes_;
};

}  // namespace keelson::simulation
