#include "keelson/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace keelson {
namespace {

Result<> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return system_error("write");
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

Result<> fill_and_rename(int descriptor, std::string_view bytes, unsigned mode,
                         const std::string& from, const std::string& to) {
  KEELSON_CHECK(write_all(descriptor, bytes));
  if (::fchmod(descriptor, mode) != 0) return system_error("chmod");
  if (std::rename(from.c_str(), to.c_str()) != 0) return system_error("rename");
  return {};
}

}  // namespace

Error system_error(std::string_view action) {
  const int number = errno;
  return Error(fmt::format("{}: {}", action, std::generic_category().message(number)),
               number == ENOENT ? "NotFound" : "");
}

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const std::string action = "cannot read " + path;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.number(), &status) != 0) return system_error(action);
  const auto expected = static_cast<std::size_t>(status.st_size);
  std::string bytes;
  std::size_t length = 0;
  while (std::max(length, expected) <= max_bytes) {
    if (length == bytes.size()) bytes.resize(std::max({expected + 1, length * 2, 4096UL}));
    const ssize_t count = ::read(file.number(), &bytes[length], bytes.size() - length);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_error(action);
    if (count == 0) {
      bytes.resize(length);
      return bytes;
    }
    length += static_cast<std::size_t>(count);
  }
  return fail("{}: it is larger than the limit of {} bytes", action, max_bytes);
}

Result<> write_file(const std::string& path, std::string_view bytes, unsigned mode) {
  const std::string action = "cannot write " + path;
  // Renaming over a device or a pipe, such as /dev/stdout, would replace it with a file.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!device) return system_error(action);
    if (auto done = write_all(device.number(), bytes); !done) return done.error().within(action);
    return {};
  }
  std::string draft = path + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return system_error(action);
  if (auto done = fill_and_rename(file.number(), bytes, mode, draft, path); !done) {
    ::unlink(draft.c_str());
    return done.error().within(action);
  }
  return {};
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

}  // namespace keelson
