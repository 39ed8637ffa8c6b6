#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "src/http/head.h"

namespace keelson::http {

// Parses one HTTP/1.x message. It refuses any whose length two readers could see differently.
// One owner.
class Http1Parser {
 public:
  enum class Expect : std::uint8_t { request, response, response_without_body };

  // A longer head gives an error with the reason "TooLarge"; other errors have "Malformed".
  Http1Parser(Expect expect, std::size_t max_head_bytes);
  ~Http1Parser();

  // Appends any bytes of the body to `body`, and tells how much of `input` it used. It stops at
  // the end of the head, and at the end of the message.
  Result<std::size_t> feed(std::string_view input, std::string& body);
  // Whether the end of the input is a proper end of the message.
  bool accept_end_of_input();

  bool has_head() const;
  Head take_head();
  bool done() const;
  // Call these two only after the head has been parsed.
  bool keeps_alive() const;
  bool is_version_1_0() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The words that follow a status in HTTP/1.1.
std::string_view reason_phrase(int status);

}  // namespace keelson::http
