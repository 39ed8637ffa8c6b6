#pragma once

#include <cstdint>
#include <memory>

namespace keelson::testing {

// Passes TCP between two loopback ports, and breaks it on request. It runs on a thread of its
// own, and each call has taken effect when it returns. One owner.
class Relay {
 public:
  explicit Relay(std::uint16_t target_port);
  ~Relay();

  std::uint16_t port() const;
  // How many it has accepted so far.
  std::size_t connections() const;

  // Resets the open connections. New ones work.
  void cut();
  // The open connections stay open but pass nothing, as after a lost NAT entry. New ones work.
  void stall();
  // Like stall(), but new connections stall too, until restore().
  void stall_all();
  // Resets the open connections and refuses new ones, until restore().
  void refuse();
  // Ends every fault. Stalled connections go on, having lost nothing.
  void restore();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson::testing
