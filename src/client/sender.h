#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "keelson/base/metrics.h"
#include "keelson/client/client.h"

#include "src/client/status.h"

namespace keelson::detail {

// Sends requests with a timeout, retries those that are safe to repeat, and records their metrics
// and warnings. One loop.
class Sender {
 public:
  // With `whole`, the body is read as a part of the attempt, so a connection that breaks in the
  // middle of the body also leads to a retry.
  enum class Answer : std::uint8_t { streamed, whole };

  Sender(std::shared_ptr<http::Transport> transport, ClientOptions options)
      : transport_(std::move(transport)), options_(std::move(options)) {}

  const ClientOptions& options() const { return options_; }
  const std::shared_ptr<http::Transport>& transport() const { return transport_; }
  Task<Result<http::Response>> send(http::Request request, Answer answer);
  // One try, with no timeout.
  Task<Result<http::Response>> send_once(http::Request request, Answer answer);

 private:
  struct Series {
    metrics::Counter requests;
    metrics::Histogram duration;
  };

  Task<Result<http::Response>> send_until(Instant deadline, http::Request request, Answer answer);
  void count(std::string_view method, int code, Duration duration);
  void log_warnings(const http::Headers& headers, Wording wording);

  std::shared_ptr<http::Transport> transport_;
  ClientOptions options_;
  std::map<std::pair<std::string_view, int>, std::vector<Series>> series_;
  metrics::Counter retries_{"keelson_client_retries_total",
                            "Requests to the API server that were sent again."};
  std::set<std::size_t> logged_warnings_;
};

}  // namespace keelson::detail
