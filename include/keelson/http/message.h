#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/result.h"

namespace keelson::http {

// Header fields, in order. A plain value. Names are kept in lower case.
//
// Host, Content-Length, Transfer-Encoding and Connection are written by the connection, whatever a
// message says. A message is not sent if a value has a control character, or a space at either end.
class Headers {
 public:
  struct Field {
    std::string name;
    std::string value;
  };

  Headers() = default;
  Headers(std::initializer_list<Field> fields);

  // The first value, or "".
  std::string_view get(std::string_view name) const;
  std::vector<std::string_view> all(std::string_view name) const;
  bool contains(std::string_view name) const;
  const std::vector<Field>& fields() const { return fields_; }

  void add(std::string_view name, std::string_view value);
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);

 private:
  std::vector<Field> fields_;
};

// Bytes that are produced only as fast as they are read. One loop. Dropping a body that comes from
// the network before its end cancels its stream.
class Body {
 public:
  using OneLoop = void;

  class Source {
   public:
    virtual ~Source() = default;
    // The next bytes, valid until the next call; empty at the end.
    virtual Task<Result<std::string_view>> read() = 0;
  };

  Body() = default;
  Body(std::string whole);
  explicit Body(std::unique_ptr<Source> source, std::optional<std::size_t> length = {});

  // As Source::read(). A connection that ends in mid-body is an error, never a short body.
  Task<Result<std::string_view>> read();
  // Past `max_bytes` the error has the reason "TooLarge".
  Task<Result<std::string>> read_all(std::size_t max_bytes);
  std::optional<std::size_t> length() const { return length_; }

 private:
  std::unique_ptr<Source> source_;
  std::optional<std::size_t> length_ = 0;
};

// The raw connection after a 101.
class Tunnel : public Body::Source {
 public:
  virtual Task<Result<>> write(std::string_view bytes) = 0;
};

// A request to send. A plain value.
struct Request {
  std::string method = "GET";
  // The path and query, already escaped.
  std::string target = "/";
  Headers headers;
  std::string body;
};

// What a client receives and what a handler returns, so that a proxy can pass one on. One loop.
struct Response {
  using OneLoop = void;

  int status = 200;
  Headers headers;
  Body body;
  // Set with status 101. A client gets the upgraded connection here, and a server relays between
  // this tunnel and its caller.
  std::unique_ptr<Tunnel> tunnel;
};

// Whatever answers requests: a real connection, or a simulation. One loop.
class Transport {
 public:
  virtual ~Transport() = default;
  // Ends when the response's header has arrived. An error has the reason "Unsent" when the server
  // certainly did not act on the request; after any other, the outcome is unknown.
  virtual Task<Result<Response>> send(Request request) = 0;
};

}  // namespace keelson::http
