#include "keelson/testing/network.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "keelson/base/file.h"

namespace keelson::testing {
namespace {

Result<> write_setting(const char* path, std::string_view text) {
  const Descriptor file(::open(path, O_WRONLY | O_CLOEXEC));
  if (file && ::write(file.number(), text.data(), text.size()) >= 0) return {};
  return system_error(path);
}

// Only root may make a network namespace, unless it comes with a user namespace.
Result<> enter_namespaces() {
  if (::unshare(CLONE_NEWNET) == 0) return {};
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
    return system_error("cannot make a network namespace");
  }
  KEELSON_CHECK(write_setting("/proc/self/setgroups", "deny"));
  KEELSON_CHECK(write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user)));
  return write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
}

Result<> start_loopback() {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, 2);
  loopback.ifr_flags = IFF_UP;
  if (::ioctl(socket.number(), SIOCSIFFLAGS, &loopback) == 0) return {};
  return system_error("cannot bring loopback up");
}

}  // namespace

Result<> isolate_network() {
  KEELSON_CHECK(enter_namespaces());
  return start_loopback();
}

}  // namespace keelson::testing
