#include "src/http/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "keelson/async/scope.h"

#include "src/http/address.h"

namespace keelson::http {
namespace {

struct SocketAddress {
  union {
    sockaddr_in6 v6{};
    sockaddr_in v4;
    sockaddr any;
  };
  socklen_t size = sizeof(v6);

  std::uint16_t port() const {
    return ntohs(any.sa_family == AF_INET ? v4.sin_port : v6.sin6_port);
  }

  std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> host{};
    if (any.sa_family == AF_INET) {
      inet_ntop(AF_INET, &v4.sin_addr, host.data(), host.size());
    } else if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
      inet_ntop(AF_INET, &v6.sin6_addr.s6_addr[12], host.data(), host.size());
    } else {
      inet_ntop(AF_INET6, &v6.sin6_addr, host.data(), host.size());
    }
    return join_address(host.data(), port());
  }
};
using SocketAddresses = std::vector<SocketAddress>;

// It blocks unless the host is an IP address.
Result<SocketAddresses> look_up(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int problem = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return fail("cannot find the host {}: {}", host, gai_strerror(problem));
  }
  SocketAddresses addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.size = std::min(address.size, entry->ai_addrlen);
    std::memcpy(&address.v6, entry->ai_addr, address.size);
  }
  freeaddrinfo(found);
  return addresses;
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.number(), level, name, &value, sizeof(value));
}

// Accepted sockets inherit these options from their listener.
Result<Descriptor> open_socket(const SocketAddress& address) {
  Descriptor made(::socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!made) return system_error("cannot make a socket");
  set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(made, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(made, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(made, IPPROTO_TCP, TCP_KEEPINTVL, 15);
  set_option(made, IPPROTO_TCP, TCP_KEEPCNT, 4);
  return made;
}

// The kernel doubles its pause after each unanswered SYN, so one socket may notice a server's
// return only 16 s later. A new socket starts again with short pauses.
constexpr Duration kNewSocketAfter = 4s;

Task<Result<Descriptor>> connect_address(SocketAddress address, Instant deadline) {
  const std::string action = "cannot connect to " + address.text();
  while (true) {
    KEELSON_CO_TRY(Descriptor made, open_socket(address));
    Pollable events(made.number());
    const Instant until = std::min(deadline, now() + kNewSocketAfter);
    for (bool is_ready = true; is_ready;) {
      // Calling connect() again reports how the first call went.
      if (::connect(made.number(), &address.any, address.size) == 0 || errno == EISCONN)
        co_return made;
      if (errno != EINPROGRESS && errno != EALREADY && errno != EINTR)
        co_return system_error(action);
      is_ready = co_await events.writable(until);
    }
    if (until == deadline) co_return fail("{}: timed out", action);
  }
}

Task<Result<SocketAddresses>> resolve(const Pool* resolver, std::string host, std::uint16_t port,
                                      Instant deadline) {
  if (ip_bytes(host)) co_return look_up(host, port);
  auto found = co_await with_deadline(deadline, resolver->run(look_up, host, port));
  if (!found) co_return fail("cannot find the host {}: timed out", host);
  co_return *std::move(found);
}

Result<Descriptor> listen_at(const SocketAddress& address) {
  KEELSON_TRY(Descriptor made, open_socket(address));
  set_option(made, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.any.sa_family == AF_INET6) set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // The kernel lowers this to its own limit.
  constexpr int kBacklog = 65'535;
  if (::bind(made.number(), &address.any, address.size) != 0 ||
      ::listen(made.number(), kBacklog) != 0) {
    return system_error("cannot listen on " + address.text());
  }
  return made;
}

}  // namespace

Task<Result<Descriptor>> connect_socket(const Pool* resolver, std::string host, std::uint16_t port,
                                        Duration timeout) {
  const Instant deadline = now() + timeout;
  KEELSON_CO_TRY(const SocketAddresses addresses, co_await resolve(resolver, host, port, deadline));
  Result<Descriptor> outcome = fail("the host {} has no address", host);
  for (auto left = std::ssize(addresses); const SocketAddress& address : addresses) {
    // The remaining time is divided among the addresses, so that one that never answers leaves time
    // for the others.
    outcome = co_await connect_address(address, now() + (deadline - now()) / left--);
    if (outcome) break;
  }
  co_return outcome;
}

Result<Descriptor> listen_socket(const std::string& host, std::uint16_t port) {
  if (host.empty()) {
    Result<Descriptor> both_families = listen_socket("::", port);
    return both_families ? std::move(both_families) : listen_socket("0.0.0.0", port);
  }
  KEELSON_TRY(const SocketAddresses addresses, look_up(host, port));
  // As in Go, a name with both kinds of address means its IPv4 one.
  for (const SocketAddress& address : addresses) {
    if (address.any.sa_family == AF_INET) return listen_at(address);
  }
  return listen_at(addresses.front());
}

std::uint16_t local_port(const Descriptor& socket) {
  SocketAddress address;
  return getsockname(socket.number(), &address.any, &address.size) == 0 ? address.port() : 0;
}

Result<std::optional<Accepted>> accept_socket(const Descriptor& listener) {
  SocketAddress address;
  Descriptor taken(
      accept4(listener.number(), &address.any, &address.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (taken) return Accepted{std::move(taken), address.text()};
  if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return std::nullopt;
  return system_error("cannot accept a connection");
}

}  // namespace keelson::http
