#include "src/testing/loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "keelson/base/backoff.h"
#include "keelson/testing/http.h"

namespace keelson::testing {
namespace {

constexpr int kOn = 1;

sockaddr_in loopback_address(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Binds an abstract Unix socket that is named after the port, until this process ends, so that no
// other test picks that port meanwhile.
bool reserve_port(std::uint16_t port) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("keelson-port-{}", port).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const int holder = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (::bind(holder, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return true;
  const Descriptor unused(holder);
  return false;
}

}  // namespace

Result<Descriptor> listen_on_loopback(std::uint16_t port) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ::setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  const sockaddr_in address = loopback_address(port);
  if (::bind(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.number(), SOMAXCONN) != 0) {
    return system_error(fmt::format("listening on 127.0.0.1:{}", port));
  }
  return socket;
}

Result<Descriptor> connect_to_loopback(std::uint16_t port) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = loopback_address(port);
  if (::connect(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
      0) {
    return system_error(fmt::format("connecting to 127.0.0.1:{}", port));
  }
  send_without_delay(socket);
  return socket;
}

void send_without_delay(const Descriptor& socket) {
  ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
}

std::uint16_t free_port() {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const auto port = static_cast<std::uint16_t>(20000 + random_fraction() * 10000);
    if (reserve_port(port) && listen_on_loopback(port)) return port;
  }
  fatal("found no free loopback port from 20000 to 29999");
}

}  // namespace keelson::testing
