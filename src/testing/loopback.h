#pragma once

#include <cstdint>

#include "keelson/base/file.h"
#include "keelson/base/result.h"

// Blocking TCP sockets on 127.0.0.1.
namespace keelson::testing {

Result<Descriptor> listen_on_loopback(std::uint16_t port);
Result<Descriptor> connect_to_loopback(std::uint16_t port);
void send_without_delay(const Descriptor& socket);

}  // namespace keelson::testing
