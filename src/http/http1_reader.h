#pragma once

#include <optional>
#include <string>

#include "src/http/channel.h"
#include "src/http/http1_parser.h"

namespace keelson::http {

// Reads HTTP/1.x messages, one after another, from a channel that outlives it. One loop.
class Http1Reader {
 public:
  explicit Http1Reader(Channel* channel) : channel_(channel) {}

  // Begins the next message.
  Task<Result<Head>> read_head(Http1Parser::Expect expect, std::size_t max_bytes,
                               Instant deadline = Instant::max());
  // Appends at least one byte, unless the message is done.
  Task<Result<>> read_body(std::string* out);
  // The parser of the current message.
  const Http1Parser& parser() const { return *parser_; }

  // Reads more, without parsing it.
  Task<Result<>> read_ahead(Instant deadline = Instant::max()) {
    return channel_->read_into(&input_, deadline);
  }
  // What has been read but not parsed.
  std::string& input() { return input_; }

 private:
  Channel* channel_;
  std::string input_;
  std::unique_ptr<Http1Parser> parser_;
};

}  // namespace keelson::http
