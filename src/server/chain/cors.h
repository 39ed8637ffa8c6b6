#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/http/message.h"

namespace re2 {
class RE2;
}

namespace keelson::server {

// Which web pages may call the server. Immutable: any thread.
class Cors {
 public:
  static Result<Cors> compile(const std::vector<std::string>& patterns);

  bool allows(std::string_view origin) const;
  static void add_headers(http::Headers& reply, std::string_view origin);

 private:
  std::vector<std::shared_ptr<const re2::RE2>> origins_;
};

}  // namespace keelson::server
