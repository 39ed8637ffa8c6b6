#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "src/http/channel.h"
#include "src/http/http1_reader.h"

namespace keelson::http {

// A client's HTTP/1.1 connections. One loop. A connection belongs to its response until that has
// been read, and then waits here for the next request.
class Http1Pool : public std::enable_shared_from_this<Http1Pool> {
 public:
  struct Connection {
    explicit Connection(std::unique_ptr<Channel> opened) : channel(std::move(opened)) {}

    std::unique_ptr<Channel> channel;
    Http1Reader reader{channel.get()};
    Instant idle_since;
  };
  using Lease = std::shared_ptr<Connection>;

  Lease adopt(std::unique_ptr<Channel> channel);
  // Null when none is left that still works.
  Lease take_idle();
  void put_back(Lease connection);
  // Closes the connections that are in use too.
  void close_all(const Error& reason);

  // The request and the authority must outlive the task. When the connection ends before any byte
  // of an answer, the error has the reason "Unanswered".
  Task<Result<Response>> exchange(Lease connection, const Request* request,
                                  std::string_view authority);

 private:
  std::vector<std::weak_ptr<Connection>> all_;
  std::vector<Lease> idle_;
};

}  // namespace keelson::http
