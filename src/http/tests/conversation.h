#pragma once

#include <string>

#include "keelson/async/loop.h"
#include "keelson/http/client.h"

namespace keelson::http {

// "<status> <body>", or "error[<reason>]: <message>".
inline Task<std::string> outcome_of(Task<Result<Response>> sending) {
  const auto describe = [](const Error& error) {
    return fmt::format("error[{}]: {}", error.reason(), error.message());
  };
  Result<Response> response = co_await with_timeout(60s, std::move(sending));
  if (!response) co_return describe(response.error());
  const Result<std::string> body = co_await with_timeout(60s, response->body.read_all(64U << 20U));
  co_return body ? fmt::format("{} {}", response->status, *body) : describe(body.error());
}

inline std::unique_ptr<Client> make_client(ClientOptions options) {
  auto client = Client::make(std::move(options));
  if (!client) fatal(client.error().message());
  return *std::move(client);
}

}  // namespace keelson::http

#define EXPECT_HAS(text, part)                                                                     \
  EXPECT_PRED2([](std::string_view all, std::string_view one) { return all.contains(one); }, text, \
               part)
