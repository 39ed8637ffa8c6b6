#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/time.h"

// Blocking HTTP/1.1 to 127.0.0.1. It shares no code with keelson's own client, so that a bug in
// that client cannot hide the same bug in a server under test.
namespace keelson::testing {

// A loopback port that nothing listens on. It lies below the range that the kernel hands out, so
// it stays free while a server restarts. Any thread.
std::uint16_t free_port();

struct HttpRequest {
  std::string method = "GET";
  // The path and query, sent as they are.
  std::string target = "/";
  // Each as "Name: value".
  std::vector<std::string> headers;
  std::string body;
};

struct HttpReply {
  int status = 0;
  std::vector<std::string> headers;
  std::string body;

  // The value of the first header of that name, ignoring case, or empty if there is none.
  std::string_view header(std::string_view name) const;
};

// One kept connection, made on first use and again once the server has closed it. One owner.
class HttpConnection {
 public:
  struct Options {
    std::uint16_t port = 0;
    // Turns on TLS. The server's certificate must come from this authority and name 127.0.0.1.
    std::string authority_file;
    // A client certificate.
    std::string certificate_file;
    std::string key_file;
    // For each read and write.
    Duration timeout = 60s;
  };

  explicit HttpConnection(Options options);
  HttpConnection(HttpConnection&&) noexcept;
  HttpConnection& operator=(HttpConnection&&) noexcept;
  ~HttpConnection();

  // Reads the whole reply, so a watch needs timeoutSeconds.
  Result<HttpReply> send(const HttpRequest& request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// One request without TLS. Any thread.
Result<HttpReply> http_get(std::uint16_t port, std::string_view target);

// The sum of the series in Prometheus' text that are named `name` and whose labels contain each
// of `labels`, such as R"(verb="LIST")".
double metric_sum(std::string_view text, std::string_view name,
                  const std::vector<std::string>& labels = {});

}  // namespace keelson::testing
