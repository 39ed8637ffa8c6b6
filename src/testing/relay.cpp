#include "keelson/testing/relay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string>
#include <thread>
#include <vector>

#include "keelson/testing/http.h"

#include "src/testing/loopback.h"

namespace keelson::testing {
namespace {

// One end of a relayed connection.
struct End {
  Descriptor socket;
  // Read from the other end, and not yet sent to this one.
  std::string unsent;
  // It has sent its last byte.
  bool finished = false;
};

struct Link {
  End client;
  End server;
  bool stalled = false;
};

pollfd interest_in(const End& end, const End& other) {
  short events = 0;
  if (!end.finished && other.unsent.empty()) events |= POLLIN;
  if (!end.unsent.empty()) events |= POLLOUT;
  return {.fd = events == 0 ? -1 : end.socket.number(), .events = events};
}

// Moves what it can without waiting. False when either end has failed.
bool forward(End& from, End& to) {
  if (!from.finished && to.unsent.empty()) {
    std::array<char, 65536> buffer;
    const ssize_t size = ::recv(from.socket.number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0) return errno == EAGAIN;
    to.unsent.assign(buffer.data(), size);
    from.finished = size == 0;
    if (from.finished) ::shutdown(to.socket.number(), SHUT_WR);
  }
  if (to.unsent.empty()) return true;
  const ssize_t sent =
      ::send(to.socket.number(), to.unsent.data(), to.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN;
  to.unsent.erase(0, sent);
  return true;
}

bool stays_open(Link& link) {
  return link.stalled || (forward(link.client, link.server) && forward(link.server, link.client) &&
                          !(link.client.finished && link.server.finished));
}

void reset_on_close(const Descriptor& socket) {
  constexpr linger kAtOnce{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.number(), SOL_SOCKET, SO_LINGER, &kAtOnce, sizeof kAtOnce);
}

}  // namespace

// It belongs to the relay's thread, except within paused().
struct Relay::State {
  std::uint16_t target_port = 0;
  std::uint16_t port = free_port();
  Descriptor listener;
  std::vector<Link> links;
  std::size_t accepted = 0;
  bool stall_new = false;
  Descriptor stop_signal{::eventfd(0, EFD_CLOEXEC)};
  std::thread thread;

  void listen() {
    if (listener) return;
    Result<Descriptor> opened = listen_on_loopback(port);
    if (!opened) fatal(opened.error().message());
    listener = *std::move(opened);
  }

  void accept() {
    Descriptor client(::accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) return;
    ++accepted;
    send_without_delay(client);
    if (Result<Descriptor> server = connect_to_loopback(target_port)) {
      links.push_back({{std::move(client)}, {*std::move(server)}, stall_new});
    } else {
      reset_on_close(client);
    }
  }

  void cut() {
    for (const Link& link : links) {
      reset_on_close(link.client.socket);
      reset_on_close(link.server.socket);
    }
    links.clear();
  }

  void set_stalled(bool stalled) {
    for (Link& link : links) link.stalled = stalled;
  }

  void serve() {
    while (true) {
      std::vector<pollfd> wanted = {{stop_signal.number(), POLLIN}, {listener.number(), POLLIN}};
      for (const Link& link : links) {
        if (link.stalled) continue;
        wanted.push_back(interest_in(link.client, link.server));
        wanted.push_back(interest_in(link.server, link.client));
      }
      ::poll(wanted.data(), wanted.size(), -1);
      if (wanted[1].revents != 0) {
        accept();
      } else if (wanted[0].revents != 0) {
        return;
      }
      std::vector<Link> open;
      for (Link& link : links) {
        if (stays_open(link)) open.push_back(std::move(link));
      }
      links = std::move(open);
    }
  }

  void start() { thread = std::thread(&State::serve, this); }

  void stop() {
    ::eventfd_write(stop_signal.number(), 1);
    thread.join();
    eventfd_t cleared = 0;
    ::eventfd_read(stop_signal.number(), &cleared);
  }

  void paused(const auto& change) {
    stop();
    change();
    start();
  }
};

Relay::Relay(std::uint16_t target_port) : state_(std::make_unique<State>()) {
  state_->target_port = target_port;
  state_->listen();
  state_->start();
}

Relay::~Relay() { state_->stop(); }

std::uint16_t Relay::port() const { return state_->port; }

std::size_t Relay::connections() const {
  std::size_t count = 0;
  state_->paused([&] { count = state_->accepted; });
  return count;
}

void Relay::cut() {
  state_->paused([&] { state_->cut(); });
}

void Relay::stall() {
  state_->paused([&] { state_->set_stalled(true); });
}

void Relay::stall_all() {
  state_->paused([&] {
    state_->set_stalled(true);
    state_->stall_new = true;
  });
}

void Relay::refuse() {
  state_->paused([&] {
    state_->listener = Descriptor();
    state_->cut();
  });
}

void Relay::restore() {
  state_->paused([&] {
    state_->listen();
    state_->set_stalled(false);
    state_->stall_new = false;
  });
}

}  // namespace keelson::testing
