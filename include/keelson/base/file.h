#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson {

// Reads a file or a pipe, refusing one past `max_bytes`. A missing file has the reason "NotFound".
Result<std::string> read_file(const std::string& path, std::size_t max_bytes = 16U << 20U);

// Replaces the file in one step, so that no reader sees a part of it.
Result<> write_file(const std::string& path, std::string_view bytes, unsigned mode = 0644);

// "<action>: <what errno says>".
Error system_error(std::string_view action);

// Closes its descriptor when dropped. One owner.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

}  // namespace keelson
