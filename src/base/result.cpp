#include "keelson/base/result.h"

#include <cstdlib>

#include "keelson/base/log.h"

namespace keelson {

struct Error::Detail {
  std::string message;
  std::string reason;
  int code;
};

Error::Error(std::string message, std::string_view reason, int code)
    : detail_(std::make_shared<const Detail>(std::move(message), std::string(reason), code)) {}

const std::string& Error::message() const { return detail_->message; }
std::string_view Error::reason() const { return detail_->reason; }
int Error::code() const { return detail_->code; }

Error Error::within(std::string_view context) const {
  return Error(fmt::format("{}: {}", context, message()), reason(), code());
}

void fatal(std::string_view message) {
  log::error("broken invariant", {{"cause", message}});
  std::abort();
}

}  // namespace keelson
