#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/async/threads.h"
#include "keelson/base/file.h"
#include "keelson/base/time.h"

// TCP sockets, all non-blocking, with keep-alive and without Nagle's delay.
namespace keelson::http {

// Tries each of the host's addresses. Names are looked up on `resolver`, which must outlive it.
Task<Result<Descriptor>> connect_socket(const Pool* resolver, std::string host, std::uint16_t port,
                                        Duration timeout);

// An empty host stands for every address.
Result<Descriptor> listen_socket(const std::string& host, std::uint16_t port);
std::uint16_t local_port(const Descriptor& socket);

struct Accepted {
  Descriptor socket;
  // "host:port".
  std::string address;
};
// Nothing when nobody is waiting.
Result<std::optional<Accepted>> accept_socket(const Descriptor& listener);

}  // namespace keelson::http
